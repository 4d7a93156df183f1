"""The bodies of Tensor's special methods that are easier in Python: `repr` here is `Tensor.__repr__`, and so on."""

import builtins
import copy as copying
from typing import Any

import numpy as np

from samebits._core import Tensor, from_numpy
from samebits._printing import format_tensor
from samebits._types import Array, Number


def repr(self: Tensor) -> str:
    return format_tensor(self)


def format(self: Tensor, spec: str) -> str:
    return builtins.format(self.item(), spec) if self.dim() == 0 else object.__format__(self, spec)


def contains(self: Tensor, element: "Tensor | Number") -> bool:
    return bool(self.eq(element).any())


def reversed(self: Tensor) -> Tensor:
    return self.flip(0) if self.dim() > 0 else self


def array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    if copy is False:
        raise ValueError("__array__: NumPy cannot share a tensor's memory, so copy=False is not possible")
    return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)


def _adopt(cls: type[Tensor], data: Tensor, requires_grad: bool) -> Tensor:
    """Makes an instance of a subclass without knowing its constructor."""
    tensor = Tensor.__new__(cls)
    Tensor.__init__(tensor, data)
    return tensor.requires_grad_(requires_grad)


# Pickles name this function, so its name, module and parameters must stay.
def rebuild(cls: type[Tensor], values: Array, requires_grad: bool) -> Tensor:
    return _adopt(cls, from_numpy(values), requires_grad)


def reduce(self: Tensor) -> tuple[Any, ...]:
    return rebuild, (type(self), self.numpy(force=True), self.requires_grad), vars(self) or None


def copy(self: Tensor) -> Tensor:
    result = _adopt(type(self), self.detach(), self.requires_grad)
    vars(result).update(vars(self))
    return result


def deepcopy(self: Tensor, memo: dict[int, Any]) -> Tensor:
    if not self.is_leaf:
        raise RuntimeError("deepcopy: expected a leaf tensor, got a result that autograd recorded; use detach()")
    result = memo[id(self)] = _adopt(type(self), self.detach().clone(), self.requires_grad)
    if self.grad is not None:
        result.grad = self.grad.detach().clone()
    vars(result).update(copying.deepcopy(vars(self), memo))
    return result
