"""Gives PyTorch's gradient clipping the formula of `samebits.nn.utils.clip_grad_norm_`.

Each function here takes PyTorch's own first, and leaves to it what samebits has no formula for.
"""

import functools
from typing import Any

import torch

from samebits import _core
from samebits.torch import compat
from samebits.torch.dispatch import _custom_ops


def _listed(tensors: Any) -> list[Any]:
    return [tensors] if isinstance(tensors, torch.Tensor) else list(tensors)


def _gradients(parameters: list[Any]) -> list[Any]:
    return [gradient for parameter in parameters if (gradient := parameter.grad) is not None]


def _has_formula(tensors: list[Any], order: float) -> bool:
    is_usual = not torch.compiler.is_compiling() and _core._are_floats_of_one_dtype(tensors)
    is_plain = is_usual or all(x.is_floating_point() and compat.is_ordinary(x) for x in tensors)
    return is_plain and order > 0 and any(x.numel() > 0 for x in tensors)


def _joint_dtype(tensors: list[Any]) -> Any:
    return functools.reduce(torch.promote_types, {x.dtype for x in tensors if x.numel() > 0})


def _wide_norm(
    tensors: list[Any], order: float, error_if_nonfinite: bool, total_norm: Any = _custom_ops.total_norm
) -> Any:
    """In float32 at least."""
    norm = total_norm([x for x in tensors if x.numel() > 0], order)
    if error_if_nonfinite and not norm.isfinite():
        raise RuntimeError(
            f"The total norm of order {order} of the gradients is non-finite, so they cannot be clipped. "
            "To scale them by it anyway, pass error_if_nonfinite=False"
        )
    return norm


def _scale(gradients: list[Any], max_norm: float, norm: Any) -> None:
    factor = _custom_ops.clip_factor(norm, float(max_norm))
    is_traced = torch.compiler.is_compiling() or compat.are_transforms_active()
    # PyTorch scales a gradient as often as it is listed.
    are_apart = not is_traced and _core._are_floats_apart(gradients)
    if are_apart and factor.dim() == 0 and not any(map(torch.Tensor.is_neg, gradients)):
        _custom_ops.scale_(gradients, factor)
        torch.autograd.graph.increment_version(gradients)
        return
    for gradient in gradients:
        gradient.mul_(factor.to(torch.promote_types(gradient.dtype, torch.float32)))


def _clip_by_kernels(gradients: list[Any], max_norm: float, order: float, error_if_nonfinite: bool) -> Any:
    """For gradients of one dtype that share no memory, and need no dispatcher."""
    kernels = _custom_ops.kernels
    norm = _wide_norm(gradients, order, error_if_nonfinite, kernels[_custom_ops.total_norm])
    kernels[_custom_ops.scale_](gradients, kernels[_custom_ops.clip_factor](norm, float(max_norm)))
    torch.autograd.graph.increment_version(gradients)
    return norm if norm.dtype == gradients[0].dtype else norm.to(gradients[0].dtype)


def _get_total_norm(
    original: Any,
    tensors: Any,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
    dtype: Any = None,
) -> Any:
    tensors, order = _listed(tensors), float(norm_type)
    if not _has_formula(tensors, order):
        return original(tensors, order, error_if_nonfinite, foreach, *([] if dtype is None else [dtype]))
    if dtype is not None:
        tensors = [x.to(dtype) for x in tensors]
    return _wide_norm(tensors, order, error_if_nonfinite).to(_joint_dtype(tensors))


def _clip_grads_with_norm(
    original: Any, parameters: Any, max_norm: float, total_norm: Any, foreach: bool | None = None
) -> None:
    parameters = _listed(parameters)
    gradients = _gradients(parameters)
    if isinstance(total_norm, torch.Tensor) and _has_formula([*gradients, total_norm], 2):
        _scale(gradients, max_norm, total_norm)
    else:
        original(parameters, max_norm, total_norm, foreach)


def _clip_grad_norm(
    original: Any,
    parameters: Any,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Any:
    listed, order = _listed(parameters), float(norm_type)
    gradients = _gradients(listed)
    is_usual = _custom_ops.can_skip_dispatcher(gradients) and _core._are_floats_apart(gradients)
    if is_usual and order > 0 and gradients[0].numel() > 0:
        return _clip_by_kernels(gradients, max_norm, order, error_if_nonfinite)
    if not _has_formula(gradients, order):  # PyTorch warns of a generator that yields nothing
        return original(listed or parameters, max_norm, order, error_if_nonfinite, foreach)
    norm = _wide_norm(gradients, order, error_if_nonfinite)
    _scale(gradients, max_norm, norm)
    return norm.to(_joint_dtype(gradients))


def install() -> None:
    compat.wrap_body(compat.TOTAL_NORM, _get_total_norm)
    compat.wrap_body(compat.CLIP_WITH_NORM, _clip_grads_with_norm)
    compat.wrap_body(compat.CLIP, _clip_grad_norm)
