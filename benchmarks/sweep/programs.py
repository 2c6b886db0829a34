"""Cases that are more than one formula. Each function gives the builders of ours and of PyTorch's."""

import itertools
from contextlib import suppress

import numpy as np

with suppress(ImportError):
    import cntk as C
with suppress(ImportError):
    import torch
    import torch.nn.functional as F
    from torch import nn

BATCHES = 6


class Layer:
    """A recurrent module of PyTorch's, made when first needed."""

    def __init__(self, make):
        self.make = make

    def build(self):
        module = self.make()
        return (lambda x: module(x)[0]), list(module.parameters())


class OurImages:
    def conv(x, w, groups=1):
        return C.tanh(C.convolution(w, x, (x.shape[0], 1, 1), auto_padding=[False, True, True], groups=groups))

    def pool(x, size):
        return C.pooling(x, C.AVG_POOLING, (size, size), (size, size))

    def join(*images):
        return C.splice(*images, axis=0)


class TheirImages:
    def conv(x, w, groups=1):
        return F.conv2d(x, w, padding=w.shape[-1] // 2, groups=groups).tanh()

    def pool(x, size):
        return F.avg_pool2d(x, size)

    def join(*images):
        return torch.cat(images, 1)


def for_each(array, x):
    """`array` for each sequence of `x`."""
    return C.reconcile_dynamic_axes(C.constant(array), C.sequence.first(x))


def our_translator(vocabulary, hidden):
    """`(history, source) ->` scores, by an LSTM encoder, additive attention and an LSTM decoder."""
    layers = C.layers
    encode = layers.Sequential([layers.Embedding(hidden), layers.Recurrence(layers.LSTM(hidden))])
    embed, cell, score = layers.Embedding(hidden), layers.LSTM(hidden), layers.Dense(vocabulary)
    attend = layers.AttentionModel(hidden, enable_self_stabilization=False)

    @C.Function
    def translate(history, source):
        encoded = encode(source)
        step = C.Function(lambda h, c, x: cell(h, c, C.splice(x, attend(encoded, h))))
        return score(layers.Recurrence(step)(embed(history)))

    return translate


def their_translator(vocabulary, hidden):
    """The same as `start(source) -> step(words) -> state`, the layer that scores states, and the parameters."""
    embeddings, encoder = [nn.Embedding(vocabulary, hidden) for _ in range(2)], nn.LSTM(hidden, hidden)
    key, query, fit = (nn.Linear(hidden, size, bias=False) for size in (hidden, hidden, 1))
    cell, score = nn.LSTMCell(2 * hidden, hidden), nn.Linear(hidden, vocabulary)

    def start(source):
        encoded = encoder(embeddings[0](source.clamp(min=0)))[0]
        keys, state = key(encoded), [torch.zeros(source.shape[1], hidden)] * 2

        def step(embedded):
            weights = fit((keys + query(state[0])).tanh()).masked_fill(source[..., None] < 0, -1e30).softmax(0)
            state[:] = cell(torch.cat([embedded, (weights * encoded).sum(0)], 1), state)
            return state[0]

        return step

    return start, embeddings[1], score, nn.ModuleList([*embeddings, encoder, key, query, fit, cell, score]).parameters()


def sentences(d, vocabulary, count, longest):
    return [d.random.randint(vocabulary, size=length).tolist() for length in d.lengths(count, longest)]


def padded(sentences):
    return nn.utils.rnn.pad_sequence([torch.tensor(words) for words in sentences], padding_value=-1)


def sequence_input(vocabulary, axis):
    return C.sequence.input_variable(vocabulary, is_sparse=True, sequence_axis=C.Axis(axis))


def translation(d):
    """A step of training. Every minibatch has another longest sentence."""
    vocabulary, hidden, count, longest = d(50, 1000), d(16, 96), d(4, 24), d(6, 16)
    data = [[sentences(d, vocabulary, count, longest + i) for _ in range(2)] for i in range(BATCHES)]

    def ours():
        source, target = sequence_input(vocabulary, "source"), sequence_input(vocabulary, "target")
        scores = our_translator(vocabulary, hidden)(C.sequence.past_value(target), source)
        trainer = C.Trainer(scores, C.cross_entropy_with_softmax(scores, target), [C.sgd(scores.parameters, 0.01)])
        values = [[C.Value.one_hot(side, vocabulary) for side in pair] for pair in data]
        return lambda: [trainer.train_minibatch({source: a, target: b}) for a, b in values]

    def theirs():
        start, embed, score, parameters = their_translator(vocabulary, hidden)
        learner, tensors = torch.optim.SGD(parameters, 0.01), [[padded(side) for side in pair] for pair in data]

        def train(source, target):
            step, history = start(source), embed(F.pad(target[:-1], (0, 0, 1, 0)).clamp(min=0))
            states = torch.stack([step(embedded) for embedded in history])
            learner.zero_grad()
            F.cross_entropy(score(states[target >= 0]), target[target >= 0]).backward()
            learner.step()

        return lambda: [train(*pair) for pair in tensors]

    return ours, theirs


def decoding(d):
    """Greedy decoding of as many words as the source has."""
    vocabulary, hidden, count, length = d(50, 2000), d(16, 128), d(2, 16), d(6, 20)
    data = d.random.randint(vocabulary, size=(count, length)).tolist()

    def ours():
        source, translate = sequence_input(vocabulary, "source"), our_translator(vocabulary, hidden)

        def greedy(source):
            unfold = C.layers.UnfoldFrom(lambda history: C.hardmax(translate(history, source)))
            return C.argmax(unfold(C.constant(0, vocabulary), source))

        decode, value = C.Function(greedy)(source), C.Value.one_hot(data, vocabulary)
        return lambda: decode.eval({source: value})

    def theirs():
        (start, embed, score, _), source = their_translator(vocabulary, hidden), padded(data)

        @torch.no_grad()
        def decode():
            step, words = start(source), [torch.zeros(count, dtype=torch.long)]
            for _ in range(length):
                words.append(score(step(embed(words[-1]))).argmax(1))
            return torch.stack(words[1:])

        return decode

    return ours, theirs


def reading(d):
    """One minibatch from arrays in memory."""
    size, width = d(8, 128), d(16, 784)

    def arrays():
        return [np.ones((20 * size, columns), np.float32) for columns in (width, 10)]

    def ours():
        source = C.io.MinibatchSourceFromData(dict(zip("xy", arrays())))
        return lambda: source.next_minibatch(size)

    def theirs():
        loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(*map(torch.from_numpy, arrays())), size)
        return itertools.chain.from_iterable(itertools.repeat(loader)).__next__

    return ours, theirs


def deep_call(d):
    """One sample through many layers, called as a function of a NumPy array."""
    depth, width = d(4, 100), d(8, 32)
    sample = np.ones((1, width), np.float32)

    def ours():
        model = C.layers.For(range(depth), lambda: C.layers.Dense(width, C.relu))(C.input_variable(width))
        return lambda: model(sample)

    def theirs():
        model = nn.Sequential(*(layer for _ in range(depth) for layer in (nn.Linear(width, width), nn.ReLU())))
        return torch.no_grad()(lambda: model(torch.from_numpy(sample)).numpy())

    return ours, theirs
