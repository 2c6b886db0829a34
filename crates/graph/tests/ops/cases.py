"""A call or more of every op, which `record.py` runs on CNTK 2.7 and the Rust tests run on Cinetik."""
# ruff: noqa: SIM905

import itertools
import random

_random = random.Random(1)
_ids = itertools.count()
BATCH, ALL, STATIC, LEADING = ({"axis": name} for name in ("batch", "all", "static", "leading"))


def _input(kind, rows, shape, low=-1.0, high=1.0, values=None, **more):
    size = rows
    for dim in shape:
        size *= dim
    # Distinct and clear of round numbers, so that no tie or kink lies within reach of a finite difference.
    spread = [round(low + (high - low) * (i + 0.37) / size, 3) + 0.0003 for i in _random.sample(range(size), size)]
    numbers = [round(x, 4) for x in spread] if values is None else values
    return dict(
        {"input": next(_ids), "kind": kind, "shape": shape, "values": numbers, "varies": values is None}, **more
    )


def fixed(*shape, **options):
    """A tensor without dynamic axes: a parameter or, if its values are given, a constant."""
    return _input("fixed", 1, shape, **options)


def batch(*shape, rows=2, **options):
    return _input("batch", rows, shape, **options)


def steps(*shape, lengths=(3, 2), **options):
    return _input("steps", sum(lengths), shape, lengths=lengths, **options)


def call(op, *args, **kwargs):
    return {"op": op, "args": args, "kwargs": kwargs}


def ours(case):
    """CNTK cannot run it on a CPU in double precision, gets it wrong, or draws other random numbers."""
    return dict(case, recorded=False)


def values_only(case):
    """CNTK's gradient is not the derivative of its value."""
    return dict(case, same_gradients=False)


def no_derivative(case):
    """Its gradient is meant to be something other than the derivative of its value."""
    return dict(case, derivative=False)


def one_hots(classes, *indices):
    return [float(i == index) for index in indices for i in range(classes)]


def elementwise():
    for op in """abs negate exp sigmoid tanh relu leaky_relu elu selu softplus softsign sin cos asin acos atan sinh
        cosh asinh atanh square reciprocal floor ceil round alias element_not zeros_like ones_like""".split():
        yield call(op, batch(3, low=-0.9, high=0.9))
    for op in """plus minus element_times element_divide element_max element_min log_add_exp equal not_equal less
        less_equal greater greater_equal element_and element_or element_xor param_relu""".split():
        yield call(op, batch(2, 3), fixed(3, low=-0.7, high=1.5))
    yield values_only(call("tan", batch(3)))
    yield call("plus", steps(2), batch(2))
    yield call("log", batch(3, low=0.1))
    yield call("sqrt", batch(3, low=0.1))
    yield call("pow", batch(3, low=0.2, high=2), batch(3))
    yield ours(call("softplus", batch(3), steepness=3))
    yield call("elu", batch(3), alpha=0.3)
    yield call("hard_sigmoid", batch(4), 0.9, 0.5)
    yield call("clip", batch(4), -0.4, 0.5)
    yield call("element_select", batch(2, values=[0, 1, -2, 0]), batch(2), fixed(2))
    yield call("sum", [batch(2), fixed(2), batch(1)])
    yield call("mean", [batch(2), batch(2)])
    yield call("cast", batch(2), {"type": "float64"})
    yield call("eye_like", batch(3), sparse_output=False)
    yield no_derivative(call("stop_gradient", batch(2)))
    yield no_derivative(call("straight_through_impl", batch(4, low=-2, high=2)))
    yield ours(no_derivative(call("assign", fixed(2), fixed(2))))


def reductions():
    for op in "sum mean max min prod log_sum_exp l1 l2 sum_square".split():
        yield call("reduce_" + op, batch(2, 3), axis=0, keepdims=False)
        yield call("reduce_" + op, batch(2, 3), axis=[BATCH, 1])
    yield call("reduce_mean", steps(2), axis=ALL)
    yield call("reduce_log_sum_exp", steps(2), axis=ALL)
    yield call("reduce_max", batch(2, 2, 2), axis=[0, 2])
    yield call("reduce_sum", batch(2, 3))
    for op in ("argmax", "argmin", "softmax", "log_softmax"):
        yield call(op, batch(2, 3))
        yield call(op, batch(2, 3), axis=0)
    yield ours(call("argmax", batch(3, rows=3), axis=BATCH))
    for op in ("softmax", "hardmax"):
        yield call(op, fixed(2, 3))
    yield call("hardmax", batch(2, 3))


