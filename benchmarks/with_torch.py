"""The workloads in PyTorch, as a careful user would tune them. Variants: eager, compile, onnxruntime."""

import io
import itertools

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from workloads import MOMENTUM, NORM_EPSILON, VARIANCE_MOMENTUM, pad, residual_blocks, weight


def parameter(values):
    return nn.Parameter(torch.from_numpy(np.ascontiguousarray(values)))


def dense(name, inputs, outputs):
    layer = nn.Linear(inputs, outputs)
    layer.weight, layer.bias = parameter(weight(name, (inputs, outputs)).T), nn.Parameter(torch.zeros(outputs))
    return layer


def normalize(x):
    return F.layer_norm(x, x.shape[-1:], eps=NORM_EPSILON)


def conv(name, inputs, outputs, size, stride):
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    layer.weight = parameter(weight(name, (outputs, inputs, size, size), inputs * size * size))
    return nn.Sequential(layer, nn.BatchNorm2d(outputs, NORM_EPSILON))


def mlp(w):
    layers = []
    for i, (inputs, outputs) in enumerate(zip(w["widths"], w["widths"][1:])):
        layers += [nn.ReLU(), dense("d%d" % i, inputs, outputs)]
    return nn.Sequential(*layers[1:])


class Residual(nn.Module):
    def __init__(self, name, inputs, outputs, stride):
        super().__init__()
        self.a, self.b = conv(name + "a", inputs, outputs, 3, stride), conv(name + "b", outputs, outputs, 3, 1)
        self.skip = nn.Identity() if stride == 1 else conv(name + "p", inputs, outputs, 1, stride)

    def forward(self, x):
        return F.relu_(self.b(F.relu_(self.a(x))) + self.skip(x))


def resnet(w):
    stem = [conv("stem", 3, w["widths"][0], 3, 1), nn.ReLU(inplace=True)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), dense("out", w["widths"][-1], w["classes"])]
    net = nn.Sequential(*stem, *(Residual(*block) for block in residual_blocks(w)), *head)
    return net.to(memory_format=torch.channels_last)


class Tagger(nn.Module):
    def __init__(self, w):
        super().__init__()
        n = w["hidden"]
        self.embed = parameter(weight("embed", (w["vocab"], w["embed"]), 1))
        self.lstm = nn.LSTM(w["embed"], n, w["layers"])
        self.out = dense("out", n, w["classes"])
        gates = np.arange(4 * n).reshape(4, n)[[0, 2, 1, 3]].ravel()  # CNTK stores i, g, f, o
        for layer in range(w["layers"]):
            w_ih, w_hh, b_ih, b_hh = self.lstm.all_weights[layer]
            w_ih.data.copy_(parameter(weight("W%d" % layer, (w_ih.shape[1], 4 * n)).T[gates]))
            w_hh.data.copy_(parameter(weight("H%d" % layer, (n, 4 * n)).T[gates]))
            b_ih.data.zero_()
            b_hh.data.zero_()
            b_hh.requires_grad_(False)

    def forward(self, words, real_steps=None):
        if isinstance(words, nn.utils.rnn.PackedSequence):
            return self.out(self.lstm(words._replace(data=F.embedding(words.data, self.embed)))[0].data)
        h = self.lstm(F.embedding(words, self.embed))[0].flatten(0, 1)
        return self.out(h if real_steps is None else h[real_steps])


class Cell(nn.Module):
    def __init__(self, w):
        super().__init__()
        n = w["hidden"]
        self.W, self.H = dense("W", w["features"], 3 * n), parameter(weight("H", (n, 3 * n)))
        self.out = dense("out", n, w["classes"])

    def advance(self, given, previous, live):
        (gr, gu, gc), (cr, cu, cc) = given.chunk(3, 1), normalize(previous @ self.H).chunk(3, 1)
        h = torch.lerp(torch.tanh(gc + torch.sigmoid(gr + cr) * cc), previous, torch.sigmoid(gu + cu))
        return torch.where(live, h, previous)

    def forward(self, x, mask):
        h = x.new_zeros(x.shape[1], len(self.H))
        for given, live in zip(self.W(x).unbind(), mask[..., None].bool()):
            h = self.advance(given, h, live)
        return self.out(h)


