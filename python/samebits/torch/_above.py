"""The ops that PyTorch decomposes above its kernels in a way that depends on strides, grad mode or compilation,
or that hides a tuned kernel.

These decompositions depend on shapes alone. Autograd and torch.compile see only the ops that they call.
"""

import math
from collections.abc import Callable
from typing import Any

import torch

from samebits.torch._custom_ops import Attention, MaxPool
from samebits.torch._kernels import untraced

aten = torch.ops.aten


def _is_transformed() -> bool:
    """The tuned kernels have only gradients. Forward mode and torch.func need PyTorch's formulas over other ops."""
    return bool(torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0)


def _suits_flash(query: Any, key: Any, value: Any, mask: Any, shares_heads: bool) -> bool:
    """Whether PyTorch, dropout aside, would pick the kernel whose result lies in memory as the query does."""
    if mask is not None and (mask.requires_grad or mask.dim() not in (2, 4)):
        return False
    alike = (0, 3) if shares_heads else (0, 1, 3)
    return all(
        x.dim() == 4 and x.stride(3) == 1 and all(x.shape[d] == query.shape[d] for d in alike)
        for x in (query, key, value)
    )


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if _is_transformed() or not torch._C._get_flash_sdp_enabled():
        if attn_mask is not None and attn_mask.dtype == torch.bool:
            attn_mask = torch.zeros_like(attn_mask, dtype=query.dtype).masked_fill(~attn_mask, -math.inf)
        inputs = query, key, value, attn_mask, dropout_p, is_causal
        return aten._scaled_dot_product_attention_math(*inputs, scale=scale, enable_gqa=enable_gqa)[0]
    if not query.dtype == key.dtype == value.dtype:
        raise RuntimeError(
            f"Expected query, key, and value to have the same dtype, got {query.dtype}, {key.dtype} and {value.dtype}"
        )
    result = Attention.apply(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)
    return result if _suits_flash(query, key, value, attn_mask, enable_gqa) else result.contiguous()


def _as_rows(x: Any) -> Any:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _matmul(a: Any, b: Any) -> Any:
    if a.dim() == 0 or b.dim() == 0:
        raise RuntimeError(f"both arguments to matmul need to be at least 1D, but they are {a.dim()}D and {b.dim()}D")
    if b.dim() == 1 and a.dim() <= 2:
        return a.dot(b) if a.dim() == 1 else a.mv(b)
    if a.dim() == b.dim() == 2:
        return a.mm(b)
    columns = b.unsqueeze(1) if b.dim() == 1 else b
    last = b.shape[-1:] if b.dim() > 1 else ()
    if columns.dim() == 2:
        return aten._unsafe_view.default(_as_rows(a).mm(columns), [*a.shape[:-1], *last])
    rows = a.unsqueeze(0) if a.dim() == 1 else a
    batch = rows.shape[:-2]
    if batch != columns.shape[:-2]:
        batch = torch.broadcast_tensors(*(x.detach()[..., :0, :0] for x in (rows, columns)))[0].shape[:-2]
    left, right = (x.expand(*batch, -1, -1).reshape(math.prod(batch), *x.shape[-2:]) for x in (rows, columns))
    return aten._unsafe_view.default(left.bmm(right), [*batch, *a.shape[-2:-1], *last])


def _linear(x: Any, weight: Any, bias: Any = None) -> Any:
    if bias is None or bias.dim() > 1 or weight.dim() != 2 or x.dim() == 0:
        product = _matmul(x, weight.t())
        return product if bias is None else product + bias
    if x.dim() == 2:
        return torch.addmm(bias, x, weight.t())
    return aten._unsafe_view.default(torch.addmm(bias, _as_rows(x), weight.t()), [*x.shape[:-1], weight.shape[0]])


def _dropout(x: Any, p: float, train: bool) -> Any:
    if not 0 <= p <= 1:
        raise RuntimeError(f"dropout probability has to be between 0 and 1, but got {p}")
    return torch.native_dropout(x, p, True)[0] if train and p > 0 else x


def _max_pool2d(
    x: Any, kernel: Any, stride: Any = (), padding: Any = (0,), dilation: Any = (1,), ceil_mode: bool = False
) -> Any:
    if _is_transformed() or not x.is_floating_point():
        return aten.max_pool2d_with_indices(x, kernel, stride, padding, dilation, ceil_mode)[0]
    return MaxPool.apply(x, kernel, stride, padding, dilation, ceil_mode)


def _max_pool1d(x: Any, *window: Any) -> Any:
    result = torch.max_pool1d_with_indices(x, *window)[0]
    return result if result.requires_grad else result.contiguous()  # as PyTorch's two kernels lay it out


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "aten::scaled_dot_product_attention": _attention,
    "aten::matmul": _matmul,
    "aten::linear": _linear,
    "aten::dropout": _dropout,
    "aten::max_pool2d": _max_pool2d,
    "aten::max_pool1d": _max_pool1d,
}


def register(library: Any) -> None:
    """The first key is above autograd. Inference mode skips it and reaches the second."""
    for name, decomposition in DECOMPOSITIONS.items():
        for key in ("AutogradCPU", "CPU"):
            library.impl(name.partition("::")[2], untraced(decomposition), key, allow_override=True)