def products():
    yield call("times", steps(3), fixed(3, 2))
    yield call("times", batch(2, 3), batch(3, 2))
    yield call("times", fixed(2, 3), batch(3, 2))
    yield call("times", batch(2, 3), fixed(2, 3, 2, 1), output_rank=2)
    yield call("times", batch(2), fixed(3))
    yield call("times", steps(1), steps(2), infer_input_rank_to_map=-2)
    yield call("times", call("one_hot", batch(2, values=[2, 0, 5, 2]), 3), fixed(3, 2))
    yield call("times_transpose", batch(2, 3), fixed(4, 3))
    yield call("times_transpose", batch(3), batch(3))


def shapes():
    yield call("reshape", batch(2, 3), [-1, 2])
    yield call("reshape", batch(2, 4), [2, 2], begin_axis=1, end_axis=2)
    yield call("squeeze", batch(1, 2, 1))
    yield call("squeeze", batch(1, 2, 1), axes=[2])
    yield call("expand_dims", batch(2, 3), 0)
    yield call("expand_dims", batch(2, 3), -3)
    yield call("flatten", batch(2, 1, 3), axis=1)
    yield call("flatten", batch(2, 3))
    yield call("transpose", batch(2, 3, 2), [1, 2, 0])
    yield call("swapaxes", batch(2, 3))
    yield call("slice", batch(2, 4), 1, 1, -1)
    yield call("slice", batch(3, 4), [0, 1], [0, 1], [0, 4], strides=[2, -2])
    yield call("splice", [batch(2, 1), fixed(2)])
    yield call("splice", [batch(2), batch(2)], axis=LEADING)
    for mode in range(3):
        yield call("pad", batch(2, 3), [[1, 0], [2, 1]], mode=mode, constant_value=0.5)
    yield call("depth_to_space", batch(8, 1, 2, rows=1), 2)
    yield call("space_to_depth", batch(2, 2, 4, rows=1), 2)
    yield call("gather", fixed(3, 2), batch(2, values=[2, 0, 2, 1]))
    yield call("gather", fixed(2, 3), fixed(2, values=[2, 0]), axis=1)
    yield ours(call("gather", batch(2, 2, 3), batch(1, 2, values=[2, 0, 1, 1]), axis=2))
    yield call("one_hot", batch(2, values=[2, 0, -1, 1]), 3, axis=0)
    yield call("top_k", batch(2, 3), 2)
    yield call("top_k", batch(3, 2), 2, axis=0)


