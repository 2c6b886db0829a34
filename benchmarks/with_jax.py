"""The workloads in JAX: the whole step under one jit, state donated, lengths bucketed by 8."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from workloads import MOMENTUM, NORM_EPSILON, VARIANCE_MOMENTUM, pad, residual_blocks, weight


class Weights:
    """Hands out the weight of each name, making it on first use."""

    def __init__(self, values):
        self.values = values

    def __call__(self, name, shape, fan_in=None, fill=None):
        if name not in self.values:
            self.values[name] = weight(name, shape, fan_in) if fill is None else np.full(shape, fill, np.float32)
        return self.values[name]


def dense(p, name, x, outputs):
    return x @ p(name, (x.shape[-1], outputs)) + p(name + ".bias", (outputs,), fill=0)


def normalize(x, axis=-1):
    return (x - x.mean(axis, keepdims=True)) * jax.lax.rsqrt(x.var(axis, keepdims=True) + NORM_EPSILON)


def mlp(w, p, h):
    for i, outputs in enumerate(w["widths"][1:]):
        h = dense(p, "d%d" % i, jax.nn.relu(h) if i else h, outputs)
    return h


def resnet(w, p, x):
    def conv(name, x, outputs, size, stride):
        inputs = x.shape[-1]
        kernel = p(name, (outputs, inputs, size, size), inputs * size * size)
        padding, layout = [(size // 2, size // 2)] * 2, ("NHWC", "OIHW", "NHWC")
        y = jax.lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=layout)
        y = normalize(y, (0, 1, 2)) if w["learner"] else y * (1 + NORM_EPSILON) ** -0.5
        return y * p(name + ".scale", (outputs,), fill=1) + p(name + ".bias", (outputs,), fill=0)

    h = jax.nn.relu(conv("stem", x, w["widths"][0], 3, 1))
    for name, _, outputs, stride in residual_blocks(w):
        y = conv(name + "b", jax.nn.relu(conv(name + "a", h, outputs, 3, stride)), outputs, 3, 1)
        h = jax.nn.relu(y + (h if stride == 1 else conv(name + "p", h, outputs, 1, stride)))
    return dense(p, "out", h.mean((1, 2)), w["classes"])


def tagger(w, p, words):
    n = w["hidden"]

    def advance(H, state, given):
        i, g, f, o = jnp.split(given + state[0] @ H, 4, -1)
        c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    h = jnp.asarray(p("embed", (w["vocab"], w["embed"]), 1))[words]
    zero = jnp.zeros((words.shape[1], n))
    for layer in range(w["layers"]):
        H = p("H%d" % layer, (n, 4 * n))
        _, h = jax.lax.scan(
            functools.partial(advance, H), (zero, zero), dense(p, "W%d" % layer, h, 4 * n), unroll=w["unroll"]
        )
    return dense(p, "out", h, w["classes"])


def cell(w, p, x, mask):
    n = w["hidden"]
    H = p("H", (n, 3 * n))

    def advance(previous, step):
        (gr, gu, gc), (cr, cu, cc) = jnp.split(step[0], 3, -1), jnp.split(normalize(previous @ H), 3, -1)
        update = jax.nn.sigmoid(gu + cu)
        h = update * previous + (1 - update) * jnp.tanh(gc + jax.nn.sigmoid(gr + cr) * cc)
        return jnp.where(step[1][:, None] > 0, h, previous), None

    h, _ = jax.lax.scan(advance, jnp.zeros((x.shape[1], n)), (dense(p, "W", x, 3 * n), mask), unroll=w["unroll"])
    return dense(p, "out", h, w["classes"])


def attention(w, p, h):
    d = w["width"]
    for layer in range(w["layers"]):
        qkv = dense(p, "qkv%d" % layer, normalize(h), 3 * d).reshape(h.shape[:2] + (3, w["heads"], -1))
        mixed = jax.nn.dot_product_attention(qkv[:, :, 0], qkv[:, :, 1], qkv[:, :, 2]).reshape(h.shape)
        h = h + dense(p, "o%d" % layer, mixed, d)
        h = h + dense(p, "down%d" % layer, jax.nn.relu(dense(p, "up%d" % layer, normalize(h), 4 * d)), d)
    return dense(p, "out", h.mean(1), w["classes"])


def arrays(w, inputs, labels):
    """(inputs, labels, weight of each label in the loss)."""
    if w["model"] == "tagger":
        multiple = 1 if len(set(w["lengths"])) == 1 else 8
        words, mask = pad(inputs, multiple)
        return (words,), pad(labels, multiple)[0], mask / mask.sum()
    if w["model"] == "resnet":
        inputs = inputs.transpose(0, 2, 3, 1).copy()
    inputs = pad(inputs, 8) if w["model"] == "cell" else (inputs,)
    return inputs, labels, np.full(len(labels), 1 / len(labels), np.float32)


def build(w, batches, variant):
    model = functools.partial(globals()[w["model"]], w | {"unroll": 8 if variant == "unrolled" else 1})
    data = jax.device_put([arrays(w, *batch) for batch in batches])
    values = {}
    jax.eval_shape(functools.partial(model, Weights(values)), *data[0][0])
    values = jax.device_put(values)
    if not w["learner"]:
        forward = jax.jit(lambda values, inputs: model(Weights(values), *inputs))
        return lambda i: np.asarray(forward(values, data[i][0])), list

    def loss(values, inputs, labels, share):
        z = model(Weights(values), *inputs)
        return ((jax.nn.logsumexp(z, -1) - jnp.take_along_axis(z, labels[..., None], -1)[..., 0]) * share).sum()

    rule, rate = w["learner"]

    def update(t, value, gradient, mean, variance):
        if rule == "sgd":
            return value - rate * gradient, mean, variance
        if rule == "momentum":
            mean = MOMENTUM * mean + gradient
            return value - rate * mean, mean, variance
        mean = MOMENTUM * mean + (1 - MOMENTUM) * gradient
        variance = VARIANCE_MOMENTUM * variance + (1 - VARIANCE_MOMENTUM) * gradient**2
        corrected = rate * jnp.sqrt(1 - VARIANCE_MOMENTUM**t) / (1 - MOMENTUM**t)
        return value - corrected * mean / (jnp.sqrt(variance) + 1e-8), mean, variance

    @functools.partial(jax.jit, donate_argnums=0)
    def train(state, batch):
        t, slots = state
        value, gradients = jax.value_and_grad(loss)({name: slot[0] for name, slot in slots.items()}, *batch)
        slots = {name: update(t, slot[0], gradients[name], *slot[1:]) for name, slot in slots.items()}
        return (t + 1, slots), value

    state = jnp.float32(1), {name: (v, jnp.zeros_like(v), jnp.zeros_like(v)) for name, v in values.items()}

    def step(i):
        nonlocal state
        state, value = train(state, data[i])
        return float(value)

    return step, lambda: [np.array(slot[0]) for _, slot in sorted(state[1].items())]
