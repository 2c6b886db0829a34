# frozen_string_literal: true

module CNTK
  # A symbolic value: an input, a placeholder, a parameter, a constant, or the output of a function.
  class Variable
    include Operators

    KINDS = %w[Input Output Parameter Constant Placeholder].freeze
    private_constant :KINDS

    # The variable that `variable` is or, as a function's only output, has.
    def self.new(variable) = Convert.expect(variable, Variable, Function).then { _1.is_a?(Function) ? _1.output : _1 }

    KINDS.each_with_index { |name, number| define_method("is_#{name.downcase}") { kind == number } }

    def shape = NDShape.of(native_shape)
    def get_data_type = native_data_type || DataType_Unknown
    def to_function = is_output ? Native.as_composite(owner, "") : Ops.combine([self])
    def >>(other) = Convert.function(other).call(self)

    def ==(other) = other.is_a?(Variable) && native_id == other.native_id
    alias eql? ==
    def hash = native_id.hash

    def inspect
      label = name.empty? ? uid : name
      "#<#{self.class} #{KINDS[kind]} #{label.inspect} shape=#{shape}, dynamic_axes=#{dynamic_axes.map(&:name)}>"
    end

    protected :native_id
    private :native_shape, :native_data_type, :native_value, :native_version, :native_store
  end

  # What Parameter and Constant have in common.
  module Holder
    # A view's cell that is the variable itself, so that writing to the view changes the variable.
    Live = Struct.new(:variable) do
      def tensor = variable.send(:native_value)

      def tensor=(tensor)
        variable.send(:native_store, tensor)
      end
    end

    # Their constructors.
    module Making
      # Takes `(variable)`, `(array, name = "")` or `(shape, data_type, init, device = nil, name = "")`.
      def new(first, second = "", init = nil, _device = nil, name = "")
        return make(init, first, second, name) if init

        make(first, nil, nil, second)
      end

      private

      def make(init, shape, dtype, name)
        return Convert.expect(Variable.new(init), self) if Convert.symbolic?(init)

        type = Convert.data_type(dtype) || Convert.type_of(init) || DataType_Float
        return leaf(name, shape || [], type, Convert.initializer(init)) if init in Numeric | Initializer::Recipe
        raise ArgumentError, "a first value is needed: a number, an array or an Initializer" if init.nil?
        raise ArgumentError, "a packed String needs a shape" if init.is_a?(String) && !shape

        values = Convert.tensor(init, type)
        values = values.reshape(shape) if shape
        leaf(name, values.shape, type, Initializer::Recipe.values(values))
      end
    end

    # A view of the value as it is now and later. `deep_clone` takes a snapshot.
    def value = NDArrayView.over(Live.new(self))

    def set_value(value)
      given = Convert.tensor(value, Convert.type_of(self))
      native_store(value.is_a?(String) ? given.reshape(shape) : given)
    end
    alias value= set_value
  end

  # A variable whose value training changes.
  class Parameter
    include Holder
    extend Holder::Making

    def self.create(shape: nil, init: nil, dtype: nil, device: nil, name: "") = make(init, shape, dtype, name)
    private_class_method def self.leaf(...) = Native.parameter(...)

    # A number that grows whenever the value changes.
    def current_value_time_stamp = native_version

    def record_value_update = set_value(value.to_binary)
  end

  # A variable whose value training leaves alone.
  class Constant
    include Holder
    extend Holder::Making

    def self.create(value, shape: nil, dtype: nil, device: nil, name: "") = make(value, shape, dtype, name)
    private_class_method def self.leaf(...) = Native.constant(...)

    # Takes `(number)` or `(data_type, number, device = nil)`.
    def self.scalar(first, number = nil, _device = nil)
      create(Convert.expect(number || first, Numeric), dtype: number && first)
    end
  end

  private_constant :Holder
end
