# Written by scripts/generate_stubs.py from the op table.
from collections.abc import Sequence
from numpy.typing import ArrayLike
from numpy.typing import DTypeLike
from ..axis import Axis
from ..ops.functions import Function
from ..tensor import Operand

def abs(x: Operand, name: str = '') -> Function:
    """The absolute value. The gradient at 0 is 0."""

def acos(x: Operand, name: str = '') -> Function:
    """The inverse of `cos`."""

def alias(x: Operand, name: str = '') -> Function:
    """`x` itself, under another name."""

def argmax(x: Operand, axis: int | Axis | None = None, name: str = '') -> Function:
    """The position of the first maximum along `axis`, or else in the flattened sample."""

def argmin(x: Operand, axis: int | Axis | None = None, name: str = '') -> Function:
    """The position of the first minimum along `axis`, or else in the flattened sample."""

def asin(x: Operand, name: str = '') -> Function:
    """The inverse of `sin`."""

def asinh(x: Operand, name: str = '') -> Function:
    """The inverse of `sinh`."""

def assign(ref: Operand, input: Operand, name: str = '') -> Function:
    """`input`, which also overwrites the parameter or constant `ref` once the pass, and any backward pass, is over."""

def atan(x: Operand, name: str = '') -> Function:
    """The inverse of `tan`."""

def atanh(x: Operand, name: str = '') -> Function:
    """The inverse of `tanh`."""

def batch_normalization(operand: Operand, scale: Operand, bias: Operand, running_mean: Operand, running_inv_std: Operand, spatial: bool, normalization_time_constant: float = 5000.0, blend_time_constant: float = 0.0, epsilon: float = 1e-05, use_cudnn_engine: bool = False, disable_regularization: bool = False, name: str = '', running_count: Operand | None = None) -> Function:
    """Brings each feature to mean `bias` and deviation `scale`: each channel if `spatial`, or else each element.

    Training uses the minibatch's statistics and updates `running_mean`, the variance `running_inv_std` and
    `running_count`, which evaluation uses. Both time constants are in samples: the first sets how fast the running
    statistics follow, with -1 for the mean of all, and the second how far training leans on them."""

def cast(node_input: Operand, dtype: DTypeLike, name: str = '') -> Function:
    """`node_input` with the element type `dtype`."""

def ceil(arg: Operand, name: str = '') -> Function:
    """The smallest whole number that is not below `arg`."""

def clip(x: Operand, min_value: Operand, max_value: Operand, name: str = '') -> Function:
    """`x`, kept between two bounds. Only `x` gets a gradient, where it is within them or on one."""

def convolution(convolution_map: Operand, operand: Operand, strides: int | Sequence[int] = ..., sharing: bool | Sequence[bool] = ..., auto_padding: bool | Sequence[bool] = ..., sequential: bool = False, dilation: int | Sequence[int] = ..., reduction_rank: int = 1, groups: int = 1, max_temp_mem_size_in_samples: int = 0, name: str = '') -> Function:
    """Slides the filters of `convolution_map`, (filters, channels / groups, ..), over `operand`, (channels, ..).

    `strides`, `sharing`, `auto_padding` and `dilation` end at the last axis, and their first item serves the axes
    before it. The channels count as an axis, so with more than one give `auto_padding` as `[False, True, True]`.
    With `reduction_rank` 0, neither operand has an axis of channels. If `sequential` is set, the filters have an
    axis after the channels that slides along the sequence."""

def convolution_transpose(convolution_map: Operand, operand: Operand, strides: int | Sequence[int] = ..., sharing: bool | Sequence[bool] = ..., auto_padding: bool | Sequence[bool] = ..., output_shape: int | Sequence[int] | None = None, dilation: int | Sequence[int] = ..., reduction_rank: int = 1, max_temp_mem_size_in_samples: int = 0, name: str = '') -> Function:
    """The adjoint of `convolution`, which enlarges an image. `convolution_map` is (channels, output channels, ..).

    With strides, several shapes convolve to that of `operand`: `output_shape` picks one, by default the smallest."""

def cos(x: Operand, name: str = '') -> Function:
    """The cosine of an angle in radians."""

def cosh(x: Operand, name: str = '') -> Function:
    """The hyperbolic cosine."""

def crop_automatic(node_input: Operand, node_referent: Operand, name: str = '') -> Function:
    """Cuts `node_input` to the height and width of `node_referent`, lined up on an image that both come from."""

def crop_automatic_with_ancestors(node_input: Operand, node_referent: Operand, ancestor_input: Operand, ancestor_referent: Operand, name: str = '') -> Function:
    """Like `crop_automatic`, for images that come from two ancestors whose pixels correspond."""

