"""Seeded random programs in CNTK's API. The same file runs on Cinetik and, under Python 3.6, on CNTK 2.7.

A program is a random graph over sequences and samples, a loss and a learner. Its result is a digest of the outputs,
the gradients and ten training steps.
"""

import numpy as np

import cntk as C

STEPS = []


def step(function):
    STEPS.append(function)
    return function


class Program:
    def __init__(self, seed):
        self.random = np.random.RandomState(seed)
        self.dtype = np.float32 if seed % 4 == 3 else np.float64
        self.log = []
        self.sequence = C.sequence.input_variable(self.shape(), self.dtype, needs_gradient=True)
        self.sample = C.input_variable(self.shape(), self.dtype, needs_gradient=True)
        self.vocabulary = self.between(3, 9)
        self.words = C.sequence.input_variable(self.vocabulary, self.dtype, is_sparse=True)
        self.is_sparse = self.chance(0.2)
        self.pool = [self.sequence + self.parameter(self.sequence.shape), self.sample * self.parameter(())]
        if self.is_sparse:
            self.pool.append(C.times(self.words, self.parameter((self.vocabulary, self.between(1, 5)))))

    def between(self, low, high):
        return int(self.random.randint(low, high + 1))

    def chance(self, probability=0.5):
        return bool(self.random.rand() < probability)

    def pick(self, *options):
        return options[self.between(0, len(options) - 1)]

    def named(self, *names):
        """One of `names`, noted for the description of the program."""
        self.log.append(self.pick(*names))
        return self.log[-1]

    def shape(self):
        return tuple(self.between(1, 5) for _ in range(self.pick(1, 1, 2, 2, 3)))

    def numbers(self, shape):
        return np.asarray(self.random.uniform(-1, 1, shape), self.dtype)

    def parameter(self, shape):
        return C.parameter(init=self.numbers(shape))

    def axis(self, x):
        return self.between(0, len(x.shape) - 1) - self.pick(0, len(x.shape))

    def project(self, x, shape):
        weights = self.numbers(x.shape + shape) / self.dtype(np.sqrt(size(x)))
        return C.times(x, C.parameter(init=weights), output_rank=len(shape))

    def like(self, x, shape=None):
        """Another value of the program, brought to the shape of `x` and to dynamic axes that go with it."""
        other = self.pick(*self.pool)
        if is_sequence(other) and other.dynamic_axes != x.dynamic_axes:
            other = C.sequence.last(other)
        if is_sequence(x) and not is_sequence(other):
            other = C.sequence.broadcast_as(other, x)
        return self.project(other, x.shape if shape is None else shape)

    def grow(self):
        while True:
            x, build = self.pick(*self.pool[-3:]), self.pick(*STEPS)
            noted = len(self.log)
            result = build(self, x)
            if result is not None and size(result) <= 300:
                self.log.insert(noted, build.__name__)
                self.log.append(f"{x.shape}->{result.shape};")
                self.pool.append(result if result.shape else C.reshape(result, (1,)))
                return
            del self.log[noted:]

    def batch(self, variables):
        lengths = [self.between(1, 6) for _ in range(self.between(1, 5))]
        words = [[self.between(0, self.vocabulary - 1) for _ in range(length)] for length in lengths]
        data = {
            self.sequence: [self.numbers((length,) + self.sequence.shape) for length in lengths],
            self.sample: self.numbers((len(lengths),) + self.sample.shape),
            self.words: C.Value.one_hot(words, self.vocabulary, dtype=self.dtype),
        }
        return {variable: data[variable] for variable in variables}


def size(x):
    return int(np.prod(x.shape))


def is_sequence(x):
    return len(x.dynamic_axes) == 2


@step
def unary(p, x):
    names = "tanh sigmoid relu negate abs square sin cos atan asinh softplus softsign elu selu leaky_relu alias"
    return getattr(C, p.named(*names.split()))(x)


@step
def bounded_unary(p, x):
    return getattr(C, p.named("exp", "sinh", "cosh", "asin", "acos", "atanh"))(C.tanh(x) * 0.75)


@step
def positive_unary(p, x):
    return getattr(C, p.named("log", "sqrt", "reciprocal"))(C.square(x) + 0.5)


@step
def binary(p, x):
    name = p.named("plus", "minus", "element_times", "element_max", "element_min", "log_add_exp")
    shape = tuple(p.pick(dim, dim, 1) for dim in x.shape)[p.between(0, len(x.shape) - 1) :]
    operands = [x, p.like(x, shape) if p.chance() else p.parameter(shape)]
    return getattr(C, name)(*operands[:: p.pick(1, -1)])


@step
def quotient(p, x):
    return x / (C.square(p.like(x)) + 0.5)


@step
def forward_only(p, x):
    """CNTK's gradients of these two disagree with its own finite differences."""
    held = C.stop_gradient(x)
    result = C.tan(C.tanh(held)) if p.named("tan", "pow") == "tan" else C.pow(C.square(held) + 0.5, C.tanh(held))
    return x + result


