"""Ops whose forward and backward passes are written in Python."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import _cinetik
from ..core import Value
from ..device import use_default_device
from ..variables import Variable
from .functions import Function


class UserFunction(Function):
    """The base of an op written in Python. `user_function(instance)` puts one into a graph.

    A subclass defines `infer_outputs`, `forward` and, to be trained through, `backward`. With one output:

    - `forward(self, arguments, device, outputs_to_retain)` returns `(state, result)`;
    - `backward(self, state, root_gradients)` returns the gradient of the input.

    With several inputs `arguments` is a tuple, and `backward` takes a last argument, a dict in which it sets the
    gradients that are wanted. With several outputs `root_gradients` is a dict, and `forward` takes a second argument, a
    dict in which it sets the results, and returns only the state.

    Data comes as `eval` would give it, or as `Value` objects if `as_numpy` is false.
    """

    _is_the_graphs_own = False

    def __new__(cls, *args: Any, **kwargs: Any) -> "UserFunction":
        return _cinetik.Runnable.__new__(cls)

    def __init__(
        self, inputs: Sequence[Any], as_numpy: bool = True, attributes: Mapping[str, Any] | None = None, name: str = ""
    ) -> None:
        self.as_numpy = as_numpy
        self._own_inputs = _cinetik.combine(list(inputs), "").outputs if len(inputs) else ()
        self._own_attributes, self._own_name = dict(attributes or {}), name
        self._place: Callable[[], Function | None] = lambda: None

    def infer_outputs(self) -> Sequence[Variable]:
        """An `output_variable` for each output. It is asked again as more becomes known of the inputs."""
        raise NotImplementedError(f"{type(self).__name__} must define infer_outputs")

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Computes the outputs, and the state that `backward` will get."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def backward(self, *args: Any, **kwargs: Any) -> Any:
        """Computes the gradients of the inputs from those of the outputs."""
        raise NotImplementedError(f"{type(self).__name__} must define backward to be trained through")

    def clone(self, cloned_inputs: Sequence[Variable]) -> "UserFunction":  # type: ignore[override]
        """The instance for a copy of the graph. Override it if the constructor takes more than the inputs."""
        subclass: Any = type(self)
        return subclass(*cloned_inputs)

    def serialize(self) -> Mapping[str, Any] | None:
        """The state to keep in a model file, which `deserialize` will get."""
        return {}

    @staticmethod
    def deserialize(inputs: Sequence[Variable], name: str, state: dict[str, Any]) -> "UserFunction":
        """Makes the instance again when a model is loaded."""
        raise NotImplementedError("a user function must define the static method deserialize to be loaded")

    @classmethod
    def _op_name(cls) -> str:
        return f"{cls.__module__}.{cls.__name__}"

    @property
    def op_name(self) -> str:
        """The name under which `register_udf_deserialize_callback` knows this function."""
        return self._op_name()

    @property
    def inputs(self) -> tuple[Variable, ...]:
        node = self._place()
        return self._own_inputs if node is None else node.inputs

    @property
    def name(self) -> str:
        node = self._place()
        return self._own_name if node is None else node.name

    @name.setter
    def name(self, name: str) -> None:
        self._own_name = name
        if (node := self._place()) is not None:
            node.name = name

    @property
    def attributes(self) -> dict[str, Any]:
        return self._own_attributes

    def __getattr__(self, name: str) -> Any:
        # A search of the graph would call `infer_outputs`, and hide a subclass's own missing attribute.
        return super().__getattr__(name) if hasattr(Variable, name) else object.__getattribute__(self, name)

    # The graph calls the methods below.

    def _in_graph(self) -> Function:
        node = self._place()
        return _cinetik.user_node(self, self._own_inputs, self._own_name) if node is None else node

    def _attach(self, place: Callable[[], Function | None]) -> None:
        self._place = place
        if self._is_the_graphs_own:
            # Inputs that lie on a loop with this function would keep it alive for ever.
            self._own_inputs = ()

    def _clone_for(self, inputs: Sequence[Variable]) -> "UserFunction":
        return _adopted(self.clone(list(inputs)), f"{type(self).__name__}.clone")

    def _infer(self, inputs: Sequence[Variable]) -> Sequence[Variable]:
        place, own_inputs = self._place, self._own_inputs
        self._place, self._own_inputs = (lambda: None), tuple(inputs)
        try:
            return self.infer_outputs()
        except Exception as error:
            raise RuntimeError(f"{type(self).__name__}.infer_outputs failed: {error!r}") from error
        finally:
            self._place, self._own_inputs = place, own_inputs

    def _forward(self, values: list[Value], training: bool) -> tuple[Any, list[Value]]:
        outputs, arguments = self.outputs, tuple(map(self._shown, values))
        given = arguments[0] if len(arguments) == 1 else arguments
        retained = list(outputs) if training else []
        results = dict.fromkeys(outputs)
        if len(outputs) == 1:
            state, results[outputs[0]] = _call(self.forward, given, use_default_device(), retained)
        else:
            state = _call(self.forward, given, results, use_default_device(), retained)
        if missing := [output for output in outputs if results[output] is None]:
            raise ValueError(f"{type(self).__name__}.forward gave no value for {missing}")
        return state, [_cinetik.fed_value(output, results[output]) for output in outputs]

    def _backward(self, state: Any, values: list[Value], wanted: list[bool]) -> list[Value | None]:
        inputs, roots = self.inputs, list(map(self._shown, values))
        given = roots[0] if len(roots) == 1 else dict(zip(self.outputs, roots))
        gradients = dict.fromkeys(variable for variable, is_wanted in zip(inputs, wanted) if is_wanted)
        if len(inputs) == 1:
            gradients[inputs[0]] = _call(self.backward, state, given)
        else:
            _call(self.backward, state, given, gradients)
        # An input that is given twice has one entry, which holds its whole gradient.
        results = [gradients.pop(variable, None) if is_wanted else None for variable, is_wanted in zip(inputs, wanted)]
        return [None if data is None else _cinetik.fed_value(variable, data) for variable, data in zip(inputs, results)]

    def _shown(self, value: Value) -> Any:
        return _cinetik.as_result(value) if self.as_numpy else value

    def _record(self) -> dict[str, Any]:
        cls = type(self)
        state = dict(self.serialize() or {})
        return {"class": cls.__name__, "module": cls.__module__, "op_name": self.op_name, "state": state}


def _call(method: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `forward` or `backward`, and explains a signature that does not suit the inputs and outputs."""
    try:
        return method(*arguments)
    except TypeError:
        try:
            inspect.signature(method).bind(*arguments)
        except TypeError as misfit:
            message = f"{method.__qualname__} must take {len(arguments)} arguments, given its inputs and outputs"
            raise RuntimeError(message) from misfit
        raise


def _adopted(function: Any, maker: str) -> UserFunction:
    if not isinstance(function, UserFunction):
        raise TypeError(f"{maker} must return a UserFunction, not {type(function).__name__}")
    function._is_the_graphs_own = True
    return function


def _subclasses(base: type[UserFunction]) -> list[type[UserFunction]]:
    return [each for child in base.__subclasses__() for each in (child, *_subclasses(child))]


def _deserialize(inputs: Sequence[Variable], name: str, record: dict[str, Any]) -> UserFunction:
    make = Function._udf_callbacks.get(record.get("op_name", ""))
    if make is None:
        # A file may choose among the classes that the program has defined, and never makes it import anything.
        wanted: Any = record.get("module"), record.get("class")
        cls = {(known.__module__, known.__name__): known for known in _subclasses(UserFunction)}.get(wanted)
        if cls is None:
            raise RuntimeError(
                f"the model's user function '{name}' needs the class {wanted[0]}.{wanted[1]} to be defined, "
                "or a callback given to Function.register_udf_deserialize_callback"
            )
        make = cls.deserialize
    return _adopted(make(list(inputs), name, record.get("state") or {}), "deserialize")
