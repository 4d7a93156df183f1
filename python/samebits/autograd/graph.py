"""Control over what the tape keeps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from samebits import _core
from samebits._core import Tensor
from samebits._scope import StateScope

__all__ = ["saved_tensors_hooks"]


class saved_tensors_hooks(StateScope):
    """A context manager and decorator under which the tape keeps `pack_hook(value)` for each value that it saves.

    A backward pass gets the value back from `unpack_hook`, in the same shape and dtype. The innermost hooks apply.
    """

    def __init__(self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]) -> None:
        for hook in (pack_hook, unpack_hook):
            if not callable(hook):
                raise TypeError(f"saved_tensors_hooks: expected a function, got {type(hook).__name__}")
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def _enter(self) -> _core._StateChange:
        return _core._enter_saved_tensors_hooks(self.pack_hook, self.unpack_hook)