@step
def select(p, x):
    flag = getattr(C, p.named("less", "greater", "less_equal", "greater_equal"))(x, p.like(x))
    return C.element_select(flag, x, p.like(x))


@step
def clip(p, x):
    return C.clip(x, -0.375, 0.625)


@step
def product(p, x):
    form = p.named("whole", "inner", "transposed", "left", "values")
    if form == "whole":
        return p.project(x, p.shape())
    if form == "inner":
        return C.times(x, p.parameter((x.shape[-1], p.between(1, 5))))
    if form == "transposed":
        return C.times_transpose(x, p.parameter((p.between(1, 5), x.shape[-1]))) if len(x.shape) <= 2 else None
    if len(x.shape) != 2:
        return None
    left_shape = (p.between(1, 4), x.shape[0])
    return C.times(p.parameter(left_shape) if form == "left" else p.like(x, left_shape), x)


@step
def reduce(p, x):
    name = p.named("sum", "mean", "max", "min", "log_sum_exp", "l1", "sum_square", "prod")
    operand = C.sigmoid(x) + 0.5 if name == "prod" else x
    return getattr(C, "reduce_" + name)(operand, p.axis(x) if p.chance(0.8) else None)


@step
def normalise(p, x):
    return getattr(C, p.named("softmax", "log_softmax"))(x, p.axis(x) if p.chance(0.7) else None)


@step
def reshape(p, x):
    form = p.named("flat", "reverse", "swap", "permute", "expand")
    if form == "flat":
        return C.reshape(x, (-1,))
    if form == "reverse":
        return C.reshape(x, x.shape[::-1])
    if form == "swap":
        return C.swapaxes(x, p.axis(x), p.axis(x))
    if form == "permute":
        return C.transpose(x, [int(axis) for axis in p.random.permutation(len(x.shape))])
    return C.expand_dims(x, p.between(0, len(x.shape))) if len(x.shape) < 3 else None


@step
def cut(p, x):
    axis = p.axis(x)
    begin = p.between(0, x.shape[axis] - 1)
    end = p.between(begin + 1, x.shape[axis])
    return C.slice(x, axis, begin, end, p.named(1, 1, min(2, end - begin), -1))


@step
def splice(p, x):
    axis = p.axis(x)
    shape = list(x.shape)
    shape[axis] = p.between(1, 3)
    return C.splice(x, p.like(x, tuple(shape)), axis=axis)


@step
def pad(p, x):
    mode = p.named("CONSTANT_PAD", "REFLECT_PAD", "SYMMETRIC_PAD")
    pattern = [(p.between(0, min(2, dim - 1)), p.between(0, min(2, dim - 1))) for dim in x.shape]
    return C.pad(x, pattern, getattr(C, mode), 0.25)


@step
def convolve(p, x):
    if is_sequence(x) and p.chance():
        return None
    image = p.project(x, (p.between(1, 3), p.between(4, 6), p.between(4, 6)))
    window, strides = (p.between(1, 3), p.between(1, 3)), (p.between(1, 2), p.between(1, 2))
    form, padded = p.named("convolution", "max", "average"), p.named(False, True)
    if form == "convolution":
        kernel = p.parameter((p.between(1, 3), image.shape[0]) + window)
        return C.convolution(kernel, image, (image.shape[0],) + strides, auto_padding=[False, padded, padded])
    kind = C.MAX_POOLING if form == "max" else C.AVG_POOLING
    return C.pooling(image, kind, window, strides, auto_padding=[False, padded, padded])


@step
def delay(p, x):
    if not is_sequence(x):
        return None
    initial = p.parameter(x.shape) if p.named("number", "parameter") == "parameter" else p.pick(None, 0.5)
    return getattr(C.sequence, p.named("past_value", "future_value"))(x, initial, p.named(1, 1, 2, 3))


@step
def summarise(p, x):
    name = p.named("first", "last", "reduce_sum", "reduce_max")
    return getattr(C.sequence, name)(x) if is_sequence(x) else None


@step
def over_steps(p, x):
    if not is_sequence(x):
        return C.sequence.broadcast_as(x, p.sequence) * p.project(p.sequence, (1,))
    form = p.named("softmax", "is_first", "is_last", "scatter", "unpack")
    if form == "softmax":
        return C.sequence.softmax(x)
    if form == "unpack":
        return C.reshape(C.reduce_sum(C.sequence.unpack(x, 0, no_mask_output=True), 0), x.shape)
    if form == "scatter":
        flag = C.element_max(C.sequence.is_first(x), C.greater(C.reduce_sum(x), 0.125))
        return C.sequence.scatter(C.tanh(C.sequence.gather(x, flag)), flag)
    return x * (getattr(C.sequence, form)(x) + 0.5)


@step
def loop(p, x):
    if not is_sequence(x):
        return None
    shape, delayed = (p.between(1, 5),), getattr(C.sequence, p.named("past_value", "future_value"))
    state = C.placeholder(shape, x.dynamic_axes)
    given, carried = p.project(x, shape), p.project(state, shape)
    form = p.named("plain", "gated", "spliced")
    if form == "plain":
        result = C.tanh(given + carried)
    elif form == "gated":
        gate = C.sigmoid(p.project(x, shape) + p.project(state, shape))
        result = gate * state + (1 - gate) * C.tanh(given + C.softmax(carried))
    else:
        result = C.tanh(p.project(C.splice(given, state), shape))
    return result.replace_placeholders({state: delayed(result, p.parameter(shape), p.named(1, 1, 2)).output})


