"""Writes the first inputs of each target into `corpus/`, with Cinetik's own writers where it has them."""

import base64
import io
import struct
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import cntk as C

FUZZ = Path(__file__).parent
RELEASE = FUZZ.parent / "python/tests/releases/0.1.0"
sys.path.append(str(FUZZ.parent / "python/tests/formats"))
from cases import CASES  # noqa: E402


def saved(save: Callable[[C.Function, Path], None]) -> Iterator[bytes]:
    """The test models that `save` can write."""
    with tempfile.TemporaryDirectory() as folder:
        for make in CASES.values():
            with suppress(RuntimeError):
                save(make(), Path(folder, "model"))
                yield Path(folder, "model").read_bytes()


def with_settings(*files: bytes) -> list[bytes]:
    return [bytes([settings]) + b"<FILE>".join(files) for settings in (0, 0x25, 0x48, 0xF1)]


def texts(*words: str) -> bytes:
    return "".join(word + "\0" for word in words).encode("utf-16-le")


def shape(*dims: int) -> bytes:
    return struct.pack(f"<{len(dims) + 1}I", len(dims), *dims)


def v1(op: str, fields: bytes, inputs: str) -> bytes:
    """A file with one node of a kind that our writer lacks. The letters of `inputs` name leaves, or it itself."""
    size = struct.Struct("<Q").pack

    def weights(*dims: int) -> bytes:
        matrix = b"d" + texts("BMAT") + size(4) + texts("") + bytes(4) + size(int(np.prod(dims))) + size(1)
        return struct.pack("<f", 1) + shape(*dims) + matrix + np.ones(dims, "<f4").tobytes() + texts("EMAT")

    leaves = {
        "x": ("InputValue", bytes(16) + shape(3, 3, 2) + struct.pack("<I", 1) + texts("*") + bytes(4)),
        "k": ("LearnableParameter", weights(2, 2, 2, 1)),
        "v": ("LearnableParameter", weights(2, 1)),
        "c": ("LearnableParameter", weights(1)),
    }
    nodes = {name: leaves[name] for name in inputs if name in leaves} | {"y": (op, fields)}
    parts = [texts("BCN", "BVersion"), size(31), texts("EVersion"), size(len(nodes)), texts("BNodeList")]
    parts += [texts("float", kind, name) + rest for name, (kind, rest) in nodes.items()]
    parts += [texts("ENodeList", "BRelation")]
    parts += [texts(name) + (size(len(inputs)) + texts(*inputs) if name == "y" else size(0)) for name in nodes]
    return b"".join(parts) + texts("ERelation", "BRootNodes", "ERootNodes", "ECN")


def model_v1() -> Iterator[bytes]:
    yield from saved(C.debugging.save_as_legacy_model)
    flags = struct.pack("<Q3?", 3, True, True, False)
    window = shape(2, 2, 2) + shape(1) + shape(1, 1, 2) + flags + flags + shape(0) + shape(0)
    window += struct.pack("<iIQ?", 1, 1, 0, False) + shape(0) + bytes(2)
    yield v1("Convolution", window + b"\0" + shape(1), "kx")
    yield v1("Pooling", window, "x")
    yield v1("MaxUnpooling", window, "xx")
    yield v1("MaxPooling", struct.pack("<2I3Q", 2, 1, 2, 1, 1), "x")
    yield v1("ROIPooling", shape(1, 1) + struct.pack("<id", 1, 1), "xk")
    yield v1("BatchNormalization", struct.pack("<?ddIQd?", True, 9, 0, 1, 1, 1e-5, True), "xvvvvc")
    yield v1("PastValue", struct.pack("<i", 1) + shape(3, 3, 2) + bytes(4), "x")
    yield v1("FutureValue", struct.pack("<i", 2) + shape(2) + bytes(4), "y")
    yield v1("Dropout", bytes(16), "x")
    yield v1("Reshape", struct.pack("<2I", 1, 3) + shape(9), "x")
    yield v1("LegacyReshape", struct.pack("<Q", 18) + shape(3, 6), "x")
    yield v1("Slice", struct.pack("<I2q2i", 1, 1, 2, 1, 1), "x")
    yield v1("RowStack", struct.pack("<i", 1), "xx")
    yield v1("RowRepeat", struct.pack("<Q", 2), "v")
    yield v1("TransposeDimensions", struct.pack("<2i4Q", 0, 0, 3, 2, 0, 1), "x")
    yield v1("ReduceElements", struct.pack("<Ii", 1, 2) + texts("Sum") + b"\1", "x")
    yield v1("Where", texts("w"), "x")
    yield v1("Crop", struct.pack("<2d", 1, 0), "xk")
    yield v1("OptimizedRNNStack", struct.pack("<3Q", 0, 1, 1) + texts("rnnTanh") + struct.pack("<i", -1), "kx")
    for op in "CrossEntropy", "DiagTimes", "LookupTable", "PackedIndex", "GatherPacked":
        yield v1(op, b"", "vx")
    for op in "PerDimMeanVarNormalization", "ScatterPacked", "If":
        yield v1(op, b"", "xcc")


