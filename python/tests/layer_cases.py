"""Layers whose parameters, outputs and gradients are compared with CNTK 2.7's.

Run this file on CNTK 2.7 itself, which needs Python 3.6, to record `recorded/layers.json` anew.
"""

import json
from pathlib import Path

import numpy as np

import cntk as C
from cntk import layers as L

RECORD = Path(__file__).parent / "recorded" / "layers.json"


def batch(*shape):
    return lambda: (C.input_variable(shape, needs_gradient=True), [shape] * 3)


def sequences(*shape, lengths=(4, 6, 5), axis="steps"):
    return lambda: (
        C.sequence.input_variable(shape, needs_gradient=True, sequence_axis=C.Axis(axis)),
        [(length, *shape) for length in lengths],
    )


def both(layer):
    return lambda *xs: C.splice(*layer(*xs).outputs)


def decoder():
    attention, cell = L.AttentionModel(3), L.GRU(2)

    def model(encoded, x):
        state = L.ForwardDeclaration()
        previous = C.sequence.past_value(state)
        h = cell(previous, C.splice(x, attention(encoded, C.reconcile_dynamic_axes(previous, x))))
        state.resolve_to(h)
        return h

    return model


STEPS, SHORT, IMAGE = sequences(3), sequences(2, lengths=(3, 1, 2), axis="answer"), batch(2, 5, 4)
CASES = {
    "dense": (lambda: L.Dense(4, C.tanh), batch(3)),
    "dense_of_all_axes": (lambda: L.Dense((2, 2)), batch(2, 3)),
    "dense_input_rank": (lambda: L.Dense(2, input_rank=1, bias=False), batch(2, 3)),
    "dense_map_rank": (lambda: L.Dense(2, map_rank=1), batch(2, 3, 2)),
    "embedding": (lambda: L.Embedding(2), STEPS),
    "embedding_fixed": (lambda: L.Embedding(weights=[[1, 0], [0.5, -1], [0, 0.25]]), STEPS),
    "lstm": (lambda: L.Recurrence(L.LSTM(2)), STEPS),
    "lstm_backwards": (lambda: L.Recurrence(L.LSTM(2), go_backwards=True, initial_state=(0.1, -0.3)), STEPS),
    "lstm_full_state": (lambda: both(L.Recurrence(L.LSTM(2, activation=C.softsign), return_full_state=True)), STEPS),
    "lstm_everything": (lambda: L.Recurrence(L.LSTM(2, 3, use_peepholes=True, enable_self_stabilization=True)), STEPS),
    "gru": (lambda: L.Recurrence(L.GRU(2), initial_state=C.parameter(2, name="h0")), STEPS),
    "gru_everything": (lambda: L.Recurrence(L.GRU(2, 2, enable_self_stabilization=True)), STEPS),
    "rnn": (lambda: L.Recurrence(L.RNNStep(2)), STEPS),
    "rnn_everything": (lambda: L.Recurrence(L.RNNStep(2, 3, C.tanh, enable_self_stabilization=True)), STEPS),
    "python_step": (lambda: L.Recurrence(lambda a, b, x: (x * b + 0.5, C.tanh(a + x))), STEPS),
    "recurrence_from": (lambda: L.RecurrenceFrom(L.LSTM(2)), batch(2), batch(2), STEPS),
    "recurrence_from_swapped": (lambda: L.RecurrenceFrom(lambda h, x: x - 0.5 * h, True), batch(3), STEPS),
    "fold": (lambda: L.Fold(L.GRU(2)), STEPS),
    "fold_backwards": (lambda: both(L.Fold(L.LSTM(2), go_backwards=True, return_full_state=True)), STEPS),
    "unfold": (lambda: L.UnfoldFrom(L.Dense(2, C.tanh, input_rank=1)), batch(2), SHORT),
    "unfold_until": (
        lambda: L.UnfoldFrom(lambda s: (s * 0.1, s + 1), lambda y: C.greater(y, 0.25), length_increase=2.5),
        batch(1),
        SHORT,
    ),
    "delay": (lambda: L.Delay(2, initial_state=0.5), STEPS),
    "advance": (lambda: L.Delay(-1), STEPS),
    "window": (lambda: both(L.PastValueWindow(5, axis=-2)), STEPS),
    "window_backwards": (lambda: both(L.PastValueWindow(5, axis=-2, go_backwards=True)), STEPS),
    "attention": (lambda: L.AttentionModel(4), STEPS, SHORT),
    "attention_window": (lambda: L.AttentionModel(4, 5, -3, enable_self_stabilization=False), STEPS, SHORT),
    "attention_in_a_loop": (decoder, STEPS, SHORT),
    "convolution": (lambda: L.Convolution2D((3, 2), 3, C.relu), IMAGE),
    "convolution_padded": (lambda: L.Convolution((3, 3), 2, pad=(True, False), strides=(2, 1)), IMAGE),
    "convolution_no_filters": (lambda: L.Convolution((2, 2), pad=True), IMAGE),
    "convolution_no_channels": (lambda: L.Convolution1D(3, 2, reduction_rank=0), batch(6)),
    "convolution_3d": (lambda: L.Convolution3D(2, 2), batch(1, 3, 2, 3)),
    "convolution_along_steps": (lambda: L.Convolution(4, 2, sequential=True), STEPS),
    "convolution_along_steps_padded": (lambda: L.Convolution((3, 2), 2, sequential=True, pad=True), sequences(2, 3)),
    "sequential_convolution": (lambda: L.SequentialConvolution(3, 2, pad=True), STEPS),
    "sequential_convolution_2d": (lambda: L.SequentialConvolution((2, 2), strides=(2, 1), reduction_rank=0), STEPS),
    "transposed": (lambda: L.ConvolutionTranspose2D(2, 3, strides=2), batch(2, 2, 3)),
    "transposed_to_size": (
        lambda: L.ConvolutionTranspose((3, 3), 1, pad=True, strides=2, output_shape=(4, 6)),
        batch(2, 2, 3),
    ),
    "max_pooling": (lambda: L.MaxPooling((2, 2), strides=2), IMAGE),
    "average_pooling": (lambda: L.AveragePooling((3, 3), strides=2, pad=True), IMAGE),
    "global_max_pooling": (L.GlobalMaxPooling, IMAGE),
    "global_average_pooling": (L.GlobalAveragePooling, IMAGE),
    "batch_normalization": (L.BatchNormalization, batch(4)),
    "batch_normalization_spatial": (lambda: L.BatchNormalization(map_rank=1), IMAGE),
    "layer_normalization": (lambda: L.LayerNormalization(epsilon=0.01), batch(2, 3)),
    "stabilizer": (lambda: L.Stabilizer(2), batch(3)),
    "sequential": (lambda: L.Sequential([(L.Dense(2), L.Dense(2) >> C.tanh), C.element_times, L.Dense(1)]), batch(3)),
    "for": (lambda: L.For(range(2), lambda i: L.Dense(2 + i, C.sigmoid)), batch(3)),
    "clique": (lambda: L.SequentialClique([L.Dense(3), C.tanh, L.Dense(3)]), batch(3)),
    "resnet_block": (lambda: L.ResNetBlock(L.Dense(3) >> L.Activation(C.tanh)), batch(3)),
}


