# frozen_string_literal: true

# Ruby's side of compare.py: `mlp.rb MODEL value|string|arrays` times a lap for each line that it reads, and
# `mlp.rb MODEL save` writes the model.

require "cntk"
include CNTK
include CNTK::Ops
include CNTK::Layers

BATCH = 128
LAP = 16

path, form = ARGV
axes = [Axis.default_batch_axis]
if form == "save"
  layers = dense(512, activation: :relu) >> dense(512, activation: :relu) >> dense(10)
  layers.(input_variable(784, dynamic_axes: axes)).save(path)
  exit
end

model = Function.load_model(path)
x, y = model.arguments.first, input_variable(10, dynamic_axes: axes, is_sparse: true)
learner = Learner.momentum_sgd(model.parameters, 0.02, 0.9, unit_gain: false)
trainer = Trainer.create(model:, loss: cross_entropy_with_softmax(model, y), learners: [learner])
rows = Array.new(BATCH * 784) { (_1 * _1 % 1009) / 1009.0 - 0.5 }.each_slice(784).to_a
xs = { "value" => Value.new(rows), "string" => rows.flatten.pack("e*"), "arrays" => rows }.fetch(form)
ys = Value.one_hot(Array.new(BATCH) { _1 % 10 }, 10)

$stdout.sync = true
$stdin.each_line do
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  LAP.times { trainer.train_minibatch({ x => xs, y => ys }) }
  puts (Process.clock_gettime(Process::CLOCK_MONOTONIC) - start) / LAP
end
