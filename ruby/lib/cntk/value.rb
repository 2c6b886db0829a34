# frozen_string_literal: true

module CNTK
  # The data of one variable for one minibatch: an array, or sequences of any lengths.
  class Value
    include Numbers

    class << self
      # The value for `variable` of `data`, which has an item for each sequence or sample if there are dynamic axes.
      # A false flag in `seq_starts` says that its sequence goes on from the last minibatch.
      def create(variable, data = nil, seq_starts = [], device = nil, read_only = false)
        return new(variable) if data.nil? && !Convert.symbolic?(variable)

        variable = Variable.new(variable)
        numbers = Convert.within("the data for #{variable}") { batch(variable, data) }
        numbers = numbers.with_starts(seq_starts) unless seq_starts.nil? || seq_starts == []
        over(Cell.new(device ? numbers.on(device) : numbers), read_only)
      end

      # Sparse samples with a one at each index, or sequences of them from an Array of such Arrays.
      def one_hot(indices, classes, seq_starts: nil)
        sequences(indices, seq_starts) { Native::Tensor.one_hot(_1, classes) }
      end

      # Sparse samples, each a Hash from index to number, or sequences of them from an Array of such Arrays.
      def sparse(samples, dimension, seq_starts: nil)
        numbers = sequences(samples, seq_starts) do |rows|
          offsets = rows.each_with_object([0]) { |row, ends| ends << (ends.last + Convert.expect(row, Hash).size) }
          Native::Tensor.from_rows(offsets, rows.flat_map(&:keys), rows.flat_map(&:values), dimension)
        end
        of(numbers.tensor.cast(DataType_Float))
      end

      private

      def batch(variable, data)
        return Convert.samples(variable, data) if variable.dynamic_axes.empty?
        return Convert.sequences(variable, data) if data.is_a?(Array)

        numbers = Convert.samples(variable, data)
        return numbers if numbers.lengths || variable.dynamic_axes.one?

        Native::Tensor.from_sequences(numbers.items, variable.shape)
      end

      def sequences(items, seq_starts)
        nested = Convert.expect(items, Array).first.is_a?(Array)
        numbers = yield(nested ? items.flat_map { Convert.expect(_1, Array) } : items)
        numbers = numbers.with_lengths(items.map(&:size)) if nested
        of(seq_starts ? numbers.with_starts(seq_starts) : numbers)
      end
    end

    # From an NDArrayView or any other array, with the dynamic axes first, and the NDMask of its padding.
    def initialize(data, mask = nil)
      view = NDArrayView.create(data)
      return hold(view.instance_variable_get(:@cell), view.is_read_only) unless mask

      hold(Cell.new(view.tensor.with_mask(Convert.expect(mask, NDMask).rows)), false)
    end

    # The array. That of sequences is a copy, with zeros after the end of each.
    def data = lengths ? NDArrayView.of(tensor.padded) : NDArrayView.over(@cell, is_read_only)

    # The number of steps in each sequence, or nil.
    def lengths = tensor.lengths
    def mask = tensor.mask_rows&.then { NDMask.of(_1) }
    def masked_count = lengths ? lengths.size * shape[1] - lengths.sum : 0

    # Nested Arrays. Sequences have their own lengths here, as in `to_vec` and `to_binary`.
    def to_a = lengths ? tensor.items.map { NDArrayView.of(_1).to_a } : super

    # Fills `sequences` with a flat Array for each sequence of `variable`.
    def copy_variable_value_to(variable, sequences = [])
      items = Variable.new(variable).dynamic_axes.empty? ? [tensor] : tensor.items
      Convert.expect(sequences, Array).replace(items.map { NDArrayView.of(_1).to_vec })
    end
  end
end
