"""Ops of samebits' own, for the tuned kernels whose gradients need other saved values than PyTorch's ops keep."""

import functools
import itertools
from typing import Any

import torch

from samebits import _core
from samebits.torch import compat
from samebits.torch.dispatch import _batching
from samebits.torch.dispatch._kernels import Kernel, lowered_kernel

_untraced = functools.partial(compat.skip_frames, callees=True)
_DERIVATIVE = "Tensor?[] operands, int order, bool[] needed"  # see aten/gradients.h
_ATTENTION = "float dropout_p, bool is_causal, float? scale, bool enable_gqa"
_WINDOW = "int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode"
_library = torch.library.Library("samebits", "DEF")
kernels: dict[Any, Kernel] = {}  # by op


def _blank_like_heads(model: Any, shape: Any, follows: bool = True) -> Any:
    if follows and len(shape) == model.dim() == 4 and model.stride(1) < model.stride(2):
        return model.new_empty([shape[0], shape[2], shape[1], shape[3]]).transpose(1, 2)
    return model.new_empty(shape)


def _attention_shapes(q: Any, k: Any, v: Any, _mask: Any, p: float, _causal: bool, _scale: Any, shared: bool) -> Any:
    batches = [(*x.shape[:-3], 1) if shared and x is not q else x.shape[:-2] for x in (q, k, v)]
    shape = [*torch.broadcast_shapes(*batches), q.shape[-2], v.shape[-1]]
    return _blank_like_heads(q, shape, p == 0), q.new_empty(16, dtype=torch.uint8)


def _attention_derivative_shapes(operands: Any, _order: int, needed: Any, *_options: Any) -> Any:
    return [_blank_like_heads(x, x.shape) for x in itertools.compress(operands, needed)]


def _joint_dtype(tensors: Any, *more: Any) -> Any:
    return functools.reduce(torch.promote_types, [*(x.dtype for x in tensors if x is not None), *more])


def _logits_loss_shapes(*arguments: Any) -> Any:
    *tensors, reduction = arguments
    return tensors[0].new_empty(() if reduction else tensors[0].shape, dtype=_joint_dtype(tensors))


def define(schema: str, shapes: Any = None, tags: tuple[Any, ...] = ()) -> Any:
    """`shapes` makes results without elements, for tracing. An op that is never traced needs none."""
    name = _library.define(schema, tags=tags)
    op = getattr(torch.ops.samebits, name).default
    kernels[op] = lowered_kernel(f"samebits::{name}", f"samebits::{name}", None)
    _library.impl(name, kernels[op], "CPU")
    if shapes is not None:
        torch.library.register_fake(f"samebits::{name}", shapes, lib=_library)
    return op


def can_skip_dispatcher(tensors: list[Any]) -> bool:
    """Whether it would only hand these to a CPU kernel. Its conversion of a long list takes longer than a small op."""
    return (
        not torch.compiler.is_compiling()
        and not torch.is_grad_enabled()
        and compat.is_unwatched()
        and _core._are_floats_of_one_dtype(tensors)
        and not any(map(torch.Tensor.is_neg, tensors))
    )


attention = define(
    f"attention(Tensor query, Tensor key, Tensor value, Tensor? mask, {_ATTENTION}) -> (Tensor, Tensor)",
    _attention_shapes,
    (torch.Tag.nondeterministic_seeded,),
)
_attention_derivative = define(
    f"attention_derivative({_DERIVATIVE}, Tensor state, {_ATTENTION}) -> Tensor[]", _attention_derivative_shapes
)
_logits_loss = define(
    "logits_loss(Tensor logits, Tensor target, Tensor? weight, Tensor? pos_weight, int reduction) -> Tensor",
    _logits_loss_shapes,
)
_logits_loss_derivative = define(
    f"logits_loss_derivative({_DERIVATIVE}, int reduction) -> Tensor[]",
    lambda operands, _order, needed, _reduction: [x.new_empty(x.shape) for x in itertools.compress(operands, needed)],
)
_pointwise_derivative = define(
    f"pointwise_derivative({_DERIVATIVE}, str overload, Scalar? first, Scalar? second) -> Tensor[]",
    lambda operands, _order, needed, *_options: [torch.empty_like(x) for x in itertools.compress(operands, needed)],
)
total_norm = define(
    "total_norm(Tensor[] tensors, float order) -> Tensor",
    lambda tensors, _order: tensors[0].new_empty((), dtype=_joint_dtype(tensors, torch.float32)),
)
clip_factor = define(
    "clip_factor(Tensor norm, float max_norm) -> Tensor",
    lambda norm, _max_norm: torch.empty_like(norm, dtype=_joint_dtype([norm], torch.float32)),
)
count_step_ = define("count_step_(Tensor(a!)[] counts) -> ()")
scale_ = define("scale_(Tensor(a!)[] gradients, Tensor factor) -> ()")
_max_pool = define(
    f"max_pool(Tensor images, {_WINDOW}) -> Tensor",
    lambda *arguments: torch.ops.aten.max_pool2d_with_indices(*arguments)[0],
)
max_pool_backward = define(
    f"max_pool_backward(Tensor gradient, Tensor images, {_WINDOW}) -> Tensor",
    lambda _gradient, images, *_: torch.empty_like(images),
)
channel_norm = define(
    "channel_norm(Tensor x, Tensor weight, Tensor bias, Tensor mean, Tensor inverse_deviation) -> Tensor",
    lambda x, *_: torch.empty_like(x),
)
sparse_mm = define("sparse_mm(Tensor indices, Tensor values, int rows, Tensor dense, str reduce) -> Tensor")
sparse_mm_backward = define(
    "sparse_mm_backward(Tensor gradient, Tensor indices, Tensor values, Tensor dense, str reduce, bool[] needed)"
    " -> (Tensor, Tensor)"
)
sampled_mm = define("sampled_mm(Tensor indices, Tensor a, Tensor b) -> Tensor")


