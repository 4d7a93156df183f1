"""Reductions, scans and orderings."""

import math
from collections.abc import Callable

import samebits as sb
from samebits import Tensor
from samebits.torch._lowerings.arithmetic import logaddexp
from samebits.torch._lowerings.table import Dtype, Formula, Ints, define, floating, integers, lowers, require

Pair = tuple[Tensor, Tensor]


def _converted(x: Tensor, dtype: Dtype) -> Tensor:
    return x if dtype is None else x.to(dtype)


def _trace(x: Tensor) -> Tensor:
    require(x.dim() == 2, f"trace: expected a matrix, got shape {list(x.shape)}")
    return x.diagonal().sum()


def _sum(x: Tensor, dims: Ints | None, keepdim: bool, dtype: Dtype) -> Tensor:
    return x.bool().any(dims or None, keepdim) if dtype == sb.bool else x.sum(dims, keepdim, dtype=dtype)


def _scan(combine: Callable[[Tensor, Tensor], Tensor], x: Tensor, dim: int) -> Tensor:
    """Each round combines an element with the one 1, 2, 4, ... places before it, so later ones never affect it."""
    lines = x.reshape(x.shape or [1])
    length, distance = lines.size(dim), 1
    while distance < length:
        combined = combine(lines.narrow(dim, 0, length - distance), lines.narrow(dim, distance, length - distance))
        lines = sb.cat([lines.narrow(dim, 0, distance), combined], dim)
        distance *= 2
    return lines.reshape(x.shape)


def _cumprod(x: Tensor, dim: int, dtype: Dtype) -> Tensor:
    x = x.to(dtype or (x.dtype if x.is_floating_point() else sb.int64))
    return _scan(sb.mul, x.double() if x.is_floating_point() else x, dim).to(x.dtype)


def _keys(x: Tensor) -> Tensor:
    """To PyTorch's orderings the two zeros are equal."""
    return x + 0 if x.is_floating_point() else x


def _picked(x: Tensor, dim: int, indices: Tensor, keepdim: bool) -> Pair:
    values = x.gather(dim, indices)
    return (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))


def _extreme(find: Formula) -> Formula:
    return lambda x, dim, keepdim: _picked(x, dim, find(_keys(x), dim, True).indices, keepdim)


def _overall(find: Formula) -> Formula:
    def checked(x: Tensor) -> Tensor:
        require(x.numel() > 0, f"{find.__name__}: expected elements to reduce, or a dim, got shape {list(x.shape)}")
        result: Tensor = find(x)
        return result

    return checked


define(
    {
        "sum": lambda x, dtype: _sum(x, None, False, dtype),
        "sum.dim_IntList": _sum,
        "nansum": lambda x, dims, keepdim, dtype: _sum(sb.where(x.isnan(), 0, x), dims, keepdim, dtype),
        "prod": lambda x, dtype: x.prod(dtype=dtype),
        "prod.dim_int": lambda x, dim, keepdim, dtype: x.prod(dim, keepdim, dtype=dtype),
        "trace": _trace,
        "cumsum": lambda x, dim, dtype: x.cumsum(dim, dtype=dtype),
        "cumprod": _cumprod,
        "max": _overall(sb.amax),
        "min": _overall(sb.amin),
        "amax": sb.amax,
        "amin": sb.amin,
        "aminmax": lambda x, dim, keepdim: (x.amin(dim, keepdim), x.amax(dim, keepdim)),
        "max.dim": _extreme(sb.max),
        "min.dim": _extreme(sb.min),
        "argmax": lambda x, dim, keepdim: _keys(x).argmax(dim, keepdim),
        "argmin": lambda x, dim, keepdim: _keys(x).argmin(dim, keepdim),
    },
    exact=integers,
)


def _variance(x: Tensor, dims: Ints | None, correction: float | None, keepdim: bool) -> Tensor:
    return x.var(dims, correction=correction, keepdim=keepdim)


def _deviation(x: Tensor, dims: Ints | None, correction: float | None, keepdim: bool) -> Tensor:
    return x.std(dims, correction=correction, keepdim=keepdim)


def _with_mean(spread: Formula) -> Formula:
    def both(x: Tensor, dims: Ints | None, correction: float | None, keepdim: bool) -> Pair:
        return spread(x, dims, correction, keepdim), x.mean(dims, keepdim, dtype=sb.float64).to(x.dtype)

    return both


@lowers("linalg_vector_norm")
def vector_norm(x: Tensor, order: float, dims: Ints | None, keepdim: bool, dtype: Dtype = None) -> Tensor:
    return _converted(x, dtype).norm(order, dims, keepdim)


