"""Bags of embeddings and the CTC loss: ops over sequences of differing lengths."""

import math
from typing import Any

import samebits as sb
from samebits import Tensor, _core
from samebits.torch._errors import Unsupported
from samebits.torch._lowerings.indexing import scatter_reduce
from samebits.torch._lowerings.table import Ints, define, gradients, lowers, require

_SUM, _MEAN, _MAX = range(3)


@lowers("_embedding_bag _embedding_bag_forward_only")
def _embedding_bag(
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _scales_by_frequency: bool,
    mode: int,
    _sparse: bool,
    weights: Tensor | None,
    has_last_offset: bool,
    padding: int,
) -> tuple[Tensor, ...]:
    """Also gives each index's bag, each bag's size, and the row of each maximum or else -1."""
    require(indices.dim() == offsets.dim() == 1, "embedding_bag: expected vectors of indices and offsets")
    require(len(offsets) == 0 or int(offsets[0]) == 0, "embedding_bag: expected offsets that start with 0")
    require(weights is None or (mode == _SUM and weights.shape == indices.shape), "embedding_bag: unsuitable weights")
    indices, count = indices.long(), max(len(offsets) - has_last_offset, 0)
    starts = sb.zeros(len(indices) + 1, dtype=sb.int64).index_add(0, offsets, sb.ones(len(offsets), dtype=sb.int64))
    bags = starts.cumsum(0)[:-1] - 1
    places = sb.where((indices == padding) | (bags < 0), count, bags)  # what belongs to no bag goes to an extra one
    sizes = sb.zeros(count + 1, dtype=sb.int64).index_add(0, places, sb.ones_like(places))[:-1]
    rows, blank = _core.embedding(indices, table), table.new_zeros(count + 1, table.shape[1])
    if mode != _MAX:
        totals = blank.index_add(0, places, rows if weights is None else rows * weights.unsqueeze(1))[:-1]
        return totals / sizes.clamp_min(1).unsqueeze(1) if mode == _MEAN else totals, bags, sizes, sizes
    spread = places.unsqueeze(1).expand(rows.shape)
    largest = scatter_reduce(blank, 0, spread, rows, "amax", False)
    winners = sb.where((rows == largest[places]) | rows.isnan(), spread, count).flip(0)  # the last write stays
    sources = sb.full(blank.shape, -1).scatter(0, winners, indices.unsqueeze(1).expand(rows.shape).flip(0))
    return largest[:-1], bags, sizes, sources[:-1]


def _of_each_bag(g: Tensor, indices: Tensor, bags: Tensor, padding: int) -> Tensor:
    return _core.pad(g, [0, 0, 0, 1])[sb.where((indices == padding) | (bags < 0), len(g), bags)]


@lowers("_embedding_bag_backward")
def _embedding_bag_backward(
    g: Tensor,
    indices: Tensor,
    _offsets: Tensor,
    bags: Tensor,
    sizes: Tensor,
    sources: Tensor,
    rows: int,
    scales_by_frequency: bool,
    mode: int,
    sparse: bool,
    weights: Tensor | None,
    padding: int,
) -> Tensor:
    if sparse or scales_by_frequency:
        raise Unsupported("with sparse or scale_grad_by_freq")
    if mode == _MAX:
        return g.new_zeros(rows + 1, g.shape[1]).scatter_add(0, sb.where(sources < 0, rows, sources), g)[:-1]
    shares = _of_each_bag(g / sizes.clamp_min(1).unsqueeze(1) if mode == _MEAN else g, indices, bags, padding)
    shares = shares if weights is None else shares * weights.unsqueeze(1)
    return g.new_zeros(rows, g.shape[1]).index_add(0, indices, shares)


@lowers("_embedding_bag_per_sample_weights_backward")
def _bag_weights_backward(
    g: Tensor, table: Tensor, indices: Tensor, _offsets: Tensor, bags: Tensor, _mode: int, padding: int
) -> Tensor:
    return (_of_each_bag(g, indices, bags, padding) * _core.embedding(indices, table)).sum(1)


# Stands for the logarithm of 0, whose gradients would be NaN.
_NEVER = -1e30


