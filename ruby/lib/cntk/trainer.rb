# frozen_string_literal: true

module CNTK
  # Trains the parameters of a loss. Minibatches are given as for Function#eval.
  class Trainer
    extend Inspection
    shows :loss_function, :parameter_learners

    # With `progress`, it prints a line after every so many minibatches.
    def self.create(model: nil, loss: nil, evaluation: nil, learners: nil, progress: nil)
      raise ArgumentError, "a trainer needs model:, loss: and learners:" unless model && loss && learners

      new(model, loss, evaluation, learners, progress)
    end

    attr_reader :model, :loss_function, :evaluation_function, :parameter_learners, :native

    def initialize(model, loss, evaluation, learners, progress = nil)
      @model, @loss_function = [model, loss].map { function(_1) }
      @evaluation_function = evaluation && function(evaluation)
      @parameter_learners = Convert.list(learners).map { Convert.expect(_1, Learner) }.freeze
      @native = Native::Trainer.build(@model, loss, evaluation, @parameter_learners.map(&:native), progress)
    end

    # Tells whether learning goes on. With `outputs`, the result is a pair of that and a Hash of their Values.
    #
    # MinibatchData knows whether it ends a sweep. For other data, `sweep_end` says so.
    def train_minibatch(arguments = nil, outputs: nil, device: nil, sweep_end: nil, **named)
      wanted = outputs ? Convert.variables(outputs) : []
      sweep_end = sweep_end?(arguments) || sweep_end?(named) if sweep_end.nil?
      updated, tensors = native.step(feed(arguments, named), sweep_end, wanted, device)
      outputs ? [updated, wanted.zip(tensors.map { Value.of(_1) }).to_h] : updated
    end

    # The mean of the evaluation function over the minibatch.
    def test_minibatch(arguments = nil, given_device = nil, device: given_device, **named)
      native.test(feed(arguments, named), device)
    end

    def previous_minibatch_sample_count = native.previous[0]
    def previous_minibatch_loss_average = previous[1]

    def previous_minibatch_evaluation_average
      evaluation_function ? previous[2] : raise(Error, "this trainer has no evaluation function")
    end

    def total_number_of_samples_seen = native.seen.first

    # With block momentum, gives all workers the same weights now. Sessions and checkpoints do so by themselves.
    def synchronize = native.synchronize

    def summarize_training_progress = native.summarize(false)
    def summarize_test_progress = native.summarize(true)

    # Saves the model at `path`, and the learners and your own `external_state` at `path` + ".ckp".
    def save_checkpoint(path, external_state = {}) = native.save(path, Dictionary.new(external_state).native)

    # Returns the external state. A failure changes nothing.
    def restore_from_checkpoint(path) = Dictionary.of(native.restore(path))

    private

    def function(object)
      raise ArgumentError, "expected a Function or a Variable, found #{object.class}" unless Convert.symbolic?(object)

      object.is_a?(Function) ? object : object.to_function
    end

    def feed(arguments, named) = Convert.feed(arguments, named) { native.arguments }

    def sweep_end?(data)
      data.is_a?(Hash) ? data.any? { |_, one| sweep_end?(one) } : data.is_a?(MinibatchData) && data.sweep_end
    end

    def previous
      native.previous.tap { raise Error, "no minibatch has been trained on, or the last was empty" if _1.first.zero? }
    end
  end
end