def images():
    padded = [False, True, True]
    yield call("convolution", fixed(2, 2, 2, 3), batch(2, 3, 4), auto_padding=[False])
    yield call("convolution", fixed(2, 2, 3, 2), batch(2, 4, 5, rows=1), strides=[2, 3], auto_padding=padded)
    yield call("convolution", fixed(1, 1, 1), batch(1, 6), strides=[1, 3])
    yield call("convolution", fixed(2, 1, 2, 2, 2), batch(1, 2, 3, 2, rows=1), auto_padding=[False, True, False, True])
    yield ours(call("convolution", fixed(4, 1, 2, 2), batch(2, 2, 3, rows=1), auto_padding=padded, groups=2))
    yield call("convolution", fixed(2, 2, 2), batch(2, 3), reduction_rank=0)
    yield call("convolution", fixed(2, 2, 2), steps(2), auto_padding=[False], sequential=True)
    yield call("convolution", fixed(2, 1, 3, 2), steps(1, 2, lengths=(5, 2)), strides=2, sequential=True)
    yield ours(call("convolution", fixed(2, 3), steps(), sequential=True, reduction_rank=0))
    yield ours(call("convolution", fixed(2, 2, 2, 2), batch(2, 4, 4), auto_padding=padded, dilation=[2, 2]))
    yield ours(call("convolution", fixed(1, 1, 5, 5), batch(1, 3, 3)))
    yield call("convolution_transpose", fixed(2, 2, 3, 2), batch(2, 2, 2), strides=[2, 2])
    yield call("convolution_transpose", fixed(2, 1, 3, 3), batch(2, 2, 2), strides=2, output_shape=[1, 4, 4])
    yield call("convolution_transpose", fixed(2, 2, 2), batch(2, 2), auto_padding=[False], reduction_rank=0)
    for kind in (0, 1):
        yield call("pooling", batch(2, 3, 4, rows=1), kind, [2, 3], strides=[2, 2], auto_padding=[True])
        yield call("pooling", batch(1, 5), kind, [2], strides=2, ceil_out_dim=True)
        yield call("pooling", batch(2, 2, 3), kind, [-2])
        yield call("pooling", batch(3, 2, 2, rows=1), kind, [2, 1, 1])
    yield call("pooling", batch(1, 3, 3), 1, [3, 3], auto_padding=[True], include_pad=True)
    yield values_only(call("unpooling", batch(1, 1, 2), batch(1, 2, 4), 0, [2, 2], strides=[2, 2]))
    yield values_only(no_derivative(call("unpooling", batch(1, 4), batch(1, 5), 0, [2])))
    regions = [0, 0, 6, 4, 2, 1, 4, 9]
    yield call("roipooling", batch(2, 3, 4, rows=1), batch(2, 4, rows=1, values=regions), 0, [2, 3], 0.5)
    yield ours(call("roipooling", batch(2, 3, 4, rows=1), batch(2, 4, rows=1, values=regions), 1, [2, 3], 0.5))
    image, other = batch(1, 4, 5, rows=1), batch(1, 4, 5, rows=1, values=[0] * 20)
    yield call("crop_manual", image, call("pooling", image, 0, [3, 3]), 2, 1)
    yield call("crop_automatic", image, call("pooling", image, 0, [3, 3]))
    yield call("crop_automatic_with_ancestors", image, call("pooling", other, 0, [1, 3]), image, other)


def normalizations():
    def batch_norm(x, size, spatial, **options):
        state = [fixed(size, values=[0.5] * size), fixed(size, values=[2] * size)]
        count = fixed(values=[4])
        return call("batch_normalization", x, fixed(size), fixed(size), *state, spatial, running_count=count, **options)

    yield batch_norm(batch(2, 2, 2), 2, True)
    yield batch_norm(batch(3, rows=3), 3, False, epsilon=0.1)
    yield batch_norm(steps(2, lengths=(2, 2)), 2, False)
    yield ours(batch_norm(steps(2), 2, False))
    yield ours(batch_norm(batch(2, 2), 2, True, normalization_time_constant=1e30, blend_time_constant=3))
    yield call("local_response_normalization", batch(4, 1, 2), 1, 1.5, 2.0, 0.75)
    yield call("mean_variance_normalization", batch(2, 2, 2), epsilon=0.1)
    yield call("mean_variance_normalization", batch(2, 2), use_stats_across_channels=True, do_variance_scaling=False)
    yield call("per_dim_mean_variance_normalize", batch(2), fixed(2, values=[1, 2]), fixed(2, values=[3, 0.5]))
    yield ours(call("image_scaler", batch(2, 1, 2), 2.0, [1.0, -1.0]))