def _labels_with_blanks(targets: Tensor, lengths: list[int], blank: int) -> Tensor:
    longest = max(lengths)
    steps, counts = sb.arange(longest), sb.tensor(lengths).unsqueeze(1)
    if targets.dim() == 1:
        require(len(targets) == sum(lengths), f"ctc_loss: expected {sum(lengths)} targets, got {len(targets)}")
        targets = targets[sb.where(steps < counts, counts.cumsum(0) - counts + steps, 0)]
    require(targets.dim() == 2 and len(targets) == len(lengths), "ctc_loss: expected targets for each sequence")
    require(targets.shape[1] >= longest, f"ctc_loss: expected {longest} targets in a row, got {targets.shape[1]}")
    labels = sb.full([len(lengths), 2 * longest + 1], blank)
    labels[:, 1::2] = sb.where(steps < counts, targets[:, :longest].long(), blank)
    return labels


def _alignments(scores: Tensor, targets: Tensor, frames: Ints, lengths: Ints, blank: int) -> tuple[Tensor, Tensor]:
    """Graves's forward recursion: each sequence's loss, and the logarithms of its forward variables."""
    require(scores.dim() == 3 and scores.numel() > 0, f"ctc_loss: expected scores of [T, N, C], got {scores.shape}")
    require(len(frames) == len(lengths) == scores.shape[1], "ctc_loss: expected two lengths for each sequence")
    require(min(*frames, *lengths) >= 0 and max(frames) <= len(scores), "ctc_loss: a length is out of range")
    require(0 <= blank < scores.shape[2], f"ctc_loss: expected a blank below {scores.shape[2]}, got {blank}")
    labels = _labels_with_blanks(targets, list(lengths), blank)
    emitted = scores.gather(2, labels.expand(len(scores), -1, -1))
    may_skip = labels != _core.pad(labels, [2, 0], "constant", blank)[:, :-2]
    states, ends = sb.arange(labels.shape[1]), sb.tensor(list(frames)).unsqueeze(1)
    alpha = sb.where(states == 0, 0, _NEVER).to(scores.dtype).expand(labels.shape)
    history = []
    for t, row in enumerate(emitted.clamp_min(_NEVER).unbind(0)):
        earlier = _core.pad(alpha, [2, 0], "constant", _NEVER)
        ways = sb.stack([alpha, earlier[:, 1:-1], sb.where(may_skip, earlier[:, :-2], _NEVER)])
        alpha = sb.where(t < ends, ways.logsumexp(0) + row, alpha)
        history.append(alpha)
    last = sb.tensor(list(lengths)).unsqueeze(1) * 2
    return -sb.where((states == last) | (states == last - 1), alpha, _NEVER).logsumexp(1), sb.stack(history, 1)


def _listed(lengths: Any) -> Ints:
    return list(lengths.flatten().tolist() if isinstance(lengths, Tensor) else lengths)


def _ctc_loss(scores: Tensor, targets: Tensor, frames: Any, lengths: Any, blank: int, _zero: bool) -> Any:
    losses, alphas = _alignments(scores, targets, _listed(frames), _listed(lengths), blank)
    return sb.where(losses > -_NEVER / 2, math.inf, losses), sb.where(alphas < _NEVER / 2, -math.inf, alphas)


def _ctc_loss_backward(
    g: Tensor,
    scores: Tensor,
    targets: Tensor,
    frames: Any,
    lengths: Any,
    losses: Tensor,
    _alphas: Tensor,
    blank: int,
    zeroes_infinity: bool,
) -> Tensor:
    """As in PyTorch, it includes a term that the gradient of log_softmax cancels."""
    frames, lengths = _listed(frames), _listed(lengths)
    (found,) = gradients(lambda x: _alignments(x, targets, frames, lengths, blank)[0], g, [scores], [True])
    assert found is not None
    result = sb.where(
        losses.isinf().unsqueeze(1), 0 if zeroes_infinity else math.nan, found + scores.exp() * g[:, None]
    )
    return sb.where((sb.arange(len(scores)).unsqueeze(1) < sb.tensor(list(frames))).unsqueeze(2), result, 0)


define({"_ctc_loss _ctc_loss.Tensor": _ctc_loss, "_ctc_loss_backward _ctc_loss_backward.Tensor": _ctc_loss_backward})
