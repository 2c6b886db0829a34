"""Writes `cntk-2.7.json`: each of `cases.py` with its outputs and gradients. Run it with CNTK 2.7 itself."""

import functools
import json
import os

import cases
import numpy as np

import cntk as C

AXES = {
    "batch": C.Axis.default_batch_axis(),
    "all": C.Axis.all_axes(),
    "static": C.Axis.all_static_axes(),
    "leading": C.Axis.new_leading_axis(),
}


def variable(spec):
    """The variable of an input, and what is fed to it."""
    shape, values = spec["shape"], np.array(spec["values"], np.float64)
    if spec["kind"] == "fixed":
        values = values.reshape(shape)
        return (C.parameter(init=values, dtype=np.float64) if spec["varies"] else C.constant(values)), None
    rows = values.reshape((-1, *shape))
    if spec["kind"] == "batch":
        return C.input_variable(shape, np.float64, spec["varies"]), rows
    return C.sequence.input_variable(shape, np.float64, spec["varies"]), np.split(rows, np.cumsum(spec["lengths"])[:-1])


def build(item, inputs):
    if isinstance(item, (list, tuple)):
        return [build(each, inputs) for each in item]
    if not isinstance(item, dict):
        return item
    if "axis" in item:
        return AXES[item["axis"]]
    if "type" in item:
        return getattr(np, item["type"])
    if "input" in item:
        if item["input"] not in inputs:
            inputs[item["input"]] = variable(item)
        return inputs[item["input"]][0]
    args = build(item["args"], inputs)
    if item["op"] in ("sum", "mean", "splice"):
        args = args[0]
    kwargs = {key: build(value, inputs) for key, value in item["kwargs"].items()}
    # CNTK reads a tuple as a shape.
    shapes = ("reshape", "pooling", "unpooling", "roipooling", "convolution", "convolution_transpose")
    if item["op"] in shapes:
        args = [tuple(arg) if isinstance(arg, list) else arg for arg in args]
        kwargs = {
            key: tuple(it) if isinstance(it, list) and key != "auto_padding" else it for key, it in kwargs.items()
        }
    return functools.reduce(getattr, item["op"].split("."), C)(*args, **kwargs)


def flat(value):
    parts = value if isinstance(value, list) else [value]
    return [float(format(x, ".8g")) for part in parts for x in np.ravel(part)]


def like(value, numbers):
    if isinstance(value, list):
        return [like(part, numbers) for part in value]
    return np.array([next(numbers) for _ in range(value.size)]).reshape(value.shape)


def record(case):
    inputs = {}
    function = build(case, inputs)
    feed = {variable: rows for variable, rows in inputs.values() if rows is not None}
    varied = [variable for _, (variable, _) in sorted(inputs.items()) if variable.needs_gradient]
    root = function.outputs[0]
    state, values = function.forward(feed, function.outputs, {root} if varied else None)
    gradients = {}
    if varied and root.needs_gradient and case.get("same_gradients", True):
        weights = like(values[root], iter(np.cos(1.0 + np.arange(len(flat(values[root]))))))
        gradients = function.backward(state, {root: weights}, set(varied))
    return {
        "op_name": function.root_function.op_name,
        "shapes": [output.shape for output in function.outputs],
        "outputs": [flat(values[output]) for output in function.outputs],
        "gradients": [flat(gradients[variable]) for variable in varied if gradients],
    }


if __name__ == "__main__":
    results = [dict(case, recorded=record(case) if case.get("recorded", True) else None) for case in cases.everything()]
    with open(os.path.join(os.path.dirname(os.path.abspath(__file__)), "cntk-2.7.json"), "w") as file:
        file.write(
            "[\n" + ",\n".join(json.dumps(it, separators=(",", ":"), sort_keys=True) for it in results) + "\n]\n"
        )
