"""Forward-mode differentiation: a dual tensor carries a tangent, and each op on it gives its result one."""

from __future__ import annotations

from typing import NamedTuple

from samebits import _core
from samebits._core import Tensor, make_dual
from samebits._scope import StateScope

__all__ = ["UnpackedDualTensor", "dual_level", "make_dual", "unpack_dual"]


class dual_level(StateScope):
    """A context manager and decorator within which `make_dual` works. Tangents vanish when it ends. It cannot nest."""

    def _enter(self) -> _core._StateChange:
        return _core._enter_dual_level()

    def _exit(self, change: _core._StateChange) -> None:
        _core._close_dual_level()
        super()._exit(change)


class UnpackedDualTensor(NamedTuple):
    primal: Tensor
    tangent: Tensor | None


def unpack_dual(tensor: Tensor) -> UnpackedDualTensor:
    """The tensor's value without its tangent, and the tangent, or None if it has none."""
    return UnpackedDualTensor(*_core.unpack_dual(tensor))