def crop_manual(node_input: Operand, node_referent: Operand, offset_x: int, offset_y: int, name: str = '') -> Function:
    """Cuts `node_input` to the height and width of `node_referent`, from column `offset_x` and row `offset_y` on."""

def custom_proxy_op(custom_op: str, output_shape: int | Sequence[int], output_data_type: DTypeLike, *operands: Operand, name: str = '') -> Function:
    """Stands for the op `custom_op` of another runtime. A model that holds it can be saved, but not run."""

def depth_to_space(operand: Operand, block_size: int, name: str = '') -> Function:
    """Spreads channels over squares of `block_size` pixels: (b * b * c, h, w) becomes (c, h * b, w * b)."""

def dropout(x: Operand, dropout_rate: float = 0.0, seed: int | None = None, name: str = '') -> Function:
    """In training, zeroes each element with probability `dropout_rate` and scales the others to keep the mean."""

def element_and(x: Operand, y: Operand, name: str = '') -> Function:
    """1 where both are above 0, and 0 elsewhere."""

def element_divide(left: Operand, right: Operand, name: str = '') -> Function:
    """The quotient of two tensors, element by element and with broadcasting. Division by 0 gives 0."""

def element_max(left: Operand, right: Operand, name: str = '') -> Function:
    """The larger of two tensors, element by element. On a tie the gradient goes to `right`."""

def element_min(left: Operand, right: Operand, name: str = '') -> Function:
    """The smaller of two tensors, element by element. On a tie the gradient goes to `right`."""

def element_not(x: Operand, name: str = '') -> Function:
    """0 where `x` is above 0, and 1 elsewhere."""

def element_or(x: Operand, y: Operand, name: str = '') -> Function:
    """1 where either is above 0, and 0 elsewhere."""

def element_select(flag: Operand, value_if_true: Operand, value_if_false: Operand, name: str = '') -> Function:
    """`value_if_true` where `flag` is not 0, and `value_if_false` elsewhere."""

def element_times(left: Operand, right: Operand, name: str = '') -> Function:
    """The product of two tensors, element by element and with broadcasting."""

def element_xor(x: Operand, y: Operand, name: str = '') -> Function:
    """1 where just one is above 0, and 0 elsewhere."""

def elu(x: Operand, alpha: float = 1.0, name: str = '') -> Function:
    """`x`, and `alpha * (exp(x) - 1)` where it is negative."""

def equal(left: Operand, right: Operand, name: str = '') -> Function:
    """1 where `left == right`, and 0 elsewhere."""

def exp(x: Operand, name: str = '') -> Function:
    """The exponential function."""

def expand_dims(x: Operand, axis: int | Axis, name: str = '') -> Function:
    """Adds an axis of length one after `axis`. As in CNTK, 0 makes it the second; `-1 - rank` makes it the first."""

def eye_like(x: Operand, sparse_output: bool = True, name: str = '') -> Function:
    """Ones on the diagonal and zeros elsewhere, shaped like `x`: a matrix, or a batch of vectors."""

def flatten(x: Operand, axis: int | Axis | None = None, name: str = '') -> Function:
    """A matrix whose rows span the axes before `axis`, by default none, and whose columns span the others.

    A negative `axis` is the last of the rows' instead."""

def floor(arg: Operand, name: str = '') -> Function:
    """The largest whole number that is not above `arg`."""

def forward_backward(graph: Operand, features: Operand, blankTokenId: int, delayConstraint: int = -1, name: str = '') -> Function:
    """The CTC loss of the minibatch, from the scores `features` before their softmax.

    If `delayConstraint` is 0 or more, a label must come within that many frames of the start of the next. A
    sequence that is too short for its labels has an infinite loss and no gradient."""

def gather(reference: Operand, indices: Operand, axis: int | Axis | None = None, name: str = '') -> Function:
    """The items of `reference` at `indices` along `axis`, by default the first. An index out of range is an error."""

def greater(left: Operand, right: Operand, name: str = '') -> Function:
    """1 where `left > right`, and 0 elsewhere."""

def greater_equal(left: Operand, right: Operand, name: str = '') -> Function:
    """1 where `left >= right`, and 0 elsewhere."""

def hard_sigmoid(x: Operand, alpha: float, beta: float, name: str = '') -> Function:
    """`alpha * x + beta`, kept between 0 and 1."""

def hardmax(x: Operand, name: str = '') -> Function:
    """1 at the first maximum of each sample, and 0 elsewhere."""

