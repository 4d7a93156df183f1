"""A training run's whole state in one file, which Python and C++ both resume."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from samebits import _core
from samebits._checkpoint._parts import Part, Restoration, part_of
from samebits._checkpoint._values import (
    Tensors,
    check_keys,
    check_same,
    decode,
    decode_fields,
    encode_fields,
    field,
    shown,
)
from samebits._files import FilePath, check_text, checked_path
from samebits._grad_mode import inference_mode
from samebits.distributed import DataParallel


@contextlib.contextmanager
def _explained(place: str) -> Iterator[None]:
    """Puts `place` in front of what is wrong."""
    try:
        yield
    except MemoryError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"{place}: {error}") from error


def _exactly(convert: Callable[[], Any]) -> Any:
    return _core._in_default_float_environment(convert)


def _wrapped(owners: Mapping[str, object]) -> dict[str, Part]:
    if not isinstance(owners, Mapping):
        raise TypeError(f"expected a dict of parts, such as {{'model': model}}, got {type(owners).__name__}")
    parts = {}
    for name, owner in owners.items():
        if not isinstance(name, str) or not name or "/" in name:
            raise ValueError(f"expected a part's name to be a string, neither empty nor with a slash, got {name!r}")
        with _explained(f"part {shown(name)}"):
            parts[name] = part_of(owner)
    return parts


def _encoded_settings(settings: Mapping[str, Any] | None) -> dict[str, Any]:
    tensors: Tensors = {}
    encoded = encode_fields({} if settings is None else settings, "", tensors)
    if tensors:
        raise TypeError(f"expected no tensor among the settings, got {next(iter(tensors))!r}; pass its digest")
    return encoded


def _within(name: str, tensors: Tensors) -> Tensors:
    return {key.partition("/")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{name}/")}


def save_checkpoint(
    parts: Mapping[str, object],
    path: FilePath,
    values: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Saves the parts and the default generator, replacing the file whole or not at all.

    A part is a module, optimizer, schedule, loader, generator or tensor, or any object with `state_dict` and
    `load_state_dict`. `load_checkpoint` returns `values`, such as the step, and insists on the same `settings`.

    With a `DataParallel` among the parts, every rank calls it, rank 0 writes, and all return when it has.
    """
    for owner in parts.values() if isinstance(parts, Mapping) else ():
        if isinstance(owner, DataParallel):
            return owner._write_once(lambda: _write(parts, path, values, settings))
    return _write(parts, path, values, settings)


def _write(
    parts: Mapping[str, object], path: FilePath, values: Mapping[str, Any] | None, settings: Mapping[str, Any] | None
) -> None:
    path = checked_path("save_checkpoint", path)
    owned: dict[str, Tensors] = {"": {}}  # the values' tensors belong to no part
    with _explained(f"save_checkpoint: {path}"):
        records = {}
        for name, part in _wrapped(parts).items():
            with _explained(f"part {shown(name)}"):
                records[name] = {"kind": part.kind, **part.save(owned.setdefault(name, {}))}
        state = {
            "parts": records,
            "default_generator": part_of(_core.default_generator).save({}),
            "values": encode_fields({} if values is None else values, "", owned[""]),
            "settings": _encoded_settings(settings),
        }
        text = _exactly(lambda: json.dumps(state, ensure_ascii=False))
        text.encode()  # refuses lone surrogates
    tensors = {f"{name}/{key}": tensor for name, own in owned.items() for key, tensor in own.items()}
    for name in tensors:
        check_text("save_checkpoint", "a tensor's name", name)
    _core._write_checkpoint(text, tensors, path)


@inference_mode(False)  # or the next step could not write the restored state
def load_checkpoint(
    parts: Mapping[str, object], path: FilePath, settings: Mapping[str, Any] | None = None, strict: bool = True
) -> dict[str, Any]:
    """Restores the parts and the default generator, and returns the saved `values`. If it raises, nothing has changed.

    Unless `strict`, the file may hold more parts and settings than are given.
    """
    path = checked_path("load_checkpoint", path)
    text, tensors = _core._read_checkpoint(path)
    state = _exactly(lambda: json.loads(text))
    with _explained(f"load_checkpoint: {path}"):
        wrapped, present = _wrapped(parts), _encoded_settings(settings)
        check_keys("setting", field(state, "settings", dict), present, strict)
        for key, value in present.items():
            saved = state["settings"][key]
            # Decoded, a dict's order plays no part. Encoded, NaN equals itself.
            if decode(saved, {}) != decode(value, {}):
                check_same(key, saved, value)
        check_keys("part", field(state, "parts", dict), wrapped, strict)
        values = decode_fields(field(state, "values"), _within("", tensors))

        restoration = Restoration()
        part_of(_core.default_generator).prepare(field(state, "default_generator"), {}, restoration)
        for name, part in wrapped.items():
            with _explained(f"part {shown(name)}"):
                check_same("the kind", field(state["parts"][name], "kind"), part.kind)
                part.prepare(state["parts"][name], _within(name, tensors), restoration)
        restoration.commit()
    return values
