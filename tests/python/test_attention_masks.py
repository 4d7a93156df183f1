"""However a sequence is padded, packed or cut out by a mask, attention and its gradients give its own bits."""

import math

import pytest

import samebits
import samebits.nn.functional as F

LENGTHS = [40, 300, pytest.param(4200, marks=pytest.mark.slow)]
HIDING = {"bool": None, "-inf": -math.inf, "lowest": samebits.finfo(samebits.float32).min}


def sequence(length, seed=0):
    """Query, key, value and the result's gradient."""
    return samebits.randn(4, 1, length, 16, generator=samebits.Generator().manual_seed(seed)).unbind()


def attend(tensors, seen=None, hiding=None, **options):
    """The result, and the gradients of query, key and value."""
    inputs = [x.detach().requires_grad_() for x in tensors[:3]]
    mask = seen if hiding is None else samebits.where(seen, 0.0, hiding)
    result = F.scaled_dot_product_attention(*inputs, mask, **options)
    return [result, *samebits.autograd.grad(result, inputs, tensors[3])]


def rows_of(tensors, rows):
    return samebits.digest([x[:, rows] for x in tensors])


def band(length, window):
    distance = samebits.arange(length)[:, None] - samebits.arange(length)
    return (distance >= 0) & (distance < window)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("hiding", HIDING.values(), ids=HIDING)
@pytest.mark.parametrize("window", [None, 270, 5000], ids=["whole", "window", "causal"])
def test_padding_anywhere(length, hiding, window):
    """As in real batches only keys are masked. Padded queries see the others, and have no gradient."""
    plain = sequence(length)
    seen = samebits.ones(length, length, dtype=samebits.bool) if window is None else band(length, window)
    expected = samebits.digest(attend(plain, seen if window == 270 else None, is_causal=window == 5000))
    total = length + 77
    scattered = samebits.randperm(total, generator=samebits.Generator())[:length].sort().values
    for places in (samebits.arange(length), samebits.arange(length) + 77, scattered):
        padded = [x.clone() for x in sequence(total, seed=1)]
        padded[3].zero_()
        for whole, part in zip(padded, plain, strict=True):
            whole[:, places] = part
        padded_seen = samebits.zeros(total, total, dtype=samebits.bool)
        padded_seen[:, places] = True
        padded_seen[places[:, None], places] = seen
        assert rows_of(attend(padded, padded_seen, hiding), places) == expected


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("hiding", HIDING.values(), ids=HIDING)
def test_packing(length, hiding):
    documents = [sequence(size, seed) for seed, size in enumerate((101, length, 7, 290))]
    owner = samebits.cat([samebits.full((len(q[0]),), i) for i, (q, *_) in enumerate(documents)])
    packed = [samebits.cat(parts, 1) for parts in zip(*documents, strict=True)]
    together = attend(packed, (owner[:, None] == owner) & band(len(owner), len(owner)), hiding)
    for i, document in enumerate(documents):
        assert rows_of(together, owner == i) == samebits.digest(attend(document, is_causal=True))


@pytest.mark.parametrize(("length", "window"), [(700, 100), (700, 300), (4500, 4200)])
def test_a_sliding_window_is_a_plain_pass_over_its_keys(length, window):
    q, k, v, g = sequence(length)
    result, query_gradient, *_ = attend((q, k, v, g), band(length, window))
    for row in range(window - 2, length, 37):
        one, keys = slice(row, row + 1), slice(max(row + 1 - window, 0), row + 1)
        alone = attend((q[:, one], k[:, keys], v[:, keys], g[:, one]))
        assert samebits.digest(alone[:2]) == rows_of([result, query_gradient], one)
