# frozen_string_literal: true

# Each of two ranks checks what the communicator and the learners give it, and prints its rank.

require "cntk"
include CNTK

def check(expected, actual) = expected == actual || raise("expected #{expected}, found #{actual}")

workers = CNTK.mpi_communicator
rank = workers.current_worker.m_global_rank
check [true, false], workers.workers.map(&:is_main)

view = NDArrayView.create([rank, 10])
check [[0, 10, 1, 10]], workers.concatenate([view], [], workers.workers).map(&:to_a)
workers.aggregate_in_place([view], workers.workers)
check [1, 20], view.to_a
check rank.zero? ? [0, 1] : [], workers.gather(Dictionary.create(rank:)).map { _1["rank"].value }
check 0, workers.broadcast({ rank: })["rank"].value
check [[rank]], workers.sub_group([workers.current_worker]).aggregate([[rank]]).map(&:to_a)

residues = []
check [[2, -2]], CNTK.quantized_mpi_communicator.quantized_aggregate([[1, -1]], residues).map(&:to_a)
check [[2]], residues.map(&:shape)

# The ranks' gradients are 1 and 3. Data parallelism steps by their mean, and a block adds up both steps.
{
  data_parallel: [[], {}], block_momentum: [[2], { time_constant: 0 }]
}.each do |kind, (arguments, options)|
  weight = Ops.parameter(init: [0])
  x = Ops.input_variable([1])
  learner = DistributedLearner.public_send(kind, Learner.sgd([weight], 1), *arguments, **options)
  trainer = Trainer.create(model: x * weight, loss: x * weight, learners: learner)
  trainer.train_minibatch(x => [1 + 2 * rank])
  trainer.synchronize
  check [kind == :data_parallel ? -2 : -4], weight.value.to_a
end

workers.barrier
puts rank
DistributedCommunicator.finalize
