# frozen_string_literal: true

module CNTK
  # One named input that a source delivers.
  StreamInformation = Struct.new(:name, :id, :storage_format, :element_type, :sample_layout) do
    extend Inspection
    shows :name, :id, :sample_layout
  end

  # What one stream holds in one minibatch.
  class MinibatchData
    extend Inspection
    shows :data, :number_of_samples

    attr_accessor :data, :number_of_sequences, :number_of_samples, :sweep_end

    # Takes `(value)`, `(value, samples, sweep_end = false)` or `(value, sequences, samples, sweep_end)`.
    def initialize(data = nil, *counts)
      @sweep_end = [true, false].include?(counts.last) && counts.pop
      raise ArgumentError, "expected at most two counts, found #{counts.size}" if counts.size > 2

      @data = data && Convert.expect(data, Value)
      @number_of_samples = Convert.expect(counts.last || 0, Integer)
      @number_of_sequences = Convert.expect(counts.first || 0, Integer)
    end
  end

  # A Hash from each StreamInformation to its MinibatchData, in which a stream's name finds it too.
  class MinibatchTable < Hash
    def [](key) = super(stream(key))
    def fetch(key, ...) = super(stream(key), ...)
    def key?(key) = super(stream(key))
    alias has_key? key?
    alias include? key?
    def inspect = "#<#{self.class} #{super}>"

    private

    def stream(key) = key.is_a?(String) || key.is_a?(Symbol) ? keys.find { _1.name == key.to_s } || key : key
  end

  # What a worker knows of one minibatch, for DistributedLearner#update.
  MinibatchInfo = Struct.new(
    :at_end_of_data, :number_of_samples, :training_loss_value, :eval_criterion_value, :at_end_of_sweep
  ) do
    def initialize(ends_data = false, samples = 0, loss = nil, evaluation = nil, ends_sweep = false) = super
    def is_empty = number_of_samples.zero?
  end
end
