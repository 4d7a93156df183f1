"""Losses. PyTorch numbers the reductions: none, mean, sum."""

from typing import Any

import samebits as sb
from samebits import Tensor, _core
from samebits.torch._lowerings.table import Formula, backward_of, define, lowers, require

_REDUCTIONS = ("none", "mean", "sum")
_NONE, _MEAN, _SUM = range(3)


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    """Like samebits' own losses, it accumulates in float64."""
    if reduction == _NONE:
        return losses
    return (losses.mean(dtype=sb.float64) if reduction == _MEAN else losses.sum(dtype=sb.float64)).to(losses.dtype)


def _label_weights(x: Tensor, target: Tensor, weight: Tensor | None, ignored: int) -> tuple[Tensor, Tensor]:
    """The labels with 0 for the ignored ones, and each one's weight."""
    counted = target.long() != ignored
    labels = sb.where(counted, target.long(), 0)
    return labels, counted.to(x.dtype) if weight is None else sb.where(counted, weight[labels], 0)


@lowers("nll_loss_forward nll_loss2d_forward")
def _nll_loss(x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int) -> tuple[Tensor, Tensor]:
    require(target.dtype in (sb.int64, sb.uint8), f"nll_loss: expected a target of int64 or uint8, got {target.dtype}")
    loss = _core.nll_loss(x, target, weight, ignore_index=ignored, reduction=_REDUCTIONS[reduction])
    if reduction == _NONE and x.dim() > 1:
        return loss, x.new_zeros([])
    return loss, _reduced(_label_weights(x, target, weight, ignored)[1], _SUM)


@lowers("nll_loss_backward nll_loss2d_backward")
def _nll_loss_backward(
    g: Tensor, x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int, total: Tensor
) -> Tensor:
    dim = min(x.dim() - 1, 1)
    labels, weights = _label_weights(x, target, weight, ignored)
    values = sb.where(target.long() != ignored, -((g / total if reduction == _MEAN else g) * weights), 0)
    shape = [1 if d == dim else size for d, size in enumerate(x.shape)]
    return sb.zeros(x.shape, dtype=x.dtype).scatter(dim, labels.reshape(shape), values.reshape(shape))


@lowers("multi_margin_loss")
def _multi_margin(x: Tensor, target: Tensor, p: int, margin: float, weight: Tensor | None, reduction: int) -> Tensor:
    require(p in (1, 2) and x.dim() <= 2, f"multi_margin_loss: expected a p of 1 or 2 and a matrix, got {p}, {x.shape}")
    rows = x if x.dim() == 2 else x.reshape(1, -1)
    classes = rows.shape[1]
    require(target.dim() <= 1 and target.numel() == len(rows), "multi_margin_loss: expected a target for each row")
    require(weight is None or weight.numel() == classes, "multi_margin_loss: expected a weight for each class")
    labels = target.reshape(len(rows), 1)
    terms = sb.where(sb.arange(classes) == labels, 0, margin - rows.gather(1, labels) + rows).relu()
    terms = terms if p == 1 else terms.square()
    losses = (terms if weight is None else terms * weight.flatten()[labels]).sum(1) / classes
    return _reduced(losses.reshape(target.shape), reduction)


@lowers("multilabel_margin_loss_forward")
def _multilabel_margin(x: Tensor, target: Tensor, reduction: int) -> tuple[Tensor, Tensor]:
    require(x.dim() <= 2 and x.shape[-1:] != (0,), f"multilabel_margin_loss: expected rows of scores, got {x.shape}")
    rows = x if x.dim() == 2 else x.reshape(1, -1)
    require(target.numel() == x.numel() and (x.dim() < 2 or target.shape == x.shape), "inconsistent target size")
    labels = target.reshape(rows.shape)
    listed = (labels < 0).cumsum(1) == 0  # a negative label ends a row's list
    labels = sb.where(listed, labels, 0)
    is_target = sb.zeros_like(labels).scatter_add(1, labels, listed.long()) > 0
    terms = (1 - rows.gather(1, labels).unsqueeze(2) + rows.unsqueeze(1)).relu()
    losses = sb.where(listed.unsqueeze(2) & ~is_target.unsqueeze(1), terms, 0).sum([1, 2]) / rows.shape[1]
    return _reduced(losses.reshape(x.shape[:-1]), reduction), is_target.to(x.dtype).reshape(target.shape)


def _binary_cross_entropy(x: Tensor, target: Tensor, weight: Tensor | None, reduction: int) -> Tensor:
    return _core.binary_cross_entropy(x, target, weight, reduction=_REDUCTIONS[reduction])


def _distance_backward(slope: Formula) -> Formula:
    def formula(g: Tensor, x: Tensor, target: Tensor, reduction: int, *width: Any) -> Tensor:
        difference = x - target
        result: Tensor = (g / difference.numel() if reduction == _MEAN else g) * slope(difference, *width)
        return result

    return formula


define(
    {
        "mse_loss": lambda x, y, reduction: _core.mse_loss(x, y, reduction=_REDUCTIONS[reduction]),
        "mse_loss_backward": _distance_backward(lambda d: d * 2),
        "smooth_l1_loss": lambda x, y, r, beta: _core.smooth_l1_loss(x, y, reduction=_REDUCTIONS[r], beta=beta),
        "smooth_l1_loss_backward": _distance_backward(lambda d, beta: (d / beta).clamp(-1, 1) if beta else d.sign()),
        "huber_loss": lambda x, y, reduction, delta: _core.huber_loss(x, y, _REDUCTIONS[reduction], delta),
        "huber_loss_backward": _distance_backward(lambda d, delta: d.clamp(-delta, delta)),
        "binary_cross_entropy": _binary_cross_entropy,
        "binary_cross_entropy_backward": backward_of(_binary_cross_entropy),
        "multi_margin_loss_backward": backward_of(_multi_margin),
        "multilabel_margin_loss_backward": backward_of(lambda x, y, r, _is_target: _multilabel_margin(x, y, r)[0]),
    }
)
