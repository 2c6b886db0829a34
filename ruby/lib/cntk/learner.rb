# frozen_string_literal: true

module CNTK
  @default_unit_gain_value = true

  class << self
    # Whether a new gradient weighs `1 - momentum`, unless a learner is told.
    attr_reader :default_unit_gain_value

    def set_default_unit_gain_value(value)
      @default_unit_gain_value = Convert.expect(value, TrueClass, FalseClass)
    end
    alias default_unit_gain_value= set_default_unit_gain_value
  end

  # What happens before and after a learner's update.
  AdditionalLearningOptions = Struct.new(
    :l1_regularization_weight, :l2_regularization_weight, :gaussian_noise_injection_std_dev,
    :gradient_clipping_threshold_per_sample, :gradient_clipping_with_truncation, keyword_init: true
  ) do
    def initialize(**given)
      defaults = [0.0, 0.0, TrainingParameterPerMinibatchSchedule.new(0.0), Float::INFINITY, true]
      super(**members.zip(defaults).to_h, **given)
    end
  end

  # Updates some parameters by one rule.
  #
  # A rate or a momentum is a schedule, or numbers for each minibatch. Every rule also takes `l1_weight:`, `l2_weight:`,
  # `std_dev:`, `threshold:` and `truncation:`, or all five as `options:`; and `mean_gradient:`, which makes it see the
  # mean of a minibatch's gradients instead of their sum.
  class Learner
    extend Inspection
    shows :rule, :learning_rate, :total_number_of_samples_seen

    LearningRateSchedule = MomentumSchedule
    MinibatchSizeSchedule = TrainingParameterPerSampleSchedule

    SHORT_NAMES = %i[l1_weight l2_weight std_dev threshold truncation].zip(AdditionalLearningOptions.members).to_h
    SCHEDULES = %i[lr momentum variance_momentum gaussian_noise_injection_std_dev].freeze
    private_constant :SHORT_NAMES, :SCHEDULES

    class << self
      # `unit` is :sample or :minibatch.
      def training_parameter_schedule(values, unit, epoch_size = nil)
        raise ArgumentError, "one value for good takes no epoch_size" if values.is_a?(Numeric) && epoch_size

        schedule = { sample: TrainingParameterPerSampleSchedule, minibatch: TrainingParameterPerMinibatchSchedule }
        schedule.fetch(unit) { raise ArgumentError, "the unit is :sample or :minibatch, not #{unit.inspect}" }
                .new(values, epoch_size)
      end
      alias learning_rate_schedule training_parameter_schedule

      def momentum_schedule(values, unit = :minibatch, epoch_size = nil)
        training_parameter_schedule(values, unit, epoch_size)
      end

      def momentum_as_time_constant_schedule(values, epoch_size = nil)
        MomentumAsTimeConstantSchedule.new(values, epoch_size)
      end

      def sgd(parameters, lr, **options) = build(:sgd, parameters, { lr: }, **options)

      def momentum_sgd(parameters, lr, momentum, unit_gain: CNTK.default_unit_gain_value, **options)
        build(:momentum_sgd, parameters, { lr:, momentum:, unit_gain: }, **options)
      end

      def nesterov(parameters, lr, momentum, unit_gain: CNTK.default_unit_gain_value, **options)
        build(:nesterov, parameters, { lr:, momentum:, unit_gain: }, **options)
      end

      # It has no momentum, so `unit_gain` has no effect.
      def adagrad(parameters, lr, multiplier: true, unit_gain: nil, **options)
        build(:adagrad, parameters, { lr:, need_ave_multiplier: multiplier }, **options)
      end

      def adadelta(parameters, lr = TrainingParameterPerSampleSchedule.new(1), rho: 0.95, epsilon: 1e-8, **options)
        build(:adadelta, parameters, { lr:, rho:, epsilon: }, **options)
      end

      def fsadagrad(parameters, lr, momentum, unit_gain: CNTK.default_unit_gain_value,
                    variance_momentum: DefaultVarianceMomentum, **options)
        build(:fsadagrad, parameters, { lr:, momentum:, unit_gain:, variance_momentum: }, **options)
      end

      def adam(parameters, lr, momentum, unit_gain: CNTK.default_unit_gain_value,
               variance_momentum: DefaultVarianceMomentum, epsilon: 1e-8, adamax: false, **options)
        build(:adam, parameters, { lr:, momentum:, unit_gain:, variance_momentum:, epsilon:, adamax: }, **options)
      end

      # CNTK's "low-memory Adam" is FSAdaGrad.
      def adam_sgd(*arguments, low_memory: true, **options)
        send(low_memory ? :fsadagrad : :adam, *arguments, **options)
      end

      def rmsprop(parameters, lr, gamma, inc, dec, max, min, multiplier: true, **options)
        build(:rmsprop, parameters, { lr:, gamma:, inc:, dec:, max:, min:, need_ave_multiplier: multiplier }, **options)
      end

      private

      def build(rule, parameters, settings, options: AdditionalLearningOptions.new, mean_gradient: false, **changes)
        options = Convert.expect(options, AdditionalLearningOptions).to_h.merge(changes.transform_keys(SHORT_NAMES))
        settings = settings.merge(AdditionalLearningOptions.new(**options).to_h)
        (SCHEDULES & settings.keys).each do |key|
          settings[key] = Convert.within("#{rule}: argument '#{key}'") { MomentumSchedule.native(settings[key]) }
        end
        new(rule, Native::Learner.named(rule, Convert.list(parameters), mean_gradient, settings))
      end
    end

    attr_reader :rule, :native

    def initialize(rule, native)
      @rule = rule
      @native = Convert.expect(native, Native::Learner)
    end

    def parameters = native.parameters
    def learning_rate = native.learning_rate
    def total_number_of_samples_seen = native.samples_seen
    def reset_learning_rate(schedule) = native.reset_rate(MomentumSchedule.native(schedule))
    def reset_smoothed_gradients = native.reset_state
    def create_checkpoint = Dictionary.of(native.checkpoint)
    def restore_from_checkpoint(checkpoint) = native.restore(Dictionary.new(checkpoint).native)

    # Applies a Hash with each parameter's gradient, summed over `count` samples. Tells whether learning goes on.
    def update(gradients, count, sweep_end = false)
      Convert.expect(gradients, Hash)
      tensors = (count.eql?(0) ? [] : parameters).map do |parameter|
        given = gradients.fetch(parameter) { raise ArgumentError, "no gradient was given for #{parameter}" }
        Convert.tensor(given, parameter.get_data_type)
      end
      native.update(tensors, count, sweep_end)
    end
  end
end
