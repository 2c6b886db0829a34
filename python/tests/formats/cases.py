"""Small models that between them use every op that the formats must carry."""

import numpy as np

import cntk as C

S = C.sequence
random = np.random.default_rng(0)


def weights(*shape):
    return C.parameter(init=random.uniform(-0.5, 0.5, shape).astype(np.float32))


def batch(*shape, name="x"):
    return C.input_variable(shape, name=name)


def steps(*shape, name="x"):
    return S.input_variable(shape, name=name)


def loop(step, size, *, states=1, delay=S.past_value, **settings):
    """The first state of a recurrence that `step` writes by hand."""
    holes = [C.placeholder((size,), dynamic_axes=steps(1).dynamic_axes) for _ in range(states)]
    new = C.combine(step(*(delay(hole, **settings) for hole in holes)))
    return C.combine(new.replace_placeholders(dict(zip(holes, new.outputs))).outputs[0])


def lstm(x, **settings):
    def step(h, c):
        sums = weights(12) + C.times(x, weights(4, 12)) + C.times(h, weights(3, 12))
        i, g, f, o = (sums[3 * k : 3 * k + 3] for k in range(4))
        c = C.sigmoid(f) * c + C.sigmoid(i) * C.tanh(g)
        return C.sigmoid(o) * C.tanh(c), c

    return loop(step, 3, states=2, **settings)


def gru(x):
    def step(h):
        def layer(state):
            return C.times(x, weights(4, 3)) + C.times(state, weights(3, 3)) + weights(3)

        z, r = C.sigmoid(layer(h)), C.sigmoid(layer(h))
        return (1 - z) * C.tanh(layer(h * r)) + z * h

    return loop(step, 3)


def waves(x):
    return loop(lambda h: C.cos(h) + x, 2)


def stack(op, **settings):
    return C.optimized_rnnstack(steps(4), C.parameter((-1, 4), init=C.uniform(0.5)), 3, 2, recurrent_op=op, **settings)


def normalized(x, size, spatial):
    statistics = C.constant(random.uniform(-1, 1, size).astype("f")), C.constant(random.uniform(1, 2, size).astype("f"))
    return C.batch_normalization(x, weights(size), weights(size), *statistics, spatial, running_count=C.constant(9.0))


def attention():
    keys, query = steps(4), S.input_variable(4, sequence_axis=C.Axis("query"), name="query")
    values, mask = (S.broadcast_as(part, query) for part in S.unpack(keys, 0).outputs)
    return C.times(C.softmax(C.reshape(C.reduce_sum(values * query, axis=1), (-1,)) * mask, axis=0), values)


