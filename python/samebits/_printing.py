"""Tensors as text, laid out as PyTorch does with its default print options."""

import math
from collections.abc import Callable
from typing import Any

from samebits import _types
from samebits._core import Tensor, cat, get_default_device
from samebits._types import Array

LINE_WIDTH = 80
SUMMARY_THRESHOLD = 1000
EDGE_ITEMS = 3
PREFIX = "tensor("


def _choose_format(values: list[Any], is_float: bool) -> tuple[Callable[[Any], str], int]:
    """One notation for all the values, and the width of their column."""
    if not is_float:
        return str, max(len(str(value)) for value in values)
    significant = [value for value in values if math.isfinite(value) and value != 0]
    smallest = min(map(abs, significant), default=1.0)
    largest = max(map(abs, significant), default=1.0)
    if largest / smallest > 1e3 or largest > 1e8 or smallest < 1e-4:
        spec = ".4e"
    else:
        spec = "#.0f" if all(value.is_integer() for value in significant) else ".4f"
    return lambda value: format(value, spec), max((len(format(value, spec)) for value in significant), default=1)


def _edges(tensor: Tensor, cut: list[bool]) -> Array:
    """The values that are shown, which are all that is copied."""
    for dim, is_cut in enumerate(cut):
        if is_cut:
            tensor = cat([tensor.narrow(dim, 0, EDGE_ITEMS), tensor.narrow(dim, -EDGE_ITEMS, EDGE_ITEMS)], dim)
    return (tensor.float() if tensor.dtype is _types.bfloat16 else tensor).numpy(force=True)


def _format_values(tensor: Tensor) -> str:
    cut = [tensor.numel() > SUMMARY_THRESHOLD and size > 2 * EDGE_ITEMS for size in tensor.shape]
    shown = _edges(tensor.detach(), cut)
    to_text, width = _choose_format(shown.ravel().tolist(), tensor.is_floating_point())

    def nested(values: Any, dim: int) -> str:
        if dim == len(cut):
            return to_text(values).rjust(width)
        items = [nested(value, dim + 1) for value in values]
        is_row = dim == len(cut) - 1
        if cut[dim]:
            items.insert(EDGE_ITEMS, " ..." if is_row else "...")
        indent = len(PREFIX) + dim
        if is_row:
            per_line = max(1, (LINE_WIDTH - indent) // (width + 2))
            items = [", ".join(items[start : start + per_line]) for start in range(0, len(items), per_line)]
        separator = "," + "\n" * max(1, len(cut) - dim - 1) + " " * (indent + 1)
        return f"[{separator.join(items)}]"

    return nested(shown.tolist(), 0)


def _notes(tensor: Tensor) -> list[str]:
    """What the values alone do not tell."""
    is_empty = tensor.numel() == 0
    evident = [_types.float32] if is_empty else [_types.float32, _types.int64, _types.bool]
    notes = []
    if tensor.device != get_default_device() or tensor.is_cuda:
        notes.append(f"device='{tensor.device}'")
    if is_empty and tensor.dim() != 1:
        notes.append(f"size={tuple(tensor.shape)}")
    if tensor.dtype not in evident:
        notes.append(f"dtype={tensor.dtype}")
    if tensor.requires_grad:
        notes.append("requires_grad=True" if tensor.is_leaf else f"grad_fn={tensor.grad_fn}")
    return notes


def format_tensor(tensor: Tensor) -> str:
    text = PREFIX + (_format_values(tensor) if tensor.numel() > 0 else "[]")
    column = len(text) - text.rfind("\n") + 1
    for note in _notes(tensor):
        if column + len(note) + 2 > LINE_WIDTH:
            text += ",\n" + " " * len(PREFIX) + note
            column = len(PREFIX) + len(note)
        else:
            text += ", " + note
            column += len(note) + 2
    return text + ")"
