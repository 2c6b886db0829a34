# frozen_string_literal: true

module CNTK
  # A learner that several workers share. Until `distribute_after` samples have been seen, each trains alone.
  class DistributedLearner < Learner
    class << self
      # Feeds `learner` the sum of all workers' gradients, so that they train as one process would on all their data.
      def data_parallel(learner, communicator: CNTK.mpi_communicator, distribute_after: 0, quantization_bits: nil)
        new(learner, communicator) do |own, workers|
          own.data_parallel(workers, (quantization_bits unless quantization_bits == 32), distribute_after)
        end
      end

      # Lets each worker train its own copy of the model, and merges the copies after every `block_size` samples.
      def block_momentum(learner, block_size, communicator: CNTK.mpi_communicator, distribute_after: 0,
                         time_constant: nil, nesterov: true, reset_momentum: true, learning_rate: 1.0)
        settings = [block_size, time_constant, nesterov, reset_momentum, learning_rate]
        new(learner, communicator) { |own, workers| own.block_momentum(workers, settings, distribute_after) }
      end
    end

    private_class_method :new

    attr_reader :communicator
    alias get_communicator communicator

    def initialize(learner, communicator)
      @communicator = Convert.expect(communicator, DistributedCommunicator)
      super(Convert.expect(learner, Learner).rule, yield(learner.native, communicator.native))
    end

    def parallelization_after = native.distributed_after

    # `count` may be a MinibatchInfo too. A worker without samples needs no gradients.
    def update(gradients, count, sweep_end = false)
      count.is_a?(MinibatchInfo) ? super(gradients, count.number_of_samples, count.at_end_of_sweep) : super
    end
  end

  # The same learners under the names of CNTK's C++.
  class << self
    def create_data_parallel_distributed_learner(communicator, learner, distribute_after = 0, asynchronous = false)
      raise ArgumentError, "asynchronous updates are not supported" if asynchronous

      DistributedLearner.data_parallel(learner, communicator:, distribute_after:)
    end

    def create_quantized_data_parallel_distributed_learner(communicator, ...)
      create_data_parallel_distributed_learner(Convert.expect(communicator, QuantizedDistributedCommunicator), ...)
    end

    def create_block_momentum_distributed_learner(communicator, learner, distribute_after, block_size, **options)
      DistributedLearner.block_momentum(learner, block_size, communicator:, distribute_after:, **options)
    end
  end
end
