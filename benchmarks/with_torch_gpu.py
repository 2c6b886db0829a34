"""The PyTorch workloads on a GPU, in true f32. A variant joins any of `packed`, `compile` and `graph` with `+`.

With `graph`, each batch's whole step is a CUDA graph of its own, so no input is even copied. Like Cinetik's, the step
returns once its loss is known, while its gradients are still being computed.
"""

import itertools

import torch
import torch.nn.functional as F
from with_torch import MODELS, tensors
from workloads import MOMENTUM, VARIANCE_MOMENTUM

torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.benchmark = True


def on_gpu(x):
    return x.cuda() if hasattr(x, "cuda") else tuple(map(on_gpu, x))


def optimizer_for(w, trained):
    rule, rate = w["learner"]
    if rule == "adam":
        return torch.optim.Adam(trained, rate, (MOMENTUM, VARIANCE_MOMENTUM), fused=True, capturable=True)
    return torch.optim.SGD(trained, rate, MOMENTUM if rule == "momentum" else 0, fused=w["model"] != "bag")


def captured(step, count, trained, optimizer):
    """One graph for each batch. Capturing needs steps to warm up with, whose effects are undone."""
    start = [p.detach().clone() for p in trained]
    stream, graphs = torch.cuda.Stream(), [torch.cuda.CUDAGraph() for _ in range(count)]
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for i in range(count):
            step(i, i + 1)
    for i, graph in enumerate(graphs):
        optimizer.zero_grad()
        with torch.cuda.graph(graph, stream=stream):
            step(i, i + 1)
    with torch.no_grad():
        for p, value in zip(trained, start):
            p.copy_(value)
            for state in optimizer.state[p].values():
                state.zero_()
    return graphs


def build(w, batches, variant):
    options = variant.split("+")
    net = MODELS[w["model"]](w).cuda()
    data = [on_gpu(tensors(w, *batch, options[0])) for batch in batches]
    trained = [p for p in net.parameters() if p.requires_grad]
    optimizer = optimizer_for(w, trained)

    def loss(inputs, labels):
        return F.cross_entropy(net(*inputs), labels)

    if "compile" in options and w["model"] == "cell":
        net.advance = torch.compile(net.advance)
    elif "compile" in options:
        loss = torch.compile(loss)
    result, known = torch.zeros(()).pin_memory(), torch.cuda.Event(external="graph" in options)
    number, side = result.numpy(), torch.cuda.Stream()

    def train(i, t):
        # CNTK's Adam adds its epsilon before the bias correction, PyTorch's after.
        optimizer.param_groups[0]["eps"] = 1e-8 / (1 - VARIANCE_MOMENTUM**t) ** 0.5
        optimizer.zero_grad()
        value = loss(*data[i])
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            result.copy_(value.detach(), non_blocking=True)
            known.record()
        value.backward()
        optimizer.step()
        torch.cuda.current_stream().wait_stream(side)

    graphs, count = "graph" in options and captured(train, len(data), trained, optimizer), itertools.count(1)

    def step(i):
        graphs[i].replay() if graphs else train(i, next(count))
        known.synchronize()
        return float(number)

    return step, lambda: [p.detach().cpu().numpy() for p in trained]
