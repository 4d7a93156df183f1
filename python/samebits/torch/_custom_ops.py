"""Ops of samebits' own, for the tuned kernels whose gradients need other saved values than PyTorch's ops keep."""

import math
from typing import Any

import torch

from samebits.torch._kernels import LoweredKernel, untraced
from samebits.torch._lowerings import TABLE

_ATTENTION = "float dropout_p, bool is_causal, float? scale, bool enable_gqa"
_WINDOW = "int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode"
_library = torch.library.Library("samebits", "DEF")


def _blank_like_heads(model: Any, shape: Any, follows: bool = True) -> Any:
    if follows and len(shape) == model.dim() == 4 and model.stride(1) < model.stride(2):
        return model.new_empty([shape[0], shape[2], shape[1], shape[3]]).transpose(1, 2)
    return model.new_empty(shape)


def _attention_shapes(q: Any, k: Any, v: Any, _mask: Any, p: float, _causal: bool, _scale: Any, shared: bool) -> Any:
    batches = [(*x.shape[:-3], 1) if shared and x is not q else x.shape[:-2] for x in (q, k, v)]
    shape = [*torch.broadcast_shapes(*batches), q.shape[-2], v.shape[-1]]
    return _blank_like_heads(q, shape, p == 0), q.new_empty(16, dtype=torch.uint8)


def _attention_gradient_shapes(_gradient: Any, *arguments: Any) -> Any:
    pairs = zip(arguments[:4], arguments[-1], strict=True)
    return tuple(_blank_like_heads(x, x.shape) if needed else None for x, needed in pairs)


def _define(schema: str, shapes: Any, tags: tuple[Any, ...] = ()) -> Any:
    """`shapes` makes results without elements, for tracing."""
    name = _library.define(schema, tags=tags)
    _library.impl(name, LoweredKernel(f"samebits::{name}", TABLE[f"samebits::{name}"], None), "CPU", with_keyset=True)
    torch.library.register_fake(f"samebits::{name}", shapes, lib=_library)
    return getattr(torch.ops.samebits, name).default


_attention = _define(
    f"attention(Tensor query, Tensor key, Tensor value, Tensor? mask, {_ATTENTION}) -> (Tensor, Tensor)",
    _attention_shapes,
    (torch.Tag.nondeterministic_seeded,),
)
_attention_backward = _define(
    "attention_backward(Tensor gradient, Tensor query, Tensor key, Tensor value, Tensor? mask, Tensor state, "
    f"{_ATTENTION}, bool[4] needed) -> (Tensor, Tensor, Tensor, Tensor)",
    _attention_gradient_shapes,
)
_attention_kept = _define(
    "attention_kept(Tensor state, SymInt[] shape, float dropout_p) -> Tensor",
    lambda state, shape, _p: state.new_empty(shape, dtype=torch.bool),
)
_max_pool = _define(
    f"max_pool(Tensor images, {_WINDOW}) -> Tensor",
    lambda *arguments: torch.ops.aten.max_pool2d_with_indices(*arguments)[0],
)
max_pool_backward = _define(
    f"max_pool_backward(Tensor gradient, Tensor images, {_WINDOW}) -> Tensor",
    lambda _gradient, images, *_: torch.empty_like(images),
)
rectified_norm = _define(
    "rectified_norm(Tensor x, Tensor weight, Tensor bias, Tensor mean, Tensor inverse_deviation) -> Tensor",
    lambda x, *_: torch.empty_like(x),
)


def _written_attention(
    q: Any, k: Any, v: Any, mask: Any, state: Any, p: float, causal: bool, scale: float | None, shared: bool
) -> Any:
    """Attention over ops that have every derivative, with the dropout that was drawn from `state`."""
    dtype = q.dtype
    q, k, v = (x.to(torch.promote_types(dtype, torch.float32)) for x in (q, k, v))
    if shared:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT * (1 / math.sqrt(max(q.shape[-1], 1)) if scale is None else scale)
    scores = scores.expand(*torch.broadcast_shapes(scores.shape[:-2], v.shape[:-2]), -1, -1)
    if mask is not None:
        scores = scores.where(mask, -math.inf) if mask.dtype == torch.bool else scores + mask
    if causal:
        scores = scores.where(scores.new_ones(scores.shape[-2:], dtype=torch.bool).tril(), -math.inf)
    weights = torch.ops.aten._safe_softmax(scores, -1)
    if p > 0:
        weights = weights.where(_attention_kept(state, weights.shape, p), 0) * (0 if p == 1 else 1 / (1 - p))
    return (weights @ v).to(dtype)


def _differentiable_gradients(gradient: Any, saved: Any, options: Any, needed: Any) -> list[Any]:
    # An alias for each role, since one tensor may have several, or be computed from another.
    inputs: Any = [x if x is None else x.view_as(x) for x in saved]
    wanted = [x for x, is_needed in zip(inputs[:4], needed, strict=True) if is_needed]
    found = iter(torch.autograd.grad(_written_attention(*inputs, *options), wanted, gradient, create_graph=True))
    return [next(found) if is_needed else None for is_needed in needed]


class Attention(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, *arguments: Any) -> Any:
        result, state = _attention(*arguments)
        context.save_for_backward(*arguments[:4], state)
        context.options = arguments[4:]
        return result

    @staticmethod
    @untraced
    def backward(context: Any, gradient: Any) -> Any:
        saved, options, needed = context.saved_tensors, context.options, context.needs_input_grad[:4]
        if torch.is_grad_enabled():
            found = _differentiable_gradients(gradient, saved, options, needed)
        else:
            found = _attention_backward(gradient, *saved, *options, needed)
        return *found, *(None for _ in options)


class MaxPool(torch.autograd.Function):  # type: ignore[misc]
    """Finding the maxima again is several times cheaper than storing their positions."""

    @staticmethod
    def forward(context: Any, images: Any, *window: Any) -> Any:
        context.save_for_backward(images)
        context.window = window
        return _max_pool(images, *window)

    @staticmethod
    @untraced
    def backward(context: Any, gradient: Any) -> Any:
        (images,), window = context.saved_tensors, context.window
        if torch.is_grad_enabled():  # PyTorch's op has the same bits, and derivatives of its own
            indices = torch.ops.aten.max_pool2d_with_indices(images.detach(), *window)[1]
            found = torch.ops.aten.max_pool2d_with_indices_backward(gradient, images, *window, indices)
        else:
            found = max_pool_backward(gradient, images, *window)
        return found, *(None for _ in window)
