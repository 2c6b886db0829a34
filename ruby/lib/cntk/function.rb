# frozen_string_literal: true

module CNTK
  # A graph of ops. One whose arguments are placeholders is a layer: `call` applies it, and `>>` composes it.
  class Function
    include Operators

    MaxNumOutputs = 64

    class << self
      # The layer that the block builds from a placeholder for each of its parameters.
      def of(&block)
        raise ArgumentError, "Function.of needs a block" unless block

        needed = block.lambda? ? :req : :opt
        names = block.parameters.filter_map { |kind, name| name.to_s if kind == needed }
        arguments = (names.empty? ? ["x"] : names).map { Ops.placeholder_variable(name: _1) }
        body = yield(*arguments)
        Native.layer(arguments, body.is_a?(Function) ? body : Ops.combine(Convert.variables(body)))
      end

      # Opens a model in any format that Cinetik reads. Its weights move to the device on which it first runs.
      def load_model(path, _device = nil) = Native.load_model(path)
      alias load load_model

      def deserialize(dictionary, _device = nil) = Native.deserialize(Dictionary.new(dictionary).native)
      def _load(bytes) = from_bytes(bytes)
    end

    # A copy that shares the parameters, and reads `operands` in place of the placeholders or, without any, the inputs.
    def call(*operands)
      open, inputs = native_signature.partition(&:is_placeholder)
      native_apply(Convert.operands(operands, Convert.widest_type(operands + open)), open.empty? ? [] : inputs)
    end

    # The function that hands this one's outputs to `other`, which may be a Proc or the name of an op too.
    def >>(other) = Native.layer(native_signature, Convert.function(other).call(self))
    def <<(other) = Convert.symbolic?(other) ? other >> self : Convert.function(other) >> self
    def to_proc = method(:call).to_proc

    def shape = output.shape
    def dynamic_axes = output.dynamic_axes
    def get_data_type = output.get_data_type
    def attributes = Dictionary.of(native_attributes)
    def set_attribute(name, value) = native_set_attribute(name, DictionaryValue.pack(value))
    def print_graph = puts(native_text)
    alias as_string to_s
    alias name= set_name

    # The functions and variables called `name`.
    def find_all_with_name(name, inside_blocks = false) = native_find(name, inside_blocks ? 2**64 - 1 : 0)

    # The only one, or nil.
    def find_by_name(name, inside_blocks = false)
      found = find_all_with_name(name, inside_blocks)
      found.size > 1 ? raise(ArgumentError, "#{found.size} parts of the graph are called '#{name}'") : found.first
    end

    # Makes this very graph read each value of the Hash wherever it read the key. That closes loops.
    def replace_placeholders(replacements) = tap { native_replace(Convert.expect(replacements, Hash).to_a) }
    def replace_placeholder(replacement) = tap { native_replace_only(replacement) }

    # A copy of the graph. `method` is a ParameterCloningMethod, or :share, :clone or :freeze.
    def clone(method = ParameterCloningMethod_Clone, replacements = {})
      native_clone(%i[share clone freeze].index(method) || method, Convert.expect(replacements, Hash).to_a)
    end

    def dup = clone

    # Without a `format`, the path's extension picks it: ".onnx", ".safetensors", or else CNTK's own.
    def save_model(path, format: nil) = native_save(path, format)
    alias save save_model
    alias restore restore_model

    def serialize = Dictionary.of(native_serialize)
    def current_version = serialize["version"].value
    def _dump(_level) = to_bytes

    def ==(other) = other.is_a?(Function) && native_id == other.native_id
    alias eql? ==
    def hash = native_id.hash

    def inspect
      label = name.empty? ? "" : " #{name.inspect}"
      "#<#{self.class} #{root_function.op_name}#{label} #{arguments.map(&:shape)} -> #{outputs.map(&:shape)}>"
    end

    protected :native_id
    private(*instance_methods(false).grep(/\Anative_(?!id)/))
  end
end
