"""A training run's whole state in one file, which Python and C++ both resume."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from samebits import _core
from samebits._checkpoint._parts import Part, Restoration, part_of
from samebits._checkpoint._values import (
    Tensors,
    check_keys,
    check_same,
    count_field,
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


def _trainable(parts: Mapping[str, Part]) -> dict[str, list[tuple[str, _core.Tensor]]]:
    return {name: part.trainable() for name, part in parts.items()}


def save_checkpoint(
    parts: Mapping[str, object],
    path: FilePath,
    values: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Saves the parts, their pending gradients and the default generator, replacing the file whole or not at all.

    A part is a module, optimizer, schedule, loader, generator or tensor, or any object with `state_dict` and
    `load_state_dict`. `load_checkpoint` returns `values`, such as the step, and insists on the same `settings`.

    With a `DataParallel` among the parts, every rank calls it, rank 0 writes, and all return when it has.
    """
    owners = parts.values() if isinstance(parts, Mapping) else ()
    parallels = [owner for owner in owners if isinstance(owner, DataParallel)]
    if not parallels:
        return _write(parts, path, values, settings)
    for parallel in parallels[:-1]:
        parallel._write_once(lambda: None)  # only compares the ranks
    return parallels[-1]._write_once(lambda: _write(parts, path, values, settings))


def _write(
    parts: Mapping[str, object], path: FilePath, values: Mapping[str, Any] | None, settings: Mapping[str, Any] | None
) -> None:
    path = checked_path("save_checkpoint", path)
    owned: dict[str, Tensors] = {"": {}}  # the values' tensors belong to no part
    with _explained(f"save_checkpoint: {path}"):
        wrapped, records = _wrapped(parts), {}
        for name, part in wrapped.items():
            with _explained(f"part {shown(name)}"):
                records[name] = {"kind": part.kind, **part.save(owned.setdefault(name, {}))}
        state = {
            "parts": records,
            "default_generator": part_of(_core.default_generator).save({}),
            "shard_streams": _core._shard_streams(),
            "values": encode_fields({} if values is None else values, "", owned[""]),
            "settings": _encoded_settings(settings),
        }
        text = _exactly(lambda: json.dumps(state, ensure_ascii=False))
        text.encode()  # refuses lone surrogates
    tensors = {f"{name}/{key}": tensor for name, own in owned.items() for key, tensor in own.items()}
    for name in tensors:
        check_text("save_checkpoint", "a tensor's name", name)
    file = _core._CheckpointFile(text, tensors)
    with _explained(f"save_checkpoint: {path}"):
        file.save_trainable(_trainable(wrapped))
    file.write(path)


@inference_mode(False)  # or the next step could not write the restored state
def load_checkpoint(
    parts: Mapping[str, object], path: FilePath, settings: Mapping[str, Any] | None = None, strict: bool = True
) -> dict[str, Any]:
    """Restores what was saved, and returns the `values`. If it raises, nothing has changed.

    Unless `strict`, the file may hold more parts and settings than are given, and layers' settings and a
    `LambdaLR`'s function may differ.
    """
    path = checked_path("load_checkpoint", path)
    file = _core._CheckpointFile.read(path)
    state, tensors = _exactly(lambda: json.loads(file.state)), file.tensors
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

        restoration = Restoration(strict)
        streams = count_field(state, "shard_streams") if "shard_streams" in state else 0
        restoration.steps.append(lambda: _core._restore_shard_streams(streams))
        part_of(_core.default_generator).prepare(field(state, "default_generator"), {}, restoration)
        for name, part in wrapped.items():
            with _explained(f"part {shown(name)}"):
                record = state["parts"][name]
                part.as_saved(field(record, "kind")).prepare(record, _within(name, tensors), restoration)
        restoration.steps.append(file.prepare_trainable(_trainable(wrapped)))
        restoration.commit()
    if notice := file.take_numerics_notice(path):
        print(os.fsdecode(notice), end="", file=sys.stderr)
    return values
