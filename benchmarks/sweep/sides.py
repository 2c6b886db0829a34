"""Makes a formula runnable. Each side gives `call()`, and `results(what call gave)` as a list of arrays."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import scipy.sparse
from case import Formula, Operand

with suppress(ImportError):
    import cntk as C
with suppress(ImportError):
    import torch

# Drawing numbers anew for each case would take longer than timing it.
NOISE = np.random.RandomState(0).standard_normal(1 << 22)


def noise(shape, place, dtype):
    return np.resize(NOISE[place * 1009 :][: int(np.prod(shape))].astype(dtype), shape)


def array(operand: Operand, place: int, dtype: str) -> np.ndarray:
    if operand.classes:
        return np.random.RandomState(place).randint(operand.classes, size=operand.shape)
    scale = np.prod(operand.shape) ** -0.25 if operand.kind == "weight" else 1.0
    return noise(operand.shape, place, dtype) * np.dtype(dtype).type(scale)


def split(steps, lengths):
    return np.split(steps, np.cumsum(lengths)[:-1])


def our_operand(operand: Operand, data: np.ndarray, dtype: str):
    """The variable, and its data as a script would give it."""
    options = dict(dtype=np.dtype(dtype).type, needs_gradient=not operand.classes)
    if operand.kind == "weight":
        return C.parameter(init=data, dtype=options["dtype"]), None
    if operand.kind == "sparse":
        places = np.indices(data.shape)[0].ravel(), data.ravel()
        matrix = scipy.sparse.csr_matrix((np.ones(data.size, dtype), places), (len(data), operand.classes))
        return C.input_variable(operand.classes, is_sparse=True, **options), matrix
    if operand.kind == "steps":
        data = split(data, operand.lengths) if len(data) == sum(operand.lengths) else list(data)
        return C.sequence.input_variable(data[0].shape[1:], **options), data
    return C.input_variable(data.shape[1:], **options), data.astype(dtype)


def flat(result) -> np.ndarray:
    if isinstance(result, list):
        return np.concatenate([flat(item) for item in result])
    return np.ravel(result.toarray() if scipy.sparse.issparse(result) else result)


def ours(case: Formula, which: str, folder: Path = None):
    """With a `folder`, it also leaves the model and its data there, for Rust."""
    pairs = [our_operand(it, array(it, place, case.dtype), case.dtype) for place, it in enumerate(case.operands)]
    variables, given = [pair[0] for pair in pairs], {variable: data for variable, data in pairs if data is not None}
    root = y = case.ours(*variables)
    if which == "backward":
        result = y.eval({variable: given[variable] for variable in y.arguments})
        is_list = isinstance(result, list)
        seed = noise(np.shape(np.concatenate(result) if is_list else result), len(pairs), case.dtype)
        if not y.dynamic_axes:
            root = y * C.constant(seed)
        else:
            r = C.input_variable(seed.shape[1:], y.dtype, dynamic_axes=y.dynamic_axes)
            root, given[r] = y * r, split(seed, [len(item) for item in result]) if is_list else seed
    if folder:
        save(root, y, given, folder)
    as_numpy = case.feed != "ready"
    convert = {"ready": C.Value.create, "numpy": lambda _, data: data, "list": lambda _, data: data.tolist()}[case.feed]
    fed = {variable: convert(variable, data) for variable, data in given.items()}
    if which == "train":
        trainer = C.Trainer(y, C.reduce_sum(C.square(y)), [case.learners[0](y.parameters)])
        return lambda: trainer.train_minibatch(fed), None
    if which == "forward":
        return lambda: y.eval(fed, as_numpy=as_numpy), lambda: [flat(y.eval(fed))]
    wrt, outputs = [it for it in variables if it.needs_gradient], [y.output]
    wrt += [parameter for parameter in y.parameters if parameter not in wrt]

    def results():
        gradients, value = root.grad(fed, wrt, outputs)
        return [flat(value)] + [flat(gradients[it] if len(wrt) > 1 else gradients) for it in wrt]

    return lambda: root.grad(fed, wrt, outputs, as_numpy=as_numpy), results


def save(root, y, given, folder: Path) -> None:
    """The data goes into a model of constants: for each argument its rows, and the lengths of its sequences."""
    model, constants = C.combine([root, y] if root is not y else [y]), []
    for data in (given[argument] for argument in model.arguments):
        rows = (
            np.concatenate(data) if isinstance(data, list) else data.toarray() if scipy.sparse.issparse(data) else data
        )
        lengths = np.float32([len(item) for item in data] if isinstance(data, list) else [0])
        constants += [C.constant(rows, dtype=rows.dtype.type), C.constant(lengths)]
    model.save(str(folder / "model"))
    C.combine(constants).save(str(folder / "data"))


def theirs(case: Formula, which: str):
    arrays = [(it.rearrange or np.asarray)(array(it, place, case.dtype)) for place, it in enumerate(case.operands)]
    tensors = [torch.from_numpy(np.ascontiguousarray(data)) for data in arrays]
    kinds = {"forward": (), "train": ("weight",)}.get(which, ("weight", "batch", "steps"))
    wrt = [x.requires_grad_() for x, it in zip(tensors, case.operands) if it.kind in kinds and not it.classes]
    function, own = case.theirs.build() if hasattr(case.theirs, "build") else (case.theirs, [])
    torch.set_grad_enabled(which != "forward")
    if which == "train":
        learner = case.learners[1](wrt)

        def train():
            learner.zero_grad()
            function(*tensors).square().sum().backward()
            learner.step()

        return train, None
    seed = torch.from_numpy(noise(function(*tensors).shape, len(arrays), case.dtype))

    def run(*given):
        y = function(*given)
        if which == "forward":
            return [y]
        # Some gradients come as views that repeat or permute, and whoever uses those has the work still to do.
        gradients = torch.autograd.grad(y, [x for x in given if x.requires_grad] + own, seed)
        return [y, *(it if it.is_sparse else it.contiguous() for it in gradients)]

    def results():
        return [x.detach().to_dense().numpy().ravel() for x in run(*tensors)]

    if case.feed == "ready":
        return (lambda: function(*tensors)) if which == "forward" else (lambda: run(*tensors)), results
    lengths = case.operands[0].lengths
    data = split(arrays[0], lengths) if lengths else arrays[0].tolist() if case.feed == "list" else arrays[0]

    def convert_and_run():
        x = torch.tensor(data) if case.feed == "list" else torch.from_numpy(np.concatenate(data) if lengths else data)
        if which == "backward":
            return [it.detach().numpy() for it in run(x.requires_grad_(), *tensors[1:])]
        y = function(x, *tensors[1:])
        return [it.numpy() for it in y.split(lengths)] if lengths else y.numpy()

    return convert_and_run, results
