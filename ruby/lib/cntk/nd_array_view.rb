# frozen_string_literal: true

module CNTK
  # A dense or sparse row-major array.
  class NDArrayView
    include Numbers

    # From nested Arrays, a Numo array, or a packed String and its `shape`.
    def self.create(data, shape: nil, dtype: nil)
      return data if data.is_a?(NDArrayView) && !shape && !dtype

      numbers = Convert.tensor(data, Convert.data_type(dtype))
      of(shape ? numbers.reshape(shape) : numbers.padded)
    end

    # Takes one of:
    #
    #   (data_type, shape, elements, device = nil, read_only = false)
    #   (data_type, storage_format, shape, device = nil)                 zeros
    #   (number)
    def initialize(first, second = nil, third = nil, device = nil, read_only = false)
      numbers =
        case second
        when nil then Convert.tensor(first, first.is_a?(Numeric) ? DataType_Double : nil).padded
        when Integer then stored(Native::Tensor.filled(third, Convert.data_type(first), 0), second)
        else Convert.tensor(third, Convert.data_type(first)).reshape(second)
        end
      hold(Cell.new(device ? numbers.on(device) : numbers), read_only)
    end

    # Puts `number` everywhere.
    def set_value(number) = store(stored(Native::Tensor.filled(shape, get_data_type, number), get_storage_format))

    def change_device(device)
      @cell.tensor = tensor.on(device)
      nil
    end

    private

    def stored(numbers, format)
      return numbers if format == StorageFormat_Dense
      return numbers.to_sparse if [StorageFormat_SparseCSC, StorageFormat_SparseBlockCol].include?(format)

      raise ArgumentError, "#{format} is not a StorageFormat"
    end
  end
end