SAME = [False, True, True]
CASES = {
    "arithmetic": lambda: C.log(batch(3)) + C.sqrt(batch(2, 1, name="y")) / C.relu(steps(1, name="z")),
    "activations": lambda: C.splice(*(f(x) for x in [batch(3)] for f in (C.elu, C.selu, C.softplus, C.leaky_relu))),
    "comparisons": lambda: C.element_select(C.less_equal(x := batch(3), 0), C.clip(x, -0.2, 0.1), C.round(x * 3)),
    "dense": lambda: C.softmax(C.times(batch(2, 3), weights(2, 3, 4)) + weights(4)),
    "products": lambda: C.times_transpose(C.times(steps(5, 2, 3), batch(3, 4, name="y")), weights(2, 4)),
    "reductions": lambda: C.reduce_max(x := steps(2, 3), 0) + C.reduce_log_sum_exp(x) + C.argmin(x, 1),
    "over the batch": lambda: C.reduce_mean(batch(2, 3), C.Axis.default_batch_axis()),
    "shapes": lambda: C.transpose(C.reshape(steps(4, 6), (2, 3, 4)), (2, 0, 1))[::-2, 1:],
    "splice": lambda: C.splice(steps(2, 1), batch(3, name="y"), weights(2, 2)),
    "pads": lambda: C.pad(C.pad(batch(3, 4), [(1, 2), (0, 3)], C.SYMMETRIC_PAD), [(2, 0), (1, 1)], C.REFLECT_PAD),
    "lookups": lambda: C.gather(weights(4, 2), C.top_k(batch(4), 2).outputs[1]),
    "one hot": lambda: C.one_hot(C.argmax(steps(2, 3), 1), 3, axis=0),
    "losses": lambda: C.cross_entropy_with_softmax(x := batch(4), y := batch(4, name="y")) + C.cosine_distance(x, y),
    "convolution": lambda: C.convolution(weights(4, 2, 3, 2), batch(2, 7, 8), (2, 3), auto_padding=SAME),
    "skipping convolution": lambda: C.convolution(weights(4, 2, 1, 1), steps(2, 6, 6), (3, 3), auto_padding=SAME),
    "grouped convolution": lambda: C.convolution(
        weights(4, 2, 3), batch(4, 9), auto_padding=[False], dilation=(2,), groups=2
    ),
    "transposed convolution": lambda: C.convolution_transpose(
        weights(2, 3, 3, 3), batch(2, 4, 4), (2, 2), auto_padding=SAME, output_shape=(3, 8, 8)
    ),
    "convolution in time": lambda: C.layers.SequentialConvolution(3, 4, pad=True, strides=2)(steps(2)),
    "max pooling": lambda: C.pooling(batch(2, 6, 6), C.MAX_POOLING, (3, 3), (2, 2), ceil_out_dim=True),
    "average pooling": lambda: C.pooling(steps(2, 5, 6), C.AVG_POOLING, (3, 2), (2, 2), auto_padding=[True]),
    "batch normalization": lambda: normalized(normalized(steps(2, 3, 2), 2, True), 12, False),
    "image ops": lambda: C.depth_to_space(C.local_response_normalization(batch(8, 2, 3), 2, 1.0, 0.5, 0.75), 2),
    "delays": lambda: S.past_value(x := steps(2), 0.5, 2) + S.future_value(x, batch(2, name="y")),
    "sequence slices": lambda: S.reduce_sum(S.slice(x := steps(2), 1, -1)) + S.first(x) * S.last(x),
    "sequence softmax": lambda: S.softmax(steps(1)),
    "attention": attention,
    "lstm": lambda: lstm(steps(4), initial_state=0.2),
    "backward lstm": lambda: S.first(lstm(steps(4), delay=S.future_value)),
    "lstm over images": lambda: lstm(C.reshape(C.convolution(weights(1, 2, 2), steps(2, 5), auto_padding=[False]), 4)),
    "gru": lambda: gru(steps(4)),
    "rnn": lambda: loop(lambda h: C.relu(C.times(steps(4), weights(4, 3)) + C.times(h, weights(3, 3))), 3),
    "own cell": lambda: loop(lambda h: C.sin(h * steps(3)) + batch(3, name="y"), 3, time_step=2, initial_state=1),
    "backward cell": lambda: loop(lambda h: C.element_max(h, steps(3)), 3, delay=S.future_value),
    "layers": lambda: C.layers.Fold(C.layers.GRU(2))(
        C.layers.Recurrence(C.layers.LSTM(3, 2, use_peepholes=True))(steps(4))
    ),
    "two directions": lambda: lstm(C.splice(gru(x := steps(4)), lstm(x, delay=S.future_value)[0])),
    "stacked cells": lambda: gru(C.splice(waves(x := steps(2)), waves(x))),
    "window": lambda: C.layers.Recurrence(lambda d, x: C.splice(d[1:], x, axis=0), initial_state=weights(3, 2))(
        steps(1, 2)
    ),
    "lstm stack": lambda: stack("lstm", bidirectional=True),
    "gru stack": lambda: stack("gru"),
}


def feed(model, count, length=5):
    """Arrays for the arguments, with the batch axis first."""
    sizes = (count, length)
    return {x: random.uniform(-1, 1, sizes[: len(x.dynamic_axes)] + x.shape).astype(x.dtype) for x in model.arguments}
