"""Reverse-mode differentiation."""

from samebits._core import backward, grad
from samebits._grad_mode import enable_grad, no_grad, set_grad_enabled

__all__ = ["backward", "enable_grad", "grad", "no_grad", "set_grad_enabled"]
