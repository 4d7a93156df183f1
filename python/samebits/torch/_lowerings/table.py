"""The one table of lowerings: formulas over samebits' ops, by the name of the PyTorch overload that they compute.

A formula takes every argument of the overload's schema by position, with samebits' tensors and dtypes in place of
PyTorch's, and returns the results. It changes none of its arguments. The in-place and `out=` forms are derived from it.
Its only host arithmetic is IEEE's basic operations: `**` and the `math` functions other than `sqrt` call the platform.
"""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

import samebits as sb
from samebits import Tensor

Formula = Callable[..., Any]
Predicate = Callable[..., bool]
Ints = Sequence[int]
Dtype = sb.dtype | None
Mask = Sequence[bool]
_F = TypeVar("_F", bound=Formula)


class Kind(enum.Enum):
    PLAIN = enum.auto()  # the results are contiguous
    ARRANGED = enum.auto()  # they have the order in memory that the formula gives them
    POINTWISE = enum.auto()  # arranged, and of the dtype that the arguments promote to
    MOVING = enum.auto()  # arranged, and the formula sees float16 and bfloat16 as they are
    RAW = enum.auto()  # the formula sees PyTorch's own arguments, so a compiled graph leaves the op to the eager kernel


@dataclass(frozen=True)
class Lowering:
    formula: Formula
    kind: Kind = Kind.PLAIN
    # Says, from PyTorch's arguments, whether PyTorch's own kernel is exact for them.
    exact: Predicate | None = None
    # The arguments that the op changes beside returning results. Their new values follow the results, None for as is.
    writes: tuple[int, ...] = ()


TABLE: dict[str, Lowering] = {}


def define(
    formulas: dict[str, Formula], kind: Kind = Kind.PLAIN, exact: Predicate | None = None, writes: tuple[int, ...] = ()
) -> None:
    """Add formulas. A key lists the overloads that share one, with `aten::` left out."""
    for names, formula in formulas.items():
        for name in names.split():
            TABLE[name if "::" in name else f"aten::{name}"] = Lowering(formula, kind, exact, writes)


def lowers(
    names: str, kind: Kind = Kind.PLAIN, exact: Predicate | None = None, writes: tuple[int, ...] = ()
) -> Callable[[_F], _F]:
    """`define`, as a decorator."""

    def add(formula: _F) -> _F:
        define({names: formula}, kind, exact, writes)
        return formula

    return add


def always(*_: Any) -> bool:
    """For an op that is lowered only so that a compiled graph can fuse across it."""
    return True


def integers(*arguments: Any) -> bool:
    """Whether no floating-point or complex tensor, number or dtype takes part."""
    for argument in arguments:
        dtype = argument.dtype if isinstance(argument, torch.Tensor) else argument
        if isinstance(dtype, torch.dtype):
            if dtype.is_floating_point or dtype.is_complex:
                return False
        elif isinstance(argument, float | complex | torch.SymFloat):
            return False
    return True


def require(condition: bool, message: str, error: type[Exception] = RuntimeError) -> None:
    if not condition:
        raise error(message)


def floating(x: Tensor) -> Tensor:
    return x if x.is_floating_point() else x.float()


def gradients(
    function: Callable[..., Tensor], gradient: Tensor, inputs: Sequence[Tensor | None], mask: Mask
) -> tuple[Tensor | None, ...]:
    """The gradients of `function(*inputs)` that `mask` asks for. Being lazy, its result is never computed for this."""
    wanted = [needed and x is not None for x, needed in zip(inputs, mask, strict=True)]
    if not any(wanted):
        return (None,) * len(inputs)
    with sb.enable_grad():
        given = [x.detach().requires_grad_() if x is not None and w else x for x, w in zip(inputs, wanted, strict=True)]
        result = function(*given)
        leaves = [x for x, w in zip(given, wanted, strict=True) if x is not None and w]
        found = iter(sb.autograd.grad(result, leaves, gradient.to(result.dtype), materialize_grads=True))
    return tuple(next(found) if w else None for w in wanted)


def backward_of(forward: Formula) -> Formula:
    """The formula `(gradient, x, *rest)` for the gradient of `forward(x, *rest)`."""
    return lambda gradient, x, *rest: gradients(lambda leaf: forward(leaf, *rest), gradient, [x], [True])[0]


def arranged(x: Tensor, order: Ints) -> Tensor:
    """`x`, with its dimensions lying in memory in `order`."""
    return x.permute(order).contiguous().permute(sorted(range(len(order)), key=order.__getitem__))


def channels_last(x: Tensor) -> Tensor:
    return arranged(x, [0, *range(2, x.dim()), 1])


def _is_channels_last(x: Tensor) -> bool:
    """PyTorch's rule, in which the strides of dimensions of size 1 count too."""
    least = 0
    for d in (1, *range(x.dim() - 1, 1, -1), 0):
        if x.stride(d) < least:
            return False
        least = x.stride(d) * x.shape[d]
    return x.stride(1) == 1 and x.shape[1] > 1 and not x.is_contiguous()


def like_images(result: Tensor, *images: Tensor) -> Tensor:
    """`result` in the memory format that PyTorch gives an op on `images`: channels last if any of them is."""
    for x in images:
        if x.dim() == result.dim() >= 4 and _is_channels_last(x):
            return channels_last(result)
    return result.contiguous()