def image_scaler(x: Operand, scalar: float, biases: float | Sequence[float], name: str = '') -> Function:
    """An image times `scalar`, plus one of `biases` for each channel."""

def labels_to_graph(labels: Operand, name: str = '') -> Function:
    """Marks `labels` as the graph for `forward_backward`.

    They are one-hot, with a step for each frame: 2 where a label starts, and 1 where it goes on."""

def leaky_relu(x: Operand, alpha: float = 0.01, name: str = '') -> Function:
    """`x`, times `alpha` where it is negative."""

def less(left: Operand, right: Operand, name: str = '') -> Function:
    """1 where `left < right`, and 0 elsewhere."""

def less_equal(left: Operand, right: Operand, name: str = '') -> Function:
    """1 where `left <= right`, and 0 elsewhere."""

def local_response_normalization(operand: Operand, depth_radius: int, bias: float, alpha: float, beta: float, name: str = '') -> Function:
    """Divides an image by `(bias + alpha * m) ^ beta`, where `m` is the mean square of the channels within
    `depth_radius`, with zeros beyond the first and last."""

def log(x: Operand, name: str = '') -> Function:
    """The natural logarithm, and -85.1 where `x` is less than 1e-37."""

def log_add_exp(left: Operand, right: Operand, name: str = '') -> Function:
    """`log(exp(left) + exp(right))`, without overflow."""

def log_softmax(x: Operand, axis: int | Axis | None = None, name: str = '') -> Function:
    """The logarithm of `softmax` along `axis`, by default the last, without overflow."""

def mean(*operands: Operand, name: str = '') -> Function:
    """The mean of all `operands`, element by element and with broadcasting."""

def mean_variance_normalization(operand: Operand, epsilon: float = 1e-05, use_stats_across_channels: bool = False, do_variance_scaling: bool = True, name: str = '') -> Function:
    """Subtracts from each channel of a sample, or from the whole, its mean, and divides by `epsilon` plus its deviation."""

def minus(left: Operand, right: Operand, name: str = '') -> Function:
    """The difference of two tensors, element by element and with broadcasting."""

def negate(x: Operand, name: str = '') -> Function:
    """`-x`."""

def not_equal(left: Operand, right: Operand, name: str = '') -> Function:
    """1 where `left != right`, and 0 elsewhere."""

def one_hot(x: Operand, num_classes: int, sparse_output: bool = False, axis: int | Axis = -1, name: str = '') -> Function:
    """A new `axis` of `num_classes`, with 1 at the class that `x` names. A number that is no class gives zeros."""

def ones_like(x: Operand, name: str = '') -> Function:
    """Ones with the shape and dynamic axes of `x`."""

def optimized_rnnstack(operand: Operand, weights: Operand, hidden_size: int, num_layers: int, bidirectional: bool = False, recurrent_op: str = 'lstm', name: str = '') -> Function:
    """`num_layers` recurrent layers whose weights all lie in one parameter, in cuDNN's order.

    `recurrent_op` is `lstm`, `gru`, `rnnTanh` or `rnnReLU`. If `weights` has an inferred dimension, it gets the
    shape that it needs. The two directions of a bidirectional layer are joined, the forward one first."""

def pad(x: Operand, pattern: int | Sequence[int] | Sequence[int | Sequence[int]], mode: int = 0, constant_value: float = 0.0, name: str = '') -> Function:
    """Puts a border around `x`. For each axis, `pattern` has the number of items before it and after it.

    `mode` 0 fills it with `constant_value`, 1 with a mirror image about the outermost items, and 2 with one that
    repeats them."""

def param_relu(alpha: Operand, x: Operand, name: str = '') -> Function:
    """`x`, times the tensor `alpha` where it is negative."""

def per_dim_mean_variance_normalize(operand: Operand, mean: Operand, inv_stddev: Operand, name: str = '') -> Function:
    """`(operand - mean) * inv_stddev`, for statistics that were gathered beforehand."""

def plus(left: Operand, right: Operand, name: str = '') -> Function:
    """The sum of two tensors, element by element and with broadcasting."""

def pooling(operand: Operand, pooling_type: int, pooling_window_shape: int | Sequence[int], strides: int | Sequence[int] = ..., auto_padding: bool | Sequence[bool] = ..., ceil_out_dim: bool = False, include_pad: bool = False, name: str = '') -> Function:
    """The maximum (`pooling_type` 0) or average (1) of each window over the last axes.

    An unknown window shape spans all axes but the first. `ceil_out_dim` keeps a last window that does not fit, and
    `include_pad` makes an average count the padding."""