@step
def layer(p, x):
    name, width = p.named("LSTM", "GRU", "RNNStep", "Dense", "LayerNormalization"), p.between(2, 4)
    if name in ("LSTM", "GRU", "RNNStep") and not is_sequence(x):
        return None
    with C.default_options(dtype=p.dtype):
        if name == "Dense":
            made = C.layers.Dense(width, activation=C.tanh)
        elif name == "LayerNormalization":
            made = C.layers.LayerNormalization()
        else:
            options = {"use_peepholes": p.named(False, True)} if name == "LSTM" else {}
            wrap = getattr(C.layers, p.named("Recurrence", "Recurrence", "Fold"))
            made = wrap(getattr(C.layers, name)(width, **options), go_backwards=p.named(False, True))
    operand = p.project(x, (p.between(2, 5),))
    result = made(operand)
    for parameter in sorted(set(result.parameters) - set(operand.parameters), key=lambda each: each.name):
        parameter.value = p.numbers(parameter.shape)
    return result


def make_loss(p, model):
    name = p.named("squared_error", "cross_entropy_with_softmax", "binary_cross_entropy", "cosine_distance")
    model = p.project(model, (p.between(2, 5),))
    target = C.stop_gradient(p.like(model))
    if name == "cross_entropy_with_softmax":
        return C.cross_entropy_with_softmax(model, C.softmax(target))
    if name == "binary_cross_entropy":
        return C.reduce_sum(C.binary_cross_entropy(C.sigmoid(C.tanh(model)), C.sigmoid(target)))
    return getattr(C, name)(C.tanh(model), C.tanh(target) + 0.125)


def make_learner(p, parameters):
    # CNTK refuses sparse gradients in the others.
    names = ["sgd", "momentum_sgd", "adagrad"] + (
        [] if p.is_sparse else ["nesterov", "adam", "fsadagrad", "rmsprop", "adadelta"]
    )
    name, options = p.named(*names), {}
    rate = C.learning_parameter_schedule([0.02, 0.01], p.named(0, 1, 4), epoch_size=20)
    if name in ("momentum_sgd", "nesterov", "adam", "fsadagrad"):
        options.update(momentum=C.momentum_schedule(0.75, minibatch_size=p.named(0, 4)), unit_gain=p.chance())
    if name == "adam":
        options.update(adamax=p.named(False, True), epsilon=1e-3)
    if name == "rmsprop":
        options.update(gamma=0.75, inc=1.25, dec=0.75, max=4.0, min=0.25)
    extra = p.named("", "", "l2_regularization_weight", "l1_regularization_weight", "clipping")
    if extra == "clipping":
        options.update(gradient_clipping_threshold_per_sample=0.125, gradient_clipping_with_truncation=p.chance())
    elif extra and not p.is_sparse:
        options[extra] = 0.0625
    return getattr(C, name)(parameters, rate, **options)


def digest(arrays):
    """The total magnitude of all elements, and a sum in which each has its own weight."""
    values = np.concatenate([np.asarray(array, np.float64).ravel() for array in arrays])
    return [float(np.abs(values).sum()), float(values.dot(np.cos(np.arange(values.size))))]


def in_own_order(parameters):
    """Graphs may list their parameters in different orders, but each has its own first value."""
    return sorted(parameters, key=lambda parameter: (parameter.shape, float(parameter.value.ravel()[0])))


def run(seed):
    """A description of program `seed`, and its digests by name."""
    p = Program(seed)
    for _ in range(p.between(2, 7)):
        p.grow()
    model = p.pool[-1]
    loss = make_loss(p, model)
    parameters = in_own_order(loss.parameters)
    learner = make_learner(p, parameters)
    results = {"output": digest(model.eval(p.batch(model.arguments)))}

    inputs = [variable for variable in (p.sequence, p.sample) if variable in model.arguments]
    wrt = in_own_order(model.parameters)[p.is_sparse * len(model.parameters) :] + inputs
    if wrt:
        gradients = C.sin(model).grad(p.batch(model.arguments), wrt)
        gradients = [gradients[variable] for variable in wrt] if len(wrt) > 1 else [gradients]
        parts = [part for each in gradients for part in (each if isinstance(each, list) else [each])]
        results["gradients"] = digest(parts)

    trainer, losses = C.Trainer(None, (loss, None), [learner]), []
    before = [parameter.value for parameter in parameters]
    for _ in range(10):
        trainer.train_minibatch(p.batch(loss.arguments))
        losses.append(trainer.previous_minibatch_loss_average)
    results["losses"] = digest([losses])
    results["updates"] = digest([parameter.value - old for parameter, old in zip(parameters, before)])
    return " ".join(map(str, p.log)), p.dtype, results