def _norm(x: Tensor, order: float | None, dims: Ints, keepdim: bool, dtype: Dtype = None) -> Tensor:
    return vector_norm(x, 2 if order is None else order, dims, keepdim, dtype)


define(
    {
        "mean": lambda x, dtype: x.mean(dtype=dtype),
        "mean.dim": lambda x, dims, keepdim, dtype: x.mean(dims, keepdim, dtype=dtype),
        "var.correction": _variance,
        "std.correction": _deviation,
        "var_mean.correction": _with_mean(_variance),
        "std_mean.correction": _with_mean(_deviation),
        "logsumexp": sb.logsumexp,
        "_logcumsumexp": lambda x, dim: _scan(logaddexp, x.double(), dim).to(floating(x).dtype),
        "norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype": _norm,
        "linalg__powsum": lambda x, p, dims, keepdim, dtype: _converted(x, dtype).abs().pow(p).sum(dims, keepdim),
    }
)


@lowers("renorm")
def renorm(x: Tensor, p: float, dim: int, largest: float) -> Tensor:
    require(p > 0 and largest >= 0, f"renorm: expected a positive p and a maxnorm of at least 0, got {p} and {largest}")
    require(x.dim() > 1, f"renorm: expected at least 2 dimensions, got shape {list(x.shape)}")
    x.size(dim)
    norms = x.norm(p, [d for d in range(x.dim()) if d != dim % x.dim()], True)
    return x * sb.where(norms > largest, largest / (norms + 1e-7), 1)


@lowers("sort.stable")
def _sort(x: Tensor, _stable: bool | None, dim: int, descending: bool) -> Pair:
    return _picked(x, dim, _keys(x).argsort(dim, descending), True)


@lowers("topk")
def _topk(x: Tensor, k: int, dim: int, largest: bool, _sorted: bool) -> Pair:
    return _picked(x, dim, _keys(x).topk(k, dim, largest).indices, True)


def _ranked(name: str, x: Tensor, dim: int, keepdim: bool, choose: Callable[[Tensor], Tensor | int]) -> Pair:
    """The element of each line whose rank `choose` picks from the sorted lines, which lie along the last dimension."""
    lines = x.reshape(x.shape or [1]).movedim(dim, -1)
    require(lines.shape[-1] > 0, f"{name}: expected elements in dimension {dim}, got {list(x.shape)}", IndexError)
    values, order = _sort(lines, True, -1, False)
    ranks = sb.as_tensor(choose(values)).expand(*lines.shape[:-1], 1)
    indices = order.gather(-1, ranks).movedim(-1, dim)
    return _picked(x, dim, indices if x.dim() else indices.reshape([]), keepdim)


@lowers("kthvalue")
def _kthvalue(x: Tensor, k: int, dim: int, keepdim: bool) -> Pair:
    length = x.size(dim) if x.dim() else 1
    require(length == 0 or 1 <= k <= length, f"kthvalue: expected a k from 1 to {length}, got {k}")
    return _ranked("kthvalue", x, dim, keepdim, lambda _: k - 1)


def _median(skips_nan: bool) -> tuple[Formula, Formula]:
    def middle(values: Tensor) -> Tensor:
        numbers = (~values.isnan()).sum(-1, keepdim=True)  # NaNs sort last
        lower = (numbers - 1).clamp_min(0) // 2
        return lower if skips_nan else sb.where(numbers < values.shape[-1], numbers, lower)

    def along(x: Tensor, dim: int, keepdim: bool) -> Pair:
        return _ranked("median", x, dim, keepdim, middle)

    def overall(x: Tensor) -> Tensor:
        return along(x.flatten(), 0, False)[0] if x.numel() else sb.full([], math.nan).to(x.dtype)

    return along, overall


define(dict(zip(("median.dim", "median"), _median(False), strict=True)))
define(dict(zip(("nanmedian.dim", "nanmedian"), _median(True), strict=True)))


@lowers("mode")
def _mode(x: Tensor, dim: int, keepdim: bool) -> Pair:
    def end_of_longest_run(values: Tensor) -> Tensor:
        starts = sb.cat([sb.ones_like(values[..., :1], dtype=sb.bool), values[..., 1:] != values[..., :-1]], -1)
        places = sb.arange(values.shape[-1])
        return (places - _scan(sb.maximum, sb.where(starts, places, 0), -1)).argmax(-1, keepdim=True)

    return _ranked("mode", x, dim, keepdim, end_of_longest_run)
