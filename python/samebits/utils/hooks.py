"""What `Tensor.register_hook` returns."""

from samebits._core import RemovableHandle

__all__ = ["RemovableHandle"]
