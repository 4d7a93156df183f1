"""The ops that PyTorch decomposes above its kernels in a way that depends on strides, grad mode or compilation,
or that hides a tuned kernel.

These decompositions depend on shapes alone. Autograd and torch.compile see only the ops that they call. The tuned
kernels have no forward-mode or batching rule, so `torch.func` gets PyTorch's formulas over other ops.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any

import torch

from samebits import _core
from samebits.torch import compat
from samebits.torch.dispatch import _recurrent
from samebits.torch.dispatch._custom_ops import Attention, LogitsLoss, MaxPool, attention, can_skip_dispatcher, kernels

aten = torch.ops.aten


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
    if not query.dtype == key.dtype == value.dtype:
        raise RuntimeError(
            f"Expected query, key, and value to have the same dtype, got {query.dtype}, {key.dtype} and {value.dtype}"
        )
    if attn_mask is not None and attn_mask.dtype not in (torch.bool, torch.float32, query.dtype):
        raise RuntimeError(f"Expected attn_mask dtype to be bool, float32 or {query.dtype}, got {attn_mask.dtype}")
    if compat.are_transforms_active() or not torch.backends.cuda.flash_sdp_enabled():
        if attn_mask is not None and attn_mask.dtype == torch.bool:
            attn_mask = torch.zeros_like(attn_mask, dtype=query.dtype).masked_fill(~attn_mask, -math.inf)
        inputs = query, key, value, attn_mask, dropout_p, is_causal
        return aten._scaled_dot_product_attention_math(*inputs, scale=scale, enable_gqa=enable_gqa)[0]
    given = query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa
    if torch.is_grad_enabled():
        result = Attention.apply(*given)
    elif can_skip_dispatcher([query, key, value]) and (attn_mask is None or compat.is_plain(attn_mask)):
        result = kernels[attention](*given)[0]
    else:
        result = attention(*given)[0]
    keeps_layout = (type(result) is torch.Tensor and result.is_contiguous()) or _suits_flash(*given[:4], enable_gqa)
    return result if keeps_layout else result.contiguous()


def _logits_loss(x: Any, target: Any, weight: Any = None, pos_weight: Any = None, reduction: int = 1) -> Any:
    """PyTorch's formula for its gradient has changed from one version to the next. Its loss has the target's dtype."""
    function = compat.find(compat.LOGITS_LOSS_FORMULA) if compat.are_transforms_active() else LogitsLoss.apply
    loss = function(x, target, weight, pos_weight, reduction)
    return loss.to(target.dtype) if target.is_floating_point() else loss


def _max_pool2d(
    x: Any, kernel: Any, stride: Any = (), padding: Any = (0,), dilation: Any = (1,), ceil_mode: bool = False
) -> Any:
    if compat.are_transforms_active() or not x.is_floating_point():
        return aten.max_pool2d_with_indices(x, kernel, stride, padding, dilation, ceil_mode)[0]
    return MaxPool.apply(x, kernel, stride, padding, dilation, ceil_mode)


def _max_pool1d(x: Any, *window: Any) -> Any:
    result = torch.max_pool1d_with_indices(x, *window)[0]
    return result if result.requires_grad else result.contiguous()  # as PyTorch's two kernels lay it out


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "aten::scaled_dot_product_attention": _attention,
    "aten::binary_cross_entropy_with_logits": _logits_loss,
    "aten::matmul": _core._decomposed_matmul,
    "aten::linear": _core._decomposed_linear,
    "aten::dropout": _core._decomposed_dropout,
    "aten::max_pool2d": _max_pool2d,
    "aten::max_pool1d": _max_pool1d,
    "aten::lstm.input": _recurrent.layers,
    "aten::gru.input": _recurrent.layers,
}


def register(library: Any) -> None:
    """The first key is above autograd. Inference mode skips it and reaches the second."""
    for name, decomposition in DECOMPOSITIONS.items():
        if inspect.isfunction(decomposition):
            compat.skip_frames(decomposition, callees=True)
        for key in ("AutogradCPU", "CPU"):
            library.impl(name.partition("::")[2], decomposition, key, allow_override=True)
