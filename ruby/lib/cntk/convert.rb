# frozen_string_literal: true

module CNTK
  # Turns what users pass into what the extension takes.
  module Convert
    DATA_TYPES = {
      float: DataType_Float, float32: DataType_Float, double: DataType_Double, float64: DataType_Double,
      float16: DataType_Float16, int8: DataType_Int8, int16: DataType_Int16
    }.freeze

    module_function

    def expect(object, *classes)
      return object if classes.any? { object.is_a?(_1) }

      raise TypeError, "expected #{classes.join(' or ')}, found #{object.class}"
    end

    # Puts `place` before the message of an error in the block's arguments.
    def within(place)
      yield
    rescue ArgumentError, TypeError => e
      raise e.class, "#{place}: #{e.message}", cause: nil
    end

    def numo?(object) = defined?(Numo::NArray) && object.is_a?(Numo::NArray)
    def symbolic?(object) = object.is_a?(Variable) || object.is_a?(Function)
    def list(object) = object.respond_to?(:to_ary) || object.is_a?(Enumerable) ? object.to_a : [object]

    # From a constant, a Symbol or a class of Numo's. Unknown is nil.
    def data_type(type)
      return if type == DataType_Unknown
      return { Numo::SFloat => DataType_Float, Numo::DFloat => DataType_Double }.fetch(type, type) if numo_class?(type)

      type.is_a?(Symbol) ? DATA_TYPES.fetch(type) { raise ArgumentError, "#{type.inspect} is not a data type" } : type
    end

    def numo_class?(type) = defined?(Numo::NArray) && type.is_a?(Class) && type < Numo::NArray

    # The element type that `object` brings along, if any.
    def type_of(object)
      return object.is_a?(Numo::DFloat) ? DataType_Double : DataType_Float if numo?(object)
      return type_of(object.outputs.first) if object.is_a?(Function)

      data_type(object.get_data_type) if object.respond_to?(:get_data_type)
    end

    def widest_type(objects)
      types = objects.filter_map { type_of(_1) }
      types.include?(DataType_Double) ? DataType_Double : types.min
    end

    # Any numbers, with element type `type` or else their own.
    def tensor(data, type = nil)
      case data
      when Array, Numeric then Native::Tensor.from_nested(data, type || DataType_Float)
      when String then Native::Tensor.from_packed(data, type || DataType_Float)
      else
        own = numo?(data) ? numo_tensor(data) : expect(data, Array, Numeric, String, NDArrayView, Value).tensor
        type.nil? || type == own.data_type ? own : own.cast(type)
      end
    end

    def numo_tensor(array)
      array = Numo::SFloat.cast(array) unless array.is_a?(Numo::SFloat) || array.is_a?(Numo::DFloat)
      Native::Tensor.from_packed(array.to_binary, type_of(array)).reshape(array.shape)
    end

    # The same for `variable`, whose samples follow one another in a packed String.
    def samples(variable, data)
      numbers = tensor(data, type_of(variable))
      return numbers unless data.is_a?(String)

      count, size = numbers.shape.first, variable.shape.total_size
      whole = size.positive? && (count % size).zero?
      raise ArgumentError, "#{count} numbers do not make samples of shape #{variable.shape}" unless whole

      numbers.reshape([count / size, *variable.shape])
    end

    def sequences(variable, items)
      Native::Tensor.from_sequences(items.map { samples(variable, _1) }, variable.shape)
    end

    # Nested Arrays are one array, unless their outermost items differ in length.
    def sequences?(data)
      return false if !data.is_a?(Array) || data.first.is_a?(Numeric)

      data.empty? || !data.all? { _1.is_a?(Array) && _1.size == data.first.size }
    end

    # Pairs of a variable and a tensor, from a Hash whose keys are variables or their names. Without a Hash, `data` is
    # for the only variable. The block gives the variables.
    def feed(data, keywords, &variables)
      data = { only(variables.call) => data } unless data.nil? || data.is_a?(Hash)
      (data ? data.merge(keywords) : keywords).map do |key, given|
        variable = key.is_a?(String) || key.is_a?(Symbol) ? named(key.to_s, variables.call) : Variable.new(key)
        given = given.data if given.is_a?(MinibatchData)
        next [variable, given.tensor] if given.is_a?(Value)

        within("the data for #{variable}") do
          [variable, sequences?(given) ? sequences(variable, given) : samples(variable, given)]
        end
      end
    end

    def only(variables)
      return variables.first if variables.one?

      raise ArgumentError, "there are #{variables.size} inputs (#{variables.join(', ')}): give a Hash of their data"
    end

    def named(name, variables)
      found = variables.select { _1.name == name }
      return found.first if found.one?

      raise ArgumentError, "#{found.size} inputs are called '#{name}' among #{variables.join(', ')}"
    end

    # A variable. An Array becomes a constant of `type`, and a number takes the type of the operands beside it.
    def operand(object, type = nil)
      return Variable.new(object) if symbolic?(object)
      return Native.constant("", [], nil, initializer(object)) if object.is_a?(Numeric)
      return Constant.create(object, dtype: type) if numo?(object) || [Array, NDArrayView, Value].any? { _1 === object }

      raise ArgumentError, "expected a Variable, a Function, an array or a number, found #{object.class}"
    end

    # One or several operands, among which a function stands for all its outputs.
    def operands(objects, type = nil)
      objects = list(objects)
      type ||= widest_type(objects)
      objects.flat_map { _1.is_a?(Function) ? _1.outputs : [operand(_1, type)] }
    end

    def variables(objects) = list(objects).flat_map { _1.is_a?(Function) ? _1.outputs : [Variable.new(_1)] }

    # From a Function, the name of an op, a Proc or a Method.
    def function(object)
      return object if object.is_a?(Function)
      return Function.of { |x| Ops.public_send(object, x) } if object.is_a?(Symbol) && Ops.method_names.include?(object)
      raise ArgumentError, "there is no op #{object.inspect}" if object.is_a?(Symbol)

      Function.of(&expect(object, Function, Symbol, Proc, Method))
    end

    def initializer(object)
      return object if object.is_a?(Initializer::Recipe)
      raise ArgumentError, "a first value cannot be a #{object.class}" if object.nil? || object.is_a?(String)

      object.is_a?(Numeric) ? Initializer.constant(object) : Initializer::Recipe.values(tensor(object, DataType_Double))
    end
  end
end
