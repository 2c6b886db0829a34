"""Runs the `onnx` package's node tests through the importer, and counts how they end."""

import warnings
from collections import Counter

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

import cntk as C


def array(value: object) -> np.ndarray:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def load(model: onnx.ModelProto, data: dict[str, object]) -> tuple[C.Function, str]:
    """The tests feed axes and sizes as inputs. Real models store them, as the importer needs."""
    try:
        return C.load_model(model.SerializeToString()), "pass"
    except RuntimeError as error:
        if "must be known before the model runs" not in str(error):
            raise
    stored = (onnx.numpy_helper.from_array(array(value), name) for name, value in list(data.items())[1:])
    model.graph.initializer.extend(stored)
    return C.load_model(model.SerializeToString()), "pass with all inputs but the first stored"


def outcome(case: onnx.backend.test.case.test_case.TestCase) -> str:
    inputs, expected = case.data_sets[0]
    data = dict(zip((info.name for info in case.model.graph.input), inputs))
    try:
        model, success = load(case.model, data)
        results = model.eval({x: array(data[x.name]).astype(x.dtype) for x in model.arguments})
    except (RuntimeError, ValueError):
        return "refused with an error"
    results = [results[output] for output in model.outputs] if isinstance(results, dict) else [results]
    for got, want in zip(results, map(array, expected)):
        if np.shape(got) != want.shape or not np.allclose(got, want.astype(float), case.rtol, case.atol, True):
            gap = np.abs(got - want.astype(float)).max() if np.shape(got) == want.shape else "its shape"
            print(f"{case.name} differs by {gap}")
            return "differ"
    return success


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    counts = Counter(map(outcome, collect_testcases(None)))
    for name, count in counts.most_common():
        print(f"{count} of {counts.total()} {name}")
