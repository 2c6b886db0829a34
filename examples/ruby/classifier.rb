# frozen_string_literal: true

# Trains a feed-forward classifier from a CTF file, on points of three spirals that it first writes there.
#
#   ruby examples/ruby/classifier.rb [MODEL_FILE]
#
# Under `mpiexec -n 2` each process takes half of every minibatch.

require "cntk"
require "tmpdir"

include CNTK
include CNTK::Layers
include CNTK::Ops

ARMS = 3

def write_spirals(path, count, seed)
  random = Random.new(seed)
  lines = Array.new(count) do
    arm, radius = random.rand(ARMS), random.rand(0.1..1.0)
    angle = 2 * Math::PI * arm / ARMS + 5 * radius + random.rand(-0.5..0.5)
    format("|point %.4f %.4f |arm %d:1\n", radius * Math.cos(angle), radius * Math.sin(angle), arm)
  end
  File.write(path, lines.join)
  path
end

def reader(path, sweeps)
  streams = { point: { dim: 2, format: "dense" }, arm: { dim: ARMS, format: "sparse" } }
  CNTK.create_composite_minibatch_source(
    maxSweeps: sweeps, deserializers: { type: "CNTKTextFormatDeserializer", file: path, input: streams }
  )
end

batch = [Axis.default_batch_axis]
point = input_variable([2], dynamic_axes: batch, name: "point")
arm = input_variable([ARMS], dynamic_axes: batch, is_sparse: true, name: "arm")
scores = (dense([64]) >> relu() >> dense([64]) >> relu() >> dense([ARMS], name: "scores")).(point)

workers = CNTK.mpi_communicator
learner = Learner.momentum_sgd(scores.parameters, Learner.training_parameter_schedule(0.5, :minibatch), 0.9)
trainer = Trainer.create(
  model: scores, loss: cross_entropy_with_softmax(scores, arm), evaluation: classification_error(scores, arm),
  learners: [DistributedLearner.data_parallel(learner, communicator: workers)]
)

Dir.mktmpdir do |folder|
  inputs = { point => "point", arm => "arm" }
  TrainingSession.new(reader(write_spirals("#{folder}/train.ctf", 2000, 1), 20), trainer, inputs, 64).train

  held_out = reader(write_spirals("#{folder}/test.ctf", 500, 2), 1).next_minibatch(500, input_map: inputs)
  error = trainer.test_minibatch(held_out)
  puts format("held-out accuracy: %.1f%% of 500 points", 100 * (1 - error)) if workers.is_main
end
scores.save_model(ARGV.first) if ARGV.first && workers.is_main
