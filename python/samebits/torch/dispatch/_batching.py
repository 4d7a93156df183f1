"""Batches of gradients, as in a vectorised Jacobian, for the derivatives that samebits has as ops of its own.

Such an op has no batching rule. It takes the gradients one by one, so each has the bits that it has alone.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from samebits.torch import compat

Derivative = Callable[..., tuple[Any, ...]]  # from tensors to tensors, any of which may be None


def has_batch(operands: Sequence[Any]) -> bool:
    return any(x is not None and (compat.is_batched_gradient(x) or compat.is_vmapped(x)) for x in operands)


def _looped(derivative: Derivative, operands: Sequence[Any], dims: Sequence[int | None], count: int) -> tuple[Any, ...]:
    """`dims` has each operand's batch dimension, if any. The results have theirs first."""
    pairs = list(zip(operands, dims, strict=True))
    results = [derivative(*(x if dim is None else x.select(dim, i) for x, dim in pairs)) for i in range(count)]
    return tuple(None if found[0] is None else torch.stack(found) for found in zip(*results, strict=True))


class _Vmapped(torch.autograd.Function):  # type: ignore[misc]
    """Only a way to have `torch.vmap` hand over its batch."""

    @staticmethod
    def forward(derivative: Derivative, *operands: Any) -> Any:
        return derivative(*operands)

    @staticmethod
    def setup_context(*_: Any) -> None:
        """PyTorch's transforms take no function without one."""

    @staticmethod
    def vmap(info: Any, dims: Any, derivative: Derivative, *operands: Any) -> Any:
        results = _looped(derivative, operands, dims[1:], info.batch_size)
        return results, tuple(None if x is None else 0 for x in results)


def _by_levels(derivative: Derivative, level: int, *operands: Any) -> tuple[Any, ...]:
    if level == 0:
        return derivative(*operands)
    stacks = [None if x is None else compat.unbatched(x, level) for x in operands]
    count = max(len(x) for x in stacks if x is not None)
    stacks = [None if x is None else x.expand(count, *x.shape[1:]) for x in stacks]
    dims = [None if x is None else 0 for x in stacks]
    results = _looped(functools.partial(_by_levels, derivative, level - 1), stacks, dims, count)
    return tuple(None if x is None else compat.batched(x, level) for x in results)


def one_by_one(derivative: Derivative, operands: Sequence[Any]) -> tuple[Any, ...]:
    """Under nested calls of `torch.vmap` this takes off one batch, and `derivative` must come back for the next."""
    if any(x is not None and compat.is_vmapped(x) for x in operands):
        return tuple(_Vmapped.apply(derivative, *operands))
    return _by_levels(derivative, compat.batched_gradient_level(), *operands)
