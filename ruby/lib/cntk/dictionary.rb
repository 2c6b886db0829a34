# frozen_string_literal: true

module CNTK
  # A value of a Dictionary, with the type that it has in a file.
  class DictionaryValue
    extend Inspection
    shows :value

    TYPES = %w[None Bool Int SizeT Float Double String NDShape Axis Vector Dictionary NDArrayView].freeze
    TYPES.each_with_index { |name, number| const_set("Type_#{name}", number) }
    # Deeper than any real dictionary; it stops one that holds itself.
    MAX_DEPTH = 64
    private_constant :TYPES, :MAX_DEPTH

    class << self
      def create(value) = new(value)
      def type_name(type) = TYPES.fetch(Convert.expect(type, Integer)) { raise ArgumentError, "#{type} is not a type" }
      def load(path) = Dictionary.load(path)["value"] || raise(Error, "#{path} holds no DictionaryValue")
      def of(native) = allocate.tap { _1.instance_variable_set(:@native, native) }

      # The extension's form of `value`: its type and its contents.
      def pack(value, depth: 0)
        raise ArgumentError, "Arrays and Hashes are nested more than #{MAX_DEPTH} deep" if depth > MAX_DEPTH

        case value
        when DictionaryValue then value.native
        when nil then [Type_None, nil]
        when true, false then [Type_Bool, value]
        when Integer then [value.negative? ? Type_Int : Type_SizeT, value]
        when Numeric then [Type_Double, value.to_f]
        when String, Symbol then [Type_String, -value.to_s]
        when NDShape then [Type_NDShape, value.to_a]
        when Axis then [Type_Axis, value]
        when Array then [Type_Vector, value.map { pack(_1, depth: depth + 1) }]
        when Hash, Dictionary then [Type_Dictionary, pack_entries(value, depth)]
        else value.respond_to?(:to_path) ? [Type_String, value.to_path] : [Type_NDArrayView, Convert.tensor(value)]
        end
      end

      private

      def pack_entries(entries, depth)
        entries.map do |key, value|
          [Convert.expect(key, String, Symbol).to_s, Convert.within("entry '#{key}'") { pack(value, depth: depth + 1) }]
        end
      end
    end

    attr_reader :native

    def initialize(value = nil)
      @native = DictionaryValue.pack(value)
    end

    def value_type = native.first
    def has_value = value_type != Type_None

    # The contents. Those of a Vector are DictionaryValues.
    def value
      contents = native.last
      case value_type
      when Type_NDShape then NDShape.of(contents)
      when Type_Vector then contents.map { DictionaryValue.of(_1) }
      when Type_Dictionary then Dictionary.of(contents)
      when Type_NDArrayView then NDArrayView.of(contents)
      else contents
      end
    end

    # The contents as plain Hashes and Arrays, all the way down.
    def to_ruby = value_type == Type_Vector ? value.map(&:to_ruby) : value.then { _1.is_a?(Dictionary) ? _1.to_h : _1 }

    # The file is that of a Dictionary with the one entry "value".
    def save(path) = Dictionary.create(value: self).save(path)
    def ==(other) = other.is_a?(DictionaryValue) && value_type == other.value_type && value == other.value
  end

  # Named values of mixed types: a configuration, a checkpoint, a serialised model. Keys are Strings or Symbols.
  class Dictionary
    include Enumerable

    class << self
      def create(entries) = new(entries)
      def load(path) = of(Native.load_dictionary(path))
      def of(native) = allocate.tap { _1.instance_variable_set(:@entries, native.to_h) }
    end

    def initialize(entries = {})
      @entries = DictionaryValue.pack(Convert.expect(entries, Hash, Dictionary)).last.to_h
    end

    # The DictionaryValue, or nil.
    def [](key) = @entries[text(key)]&.then { DictionaryValue.of(_1) }

    def []=(key, value)
      @entries[text(key)] = DictionaryValue.pack(value)
    end

    def contains(key) = @entries.key?(text(key))
    alias key? contains
    def keys = @entries.keys
    def size = @entries.size
    def each(&) = @entries.transform_values { DictionaryValue.of(_1) }.each(&)

    # Takes over the entries of `other`, none of which may be here already.
    def add(other)
      other = Dictionary.new(other)
      raise ArgumentError, "both dictionaries have #{(keys & other.keys).join(', ')}" if keys.intersect?(other.keys)

      @entries.update(other.native.to_h)
      nil
    end

    def native = @entries.to_a
    def save(path) = Native.save_dictionary(native, path)
    def to_h = super.transform_values(&:to_ruby)
    def ==(other) = other.is_a?(Dictionary) && size == other.size && all? { |key, value| value == other[key] }
    def inspect = "#<#{self.class} #{to_h}>"

    private

    def text(key) = Convert.expect(key, String, Symbol).to_s
    def initialize_copy(other) = @entries = other.native.to_h
  end
end
