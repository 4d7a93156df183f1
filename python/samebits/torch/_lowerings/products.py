"""Matrix products, QR, distances and attention."""

import math
from collections.abc import Callable

import samebits as sb
from samebits import Tensor, _core
from samebits.torch._errors import Unsupported
from samebits.torch._lowerings.random import draw
from samebits.torch._lowerings.table import (
    Formula,
    Ints,
    Kind,
    Mask,
    arranged,
    backward_of,
    define,
    gradients,
    integers,
    lowers,
    require,
)
from samebits.torch._memory import widened


def _adding(name: str, multiply: Callable[[Tensor, Tensor], Tensor]) -> Formula:
    """`multiply(a, b) * alpha + x * beta`, without factors of 1, and without `x` if beta is 0."""

    def formula(x: Tensor, a: Tensor, b: Tensor, beta: float, alpha: float) -> Tensor:
        product = multiply(a, b)
        require(x.dtype == product.dtype, f"{name}: expected one dtype, got {x.dtype} and {product.dtype}")
        x = x.expand(product.shape)
        if not x.is_floating_point():
            alpha, beta = int(alpha), int(beta)
        product = product if alpha == 1 else product * alpha
        return product if beta == 0 else product + (x if beta == 1 else x * beta)

    return formula


def _summed_products(a: Tensor, b: Tensor) -> Tensor:
    return sb.bmm(a, b).sum(0)


def _addr(x: Tensor, a: Tensor, b: Tensor, beta: float, alpha: float) -> Tensor:
    dtype = sb.promote_types(x.dtype, sb.promote_types(a.dtype, b.dtype))
    result: Tensor = _adding("addr", sb.outer)(x.to(dtype), a.to(dtype), b.to(dtype), beta, alpha)
    return result


def _cross(a: Tensor, b: Tensor, dim: int) -> Tensor:
    require(a.dim() == b.dim() and a.dtype == b.dtype, "cross: expected tensors of one dtype and rank")
    require(a.size(dim) == b.size(dim) == 3, f"cross: expected size 3 in dimension {dim}, got {a.shape}, {b.shape}")
    return a.roll(-1, dim) * b.roll(-2, dim) - a.roll(-2, dim) * b.roll(-1, dim)


define(
    {
        "mm": sb.mm,
        "bmm": sb.bmm,
        "mv": sb.mv,
        "dot vdot": sb.dot,
        "addmm": _adding("addmm", sb.mm),
        "addmv": _adding("addmv", sb.mv),
        "baddbmm": _adding("baddbmm", sb.bmm),
        "addbmm": _adding("addbmm", _summed_products),
        "addr": _addr,
        "linalg_cross": _cross,
    },
    exact=integers,
)


define({"linear.out": lambda x, weight, bias, _out: _core.linear(x, weight, bias)})