def criteria():
    labels = batch(3, values=one_hots(3, 2, 0))
    yield call("losses.cross_entropy_with_softmax", batch(3), batch(3, low=0))
    yield call("losses.cross_entropy_with_softmax", batch(3, 2), batch(3, 2, low=0), axis=0)
    yield call("losses.cross_entropy_with_softmax", batch(3, 2), batch(3, 2, low=0), axis=None)
    yield ours(call("losses.cross_entropy_with_softmax", batch(3, 2), batch(3, 2, low=0)))
    yield call("losses.squared_error", batch(2, 2), batch(2, 2))
    yield call("losses.binary_cross_entropy", batch(3, low=0.1), batch(3, low=0))
    for mark, weights in ((dict, [0.5, 1.5]), (no_derivative, [2, 3])):
        operands = batch(1, low=0.1), batch(1, values=[1, 0.3]), batch(1, values=weights)
        yield mark(call("losses.weighted_binary_cross_entropy", *operands))
    yield call("losses.cosine_distance", batch(2, 2), batch(2, 2))
    yield call("losses.cosine_distance_with_negative_samples", batch(2, rows=4), batch(2, rows=4), 2, 2)
    yield call("losses.fmeasure", batch(2, 2, 2, low=0), batch(2, 2, 2, low=0), beta=2)
    ranked = [batch(1, rows=5), batch(1, rows=5, values=[7, 3, 1, 2, 1]), batch(1, rows=5, values=[1, 1, 1, 2, 2])]
    # Dividing by the weight of the first output leaves a gradient of 1, the only one that CNTK's op heeds.
    yield no_derivative(call("element_times", call("losses.lambda_rank", *ranked), 1.8508157176809255))
    yield call("metrics.ndcg_at_1", dict(ranked[0], varies=False), *ranked[1:])
    noise = fixed(3, values=[1, 2, 3])
    for duplicates in (True, False):
        options = {"num_samples": 2, "allow_duplicates": duplicates, "seed": 1}
        yield ours(call("losses.nce_loss", fixed(3, 2), fixed(3, 1), batch(2), labels, noise, **options))
    yield ours(call("losses.hierarchical_softmax_layer", batch(2), batch(1, values=[4, 0]), 5))
    yield call("metrics.classification_error", batch(3), labels)
    yield call("metrics.classification_error", batch(3, 2), batch(3, 2, values=one_hots(2, *[0, 1] * 3)), axis=1)
    yield call("metrics.classification_error", dict(batch(3), varies=False), labels, topN=2)

    frames = [2, 0, 0, 1, 0, 0, 0, 2, 0, 0, 2, 0, 0, 1, 0, 0, 1, 0, 0, 2, 0, 2, 0, 0, 1, 0, 0]
    graph = call("labels_to_graph", steps(3, lengths=(6, 3), values=frames))
    yield graph
    yield call("forward_backward", graph, steps(3, lengths=(6, 3)), 2)
    yield call("forward_backward", graph, steps(3, lengths=(6, 3)), 2, delayConstraint=0)
    tokens = [steps(3, lengths=(4, 2), values=one_hots(3, *row)) for row in ([0, 0, 1, 2, 1, 1], [0, 2, 2, 1, 0, 1])]
    yield call("metrics.edit_distance_error", *tokens)
    yield call("metrics.edit_distance_error", *tokens, subPen=3, squashInputs=True, tokensToIgnore=[2])


def draws():
    yield ours(call("dropout", batch(6), dropout_rate=0.3, seed=1))
    for op in ("uniform", "normal", "gumbel", "bernoulli"):
        yield ours(call("random." + op, [2, 3], seed=1))
        yield ours(call("random." + op + "_like", steps(2), seed=1))
    weights = fixed(4, values=[1, 0, 2, 3])
    for duplicates in (True, False):
        yield ours(call("times", call("random_sample", weights, 2, duplicates, seed=1), fixed(4, 2)))
    yield call("random_sample_inclusion_frequency", weights, 2, True)


def sequences():
    for op in "past_value future_value first last reduce_sum reduce_max softmax is_first is_last".split():
        yield call("sequence." + op, steps(2))
    yield call("sequence.delay", steps(2), initial_state=0.5, time_step=-2)
    yield call("sequence.slice", steps(2), 1, 0)
    yield call("sequence.unpack", steps(2), 0.5)
    condition = steps(values=[1, 0, 1, 0, 1])
    yield call("sequence.where", condition)
    yield call("sequence.scatter", call("sequence.gather", steps(2), condition), condition)
    yield call("sequence.broadcast_as", batch(2), condition)
    yield call("reconcile_dynamic_axes", batch(2), condition)
    yield call("to_sequence", batch(3, 2), sequence_lengths=batch(values=[1, 3]))
    yield call("to_sequence_like", batch(3, 2), condition)
    yield call("to_batch", call("unpack_batch", batch(2)))
    yield ours(call("optimized_rnnstack", steps(2), fixed(12, 1), 2, 1, recurrent_op="rnnTanh"))


def everything():
    groups = (elementwise, reductions, products, shapes, images, normalizations, criteria, draws, sequences)
    return [case for group in groups for case in group()]
