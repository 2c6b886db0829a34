"""`Function`: a graph, or one node of it."""

import os
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from enum import Enum
from typing import TYPE_CHECKING, Any

from .. import _cinetik
from ..axis import Axis
from ..tensor import TensorOpsMixin
from ..variables import Variable, VariableType
from . import _tracing

if TYPE_CHECKING:
    from ._user import UserFunction as UserFunction


class CloneMethod(Enum):
    """What `Function.clone` does with parameters and constants."""

    share = "share"
    """The copy uses the same ones."""
    clone = "clone"
    """The copy gets its own, with the same values."""
    freeze = "freeze"
    """The copy gets constants with the same values."""


class ModelFormat(Enum):
    """The formats of `Function.save`."""

    CNTKv2 = 0
    """The native one, which CNTK 2.7 reads too."""
    ONNX = 1
    SAFETENSORS = 2
    """The weights by name, without the graph."""


class Function(TensorOpsMixin, _cinetik.Runnable):
    """A graph that computes outputs from arguments, or one node of such a graph.

    As a decorator, it turns a Python function into a graph. Arguments annotated with types such as `Tensor[3]` become
    inputs, the others placeholders. With `make_block` the graph is wrapped as one op called `op_name`.

    A function with one output stands for it, and has its attributes. Any other attribute is looked up by name in the
    graph, so that `model.hidden.W` is the parameter `W` of the layer called `hidden`.
    """

    _udf_callbacks: dict[str, Callable[..., Any]] = {}

    def __new__(
        cls, f: Callable[..., Any], make_block: bool = False, op_name: str | None = None, name: str | None = None
    ) -> "Function":
        if not callable(f):
            raise TypeError(f"Function takes a Python function, not {type(f).__name__}")
        if isinstance(f, Function):
            return f
        return _tracing.trace(f, make_block, op_name, name)

    @staticmethod
    def with_signature(*args: Any, **kwargs: Any) -> Callable[[Callable[..., Any]], "Function"]:
        """A decorator like `Function` that takes the arguments' types, by position or by name."""

        def decorate(f: Callable[..., Any]) -> Function:
            names = [parameter.name for parameter in _tracing.required_parameters(f)]
            f.__annotations__ = dict(zip(names, _in_order(names, args, kwargs)))
            return Function(f)

        return decorate

    @property
    def signature(self) -> tuple[Variable, ...]:
        """The arguments, without those of the enclosing `@Function` definitions."""
        captured = _tracing.captured.get()
        return tuple(argument for argument in self.arguments if argument not in captured)

    @property
    def type(self) -> VariableType:
        """The type of the only output."""
        return self.output._type

    def argument_map(self, *args: Any, **kwargs: Any) -> dict[Variable, Any]:
        """Pairs each variable of the signature with what is given for it, by position or by name."""
        signature = self.signature
        return dict(zip(signature, _in_order([variable.name for variable in signature], args, kwargs)))

    def update_signature(self, *arg_types: Any, **kwarg_types: Any) -> None:
        """Replaces the placeholders by inputs of these types, such as `Tensor[3]`, or shapes. `None` skips one."""
        types = self.argument_map(*arg_types, **kwarg_types).items()
        self.replace_placeholders({old: _tracing.typed_input(old.name, new) for old, new in types if new is not None})

    def declare_args(self, *arg_types: Any) -> None:
        """The old name of `update_signature`."""
        self.update_signature(*arg_types)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Given variables or functions, a copy of the graph that reads them and shares the parameters.

        Given data, the values of the outputs.
        """
        given = self.argument_map(*args, **kwargs)
        data = [variable for variable, value in given.items() if not isinstance(value, TensorOpsMixin)]
        if len(data) == len(given):
            results, outputs = self.eval(given), self.outputs
            return tuple(results[output] for output in outputs) if isinstance(results, dict) else results
        if data:
            raise TypeError(f"argument '{data[0].name or data[0].uid}' is given data while others are given variables")
        captured = _tracing.captured.get()
        return self._clone("share", dict(zip(captured, captured)) | given)

    def __rshift__(self, other: Any) -> "Function":
        """`f >> g` applies `g` to the outputs of `f`. A tuple takes an output each, or all the only one."""
        outputs = self.outputs
        if not isinstance(other, tuple):
            return _tracing.as_function(other(*outputs) if len(outputs) > 1 else other(self))
        if len(outputs) not in (1, len(other)):
            raise TypeError(f"{len(outputs)} outputs cannot go to a tuple of {len(other)} functions")
        return combine([branch(outputs[index % len(outputs)]) for index, branch in enumerate(other)])

    def __lshift__(self, other: Callable[..., Any]) -> "Function":
        """`f << g` applies `f` to the outputs of `g`."""
        return Function(other) >> self

    def clone(self, method: CloneMethod | str, substitutions: Mapping[Any, Any] | None = None) -> "Function":
        """A copy of the graph that reads each value of `substitutions` wherever this one reads its key.

        Inputs and placeholders without a substitute are copied too.
        """
        substitutions = substitutions or {}
        if any(old is None or new is None for old, new in substitutions.items()):
            raise AttributeError("clone: the substitutions hold None, as a search that found nothing gives it")
        return self._clone(CloneMethod(method).value, substitutions)

    @property
    def attributes(self) -> dict[str, Any]:
        """The settings of a primitive, as CNTK names them. A whole graph has none: ask its `root_function`."""
        attributes = {} if self.is_composite else self._attributes()
        # The graph keeps these lists as files do, innermost axis first.
        attributes |= {key: attributes[key][::-1] for key in ("autoPadding", "sharing") if key in attributes}
        return {key: _plain(value) for key, value in attributes.items()}

    @property
    def custom_attributes(self) -> MutableMapping[str, Any]:
        """Notes of the user's own, which clones and model files keep."""
        return _CustomAttributes(self)

    @custom_attributes.setter
    def custom_attributes(self, attributes: Mapping[str, Any]) -> None:
        self._set_custom_attributes(dict(attributes))

    def find_all_with_name(self, name: str, depth: int = 0) -> list[Any]:
        """The functions and variables called `name`, entering blocks `depth` levels deep; -1 means all."""
        return self._search(depth, name)

    def find_by_name(self, name: str, depth: int = 0) -> Any:
        """The function or variable called `name`, or `None`. It is an error if there are several."""
        found = self._search(depth, name)
        if len(found) > 1:
            raise ValueError(f"{len(found)} functions or variables are called '{name}': use find_all_with_name")
        return found[0] if found else None

    def save(
        self,
        filename: str | os.PathLike[str],
        format: ModelFormat = ModelFormat.CNTKv2,
        use_external_files_to_store_parameters: bool = False,
    ) -> None:
        """Writes the model so that a crash leaves the old file or the new one, whole.

        ONNX can keep the weights in a second file, and does so unasked if they come to 2 GB.
        """
        name = ("cntk", "onnx", "safetensors")[ModelFormat(format).value]
        if use_external_files_to_store_parameters and name != "onnx":
            raise ValueError("save: only ONNX keeps parameters in external files")
        _cinetik.save_model(self, filename, "onnx-external" if use_external_files_to_store_parameters else name)

    @staticmethod
    def load(
        model: Any,
        device: Any = None,
        format: ModelFormat = ModelFormat.CNTKv2,
        *,
        dimensions: Mapping[str, int] | None = None,
    ) -> "Function":
        """Reads a model from a path, from bytes or from an open file.

        Its first bytes tell its format, and its weights move to a device when it runs there, so neither `device` nor
        `format` is needed. `dimensions` gives sizes to named dimensions of an ONNX model, which are otherwise free.
        """
        sizes = list((dimensions or {}).items())
        if hasattr(model, "read"):
            model = model.read()
        if isinstance(model, bytes | bytearray | memoryview):
            return _cinetik.load_model(bytes(model), sizes)
        if not isinstance(model, str | os.PathLike) or not os.path.isfile(model):
            raise ValueError(f"cannot load {model!r}, which is neither a file nor bytes")
        return _cinetik.load_model(model, sizes)

    def restore(self, filename: str | os.PathLike[str]) -> None:
        """Takes the weights from a saved copy of this model, or from a `.safetensors` file. A failure changes none."""
        _cinetik.restore_model(self, filename)

    def __reduce__(self) -> tuple[Any, ...]:
        return load_model, (_cinetik.model_bytes(self),)

    def train(
        self,
        minibatch_source: Any,
        minibatch_size: Any = 32,
        streams: Any = None,
        model_inputs_to_streams: Mapping[Any, Any] | None = None,
        parameter_learners: Any = (),
        callbacks: Any = (),
        progress_frequency: Any = None,
        max_epochs: int | None = None,
        epoch_size: int | None = None,
        max_samples: int | None = None,
    ) -> Any:
        """Trains with this function as the loss, or the loss and a metric.

        The data is a tuple with an array for each argument, or a minibatch source with `streams` in that order. An
        epoch is `epoch_size` samples, or else a sweep. `callbacks` are progress writers, a `CheckpointConfig`, a
        `CrossValidationConfig` and a `TestConfig`. The result has `updates`, `epoch_summaries` and, after a test,
        `test_summary`.
        """
        from ..train._fit import train

        data = minibatch_source, minibatch_size, streams, model_inputs_to_streams
        return train(
            self, *data, parameter_learners, callbacks, progress_frequency, max_epochs, epoch_size, max_samples
        )

    def test(
        self,
        minibatch_source: Any,
        minibatch_size: Any = 32,
        streams: Any = None,
        model_inputs_to_streams: Mapping[Any, Any] | None = None,
        callbacks: Any = None,
    ) -> Any:
        """The mean of the last output as `metric`, and the number of `samples`, on data as `train` takes it."""
        from ..train._fit import test

        return test(self, minibatch_source, minibatch_size, streams, model_inputs_to_streams, callbacks)

    @staticmethod
    def register_udf_deserialize_callback(op_name: str, callback: Callable[..., Any]) -> None:
        """Makes loading call `callback(inputs, name, state)` for the user functions with this `op_name`."""
        Function._udf_callbacks[op_name] = callback

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or hasattr(type(self), name):
            # Either no graph holds such a name, or a property of the class has itself failed.
            return object.__getattribute__(self, name)
        if hasattr(Variable, name):
            if len(self.outputs) != 1:
                raise AttributeError(f"a function with {len(self.outputs)} outputs has no one '{name}'")
            return getattr(self.output, name)
        # A block's own names come first. So they do for a graph that ends in a block, if the name is not unique in it.
        looks_inside = self.is_block or (self.root_function.is_block and len(self._search(1, name)) > 1)
        found = self.block_root.find_by_name(name, 1) if looks_inside else None
        if found is None:
            found = self.find_by_name(name, 1)
        if found is None:
            raise AttributeError(f"Function has no attribute '{name}', and nothing in its graph has that name")
        return found

    def __getitem__(self, index: Any) -> Any:
        """One of several outputs, or a slice of the only one."""
        outputs = self.outputs
        return outputs[index] if len(outputs) > 1 else super().__getitem__(index)

    def __iter__(self) -> Iterator[Any]:
        outputs = self.outputs
        return iter(outputs) if len(outputs) > 1 else super().__iter__()

    def __str__(self) -> str:
        root = self.root_function
        is_one_op = not self.is_composite or not any(operand.is_output for operand in root.inputs)
        arguments = ", ".join(f"{v.name}: " * bool(v.name) + _type_name(v) for v in self.signature)
        outputs = ", ".join(map(_type_name, self.outputs))
        result = f"Tuple[{outputs}]" if len(self.outputs) > 1 else outputs
        return (
            f"{self.name}: " * bool(self.name)
            + f"{root.op_name if is_one_op else 'Composite'}({arguments}) -> {result}"
        )


