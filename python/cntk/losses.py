"""Functions to minimise in training."""

from ._table import losses as _table
from ._table.losses import *  # noqa: F403
from .ops.functions import Function, combine
from .tensor import Operand

__all__ = list(vars(_table)["__all__"])


def hierarchical_softmax_layer(  # type: ignore[no-redef]
    input_var: Operand, label_index: Operand, label_dim: int, label_classes: int | None = None
) -> tuple[Function, Function, list[Function]]:
    """A softmax in two levels over `label_dim` labels in `label_classes` classes, by default the root of their number.

    It makes its own parameters, and gives the probability of the label `label_index`, those of the classes, and for
    each class those of its labels.
    """
    outputs = _table.hierarchical_softmax_layer(input_var, label_index, label_dim, label_classes).outputs
    of_label, of_classes, *of_labels = map(combine, outputs)
    return of_label, of_classes, of_labels