def pow(base: Operand, exponent: Operand, name: str = '') -> Function:
    """`base` to the power of `exponent`. Every power of 0 is 0, except the zeroth."""

def random_sample(weights: Operand, num_samples: int, allow_duplicates: bool, seed: int | None = None, name: str = '') -> Function:
    """Draws `num_samples` classes in proportion to their `weights`, and gives a one-hot row for each."""

def random_sample_inclusion_frequency(weights: Operand, num_samples: int, allow_duplicates: bool, seed: int | None = None, name: str = '') -> Function:
    """How often each class is expected in a `random_sample`. Without duplicates this is an estimate."""

def reciprocal(x: Operand, name: str = '') -> Function:
    """`1 / x`, and 0 where `x` is 0."""

def reconcile_dynamic_axes(x: Operand, dynamic_axes_as: Operand, name: str = '') -> Function:
    """`x` with the dynamic axes of `dynamic_axes_as`.

    What has no sequence axis, or sequences of one step, is repeated. Other lengths must agree in each minibatch."""

def reduce_l1(x: Operand, axis: int | Axis | Sequence[int | Axis] | None = None, keepdims: bool = True, name: str = '') -> Function:
    """`reduce_sum(abs(x), axis)`."""

def reduce_l2(x: Operand, axis: int | Axis | Sequence[int | Axis] | None = None, keepdims: bool = True, name: str = '') -> Function:
    """`sqrt(reduce_sum(square(x), axis))`."""

def reduce_log_sum_exp(x: Operand, axis: int | Axis | Sequence[int | Axis] | None = None, keepdims: bool = True, name: str = '') -> Function:
    """`log(reduce_sum(exp(x), axis))`, without overflow."""

def reduce_max(x: Operand, axis: int | Axis | Sequence[int | Axis] | None = None, keepdims: bool = True, name: str = '') -> Function:
    """The maximum over `axis`, which is read as in `reduce_sum`. Each element that equals it gets the gradient."""

def reduce_mean(x: Operand, axis: int | Axis | Sequence[int | Axis] | None = None, keepdims: bool = True, name: str = '') -> Function:
    """The mean over `axis`, which is read as in `reduce_sum`."""

def reduce_min(x: Operand, axis: int | Axis | Sequence[int | Axis] | None = None, keepdims: bool = True, name: str = '') -> Function:
    """The minimum over `axis`, which is read as in `reduce_sum`. Each element that equals it gets the gradient."""

def reduce_prod(x: Operand, axis: int | Axis | Sequence[int | Axis] | None = None, keepdims: bool = True, name: str = '') -> Function:
    """The product over `axis`, which is read as in `reduce_sum`."""

def reduce_sum(x: Operand, axis: int | Axis | Sequence[int | Axis] | None = None, keepdims: bool = True, name: str = '') -> Function:
    """The sum over `axis`, one or a list, or over all static axes if none is given.

    Axes that are named stay with length one if `keepdims` is set."""

def reduce_sum_square(x: Operand, axis: int | Axis | Sequence[int | Axis] | None = None, keepdims: bool = True, name: str = '') -> Function:
    """`reduce_sum(square(x), axis)`."""

def relu(x: Operand, name: str = '') -> Function:
    """`max(x, 0)`. The gradient at 0 is 0."""

def reshape(x: Operand, shape: int | Sequence[int], begin_axis: int | Axis | None = None, end_axis: int | Axis | None = None, name: str = '') -> Function:
    """The same elements under another shape, of which one dimension may be inferred.

    It replaces the axes from `begin_axis` up to `end_axis`, by default all. A new leading axis means the end."""

def roipooling(operand: Operand, rois: Operand, pooling_type: int, roi_output_shape: int | Sequence[int], spatial_scale: float, name: str = '') -> Function:
    """Cuts each region of an image into a grid of `roi_output_shape`, and pools each cell as `pooling` does.

    `rois` has a row (left, top, right, bottom) for each region, in pixels once multiplied by `spatial_scale`."""

def round(arg: Operand, name: str = '') -> Function:
    """The nearest whole number. Halves are rounded up, so -2.5 gives -2."""

def selu(x: Operand, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772, name: str = '') -> Function:
    """`scale * elu(x, alpha)`, which by default keeps a mean of 0 and a variance of 1 from layer to layer."""

def sigmoid(x: Operand, name: str = '') -> Function:
    """The logistic function, `1 / (1 + exp(-x))`."""

def sin(x: Operand, name: str = '') -> Function:
    """The sine of an angle in radians."""

def sinh(x: Operand, name: str = '') -> Function:
    """The hyperbolic sine."""