load_model = Function.load


def BlockFunction(op_name: str, name: str) -> Callable[[Callable[..., Any]], Function]:
    """A decorator like `Function` that wraps the graph as one op, `op_name`, called `name`."""
    return lambda f: Function(f, make_block=True, op_name=op_name, name=name)


def combine(*operands: Any, name: str = "") -> Function:
    """A function whose outputs are those of all `operands`, which may also come as one list."""
    is_list = len(operands) == 1 and isinstance(operands[0], list | tuple)
    return _cinetik.combine(operands[0] if is_list else operands, name)


class _CustomAttributes(MutableMapping[str, Any]):
    """Reads and writes the attributes where the graph keeps them."""

    def __init__(self, function: Function) -> None:
        self._read, self._write = function._custom_attributes, function._set_custom_attributes

    def __getitem__(self, key: str) -> Any:
        return self._read()[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._write(self._read() | {key: value})

    def __delitem__(self, key: str) -> None:
        attributes = self._read()
        del attributes[key]
        self._write(attributes)

    def __iter__(self) -> Iterator[str]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())

    def __repr__(self) -> str:
        return repr(self._read())


def _in_order(names: list[str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """What is given for each of `names`, by position or by name."""
    if len(args) + len(kwargs) != len(names):
        raise TypeError(f"the function takes {len(names)} arguments, {names}, but {len(args) + len(kwargs)} were given")
    remaining = names[len(args) :]
    if stray := [key for key in kwargs if key not in remaining]:
        raise TypeError(f"the function got the keyword argument '{stray[0]}', but has only {remaining} left to fill")
    return [*args, *(kwargs[name] for name in remaining)]


def _plain(attribute: Any) -> Any:
    """An attribute in CNTK's form, in which an axis is a tuple and static ones count from the innermost."""
    if isinstance(attribute, Axis):
        order = "ordered" if attribute.is_ordered else "unordered"
        if attribute.is_static_axis:
            return order, "static", -1 - attribute.static_axis_index()
        return order, "dynamic", attribute.name
    return [_plain(item) for item in attribute] if isinstance(attribute, list) else attribute


def _type_name(variable: Variable) -> str:
    return str(variable._type)


def __getattr__(name: str) -> Any:
    # `UserFunction` belongs to this module in CNTK's API, but derives from `Function`.
    if name == "UserFunction":
        from ._user import UserFunction

        return UserFunction
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
