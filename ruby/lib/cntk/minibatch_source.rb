# frozen_string_literal: true

module CNTK
  class << self
    # A source from the settings of CNTK's composite reader. `deserializers` is one Hash or an Array of them.
    def create_composite_minibatch_source(configuration) = MinibatchSource.new(configuration)

    # For each stream, a pair of NDArrayViews: the mean and the inverse standard deviation, over the rest of the sweep.
    def compute_input_per_dim_means_and_inv_std_devs(source, streams)
      Convert.expect(source, MinibatchSource)
      streams = Convert.list(streams).map { source.stream_info(_1) }
      moments = source.native.moments(streams.map(&:name))
      streams.zip(moments).to_h { |stream, pair| [stream, pair.map { NDArrayView.of(_1) }] }
    end
  end

  # Reads minibatches from files.
  class MinibatchSource
    extend Inspection
    shows :stream_infos

    InfinitelyRepeat = InfiniteSamples = 2**64 - 1
    FullDataSweep = 2**64 - 2
    # All the data.
    DefaultRandomizationWindow = 2**64 - 3

    attr_reader :stream_infos, :native

    def initialize(configuration)
      configuration = Dictionary.new(configuration)
      one = configuration[:deserializers]
      configuration[:deserializers] = [one] if one&.value_type == DictionaryValue::Type_Dictionary
      @native = Native::Source.open(configuration.native)
      @stream_infos = native.streams.each_with_index.map do |(name, shape, type, sparse), id|
        StreamInformation.new(name, id, sparse ? StorageFormat_SparseCSC : StorageFormat_Dense, type, NDShape.of(shape))
      end.freeze
    end

    # The stream with this name, or the only one with the shape and storage of this variable.
    def stream_info(key)
      key = key.name if key.is_a?(StreamInformation)
      found = stream_infos.select do |stream|
        next stream.name == key.to_s unless Convert.expect(key, String, Symbol, Variable).is_a?(Variable)

        stream.sample_layout == key.shape && (stream.storage_format != StorageFormat_Dense) == key.is_sparse
      end
      return found.first if found.one?

      raise ArgumentError, "#{found.size} streams fit '#{key}' among #{stream_infos.map(&:name)}"
    end

    # A MinibatchTable of about `samples` samples, which is empty at the end of the data. With an `input_map` from
    # variables to streams, it is a Hash for those variables instead.
    def next_minibatch(samples, device: nil, num_data_partitions: 1, partition_index: 0, input_map: nil)
      table = MinibatchTable.new
      native.read(samples, partition_index, num_data_partitions).each do |name, tensor, *counts|
        table[stream_infos.find { _1.name == name }] = MinibatchData.new(Value.of(tensor), *counts)
      end
      input_map ? Convert.expect(input_map, Hash).transform_values { table[stream_info(_1)] }.compact : table
    end

    # Takes `(samples)`, `(0, samples)` or `(0, samples, workers, rank)`, and then a device if you like.
    def get_next_minibatch(*sizes)
      sizes.pop if sizes.last.is_a?(DeviceDescriptor)
      raise ArgumentError, "expected 1, 2 or 4 numbers, found #{sizes.size}" unless [1, 2, 4].include?(sizes.size)
      raise ArgumentError, "sizes are in samples, so give 0 sequences" unless sizes.one? || sizes.shift.eql?(0)

      next_minibatch(sizes[0], num_data_partitions: sizes.fetch(1, 1), partition_index: sizes.fetch(2, 0))
    end

    def get_checkpoint_state = Dictionary.of(native.checkpoint)
    def restore_from_checkpoint(checkpoint) = native.restore(Dictionary.new(checkpoint).native)
  end
end