@lowers("linalg_qr")
def _qr(a: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    """Householder's reflections in float64, with LAPACK's signs. Orthogonal initialisation needs it."""
    require(a.dim() >= 2 and a.is_floating_point(), f"qr: expected matrices of floats, got {a.dtype}{a.shape}")
    require(mode in ("reduced", "complete", "r"), f"qr: expected the mode reduced, complete or r, got {mode!r}")
    rows, steps = a.shape[-2], min(a.shape[-2:])
    places, r, reflections = sb.arange(rows).unsqueeze(1), a.double(), []
    for k in range(steps):
        head, tail = r[..., k : k + 1, k : k + 1], sb.where(places > k, r[..., k : k + 1], 0)
        rest = tail.square().sum(-2, keepdim=True)
        pivot = sb.fma(head, head, rest).sqrt() * sb.where(head < 0, 1, -1)
        v = sb.where(places == k, 1, sb.where(rest == 0, 0, tail / (head - pivot)))
        reflections.append((v * sb.where(rest == 0, 0, (pivot - head) / pivot), v.mT))
        r = r - reflections[-1][0] * (v.mT @ r)
    kept = rows if mode == "complete" else steps
    q = sb.eye(rows, kept, dtype=sb.float64).expand(*a.shape[:-1], kept)
    for column, row in reversed(reflections):
        q = q - column * (row @ q)
    return a.new_empty(0) if mode == "r" else q.to(a.dtype), r[..., :kept, :].triu().to(a.dtype)


@lowers("_cdist_forward")
def _distances(a: Tensor, b: Tensor, p: float, _mode: int | None = None) -> Tensor:
    require(min(a.dim(), b.dim()) >= 2 and a.shape[-1] == b.shape[-1], "cdist: expected matrices with equal columns")
    require(p >= 0 and a.dtype == b.dtype, f"cdist: expected one dtype and a p of at least 0, got {p}")
    differences = a.unsqueeze(-2) - b.unsqueeze(-3)
    return differences.norm(p, -1) if a.shape[-1] else differences.sum(-1)


@lowers("_cdist_backward")
def _distances_backward(g: Tensor, a: Tensor, b: Tensor, p: float, _result: Tensor) -> Tensor:
    result: Tensor = backward_of(_distances)(g, a.expand(*g.shape[:-1], a.shape[-1]), b, p)
    return result


@lowers("_pdist_forward")
def _pair_distances(x: Tensor, p: float) -> Tensor:
    first, second = sb.ones(len(x), len(x), dtype=sb.bool).triu(1).nonzero().unbind(1)
    return _distances(x[first].unsqueeze(1), x[second].unsqueeze(1), p).flatten()


define({"_pdist_backward": lambda g, x, p, _result: backward_of(_pair_distances)(g, x, p)})


def is_heads_inside(query: Tensor) -> bool:
    """Whether [batch, heads, rows, width] lies in memory with the heads of a row together, as after a projection."""
    return query.dim() == 4 and query.stride(1) < query.stride(2)


def _like_heads(result: Tensor, model: Tensor) -> Tensor:
    return arranged(result, [0, 2, 1, 3]) if result.dim() == 4 and is_heads_inside(model) else result.contiguous()


@lowers("samebits::attention", Kind.ARRANGED)
def _attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, p: float, causal: bool, scale: float | None, shared: bool
) -> tuple[Tensor, Tensor]:
    """Also returns the state that the dropout was drawn from. The layout is that of PyTorch's choice of kernel."""
    generator = draw(None) if p > 0 else sb.Generator()
    state = generator.get_state()
    result = _core._attention(q, k, v, mask, p, causal, scale, shared, generator)
    return result if p > 0 else _like_heads(result, q), state


@lowers("samebits::attention_kept")
def _attention_kept(state: Tensor, shape: Ints, p: float) -> Tensor:
    """Which weights the dropout of an attention kept."""
    return sb.empty(shape, dtype=sb.bool).bernoulli_(1 - p, generator=sb.Generator().set_state(state))


@lowers("samebits::attention_backward", Kind.ARRANGED)
def _attention_backward(
    g: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    state: Tensor | None,
    p: float,
    causal: bool,
    scale: float | None,
    shared: bool,
    needed: Mask,
) -> tuple[Tensor | None, ...]:
    generator = sb.Generator().set_state(state) if p > 0 and state is not None else sb.Generator()
    inputs = [q, k, v, mask]
    options = p, causal, scale, shared, generator
    found = gradients(lambda q, k, v, mask: _core._attention(q, k, v, mask, *options), g, inputs, needed)
    return tuple(None if d is None or x is None else _like_heads(d, x) for d, x in zip(found, inputs, strict=True))


@lowers("_scaled_dot_product_flash_attention_for_cpu", Kind.MOVING)
def _flash_attention(
    q: Tensor, k: Tensor, v: Tensor, p: float, causal: bool, mask: Tensor | None, scale: float | None
) -> tuple[Tensor, Tensor]:
    if p > 0:
        raise Unsupported("with dropout")
    result, _ = _attention(q, k, v, mask, 0, causal, scale, True)
    keys = widened(k).repeat_interleave(q.shape[1] // k.shape[1], 1)
    scores = widened(q) @ keys.mT * (1 / math.sqrt(q.shape[-1]) if scale is None else scale)
    scores = scores if mask is None else scores + mask
    if causal:
        scores = sb.where(sb.ones(scores.shape[-2:], dtype=sb.bool).tril(), scores, -math.inf)
    totals = scores.logsumexp(-1)
    return result, arranged(sb.where(totals == -math.inf, 0, totals), [0, 2, 1])


@lowers("_scaled_dot_product_flash_attention_for_cpu_backward", Kind.ARRANGED)
def _flash_attention_backward(
    g: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    _result: Tensor,
    _totals: Tensor,
    p: float,
    causal: bool,
    mask: Tensor | None,
    scale: float | None,
) -> tuple[Tensor | None, ...]:
    if p > 0:
        raise Unsupported("with dropout")
    return _attention_backward(g, q, k, v, mask, None, 0, causal, scale, True, [True, True, True, False])[:3]
