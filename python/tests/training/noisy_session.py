"""A session with every source of chance and of state, for a test to kill: `noisy_session.py DATA CHECKPOINT`."""

import sys

import cntk as C

x, y = C.input_variable(3), C.input_variable(2, is_sparse=True)
layers = C.layers.Dense(8), C.layers.BatchNormalization(), C.relu, C.layers.Dropout(0.3), C.layers.Dense(2)
z = C.layers.Sequential(list(layers))(x)
learner = C.adam(z.parameters, 0.01, 0.9, gaussian_noise_injection_std_dev=1e-3, minibatch_size=C.IGNORE)
streams = C.io.StreamDefs(x=C.io.StreamDef(shape=3), y=C.io.StreamDef(shape=2, is_sparse=True))
source = C.io.MinibatchSource(C.io.CTFDeserializer(sys.argv[1], streams))


def slow_down(index, *_):
    learner.reset_learning_rate(C.learning_parameter_schedule(learner.learning_rate() * 0.99))
    print("validated", index, flush=True)
    return True


C.training_session(
    C.Trainer(z, C.cross_entropy_with_softmax(z, y), learner),
    source,
    C.minibatch_size_schedule([8, 6], 300),
    {x: source["x"], y: source["y"]},
    max_samples=2400,
    checkpoint_config=C.CheckpointConfig(sys.argv[2], 16),
    cv_config=C.CrossValidationConfig(frequency=16, callback=slow_down),
).train()
print("weights", *(variable.value.tobytes().hex() for variable in z.parameters + z.constants))