class Attention(nn.Module):
    def __init__(self, w):
        super().__init__()
        d, self.heads = w["width"], w["heads"]
        parts = [("qkv", d, 3 * d), ("o", d, d), ("up", d, 4 * d), ("down", 4 * d, d)]
        self.layers = nn.ModuleList(
            nn.ModuleList(dense(name + str(layer), *sizes) for name, *sizes in parts) for layer in range(w["layers"])
        )
        self.out = dense("out", d, w["classes"])

    def forward(self, h):
        for qkv, o, up, down in self.layers:
            q, k, v = qkv(normalize(h)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
            h = h + o(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
            h = h + down(F.relu(up(normalize(h))))
        return self.out(h.mean(1))


def bag(w):
    table = torch.from_numpy(weight("embed", (w["vocab"], w["embed"]), 1))
    embed = nn.EmbeddingBag.from_pretrained(table, freeze=False, mode="mean", sparse=True)
    return nn.Sequential(embed, nn.ReLU(), dense("out", w["embed"], w["classes"]))


MODELS = dict(mlp=mlp, resnet=resnet, tagger=Tagger, cell=Cell, attention=Attention, bag=bag)


def tensors(w, inputs, labels, variant):
    if variant == "packed":
        words, tags = (nn.utils.rnn.pack_sequence(list(map(torch.from_numpy, s)), False) for s in (inputs, labels))
        return (words,), tags.data
    if w["model"] == "tagger":
        words, mask = pad(inputs)
        real = np.flatnonzero(mask)
        inputs, labels = (words,) if mask.all() else (words, real), pad(labels)[0].ravel()[real]
    else:
        inputs = pad(inputs) if w["model"] == "cell" else (inputs,)
    inputs = tuple(map(torch.from_numpy, inputs))
    if w["model"] == "resnet":
        inputs = (inputs[0].contiguous(memory_format=torch.channels_last),)
    return inputs, torch.from_numpy(labels)


def serve_with_onnxruntime(net, data):
    import onnxruntime

    file = io.BytesIO()
    torch.onnx.export(net, data[0][0], file, input_names=["x"], dynamo=False)
    session = onnxruntime.InferenceSession(file.getvalue())
    feeds = [{"x": inputs[0].contiguous().numpy()} for inputs, _ in data]
    return lambda i: session.run(None, feeds[i])[0]


def build(w, batches, variant, distribute=lambda net: net):
    net = distribute(MODELS[w["model"]](w).train(bool(w["learner"])))
    data = [tensors(w, *batch, variant) for batch in batches]
    if variant == "onnxruntime":
        return serve_with_onnxruntime(net, data), list

    def loss(inputs, labels):
        return F.cross_entropy(net(*inputs), labels) if w["learner"] else net(*inputs)

    if variant == "compile" and w["model"] == "cell":
        net.advance = torch.compile(net.advance)
    elif variant == "compile":
        loss = torch.compile(loss, options={"freezing": not w["learner"]})
    if not w["learner"]:
        return torch.no_grad()(lambda i: loss(*data[i]).numpy()), list

    rule, rate = w["learner"]
    trained = [p for p in net.parameters() if p.requires_grad]
    optimizer = {
        "sgd": lambda: torch.optim.SGD(trained, rate),
        "momentum": lambda: torch.optim.SGD(trained, rate, MOMENTUM, fused=True),
        "adam": lambda: torch.optim.Adam(trained, rate, (MOMENTUM, VARIANCE_MOMENTUM), fused=True),
    }[rule]()

    count = itertools.count(1)

    def step(i):
        # CNTK's Adam adds its epsilon before the bias correction, PyTorch's after.
        optimizer.param_groups[0]["eps"] = 1e-8 / (1 - VARIANCE_MOMENTUM ** next(count)) ** 0.5
        optimizer.zero_grad()
        value = loss(*data[i])
        value.backward()
        optimizer.step()
        return value.item()

    return step, lambda: [p.detach().numpy().copy() for p in trained]
