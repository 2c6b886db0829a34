# frozen_string_literal: true

module CNTK
  # Making variables, and functions of other functions.
  module Ops
    module_function

    # As in ruby-cntk, an input has a batch axis and a sequence axis unless `dynamic_axes` says otherwise.
    def input_variable(shape, dtype: DataType_Float, needs_gradient: false, is_sparse: false, dynamic_axes: nil,
                       name: "")
      axes = Convert.list(dynamic_axes || Axis.default_input_variable_dynamic_axes)
      Native.input(name, [NDShape.of(shape), Convert.data_type(dtype), axes, is_sparse, needs_gradient])
    end

    def placeholder_variable(shape: nil, dtype: nil, dynamic_axes: nil, name: "")
      axes = dynamic_axes && Convert.list(dynamic_axes)
      Native.placeholder(name, [shape, Convert.data_type(dtype), axes, false, false])
    end

    # Only an op has outputs, so this is a placeholder of that type.
    def output_variable(...) = Ops.placeholder_variable(...)

    def constant(...) = Constant.create(...)

    def parameter(options = {}, **keywords) = Parameter.create(**Convert.expect(options, Hash), **keywords)

    # A function whose outputs are those of all `operands`.
    def combine(operands, given_name = "", name: given_name) = Native.combine(Convert.operands(operands), name)

    # Wraps `body` as one op. `arguments` pairs each of its placeholders with a variable.
    def as_block(body, arguments, op_name, given_name = "", name: given_name)
      Native.as_block(body, Convert.list(arguments), op_name, name)
    end

    def as_composite(root, given_name = "", name: given_name) = Native.as_composite(root, name)
  end
end
