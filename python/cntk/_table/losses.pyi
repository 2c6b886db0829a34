# Written by scripts/generate_stubs.py from the op table.
from collections.abc import Sequence
from numpy.typing import ArrayLike
from numpy.typing import DTypeLike
from ..axis import Axis
from ..ops.functions import Function
from ..tensor import Operand

def binary_cross_entropy(output: Operand, target: Operand, name: str = '') -> Function:
    """`-(target * log(output) + (1 - target) * log(1 - output))` for each element, with 1e-6 added in each logarithm."""

def cosine_distance(x: Operand, y: Operand, name: str = '') -> Function:
    """The cosine of the angle between two samples, and 0 if one is all zeros."""

def cosine_distance_with_negative_samples(x: Operand, y: Operand, shift: int, num_negative_samples: int, name: str = '') -> Function:
    """The cosine of each sample of `x` with that of `y`, then with `num_negative_samples` others of `y`.

    Those start `shift` samples later in the minibatch, whose first sample follows its last."""

def cross_entropy_with_softmax(output_vector: Operand, target_vector: Operand, axis: int | Axis | None = -1, name: str = '') -> Function:
    """The cross-entropy of the probabilities `target_vector` and the softmax of `output_vector` along `axis`.

    With no axis it spans the whole sample."""

def fmeasure(output: Operand, target: Operand, beta: float = 1.0) -> Function:
    """One minus the soft F-measure, in which `beta` weighs recall against precision: for each channel of an image, or
    else for the whole sample."""

def hierarchical_softmax_layer(input_var: Operand, label_index: Operand, label_dim: int, label_classes: int | None = None) -> Function:
    """A softmax in two levels over `label_dim` labels in `label_classes` classes, by default the root of their number.

    It makes its own parameters. The outputs are the probability of the label `label_index`, those of the classes,
    and then for each class those of its labels."""

def lambda_rank(output: Operand, gain: Operand, group: Operand, name: str = '') -> Function:
    """One number for the minibatch: 100 for each sample, times one minus the mean NDCG of the groups, when ordered by
    the scores `output`. Its gradient is that of LambdaRank.

    The samples of one `group` must follow one another, in order of falling `gain`."""

def lattice_sequence_with_softmax(label: Operand, prediction: Operand, loglikelihood: Operand, lattice: Operand, symListPath: str, phonePath: str, stateListPath: str, transProbPath: str, latticeConfigPath: str = 'LatticeNode.config', hSmoothingWeight: float = 0.95, frameDropThresh: float = 1e-10, doReferenceAlign: bool = False, seqGammarUsesMBR: bool = False, seqGammarAMF: float = 14.0, seqGammarLMF: float = 14.0, seqGammarBMMIFactor: float = 0.0, seqGammarWordPen: float = 0.0, name: str = '') -> Function:
    """The sequence loss of a speech model on HTK lattices. A model that holds it can be saved, but not run."""

def nce_loss(weights: Operand, biases: Operand, inputs: Operand, labels: Operand, noise_distribution: Operand, num_samples: int = 32, allow_duplicates: bool = True, seed: int | None = None, name: str = '') -> Function:
    """Noise-contrastive estimation: tells the one-hot `labels` from `num_samples` classes that are drawn in proportion
    to the constant `noise_distribution`, once for the minibatch.

    The scores of the classes are `times_transpose(inputs, weights)` plus `biases`, which is one column."""

def squared_error(output: Operand, target: Operand, name: str = '') -> Function:
    """The sum of a sample's squared differences."""

def weighted_binary_cross_entropy(output: Operand, target: Operand, weight: Operand, name: str = '') -> Function:
    """One number for the minibatch: its binary cross-entropies times `weight`, summed and divided by the mean weight.

    As in CNTK, the gradient is not divided."""
