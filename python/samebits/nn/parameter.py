"""The tensor types that modules register: trainable parameters, and buffers."""

from __future__ import annotations

from typing import Any

from samebits import _core
from samebits._core import Tensor

__all__ = ["Buffer", "Parameter"]


class Parameter(Tensor):
    """A leaf that shares `data`'s elements. Assigning one to a module's attribute makes it a parameter."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if data is None:
            data = _core.zeros(0)
        if not isinstance(data, Tensor):
            raise TypeError(f"Parameter: expected a tensor, got {type(data).__name__}")
        super().__init__(data.detach())
        self.requires_grad_(requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        """As in PyTorch, the copy has no gradient."""
        duplicate: Parameter = super().__deepcopy__(memo)
        duplicate.grad = None
        return duplicate

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Tensor):
    """A leaf that shares `data`'s elements. Assigning one to a module's attribute is `register_buffer`."""

    def __init__(self, data: Tensor | None = None, *, persistent: bool = True) -> None:
        if data is None:
            data = _core.zeros(0)
        if not isinstance(data, Tensor):
            raise TypeError(f"Buffer: expected a tensor, got {type(data).__name__}")
        super().__init__(data.detach())
        self.requires_grad_(data.requires_grad)
        self.persistent = persistent
