"""Python values as JSON and tensors. What JSON lacks is an object with one key, its tag."""

import json
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

from samebits._core import Tensor
from samebits._files import type_name
from samebits._numpy import np

Tensors: TypeAlias = dict[str, Tensor]

_DEEPEST = 32  # also ends a value that holds itself


def encode(value: Any, name: str, tensors: Tensors, depth: int = 0) -> Any:
    """Tensors go into `tensors`, under names that start with `name`."""

    def inner(item: Any, key: object) -> Any:
        return encode(item, f"{name}/{key}", tensors, depth + 1)

    if depth > _DEEPEST:
        raise ValueError(f"expected values nested at most {_DEEPEST} deep, got more in {name.split('/')[0]!r}")
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case None | bool() | str():
            return value
        case int():
            return int(value) if -(2**63) <= value < 2**64 else {"int": hex(value)}
        case float():
            return value if math.isfinite(value) else {"float": repr(value)}
        case Tensor():
            while name in tensors:
                name += "'"
            tensors[name] = value
            return {"tensor": name}
        case list() | tuple():
            items = [inner(item, i) for i, item in enumerate(value)]
            return items if isinstance(value, list) else {"tuple": items}
        case Mapping():
            return {"dict": [[inner(key, "key"), inner(item, key)] for key, item in value.items()]}
    kinds = "None, numbers, strings, tensors, or lists, tuples and dicts of those"
    raise TypeError(f"expected {kinds}, got {type_name(value)} as {name!r}")


def decode(value: Any, tensors: Tensors) -> Any:
    match value:
        case list():
            return [decode(item, tensors) for item in value]
        case {"int": str(digits)}:
            return int(digits, 16)
        case {"float": "inf" | "-inf" | "nan" as special}:
            return float(special)
        case {"tensor": str(name)} if name in tensors:
            return tensors[name]
        case {"tuple": list(items)}:
            return tuple(decode(items, tensors))
        case {"dict": list(pairs)}:
            return dict(decode(pairs, tensors))
        case dict():
            raise ValueError(f"cannot read the value {shown(value)}")
    return value


def encode_fields(fields: Mapping[str, Any], prefix: str, tensors: Tensors) -> dict[str, Any]:
    """A mapping with string keys as a plain JSON object."""
    if not isinstance(fields, Mapping):
        raise TypeError(f"expected a dict, got {type(fields).__name__}")
    if strays := [key for key in fields if not isinstance(key, str)]:
        raise TypeError(f"expected strings as names, got {strays[0]!r}")
    return {key: encode(value, prefix + key, tensors) for key, value in fields.items()}


def decode_fields(fields: Any, tensors: Tensors) -> dict[str, Any]:
    if not isinstance(fields, dict):
        raise ValueError(f"expected a JSON object, got {shown(fields)}")
    return {key: decode(value, tensors) for key, value in fields.items()}


def shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 160 else f"{text[:160]}..."


def field(record: Any, key: str, kind: type = object) -> Any:
    if not isinstance(record, dict) or key not in record:
        raise ValueError(f"expected the key {shown(key)} in {shown(record)}")
    if not isinstance(record[key], kind):
        raise ValueError(f"expected a {kind.__name__} as {shown(key)}, got {shown(record[key])}")
    return record[key]


def count_field(record: Any, key: str, most: int = 2**62) -> int:
    count: int = field(record, key, int)
    if not 0 <= count <= most:
        raise ValueError(f"expected an integer from 0 to {most} as {shown(key)}, got {count}")
    return count


def check_same(what: str, saved: Any, present: Any) -> None:
    if saved != present:
        raise ValueError(f"{what} is {shown(saved)} in the checkpoint, but {shown(present)} in this run")


def check_keys(what: str, saved: Mapping[str, Any], present: Mapping[str, Any], strict: bool = True) -> None:
    if missing := [key for key in present if key not in saved]:
        raise ValueError(f"the checkpoint lacks the {what} {shown(missing[0])}")
    if strict and (extra := [key for key in saved if key not in present]):
        raise ValueError(f"the checkpoint has the {what} {shown(extra[0])}, which this run lacks")
