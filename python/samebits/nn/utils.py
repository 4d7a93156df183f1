"""Gradient clipping. `foreach` only tells PyTorch how to compute, so it changes nothing here."""

from __future__ import annotations

from collections.abc import Iterable

from samebits import _core
from samebits._core import Tensor

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def _listed(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [parameters] if isinstance(parameters, Tensor) else list(parameters)


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scales the gradients so that their joint norm is at most `max_norm`, and returns the norm before.

    The order of the parameters changes no bit. Only `error_if_nonfinite` evaluates anything.
    """
    return _core._clip_grad_norm(_listed(parameters), max_norm, float(norm_type), bool(error_if_nonfinite))


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None) -> None:
    """Clamps each gradient to [-clip_value, clip_value]."""
    _core._clip_grad_value(_listed(parameters), clip_value)