def model_v2() -> Iterator[bytes]:
    yield from saved(C.Function.save)


# Nodes that we import but never write: the op, its attributes, and its inputs after the image.
FOREIGN_NODES: list[tuple[str, dict, list]] = [
    ("Resize", {"mode": "linear"}, [np.zeros(0, "f"), np.float32([1, 1, 2, 2])]),
    ("Tile", {}, [[1, 2, 1, 2]]),
    ("Expand", {}, [[2, 2, 4, 4]]),
    ("Split", {"axis": 2}, [[4]]),
    ("Flatten", {"axis": 2}, []),
    ("CumSum", {"reverse": 1}, [2]),
    ("Trilu", {"upper": 0}, [1]),
    ("OneHot", {"axis": 1}, [3, np.float32([0, 1])]),
    ("SpaceToDepth", {"blocksize": 2}, []),
    ("LRN", {"size": 3}, []),
    ("LpPool", {"kernel_shape": [2, 2], "p": 2}, []),
    ("AveragePool", {"kernel_shape": [2, 2], "pads": [1, 0, 0, 1], "ceil_mode": 1, "count_include_pad": 1}, []),
    ("InstanceNormalization", {}, [np.ones(2, "f"), np.ones(2, "f")]),
    ("LayerNormalization", {"axis": -1}, [np.ones(4, "f")]),
    ("MeanVarianceNormalization", {"axes": [2, 3]}, []),
    ("Pad", {"mode": "edge"}, [[0, 0, 1, 1, 0, 0, 1, 1]]),
]


def onnx() -> Iterator[bytes]:
    yield from saved(lambda model, path: model.save(path, C.ModelFormat.ONNX))
    image = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 2, 4, 4])
    result = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    for op, attributes, inputs in FOREIGN_NODES:
        constants = [numpy_helper.from_array(np.asarray(value), f"c{i}") for i, value in enumerate(inputs)]
        node = helper.make_node(op, ["x"] + [constant.name for constant in constants], ["y"], **attributes)
        graph = helper.make_graph([node], "g", [image], [result], constants)
        yield helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()


def checkpoint() -> Iterator[bytes]:
    yield (RELEASE / "checkpoint.ckp").read_bytes()


def ctf() -> Iterator[bytes]:
    yield from with_settings((RELEASE / "data.ctf").read_bytes())
    pixels = " ".join(str(i * 37 % 256) for i in range(40))
    yield from with_settings(
        f"\ufeff|tags .5 -1.e2 |# a\t|words 1:+2 5:1e-3\r\n\r\n|pixels {pixels} |tags 1\r".encode()
    )


def cbf() -> Iterator[bytes]:
    yield from with_settings((RELEASE / "data.cbf").read_bytes())


def htk() -> Iterator[bytes]:
    plain = struct.pack(">2I2H10f", 5, 100_000, 8, 9, *range(10))
    compressed = struct.pack("<2I2H4f4h", 6, 100_000, 4, 0o2011, 2, 2, 1, 1, *range(4))
    yield from with_settings(b'one.mfc=.../a[0,2]\n"two=...\\a[3,4]"\r\n', plain)
    yield from with_settings(b".../a\n", compressed)


def mlf() -> Iterator[bytes]:
    text = b'#!MLF!#\n"*/two.rec"\n0 2 c 2\n.\n"d/one.lab"\n0 200000 a 0\n200000 300000 b 1\n.\n'
    yield from with_settings(text) + with_settings(text, b"a\nb\nc")
    yield from with_settings(b"MLF" + struct.pack("<2H2sI5H", 2, 2, b"ab", 3, 2, 1, 1, 0, 2))
    yield from with_settings(b"MLF" + struct.pack("<H2I3H", 1, 7, 2, 1, 1, 2))


def image_map() -> Iterator[bytes]:
    mean = b"<Channel>3</Channel><Row>1</Row><Col>2</Col><data>1 2 3 4. 5e0 6</data>"
    for format in "PNG", "JPEG", "BMP", "PPM":
        image, archive = io.BytesIO(), io.BytesIO()
        Image.fromarray(np.arange(36, dtype=np.uint8).reshape(3, 4, 3)).save(image, format)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
            packed.writestr("i", image.getvalue())
        yield from with_settings(b'.../a\t1\nk\t".../a"\t2\r\n', image.getvalue(), mean)[:2]
        yield from with_settings(b".../a@/i 0\n", archive.getvalue())[:2]
        yield from with_settings(b"k\t1\t" + base64.b64encode(image.getvalue()))[2:]


for target in cbf, checkpoint, ctf, htk, image_map, mlf, model_v1, model_v2, onnx:
    (folder := FUZZ / "corpus" / target.__name__).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target()):
        (folder / f"seed-{number}").write_bytes(seed)
