"""Keeps the views of one storage together through a pickle.

Each tensor is pickled with its own elements and a token for its storage, which the pickler writes only once. So the
pickle of one row holds one row, and a storage is put together only if several tensors share it.
"""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from samebits import _core
from samebits._core import Tensor
from samebits._grad_mode import no_grad


class _Member(NamedTuple):
    tensor: Tensor
    strides: tuple[int, ...]
    offset: int


# Pickles name this class and `rebuild_view`, so their names, module and parameters must stay.
class SharedStorage:
    """A storage of `size` elements that is being unpickled."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._first: _Member | None = None
        self._elements: Tensor | None = None

    def add(self, member: _Member) -> None:
        if self._first is None:
            self._first = member
            return
        if self._elements is None:
            self._elements = self._first.tensor.new_zeros(self._size)
            _move_into(self._elements, self._first)
        _move_into(self._elements, member)


@no_grad()
def _move_into(elements: Tensor, member: _Member) -> None:
    tensor, strides, offset = member
    view = _core._laid_over_storage(elements, tensor.shape, strides, offset)
    once = tuple(slice(1 if stride == 0 else None) for stride in strides)  # an expanded tensor cannot be written whole
    view[once].copy_(tensor.detach()[once])
    tensor.data = view


def rebuild_view(
    storage: SharedStorage,
    strides: tuple[int, ...],
    offset: int,
    rebuild: Callable[..., Tensor],
    arguments: tuple[Any, ...],
) -> Tensor:
    tensor = rebuild(*arguments)
    storage.add(_Member(tensor, strides, offset))
    return tensor


class _Token:
    """Stands for a storage while some pickler remembers it."""

    def __init__(self, tensor: Tensor) -> None:
        self._alias = tensor.detach()  # keeps the storage's address from being reused

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedStorage, (_core._storage_size(self._alias),)


_tokens: weakref.WeakValueDictionary[int, _Token] = weakref.WeakValueDictionary()


def as_view(tensor: Tensor, rebuild: Callable[..., Tensor], arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """The function and arguments for `__reduce__`, given those that make the tensor with a storage of its own."""
    token = _tokens.setdefault(_core._storage_address(tensor), _Token(tensor))
    return rebuild_view, (token, tuple(tensor.stride()), tensor.storage_offset(), rebuild, arguments)
