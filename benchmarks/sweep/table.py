"""The cases. A family is run anew for each of its cases, with that case's draws, as far as the one that is wanted."""

from contextlib import suppress
from functools import partial

import numpy as np
import programs
from case import Draw, Formula, Program, batch, indices, ragged, steps, weight, words

with suppress(ImportError):
    import cntk as C
with suppress(ImportError):
    import torch
    import torch.nn.functional as F
    from torch.nn.utils import rnn

FORWARD = ("forward",)


def maps(d):
    n, m = d(8, 512), d(64, 2048)
    x = batch(n, m)
    for name in "relu", "sigmoid", "tanh", "exp", "softplus", "elu", "sin", "atan":
        yield Formula(
            name, [x], lambda x: getattr(C, name)(x), lambda x: (getattr(F, name, None) or getattr(torch, name))(x)
        )
    yield Formula("log-abs", [x], lambda x: C.log(C.abs(x) + 1), lambda x: torch.log(x.abs() + 1))
    yield Formula("pow", [x, x], lambda x, y: C.pow(C.abs(x) + 1, y), lambda x, y: (x.abs() + 1) ** y)
    yield Formula("add", [x, x], lambda x, y: x + y, lambda x, y: x + y)
    yield Formula("scale-shift", [x, weight(m), weight(m)], lambda x, a, b: x * a + b, lambda x, a, b: b.addcmul(x, a))
    yield Formula("divide-rows", [x, batch(n, 1)], lambda x, y: x / C.exp(y), lambda x, y: x / y.exp())
    yield Formula("add-narrow", [batch(n, m // 3, 3), weight(3)], lambda x, b: x + b, lambda x, b: x + b)
    yield Formula("select", [x, x], lambda x, y: C.element_select(C.less(x, y), x, y), lambda x, y: x.where(x < y, y))
    yield Formula("clip", [x], lambda x: C.clip(x, -0.5, 0.5), lambda x: x.clamp(-0.5, 0.5))
    yield Formula("dropout", [x], lambda x: C.dropout(x, 0.3), lambda x: F.dropout(x, 0.3), ("backward",), checked=())
    yield Formula("normal", [x], lambda x: C.random.normal_like(x), lambda x: torch.randn_like(x), FORWARD, checked=())
    yield Formula("tanh-f64", [x], lambda x: C.tanh(x), lambda x: x.tanh(), dtype="float64")


def reductions(d):
    n, a, b, c = d(4, 32), d(4, 32), d(6, 32), d(8, 32)
    x, wide = batch(n, a, b, c), batch(n * a, b * c)
    for i in range(3):
        yield Formula(f"sum-axis{i}", [x], lambda x: C.reduce_sum(x, i), lambda x: x.sum(i + 1))
        yield Formula(f"max-axis{i}", [x], lambda x: C.reduce_max(x, i), lambda x: x.amax(i + 1))
        yield Formula(f"softmax-axis{i}", [x], lambda x: C.softmax(x, i), lambda x: x.softmax(i + 1))
    yield Formula("sum-batch", [x], lambda x: C.reduce_sum(x, C.Axis.default_batch_axis()), lambda x: x.sum(0))
    yield Formula("sum-all", [x], lambda x: C.reduce_sum(x, C.Axis.all_axes()), lambda x: x.sum())
    yield Formula("sum-narrow", [batch(n * a, b * c // 3, 3)], lambda x: C.reduce_sum(x, 1), lambda x: x.sum(2))
    yield Formula("sum-to-narrow", [batch(n * a, b * c // 3, 3)], lambda x: C.reduce_sum(x, 0), lambda x: x.sum(1))
    yield Formula("mean-apart", [x], lambda x: C.reduce_mean(x, [0, 2]), lambda x: x.mean((1, 3)))
    yield Formula("l2", [wide], lambda x: C.reduce_l2(x, 0), lambda x: x.norm(dim=1))
    yield Formula("log-sum-exp", [wide], lambda x: C.reduce_log_sum_exp(x, 0), lambda x: x.logsumexp(1))
    yield Formula("log-softmax", [wide], lambda x: C.log_softmax(x), lambda x: x.log_softmax(1))
    yield Formula("softmax-f64", [wide], lambda x: C.softmax(x), lambda x: x.softmax(1), dtype="float64")
    yield Formula("prod", [x], lambda x: C.reduce_prod(x, 1), lambda x: x.prod(2))
    yield Formula("argmax-axis0", [x], lambda x: C.argmax(x, 0), lambda x: x.argmax(1), FORWARD)
    yield Formula("hardmax", [wide], lambda x: C.hardmax(x), lambda x: F.one_hot(x.argmax(1), b * c).float(), FORWARD)
    yield Formula("argmax", [wide], lambda x: C.argmax(x, 0), lambda x: x.argmax(1), FORWARD)
    yield Formula("top-k", [wide], lambda x: C.combine(C.top_k(x, 5).outputs[0]), lambda x: x.topk(5)[0])


def shapes(d):
    n, a, b, c = d(4, 16), d(4, 16) * 4, d(3, 16) * 2, d(4, 16) * 2
    x, matrix = batch(n, a, b, c), batch(2, d(12, 700), d(12, 700))
    yield Formula("transpose", [matrix], lambda x: C.swapaxes(x), lambda x: x.mT.contiguous())
    for order in (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0):
        theirs = [0] + [axis + 1 for axis in order]
        name = "permute-" + "".join(map(str, order))
        yield Formula(name, [x], lambda x: C.transpose(x, order), lambda x: x.permute(theirs).contiguous())
    yield Formula("slice", [x], lambda x: C.slice(x, 2, 1, c - 1), lambda x: x[..., 1:-1].contiguous())
    yield Formula("slice-strided", [x], lambda x: C.slice(x, 2, 0, c, 2), lambda x: x[..., ::2].contiguous())
    yield Formula("reverse", [x], lambda x: C.slice(x, 1, 0, b, -1), lambda x: x.flip(2))
    for i in 0, 2:
        yield Formula(f"splice-axis{i}", [x, x], lambda *xs: C.splice(*xs, axis=i), lambda *xs: torch.cat(xs, i + 1))
    edges = [(0, 0), (2, 2), (2, 2)]
    yield Formula("pad", [x], lambda x: C.pad(x, edges), lambda x: F.pad(x, [2] * 4))
    yield Formula("pad-reflect", [x], lambda x: C.pad(x, edges, 1), lambda x: F.pad(x, [2] * 4, "reflect"))
    yield Formula(
        "depth-to-space",
        [x],
        lambda x: C.depth_to_space(x, 2),
        lambda x: x.view(n, 2, 2, -1, b, c).permute(0, 3, 4, 1, 5, 2).contiguous(),
    )


def lookups(d):
    n, each, classes, width = d(4, 128), d(4, 32), d(100, 50000), d(16, 128)
    table, labels, scores = weight(classes, width), words(classes // 8, n), batch(n, classes // 8)
    sgd = (lambda ps: C.sgd(ps, 1e-3), lambda ps: torch.optim.SGD(ps, 1e-3))
    yield Formula(
        "gather", [table, indices(classes, n, each)], lambda w, i: C.gather(w, i), lambda w, i: F.embedding(i, w)
    )
    some = np.arange(each) * 7 % width
    yield Formula(
        "gather-axis",
        [batch(n, each, width)],
        lambda x: C.gather(x, some.astype(np.float32), 1),
        lambda x: x.index_select(2, torch.from_numpy(some)),
    )
    yield Formula(
        "gather-sgd",
        [table, indices(classes, n, each)],
        lambda w, i: C.tanh(C.gather(w, i)),
        lambda w, i: F.embedding(i, w, sparse=True).tanh(),
        ("train",),
        sgd,
    )
    yield Formula(
        "one-hot-sgd",
        [table, indices(classes, n, each)],
        lambda w, i: C.tanh(C.times(C.one_hot(i, classes, True), w)),
        lambda w, i: F.embedding(i, w, sparse=True).tanh(),
        ("train",),
        sgd,
    )
    yield Formula(
        "one-hot",
        [indices(width, n, each)],
        lambda i: C.one_hot(i, width),
        lambda i: F.one_hot(i, width).float(),
        FORWARD,
    )
    yield Formula(
        "sparse-times",
        [table, words(classes, n, each)],
        lambda w, x: C.times(x, w),
        lambda w, i: F.embedding_bag(i, w, mode="sum", sparse=True),
    )
    yield Formula(
        "cross-entropy",
        [scores, labels],
        lambda x, y: C.cross_entropy_with_softmax(x, y),
        lambda x, i: F.cross_entropy(x, i[:, 0], reduction="none"),
    )
    yield Formula(
        "classification-error",
        [scores, labels],
        lambda x, y: C.classification_error(x, y),
        lambda x, i: x.argmax(1) != i[:, 0],
        FORWARD,
    )


def losses(d):
    x = batch(d(8, 512), d(64, 1024))
    yield Formula("squared-error", [x, x], lambda x, y: C.squared_error(x, y), lambda x, y: (x - y).square().sum(1))
    yield Formula("cosine", [x, x], lambda x, y: C.cosine_distance(x, y), lambda x, y: F.cosine_similarity(x, y))
    yield Formula(
        "binary-cross-entropy",
        [x, indices(2, *x.shape)],
        lambda x, y: C.binary_cross_entropy(C.sigmoid(x), y),
        lambda x, y: F.binary_cross_entropy_with_logits(x, y.float(), reduction="none"),
    )
    n, length, classes = d(2, 16), d(6, 50) * 4, d(10, 40)
    # A label starts at every fourth frame. The last class is the blank.
    marks = np.eye(classes, dtype=np.float32)[np.arange(length) // 4 * 7 % (classes - 1)]
    targets, marks[::4] = marks[::4].argmax(1), 2 * marks[::4]
    yield Formula(
        "ctc",
        [steps(n, length, classes)],
        lambda x: C.forward_backward(C.to_sequence_like(programs.for_each(marks, x), x), x, classes - 1),
        lambda x: F.ctc_loss(
            x.log_softmax(2).transpose(0, 1),
            torch.from_numpy(targets).expand(n, -1),
            (length,) * n,
            (len(targets),) * n,
            classes - 1,
            "sum",
        ),
    )


def products(d):
    n, k, m = d(8, 256), d(32, 512), d(32, 512)
    x, w = batch(n, k), weight(k, m)
    yield Formula(
        "dense", [x, w, weight(m)], lambda x, w, b: C.relu(C.times(x, w) + b), lambda x, w, b: b.addmm(x, w).relu()
    )
    yield Formula("times-f64", [x, w], lambda x, w: C.times(x, w), lambda x, w: x @ w, dtype="float64")
    yield Formula("times-transpose", [x, weight(m, k)], lambda x, w: C.times_transpose(x, w), lambda x, w: x @ w.T)
    yield Formula("times-one-row", [batch(1, 2 * k), weight(2 * k, m)], lambda x, w: C.times(x, w), lambda x, w: x @ w)
    yield Formula("times-one-column", [batch(4 * n, k), weight(k, 1)], lambda x, w: C.times(x, w), lambda x, w: x @ w)
    n, a, b, c = d(4, 64), d(8, 64), d(8, 64), d(8, 64)
    yield Formula("times-batched", [batch(n, a, b), batch(n, b, c)], lambda x, y: C.times(x, y), lambda x, y: x @ y)
    yield Formula(
        "attention",
        [batch(n, a, b)] * 3,
        lambda q, k, v: C.times(C.softmax(C.times(q, C.swapaxes(k)) * b**-0.5, -1), v),
        lambda *qkv: F.scaled_dot_product_attention(*(x[:, None] for x in qkv)),
    )


def convolutions(d):
    n, c, f, side = d(2, 8), d(2, 12) * 4, d(2, 12) * 4, d(4, 14) * 2 + 1

    def convolution(name, x, w, stride=1, dilation=1, groups=1, **options):
        rank, padding = len(x.shape) - 2, w.shape[-1] // 2 * dilation
        strides, padded = (x.shape[1],) + (stride,) * rank, [False] + [True] * rank
        dilations = (1,) + (dilation,) * rank
        return Formula(
            name,
            [x, w],
            lambda x, w: C.convolution(w, x, strides, auto_padding=padded, dilation=dilations, groups=groups),
            lambda x, w: getattr(F, f"conv{rank}d")(x, w, None, stride, padding, dilation, groups),
            **options,
        )

    x = batch(n, c, side, side)
    for size in 1, 3, 5:
        yield convolution(f"conv-{size}x{size}", x, weight(f, c, size, size))
    yield convolution("conv-strided", x, weight(f, c, 3, 3), stride=2)
    yield convolution("conv-dilated", x, weight(f, c, 3, 3), dilation=2)
    yield convolution("conv-grouped", x, weight(f, c // 4, 3, 3), groups=4)
    yield convolution("conv-rgb", batch(n, 3, 2 * side + 1, 2 * side + 1), weight(f, 3, 7, 7), stride=2)
    yield convolution("conv-f64", x, weight(f, c, 3, 3), dtype="float64")
    yield convolution("conv-1d", batch(n, c, side * side), weight(f, c, 5))
    yield convolution("conv-3d", batch(2, c // 2, side // 2, side // 2, side // 2), weight(f // 2, c // 2, 3, 3, 3))
    deep = batch(n, 2 * c, side, side)
    yield convolution("depthwise-3x3", deep, weight(2 * c, 1, 3, 3), groups=2 * c)
    yield convolution("depthwise-5x5-strided", deep, weight(2 * c, 1, 5, 5), stride=2, groups=2 * c)
    yield Formula(
        "conv-transposed",
        [x, weight(c, f, 4, 4)],
        lambda x, w: C.convolution_transpose(w, x, (f, 2, 2), auto_padding=[False]),
        lambda x, w: F.conv_transpose2d(x, w, stride=2),
    )


def images(d):
    n, c, side = d(2, 16), d(8, 48), d(4, 16) * 2 + 1
    x, scale = batch(n, c, side, side), weight(c)
    for kind, name in enumerate(["max", "avg"]):
        for size in 2, 3:
            yield Formula(
                f"{name}-pool-{size}x{size}",
                [x],
                lambda x: C.pooling(x, kind, (size, size), (2, 2)),
                lambda x: getattr(F, f"{name}_pool2d")(x, size, 2),
            )
    line, volume = batch(n, c, side * side), batch(2, c // 2, side, side, side)
    yield Formula("max-pool-1d", [line], lambda x: C.pooling(x, 0, (4,), (2,)), lambda x: F.max_pool1d(x, 4, 2))
    yield Formula("avg-pool-3d", [volume], lambda x: C.pooling(x, 1, (2,) * 3, (2,) * 3), lambda x: F.avg_pool3d(x, 2))
    rgb = batch(n, 3, 4 * side, 4 * side)
    yield Formula("avg-pool-rgb", [rgb], lambda x: C.pooling(x, 1, (2, 2), (2, 2)), lambda x: F.avg_pool2d(x, 2))
    yield Formula(
        "unpool",
        [x],
        lambda x: C.unpooling(C.pooling(x, 0, (2, 2), (2, 2)), x, 0, (2, 2), (2, 2)),
        lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2, output_size=x.shape),
    )
    yield Formula(
        "upsample",
        [x],
        lambda x: C.reshape(
            C.splice(*[C.splice(*[C.reshape(x, (c, side, 1, side, 1))] * 2)] * 2, axis=2), (c, 2 * side, -1)
        ),
        lambda x: F.interpolate(x, scale_factor=2),
    )
    yield Formula("global-avg-pool", [x], lambda x: C.layers.GlobalAveragePooling()(x), lambda x: x.mean((2, 3)))
    yield Formula("global-max-pool", [x], lambda x: C.layers.GlobalMaxPooling()(x), lambda x: x.amax((2, 3)))
    yield Formula(
        "local-response-norm",
        [x],
        lambda x: C.local_response_normalization(x, 2, 1.0, 0.1, 0.75),
        lambda x: F.local_response_norm(x, 5, 0.1, 0.75),
    )

    def normalized(x, scale, bias):
        mean, variance, count = C.constant(0, c), C.constant(1, c), C.constant(0)
        return C.batch_normalization(x, scale, bias, mean, variance, len(x.shape) > 1, running_count=count)

    def their_normalized(x, scale, bias):
        return F.batch_norm(x, torch.zeros(c), torch.ones(c), scale, bias, torch.is_grad_enabled())

    yield Formula("batch-norm", [x, scale, scale], normalized, their_normalized)
    yield Formula("batch-norm-flat", [batch(n * side * 8, c), scale, scale], normalized, their_normalized)
    yield Formula(
        "layer-norm",
        [batch(n * side, c * 16), weight(c * 16), weight(c * 16)],
        lambda x, a, b: C.mean_variance_normalization(x, 0.0, True) * a + b,
        lambda x, a, b: F.layer_norm(x, a.shape, a, b, 0.0),
    )


def sequences(d):
    n, length, width, hidden = d(2, 32), d(8, 40), d(16, 128), d(16, 128)
    lengths = d.lengths(n, length)
    x, uneven = steps(n, length, width), ragged(lengths, width)

    def gates(w):
        return np.concatenate([np.split(w.T, 4)[i] for i in (0, 2, 1, 3)])

    def lstm(x, w, h, b):
        cell = C.layers.LSTM(hidden)
        return C.layers.Recurrence(cell)(x).clone("share", {x: x, cell.W: w, cell.H: h, cell.b: b})

    def their_lstm(x, w, h, b):
        state, weights = [torch.zeros(1, n, hidden)] * 2, [w, h, b, torch.zeros_like(b)]
        if x.dim() == 3:
            return torch.lstm(x, state, weights, True, 1, 0.0, torch.is_grad_enabled(), False, True)[0]
        padded = their_lstm(rnn.pad_sequence(x.split(lengths), True), w, h, b)
        return padded[torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]]

    cell = [weight(*rows, 4 * hidden, rearrange=gates) for rows in ([width], [hidden], [])]
    yield Formula("lstm", [x, *cell], lstm, their_lstm)
    yield Formula("lstm-ragged", [uneven, *cell], lstm, their_lstm)
    # The layers make their own weights, and CNTK's GRU resets before its product.
    for name, ours, theirs in [
        (
            "gru",
            lambda x: C.layers.Recurrence(C.layers.GRU(hidden))(x),
            lambda: torch.nn.GRU(width, hidden, 1, True, True),
        ),
        (
            "rnn",
            lambda x: C.layers.Recurrence(C.layers.RNNStep(hidden, activation=C.tanh))(x),
            lambda: torch.nn.RNN(width, hidden, batch_first=True),
        ),
        (
            "lstm-stack",
            lambda x: C.optimized_rnnstack(x, C.parameter((-1, -1), C.glorot_uniform()), hidden, 2, True),
            lambda: torch.nn.LSTM(width, hidden, 2, batch_first=True, bidirectional=True),
        ),
    ]:
        yield Formula(name, [x], ours, programs.Layer(theirs), checked=())
    for kind in "sum", "max":
        yield Formula(
            f"sequence-{kind}",
            [uneven],
            lambda x: getattr(C.sequence, f"reduce_{kind}")(x),
            lambda x: torch.segment_reduce(x, kind, lengths=torch.tensor(lengths)),
        )
    yield Formula("sequence-softmax", [x], lambda x: C.sequence.softmax(x), lambda x: x.softmax(1))
    yield Formula("sequence-last", [uneven], lambda x: C.sequence.last(x), lambda x: x[np.cumsum(lengths) - 1])
    yield Formula(
        "past-value", [x], lambda x: x - C.sequence.past_value(x), lambda x: x - F.pad(x[:, :-1], (0, 0, 1, 0))
    )
    yield Formula(
        "unpack", [uneven], lambda x: C.sequence.unpack(x, 0, True), lambda x: rnn.pad_sequence(x.split(lengths), True)
    )
    yield Formula(
        "sequence-gather", [uneven], lambda x: C.sequence.gather(x, C.less(x[0], 0)), lambda x: x[x[:, 0] < 0]
    )
    yield Program("seq2seq", *programs.translation(d))
    yield Program("decoding", *programs.decoding(d))


def blocks(d):
    n, c, side = d(2, 16), d(8, 32), d(4, 12) * 2 + 1

    def both(name, operands, formula):
        """`formula` gets each side's convolution, pooling, concatenation and activation first."""
        return Formula(
            name, operands, lambda *xs: formula(programs.OurImages, *xs), lambda *xs: formula(programs.TheirImages, *xs)
        )

    x = batch(n, c, side, side)
    yield both(
        "lenet",
        [batch(4 * n, 1, side, side), weight(6, 1, 5, 5), weight(16, 6, 5, 5)],
        lambda it, x, a, b: it.pool(it.conv(it.pool(it.conv(x, a), 2), b), 2),
    )
    yield both(
        "inverted-residual",
        [x, weight(4 * c, c, 1, 1), weight(4 * c, 1, 3, 3), weight(c, 4 * c, 1, 1)],
        lambda it, x, a, b, w: x + it.conv(it.conv(it.conv(x, a), b, 4 * c), w),
    )
    yield both(
        "inception",
        [x, weight(c, c, 1, 1), weight(c, c, 3, 3), weight(c, 3 * c, 1, 1)],
        lambda it, x, a, b, w: it.conv(it.join(it.conv(x, a), it.conv(x, b), it.conv(it.conv(x, a), b)), w),
    )
    n, length, width = d(2, 32), d(8, 40), d(16, 128)
    yield Formula(
        "text-convolution",
        [steps(n, length, width), weight(width, width, 3)],
        lambda x, w: C.sequence.reduce_max(C.convolution(w, x, auto_padding=[False, True], sequential=True)),
        lambda x, w: F.conv1d(x.mT, w, padding=1).amax(2),
    )
    yield Formula(
        "attention-pooling",
        [steps(n, length, width), weight(width, 1)],
        lambda x, w: C.sequence.reduce_sum(x * C.sequence.softmax(C.times(C.tanh(x), w))),
        lambda x, w: (x * (x.tanh() @ w).softmax(1)).sum(1),
    )


def learners(d):
    n, width = d(4, 16), d(32, 700)
    operands = [batch(n, width), weight(width, width), weight(width), weight(width, width), weight(width)]
    for name, ours, theirs in [
        ("sgd", lambda ps: C.sgd(ps, 1e-5), lambda ps: torch.optim.SGD(ps, 1e-5, fused=True)),
        ("momentum", lambda ps: C.momentum_sgd(ps, 1e-5, 0.9), lambda ps: torch.optim.SGD(ps, 1e-5, 0.9, fused=True)),
        (
            "nesterov",
            lambda ps: C.nesterov(ps, 1e-5, 0.9),
            lambda ps: torch.optim.SGD(ps, 1e-5, 0.9, nesterov=True, fused=True),
        ),
        ("adam", lambda ps: C.adam(ps, 1e-5, 0.9), lambda ps: torch.optim.Adam(ps, 1e-5, fused=True)),
        ("adagrad", lambda ps: C.adagrad(ps, 1e-5, False), lambda ps: torch.optim.Adagrad(ps, 1e-5, fused=True)),
        ("adadelta", lambda ps: C.adadelta(ps), lambda ps: torch.optim.Adadelta(ps)),
        ("rmsprop", lambda ps: C.rmsprop(ps, 1e-5, 0.9, 1.2, 0.7, 10, 0.1), lambda ps: torch.optim.RMSprop(ps, 1e-5)),
    ]:
        yield Formula(
            name,
            operands,
            lambda x, w, a, v, b: C.times(C.tanh(C.times(x, w) + a), v) + b,
            lambda x, w, a, v, b: b.addmm(a.addmm(x, w).tanh(), v),
            ("train",),
            (ours, theirs),
        )

    c = d(8, 256)
    yield Formula(
        "conv-momentum",
        [batch(n // 2 + 1, c, 5, 5), weight(c, c, 3, 3)],
        programs.OurImages.conv,
        programs.TheirImages.conv,
        ("train",),
        (lambda ps: C.momentum_sgd(ps, 1e-5, 0.9), lambda ps: torch.optim.SGD(ps, 1e-5, 0.9, fused=True)),
    )
    table, ids = weight(d(100, 20000), d(16, 64)), indices(50, n, 8)
    yield Formula(
        "gather-adam",
        [table, ids],
        lambda w, i: C.gather(w, i),
        lambda w, i: F.embedding(i, w),
        ("train",),
        (lambda ps: C.adam(ps, 1e-5, 0.9), lambda ps: torch.optim.Adam(ps, 1e-5, fused=True)),
    )


def feeding(d):
    n, width = d(2, 256), d(4, 1024)
    layer = [batch(n, width), weight(width, 10)], lambda x, w: C.times(x, w), lambda x, w: x @ w
    yield Formula("numpy-dense", *layer, FORWARD, feed="numpy")
    yield Formula("numpy-relu", [batch(n, width)], lambda x: C.relu(x), lambda x: x.relu(), feed="numpy")
    yield Formula("list-dense", [batch(n // 4 + 1, width), layer[0][1]], *layer[1:], FORWARD, feed="list")
    uneven = ragged(d.lengths(d(2, 64), d(8, 40)), d(4, 64))
    yield Formula("numpy-sequences", [uneven], lambda x: C.tanh(x), lambda x: x.tanh(), FORWARD, feed="numpy")
    sentences = programs.sentences(d, 1000, d(2, 64), d(8, 40))
    yield Program(
        "word-lists", lambda: lambda: C.Value.one_hot(sentences, 1000), lambda: lambda: programs.padded(sentences)
    )
    wide = np.zeros((n, width))
    yield Program(
        "numpy-f64",
        lambda: partial(C.Value.create, C.input_variable(width), wide),
        lambda: lambda: torch.from_numpy(wide).float(),
    )
    yield Program(
        "initializer",
        lambda: lambda: C.parameter((n, width), C.he_normal()).value,
        lambda: lambda: torch.nn.init.kaiming_normal_(torch.empty(n, width)),
    )
    yield Program("deep-call", *programs.deep_call(d))
    yield Program("memory-reader", *programs.reading(d))


FAMILIES = [maps, reductions, shapes, lookups, losses, products, convolutions, images, sequences, blocks]
FAMILIES += [learners, feeding]
FAMILY_OF = {case.name: family for family in FAMILIES for case in family(Draw(0, "", "small"))}


def drawn(name, size, seed):
    return next(case for case in FAMILY_OF[name](Draw(seed, name, size)) if case.name == name)
