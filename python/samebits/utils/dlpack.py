"""Tensors to and from other libraries through DLPack. Both directions copy."""

from typing import Any

from samebits._core import Tensor, from_dlpack

__all__ = ["from_dlpack", "to_dlpack"]


def to_dlpack(tensor: Tensor) -> Any:
    """A legacy capsule with a copy of the tensor's present values, which can be consumed once."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"to_dlpack: expected a tensor, got {type(tensor).__name__}")
    return tensor.detach().__dlpack__()
