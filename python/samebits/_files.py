"""Tensors by name in the safetensors format."""

import os
from collections.abc import Mapping
from typing import TypeAlias

from samebits import _core
from samebits._core import Tensor
from samebits._types import device

FilePath: TypeAlias = str | os.PathLike[str]


def type_name(value: object) -> str:
    """With its module, which tells another library's Tensor from ours."""
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")


def checked_path(op: str, path: FilePath) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"{op}: expected a path, got {type(path).__name__}")
    text = os.fsdecode(path)
    if "\0" in text:
        raise ValueError(f"{op}: expected a path without a null character, got {text!r}")
    return text


def check_text(op: str, what: str, text: object) -> None:
    if not isinstance(text, str):
        raise TypeError(f"{op}: expected a string as {what}, got {text!r}")
    if text != text.encode(errors="replace").decode():
        raise ValueError(f"{op}: expected valid Unicode as {what}, got {text!r}")


def save(tensors: Mapping[str, Tensor], path: FilePath, metadata: Mapping[str, str] | None = None) -> None:
    """Writes a safetensors file, whole or not at all. Equal tensors and metadata give the same bytes."""
    if not isinstance(tensors, Mapping):
        raise TypeError(f"save: expected a dict of tensors, such as a state_dict(), got {type(tensors).__name__}")
    for name, tensor in tensors.items():
        check_text("save", "a tensor's name", name)
        if not isinstance(tensor, Tensor):
            kind = type_name(tensor)
            raise TypeError(f"save: expected a tensor as {name!r}, got {kind}; save_checkpoint takes other state too")
    if not isinstance(metadata, Mapping | None):
        raise TypeError(f"save: expected a dict of strings as metadata, got {type(metadata).__name__}")
    for key, value in (metadata or {}).items():
        check_text("save", "a metadata key", key)
        check_text("save", f"the metadata {key!r}", value)
    _core._save(list(tensors.items()), checked_path("save", path), dict(metadata or {}))


def load(path: FilePath, map_location: device | str | int | None = None) -> dict[str, Tensor]:
    """The tensors of a safetensors file, sorted by name, on the CPU or on `map_location`.

    The path may also be that of an index of shards, such as model.safetensors.index.json.
    A file that is not valid gives a ValueError.
    """
    return dict(_core._load(checked_path("load", path), device("cpu" if map_location is None else map_location)))


def load_metadata(path: FilePath) -> dict[str, str]:
    """The metadata of a safetensors file, without reading its tensors."""
    return _core._load_metadata(checked_path("load_metadata", path))
