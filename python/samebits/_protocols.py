"""The bodies of Tensor's special methods that are easier in Python: `repr` here is `Tensor.__repr__`, and so on."""

import builtins
import copy as copying
from typing import Any

from samebits import _core
from samebits._core import Tensor, from_numpy
from samebits._numpy import np
from samebits._printing import format_tensor
from samebits._storage_pickling import as_view
from samebits._types import Array, Number, bfloat16, dtype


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


# Pickles name this one too. NumPy has no bfloat16, so `bits` is uint16: the upper half of each value as a float32.
def rebuild_bfloat16(cls: type[Tensor], bits: Array, requires_grad: bool) -> Tensor:
    values = (bits.ravel().astype(np.uint32) << 16).view(np.float32).reshape(bits.shape)
    return _adopt(cls, from_numpy(values).bfloat16(), requires_grad)


# And this one. NumPy has no float8 either, and float32 holds every value of each kind.
def rebuild_float8(cls: type[Tensor], values: Array, kind: dtype, requires_grad: bool) -> Tensor:
    return _adopt(cls, from_numpy(values).to(kind), requires_grad)


# And this one, which takes the pickle of a plain tensor on the CPU.
def rebuild_cuda(cls: type[Tensor], data: Tensor, requires_grad: bool, index: int | None = None) -> Tensor:
    return _adopt(cls, data.cuda(index), requires_grad)


def _reduce_alone(self: Tensor) -> tuple[Any, ...]:
    if self.is_cuda:
        return rebuild_cuda, (type(self), self.detach().cpu(), self.requires_grad, self.device.index)
    if self.dtype.is_floating_point and self.dtype.itemsize == 1:
        return rebuild_float8, (type(self), self.detach().float().numpy(), self.dtype, self.requires_grad)
    if self.dtype is not bfloat16:
        return rebuild, (type(self), self.numpy(force=True), self.requires_grad)
    bits = (self.detach().float().numpy().ravel().view(np.uint32) >> 16).astype(np.uint16).reshape(self.shape)
    return rebuild_bfloat16, (type(self), bits, self.requires_grad)


def reduce(self: Tensor) -> tuple[Any, ...]:
    return *as_view(self, *_reduce_alone(self)), vars(self) or None


def copy(self: Tensor) -> Tensor:
    result = _adopt(type(self), self.detach(), self.requires_grad)
    vars(result).update(vars(self))
    return result


def _copied_view(tensor: Tensor, memo: dict[Any, Any]) -> Tensor:
    """The same view of a copy of the tensor's storage, which is made once for each `memo`."""
    key = "samebits storage", _core._storage_address(tensor)
    if key not in memo:
        memo[key] = _core._copy_storage(tensor), tensor.detach()  # the second keeps the address from being reused
    return _core._laid_over_storage(memo[key][0], tensor.shape, tensor.stride(), tensor.storage_offset())


def deepcopy(self: Tensor, memo: dict[int, Any]) -> Tensor:
    if not self.is_leaf:
        raise RuntimeError("deepcopy: expected a leaf tensor, got a result that autograd recorded; use detach()")
    result = memo[id(self)] = _adopt(type(self), _copied_view(self, memo), self.requires_grad)
    if self.grad is not None:
        result.grad = _copied_view(self.grad, memo)
    vars(result).update(copying.deepcopy(vars(self), memo))
    return result
