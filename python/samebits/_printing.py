"""Tensors as text, laid out as PyTorch does with its default print options."""

from samebits import _types
from samebits._core import Tensor, _format_tensor, get_default_device


def _notes(tensor: Tensor) -> list[str]:
    """What the values alone do not tell."""
    is_empty = tensor.numel() == 0
    evident = [_types.float32] if is_empty else [_types.float32, _types.complex64, _types.int64, _types.bool]
    notes = []
    if tensor.is_cuda or tensor.device != get_default_device():
        notes.append(f"device='{tensor.device}'")
    if is_empty and tensor.dim() != 1:
        notes.append(f"size={tuple(tensor.shape)}")
    if tensor.dtype not in evident:
        notes.append(f"dtype={tensor.dtype}")
    if tensor.requires_grad:
        notes.append("requires_grad=True" if tensor.is_leaf else f"grad_fn={tensor.grad_fn}")
    return notes


def format_tensor(tensor: Tensor) -> str:
    return _format_tensor(tensor, _notes(tensor))
