# frozen_string_literal: true

# Learns to tell nine speakers apart by their vowels, with an LSTM. examples/data/README.md credits the data.
#
#   ruby examples/ruby/speakers.rb [MODEL_FILE]

require "cntk"

include CNTK
include CNTK::Layers
include CNTK::Ops

COEFFICIENTS = 12
SPEAKERS = 9

def utterances(part, sweeps)
  streams = { frame: { dim: COEFFICIENTS, format: "dense" }, speaker: { dim: SPEAKERS, format: "sparse" } }
  file = File.expand_path("../data/vowels-#{part}.ctf", __dir__)
  CNTK.create_composite_minibatch_source(
    maxSweeps: sweeps, deserializers: [{ type: "CNTKTextFormatDeserializer", file:, input: streams }]
  )
end

# An utterance is a sequence of 7 to 29 frames, and has one speaker. Nothing is padded.
frames = input_variable([COEFFICIENTS], name: "frames")
speaker = input_variable([SPEAKERS], dynamic_axes: [Axis.default_batch_axis], is_sparse: true)
layers = recurrence(lstm(64)) >> Sequence.reduce_max >> dropout(rate: 0.3) >> dense([SPEAKERS], name: "scores")
scores = layers.(frames)

rate = Learner.training_parameter_schedule([[20, 0.01], [1, 0.001]], :minibatch)
trainer = Trainer.create(
  model: scores, loss: cross_entropy_with_softmax(scores, speaker), evaluation: classification_error(scores, speaker),
  learners: Learner.adam(scores.parameters, rate, 0.9, variance_momentum: 0.999, mean_gradient: true)
)

training = utterances("train", 25)
until (minibatch = training.next_minibatch(256)).empty?
  trainer.train_minibatch({ frames => minibatch["frame"], speaker => minibatch["speaker"] })
end

held_out = utterances("test", 1).next_minibatch(10_000)
error = trainer.test_minibatch({ frames => held_out["frame"], speaker => held_out["speaker"] })
puts format("held-out accuracy: %.1f%% of %d utterances", 100 * (1 - error), held_out["speaker"].number_of_sequences)
scores.save_model(ARGV.first) if ARGV.first
