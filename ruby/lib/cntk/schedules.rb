# frozen_string_literal: true

module CNTK
  # The base of all schedules: a learning rate, a momentum or a size for each point of training.
  #
  # `values` is a number, or an Array of numbers and of [epochs, number] pairs. An epoch is `epoch_size` samples, or
  # else a sweep over the data. The last value holds for good.
  class MomentumSchedule
    extend Inspection
    shows :values, :epoch_size

    UnitType_Sample = 0
    UnitType_Minibatch = 1

    # The extension's form of a schedule. Plain numbers are for each minibatch.
    def self.native(schedule) = (schedule.is_a?(MomentumSchedule) ? schedule : MomentumSchedule.new(schedule)).native

    attr_reader :values, :unit, :epoch_size, :native

    def initialize(values, unit = UnitType_Minibatch, epoch_size = nil)
      raise ArgumentError, "#{unit.inspect} is not a UnitType" unless unit in UnitType_Sample | UnitType_Minibatch

      @values = Convert.expect(values, Numeric, Array).dup.freeze
      @unit = unit
      @epoch_size = epoch_size
      @native = values.is_a?(Numeric) ? Native::Rate.constant(values) : Native::Rate.staged(stages, epoch_size)
      @native = @native.per_sample if unit == UnitType_Sample
    end

    # The value after `count` samples or, without an `epoch_size`, sweeps.
    def [](count) = native.at(count)

    private

    def stages = values.map { _1.is_a?(Array) ? _1 : [1, _1] }
  end

  # Values that apply once to each sample.
  class TrainingParameterPerSampleSchedule < MomentumSchedule
    def initialize(values, epoch_size = nil) = super(values, UnitType_Sample, epoch_size)
  end

  # Values that apply once to each minibatch, whatever its size.
  class TrainingParameterPerMinibatchSchedule < MomentumSchedule
    def initialize(values, epoch_size = nil) = super(values, UnitType_Minibatch, epoch_size)
  end

  # Momenta, each given as the number of samples over which it decays to 1/e.
  class MomentumAsTimeConstantSchedule < MomentumSchedule
    def initialize(values, epoch_size = nil)
      super(values, UnitType_Sample, epoch_size)
      @native = @native.as_time_constants
    end
  end

  DefaultVarianceMomentum = MomentumAsTimeConstantSchedule.new(720_000)
  def self.DefaultVarianceMomentum = DefaultVarianceMomentum
end
