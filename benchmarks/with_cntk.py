"""The workloads in CNTK's Python API: the same file runs on CNTK 2.7 and on Cinetik."""

import numpy as np
import scipy.sparse
from workloads import MOMENTUM, NORM_EPSILON, VARIANCE_MOMENTUM, residual_blocks, weight

import cntk as C


def dense(name, x, inputs, outputs):
    return C.times(x, C.parameter(init=weight(name, (inputs, outputs)))) + C.parameter(outputs, init=0)


def normalize(x):
    centred = x - C.reduce_mean(x, axis=-1)
    return centred / C.sqrt(C.reduce_mean(C.square(centred), axis=-1) + NORM_EPSILON)


def mlp(w):
    h = x = C.input_variable(w["widths"][0])
    for i, (inputs, outputs) in enumerate(zip(w["widths"], w["widths"][1:])):
        h = dense("d%d" % i, C.relu(h) if i else h, inputs, outputs)
    return x, h


def resnet(w):
    def conv(name, x, inputs, outputs, size, stride):
        kernel = C.parameter(init=weight(name, (outputs, inputs, size, size), inputs * size * size))
        padded = [False, size > 1, size > 1]
        y = C.convolution(kernel, x, strides=(inputs, stride, stride), auto_padding=padded)
        norm = C.layers.BatchNormalization(map_rank=1, epsilon=NORM_EPSILON)
        y = norm(y)
        norm.aggregate_variance.value = np.ones(outputs, np.float32)
        return y

    x = C.input_variable((3, w["side"], w["side"]))
    h = C.relu(conv("stem", x, 3, w["widths"][0], 3, 1))
    for name, inputs, outputs, stride in residual_blocks(w):
        y = conv(name + "b", C.relu(conv(name + "a", h, inputs, outputs, 3, stride)), outputs, outputs, 3, 1)
        h = C.relu(y + (h if stride == 1 else conv(name + "p", h, inputs, outputs, 1, stride)))
    pooled = C.reshape(C.layers.GlobalAveragePooling()(h), (w["widths"][-1],))
    return x, dense("out", pooled, w["widths"][-1], w["classes"])


def tagger(w):
    x = C.sequence.input_variable(w["vocab"], is_sparse=True)
    h = C.times(x, C.parameter(init=weight("embed", (w["vocab"], w["embed"]), 1)))
    for layer in range(w["layers"]):
        cell, inputs = C.layers.LSTM(w["hidden"]), h.shape[0]
        h = C.layers.Recurrence(cell)(h)
        cell.W.value = weight("W%d" % layer, (inputs, 4 * w["hidden"]))
        cell.H.value = weight("H%d" % layer, (w["hidden"], 4 * w["hidden"]))
    return x, dense("out", h, w["hidden"], w["classes"])


def cell(w):
    """A layer-normalised GRU, written by the user: no library has a ready kernel for it."""
    n = w["hidden"]
    x = C.sequence.input_variable(w["features"])
    previous = C.placeholder(n, x.dynamic_axes)
    given = dense("W", x, w["features"], 3 * n)
    carried = normalize(C.times(previous, C.parameter(init=weight("H", (n, 3 * n)))))
    reset = C.sigmoid(given[:n] + carried[:n])
    update = C.sigmoid(given[n : 2 * n] + carried[n : 2 * n])
    h = update * previous + (1 - update) * C.tanh(given[2 * n :] + reset * carried[2 * n :])
    h.replace_placeholders({previous: C.sequence.past_value(h, initial_state=0).output})
    return x, dense("out", C.sequence.last(h), n, w["classes"])


def attention(w):
    d, size = w["width"], w["width"] // w["heads"]
    h = x = C.input_variable((w["steps"], d))
    for layer in range(w["layers"]):
        qkv = dense("qkv%d" % layer, normalize(h), d, 3 * d)
        heads = []
        for start in range(0, d, size):
            q, k, v = (C.slice(qkv, 1, part * d + start, part * d + start + size) for part in range(3))
            heads.append(C.times(C.softmax(C.times(q, C.swapaxes(k)) * size**-0.5, axis=-1), v))
        h = h + dense("o%d" % layer, C.splice(*heads, axis=-1), d, d)
        h = h + dense("down%d" % layer, C.relu(dense("up%d" % layer, normalize(h), d, 4 * d)), 4 * d, d)
    return x, dense("out", C.reshape(C.reduce_mean(h, axis=0), (d,)), d, w["classes"])


def bag(w):
    x = C.input_variable(w["vocab"], is_sparse=True)
    h = C.times(x, C.parameter(init=weight("embed", (w["vocab"], w["embed"]), 1))) * (1.0 / w["words"])
    return x, dense("out", C.relu(h), w["embed"], w["classes"])


def input_value(w, x, inputs):
    if w["model"] == "tagger":
        return C.Value.one_hot([s.tolist() for s in inputs], w["vocab"])
    if w["model"] == "bag":
        rows = np.repeat(np.arange(len(inputs)), w["words"])
        counts = (np.ones(inputs.size, np.float32), (rows, inputs.ravel()))
        inputs = scipy.sparse.csr_matrix(counts, shape=(len(inputs), w["vocab"]))
    return C.Value.create(x, inputs)


def build(w, batches, variant, distribute=lambda learner: learner):
    assert C.try_set_default_device(C.gpu(0) if variant == "gpu" else C.cpu())
    x, z = globals()[w["model"]](w)
    values = [input_value(w, x, inputs) for inputs, _ in batches]
    if not w["learner"]:
        return lambda i: z.eval({x: values[i]})[0], list

    classes, per_step = z.shape[0], w["model"] == "tagger"
    y = C.input_variable(classes, is_sparse=per_step, dynamic_axes=z.output.dynamic_axes)
    labels = [
        C.Value.one_hot([s.tolist() for s in indices], classes)
        if per_step
        else C.Value.create(y, np.eye(classes, dtype=np.float32)[indices])
        for _, indices in batches
    ]
    rule, rate = w["learner"]
    make, options = {
        "sgd": (C.sgd, {}),
        "momentum": (C.momentum_sgd, dict(momentum=MOMENTUM, unit_gain=False)),
        "adam": (C.adam, dict(momentum=MOMENTUM, variance_momentum=VARIANCE_MOMENTUM)),
    }[rule]
    learner = make(z.parameters, rate, minibatch_size=C.learners.IGNORE, **options)
    trainer = C.Trainer(z, (C.cross_entropy_with_softmax(z, y), None), [distribute(learner)])

    def step(i):
        trainer.train_minibatch({x: values[i], y: labels[i]})
        return trainer.previous_minibatch_loss_average

    return step, lambda: [p.value for p in z.parameters]
