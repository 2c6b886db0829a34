# frozen_string_literal: true

module CNTK
  # Where a view and its aliases keep their tensor.
  Cell = Struct.new(:tensor)

  # What NDArrayView and Value have in common.
  module Numbers
    def self.included(base)
      base.define_singleton_method(:over) do |cell, read_only = false|
        allocate.tap { _1.send(:hold, cell, read_only) }
      end
      base.define_singleton_method(:of) { |tensor| over(Cell.new(tensor)) }
    end

    # The extension's form of the numbers.
    def tensor = @cell.tensor

    def shape = NDShape.of(tensor.shape)
    def get_data_type = tensor.data_type
    def get_storage_format = is_sparse ? StorageFormat_SparseCSC : StorageFormat_Dense
    def is_sparse = tensor.is_sparse
    def is_read_only = @read_only
    def device = tensor.device

    # The elements in row-major order, as `pack("e*")` lays them out, or `pack("E*")` if they are doubles.
    def to_binary = tensor.bytes
    def to_vec = to_binary.unpack(get_data_type == DataType_Double ? "E*" : "e*")

    # The only element.
    def to_f
      elements = to_vec
      elements.one? ? elements.first : raise(ArgumentError, "an array of shape #{shape} is not one number")
    end

    # Nested Arrays.
    def to_a = shape.rank.zero? ? to_vec : nest(to_vec, shape.to_a)

    # A Numo array, with zeros after the end of each sequence.
    def to_narray
      raise Error, "to_narray needs the gem numo-narray; to_a and to_binary do not" unless defined?(Numo::NArray)

      type = get_data_type == DataType_Double ? Numo::DFloat : Numo::SFloat
      shape.rank.zero? ? type.cast(to_f) : type.from_binary(tensor.padded.bytes, tensor.shape)
    end

    def reshape(*shape) = self.class.of(tensor.reshape(shape.flatten))

    # Another view of the same numbers, which sees changes to them.
    def alias(read_only = false) = self.class.over(@cell, read_only || is_read_only)

    # Takes a device, whether the copy is read-only, or both.
    def deep_clone(*device, read_only: is_read_only)
      read_only = device.pop if [true, false].include?(device.last)
      self.class.over(Cell.new(device.empty? ? tensor : tensor.on(*device)), read_only)
    end

    def copy_from(source)
      given = Convert.tensor(source, get_data_type)
      raise ArgumentError, "shape #{given.shape} cannot be copied to shape #{shape}" unless shape == given.shape

      store(given)
    end

    def ==(other) = other.is_a?(self.class) && tensor.equals(other.tensor)

    def inspect
      elements = shape.total_size <= 24 ? " #{to_a}" : ""
      "#<#{self.class} shape=#{shape}#{', sparse' if is_sparse}#{elements}>"
    end

    private

    def hold(cell, read_only)
      @cell = cell
      @read_only = read_only
    end

    def initialize_copy(other) = hold(Cell.new(other.tensor), other.is_read_only)

    def store(tensor)
      raise Error, "this #{self.class} is read-only" if is_read_only

      @cell.tensor = tensor
      nil
    end

    def nest(elements, sizes)
      return elements if sizes.size == 1

      count, *inner = sizes
      width = inner.inject(:*)
      Array.new(count) { |i| nest(elements[i * width, width], inner) }
    end
  end
end