def numbers(shape, seed):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype(np.float32)


def observe(name):
    """The parameters of a case in their order, and the output and gradients of one training pass."""
    make, *kinds = CASES[name]
    inputs = [kind() for kind in kinds]
    model = make()(*(x for x, _ in inputs))
    for seed, parameter in enumerate(model.parameters):
        parameter.value = numbers(parameter.shape, seed)
    data = {
        x: [numbers(shape, 100 + 10 * i + j) for j, shape in enumerate(shapes)] for i, (x, shapes) in enumerate(inputs)
    }
    state, outputs = model.forward(data, model.outputs, set(model.outputs))
    output = outputs[model.output]
    seeds = [numbers(np.shape(item), 200 + j) for j, item in enumerate(output)]
    # The second argument of UnfoldFrom gives only a length.
    wanted = [*model.parameters, *(x for x, _ in inputs[: 1 if name.startswith("unfold") else None])]
    gradients = model.backward(state, {model.output: seeds}, set(wanted))

    def flat(items):
        items = items if isinstance(items, list) else [items]
        return [float(f"{x:.6g}") for item in items for x in np.ravel(item)]

    return {
        "parameters": [[parameter.name, list(parameter.shape)] for parameter in model.parameters],
        "shapes": [list(np.shape(item)) for item in output],
        "values": [flat(output), *(flat(gradients[x]) for x in wanted)],
    }


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}:{json.dumps(observe(name), separators=(',', ':'))}" for name in CASES]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
