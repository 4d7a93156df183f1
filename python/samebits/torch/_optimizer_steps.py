"""Gives each of PyTorch's optimizers one result, whether it is plain, foreach, fused or compiled.

Adam, AdamW, SGD and Adagrad run their fused kernels, which have the formulas of `samebits.optim`. The others run their
plain loops, and so does a parameter that the kernels cannot take. No loop is compiled, since they ask whether they are.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from samebits import _core
from samebits.torch import compat
from samebits.torch.dispatch import _custom_ops, _guard

Loop = Callable[..., None]  # takes lists with an entry for each parameter, and then options by name
Tensors = list[Any]


def _real(tensors: Tensors) -> Tensors:
    """The tensors have one dtype."""
    return [torch.view_as_real(x.resolve_conj()) for x in tensors] if tensors and tensors[0].is_complex() else tensors


def _picked(options: dict[str, Any], numbers: str, flags: str) -> dict[str, Any]:
    return {name: float(options[name]) for name in numbers.split()} | {name: options[name] for name in flags.split()}


def _fused(optimizer: str, is_direct: bool) -> Loop:
    """A direct call skips the dispatcher."""
    op: Loop = _guard.cpu_kernels()[f"aten::_fused_{optimizer}_"] if is_direct else compat.fused_kernel(optimizer)
    return op


def _count_step(counts: Tensors, is_direct: bool) -> None:
    (_custom_ops.kernels[_custom_ops.count_step_] if is_direct else _custom_ops.count_step_)(counts)


def _adam(is_direct: bool, *lists: Tensors, **options: Any) -> None:
    params, grads, averages, squares, largest_squares, counts = lists
    _count_step(counts, is_direct)
    _fused("adamw" if options["decoupled_weight_decay"] else "adam", is_direct)(
        *map(_real, (params, grads, averages, squares, largest_squares if options["amsgrad"] else [], counts)),
        **_picked(options, "lr beta1 beta2 weight_decay eps", "amsgrad maximize"),
    )


def _sgd(is_direct: bool, params: Tensors, grads: Tensors, buffers: Tensors, **options: Any) -> None:
    has_momentum = bool(options["momentum"] != 0)
    is_first_step = has_momentum and buffers[0] is None
    if is_first_step:
        buffers[:] = map(torch.empty_like, grads)
    _fused("sgd", is_direct)(
        *map(_real, (params, grads, buffers if has_momentum else [])),
        **_picked(options, "lr momentum dampening weight_decay", "nesterov maximize"),
        is_first_step=is_first_step,
    )


def _adagrad(is_direct: bool, *lists: Tensors, **options: Any) -> None:
    _count_step(lists[-1], is_direct)
    _fused("adagrad", is_direct)(*map(_real, lists), **_picked(options, "lr lr_decay weight_decay eps", "maximize"))


def _needs_gradient(values: Sequence[Any]) -> bool:
    return torch.is_grad_enabled() and any(isinstance(x, torch.Tensor) and x.requires_grad for x in values)


def _suits_kernel(row: Sequence[Any]) -> bool:
    """The row is a parameter, its gradient and its state. The kernels have no derivatives."""
    param, grad = row[:2]
    is_inexact = param.is_floating_point() or param.is_complex()
    is_alike = grad.dtype == param.dtype and all(x is None or not x.dim() or x.dtype == param.dtype for x in row)
    return (
        is_inexact and is_alike and compat.is_ordinary(param) and compat.is_ordinary(grad) and not _needs_gradient(row)
    )


def _batches(lists: Sequence[Tensors], may_use_kernel: bool) -> Iterator[tuple[slice, bool]]:
    """Runs of parameters that one call can update, and whether the kernel takes them.

    Parameters that share memory go in turn, so that each sees the updates before it.
    """
    start, kind = 0, None
    storages: set[int | None] = set()
    for i, row in enumerate(zip(*filter(len, lists), strict=False)):
        suits = may_use_kernel and _suits_kernel(row)
        own_kind = (row[0].dtype, row[-1] is None) if suits else None  # SGD has no state before its first step
        storage = row[0].untyped_storage().data_ptr() if suits else None
        if i > start and (own_kind != kind or storage in storages):
            yield slice(start, i), kind is not None
            start, storages = i, set()
        kind = own_kind
        storages.add(storage)
    if lists[0]:
        yield slice(start, None), kind is not None


def _through_kernel(
    kernel: Loop, plain: Loop, *lists: Tensors, grad_scale: Any, found_inf: Any, **options: Any
) -> None:
    if found_inf is not None and found_inf.item():
        return
    if grad_scale is not None:  # as GradScaler does it before a plain step
        inverse = grad_scale.double().reciprocal().float()
        for grad in lists[1]:
            grad.mul_(inverse)
    # The usual step is one call.
    if _custom_ops.can_skip_dispatcher([*itertools.chain(*lists)]) and _core._are_floats_apart(list(lists[0])):
        kernel(True, *map(list, lists), **options)
        torch.autograd.graph.increment_version(lists[0])
        return
    may_use_kernel = not compat.are_transforms_active() and not _needs_gradient(list(options.values()))
    for batch, suits in _batches(lists, may_use_kernel):
        parts = [list(column[batch]) for column in lists]
        if suits:
            parts[1] = [grad.resolve_neg() for grad in parts[1]]  # which the dispatcher cannot do within a list
            kernel(False, *parts, **options)
            torch.autograd.graph.increment_version(parts[0])  # PyTorch's fused ops do not say that they changed them
        else:
            plain(*parts, grad_scale=None, found_inf=None, **options)
        if isinstance(lists[2], list):
            lists[2][batch] = parts[2]  # SGD's new buffers


def _on_the_cpu(loop: Loop, original: Loop) -> Loop:
    """Parameters on a device that the user has allowed keep PyTorch's own loop."""

    def step(params: Tensors, *args: Any, **kwargs: Any) -> None:
        (loop if all(param.is_cpu for param in params) else original)(params, *args, **kwargs)

    replacement = compat.outside_graphs(functools.wraps(original)(step))
    # In older versions of PyTorch, importing torch.distributed.optim compiles the loops with TorchScript.
    vars(replacement)["__prepare_scriptable__"] = lambda: original
    return replacement


def install() -> None:
    kernels: dict[str, Loop] = {"adam": _adam, "sgd": _sgd, "adagrad": _adagrad}
    for optimizer in (*compat.FUSED_OPTIMIZERS, *compat.OTHER_OPTIMIZERS):
        paths = compat.optimizer_loops(optimizer)
        plain = compat.find(paths["plain"])
        loop = functools.partial(_through_kernel, kernels[optimizer], plain) if optimizer in kernels else plain
        for path in paths.values():
            compat.replace(path, _on_the_cpu(loop, compat.find(path)))