def slice(x: Operand, axis: int | Axis | Sequence[int | Axis], begin_index: int | Sequence[int], end_index: int | Sequence[int], strides: int | Sequence[int] | None = None, name: str = '') -> Function:
    """The items from `begin_index` up to `end_index` along `axis`. Each of these, and `strides`, may be a list.

    Negative indices count from the end, and an end of 0 is the end. A negative stride takes the items backwards."""

def softmax(x: Operand, axis: int | Axis | None = None, name: str = '') -> Function:
    """`exp(x)`, scaled so that it sums to 1 along `axis`, or else over the whole sample."""

def softplus(x: Operand, steepness: float = 1.0, name: str = '') -> Function:
    """`log(1 + exp(steepness * x)) / steepness`, a smooth `relu`."""

def softsign(x: Operand, steepness: float = 1.0, name: str = '') -> Function:
    """`x / (1 + abs(x))`. As in CNTK, `steepness` has no effect."""

def space_to_depth(operand: Operand, block_size: int, name: str = '') -> Function:
    """The inverse of `depth_to_space`."""

def splice(*inputs: Operand, axis: int | Axis = -1, name: str = '') -> Function:
    """Joins `inputs` along `axis`, which may be a new leading one, and broadcasts them along the others."""

def sqrt(x: Operand, name: str = '') -> Function:
    """The square root, and 0 where `x` is negative."""

def square(x: Operand, name: str = '') -> Function:
    """`x * x`."""

def squeeze(x: Operand, axes: int | Axis | Sequence[int | Axis] | None = None, name: str = '') -> Function:
    """Drops `axes`, which have length one, or else all axes that do."""

def stop_gradient(input: Operand, name: str = '') -> Function:
    """`input` itself, through which no gradient flows."""

def straight_through_impl(x: Operand, name: str = '') -> Function:
    """1 where `x` is above 0, and -1 elsewhere. The gradient passes where `x` is within 1 of 0."""

def sum(*operands: Operand, name: str = '') -> Function:
    """The sum of all `operands`, element by element and with broadcasting."""

def swapaxes(x: Operand, axis1: int | Axis = 0, axis2: int | Axis = 1, name: str = '') -> Function:
    """Exchanges two axes."""

def tan(x: Operand, name: str = '') -> Function:
    """The tangent of an angle in radians."""

def tanh(x: Operand, name: str = '') -> Function:
    """The hyperbolic tangent."""

def times(left: Operand, right: Operand, output_rank: int = 1, infer_input_rank_to_map: int = -1, name: str = '') -> Function:
    """The matrix product. It sums over all but the last `output_rank` axes of `right`, and as many last axes of `left`.

    If `infer_input_rank_to_map` is 0 or more, an inferred first dimension of `right` grows to cover all but that
    many axes of `left`. At -2 the products of each sequence are added up."""

def times_transpose(left: Operand, right: Operand, name: str = '') -> Function:
    """The product of `left` and the transpose of `right`, which is a matrix or a vector that counts as one row."""

def to_batch(x: Operand, name: str = '') -> Function:
    """Turns the outermost static axis of `x`, which has no dynamic axes, into the batch axis."""

def to_sequence(x: Operand, sequence_lengths: Operand | None = None, sequence_axis_name_prefix: str = 'toSequence_', name: str = '') -> Function:
    """Turns the outermost static axis of `x` into a new sequence axis, cut to `sequence_lengths` if they are given."""

def to_sequence_like(x: Operand, dynamic_axes_like: Operand, name: str = '') -> Function:
    """Turns the outermost static axis of `x` into the sequence axis of `dynamic_axes_like`, cut to its lengths."""

def top_k(x: Operand, k: int, axis: int | Axis = -1, name: str = '') -> Function:
    """Two outputs: the `k` largest elements along `axis`, largest first, and their positions."""

def transpose(x: Operand, perm: int | Sequence[int], name: str = '') -> Function:
    """Axis `i` of the result is axis `perm[i]` of `x`. A shorter `perm` orders the last axes among themselves."""

def unpack_batch(x: Operand, name: str = '') -> Function:
    """Turns the batch axis of `x` into a new outermost static axis."""

def unpooling(operand: Operand, pooling_input: Operand, unpooling_type: int, unpooling_window_shape: int | Sequence[int], strides: int | Sequence[int] = ..., auto_padding: bool | Sequence[bool] = ..., name: str = '') -> Function:
    """Undoes the max pooling of `pooling_input`: each value of `operand` goes where its window's maximum is."""

def zeros_like(x: Operand, name: str = '') -> Function:
    """Zeros with the shape and dynamic axes of `x`."""