def _derivative(op: Any, order: int, needed: Any, options: Any, *operands: Any) -> tuple[Any, ...]:
    found = iter(op(list(operands), order, list(needed), *options))
    return tuple(next(found) if is_needed else None for is_needed in needed)


def _differentiate(op: Any, order: int, needed: Any, options: Any, *operands: Any) -> Any:
    """`_derivative`, which autograd records if it is to be differentiated in turn."""
    if _batching.has_batch(operands):
        return _batching.one_by_one(functools.partial(_differentiate, op, order, needed, options), operands)
    return (_Derivative.apply if torch.is_grad_enabled() else _derivative)(op, order, needed, options, *operands)


class _Derivative(torch.autograd.Function):  # type: ignore[misc]
    """Samebits' own derivative of one of its ops, whose gradient is the derivative of the next order."""

    @staticmethod
    def forward(context: Any, op: Any, order: int, needed: Any, options: Any, *operands: Any) -> Any:
        context.save_for_backward(*operands)
        context.set_materialize_grads(False)
        context.op, context.order, context.options = op, order, options
        return _derivative(op, order, needed, options, *operands)

    @staticmethod
    @_untraced
    def backward(context: Any, *gradients: Any) -> Any:
        needed, operands = context.needs_input_grad[4:], (*context.saved_tensors, *gradients)
        return (
            None,
            None,
            None,
            None,
            *_differentiate(context.op, context.order + 1, needed, context.options, *operands),
        )


class Pointwise(torch.autograd.Function):  # type: ignore[misc]
    """An elementwise overload of PyTorch's, whose arguments after the first are all tensors or all numbers."""

    @staticmethod
    def forward(context: Any, name: str, x: Any, *others: Any) -> Any:
        has_numbers = not any(isinstance(other, torch.Tensor) for other in others)
        context.save_for_backward(x, *(() if has_numbers else others))
        context.options = (f"aten::{name}", *(others if has_numbers else ()), None, None)[:3]
        base, _, overload = name.partition(".")
        return getattr(getattr(torch.ops.aten, base), overload or "default")(x, *others)

    @staticmethod
    @_untraced
    def backward(context: Any, gradient: Any) -> Any:
        saved, needed = context.saved_tensors, context.needs_input_grad[1:]
        found = _differentiate(_pointwise_derivative, 1, needed[: len(saved)], context.options, *saved, gradient)
        return None, *found, *(None for _ in needed[len(saved) :])


class LogitsLoss(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, *arguments: Any) -> Any:
        context.save_for_backward(*arguments[:4])
        context.options = arguments[4:]
        return _logits_loss(*arguments)

    @staticmethod
    @_untraced
    def backward(context: Any, gradient: Any) -> Any:
        needed, operands = context.needs_input_grad[:4], (*context.saved_tensors, gradient)
        return *_differentiate(_logits_loss_derivative, 1, needed, context.options, *operands), None


class Attention(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, *arguments: Any) -> Any:
        result, state = attention(*arguments)
        context.save_for_backward(*arguments[:4], state)
        context.options = arguments[4:]
        return result

    @staticmethod
    @_untraced
    def backward(context: Any, gradient: Any) -> Any:
        (*inputs, state), options, needed = context.saved_tensors, context.options, context.needs_input_grad[:4]
        found = _differentiate(_attention_derivative, 1, needed, (state, *options), *inputs, gradient)
        return *found, *(None for _ in options)


class MaxPool(torch.autograd.Function):  # type: ignore[misc]
    """Finding the maxima again is several times cheaper than storing their positions."""

    @staticmethod
    def forward(context: Any, images: Any, *window: Any) -> Any:
        context.save_for_backward(images)
        context.window = window
        return _max_pool(images, *window)

    @staticmethod
    @_untraced
    def backward(context: Any, gradient: Any) -> Any:
        (images,), window = context.saved_tensors, context.window
        # PyTorch's op has the same bits, and unlike ours it can be differentiated again and batched.
        if torch.is_grad_enabled() or _batching.has_batch([gradient]):
            indices = torch.ops.aten.max_pool2d_with_indices(images.detach(), *window)[1]
            found = torch.ops.aten.max_pool2d_with_indices_backward(gradient, images, *window, indices)
        else:
            found = max_pool_backward(gradient, images, *window)
        return found, *(None for _ in window)
