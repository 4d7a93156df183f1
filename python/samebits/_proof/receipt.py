"""Reads and writes receipts. One may come from a stranger, so every field is checked before it is used."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

FORMAT, VERSION = "samebits-receipt", 2
_MOST_BYTES = 2**30
_IN_VERSION_1 = {"ranks": 1, "needs_launcher": False}  # which lacks these fields


class ReceiptError(Exception):
    """The file is no receipt, is damaged, or is of a later version."""


def link(previous: str, state: str) -> str:
    """The chain's next hash."""
    return hashlib.sha256((previous + state).encode()).hexdigest()


def chain_of(start: str, states: Iterable[str]) -> list[str]:
    chain = [start]
    for state in states:
        chain.append(link(chain[-1], state))
    return chain[1:]


def hash_of_file(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Receipt:
    command: list[str]  # what follows the options of `samebits run`
    script_sha256: str | None
    seed: int
    allow: list[str]
    numerics: int
    versions: dict[str, str]
    digest: str
    caveats: list[str]
    start: str | None  # the state before the first step
    optimizers: list[int]  # which one took each step
    chain: list[str]
    ranks: int = 1  # whose states each step combines
    needs_launcher: bool = False  # whether `command` is that of one rank, to be run with `--ranks`

    def to_text(self) -> str:
        """A run without ranks is written in version 1, which older versions of samebits read too."""
        fields = {"format": FORMAT, "version": VERSION, **asdict(self)}
        if fields | _IN_VERSION_1 == fields:
            fields = {name: value for name, value in fields.items() if name not in _IN_VERSION_1} | {"version": 1}
        fields["checksum"] = _checksum(fields)
        lines = (
            f'"{name}": {json.dumps(value, indent=0 if name == "chain" else None)}' for name, value in fields.items()
        )
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def load(cls, path: str) -> "Receipt":
        """Raises ReceiptError, or OSError if the file cannot be read."""
        with open(path, "rb") as file:
            content = file.read(1 << 12)
            if FORMAT.encode() in content or content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
                content += file.read(_MOST_BYTES)
        try:
            fields = json.loads(content)
            if not isinstance(fields, dict) or fields.get("format") != FORMAT:
                raise ReceiptError("is not a samebits receipt")
            if _is_count(version := fields.get("version", 0)) and version > VERSION:
                raise ReceiptError(f"has format version {version}, and this samebits reads {VERSION}; upgrade samebits")
            checksum = fields.pop("checksum", None)
            if checksum != _checksum(fields):
                raise ReceiptError("is damaged: its checksum does not match")
        except (ValueError, RecursionError):
            reason = "is damaged: it is not whole JSON" if FORMAT.encode() in content else "is not a samebits receipt"
            raise ReceiptError(reason) from None
        if version == 1:
            fields |= _IN_VERSION_1
        for name, is_valid in _FIELDS.items():
            if name not in fields or not is_valid(fields[name]):
                raise ReceiptError(f"is damaged: its field {name!r} is missing or malformed")
        receipt = cls(**{name: fields[name] for name in _FIELDS if name != "version"})
        if len(receipt.optimizers) != len(receipt.chain) or (receipt.start is None) != (not receipt.chain):
            raise ReceiptError("is damaged: its fields 'start', 'optimizers' and 'chain' do not agree")
        return receipt


def _checksum(fields: dict[str, Any]) -> str:
    """Of the values and not of the text, so that a receipt survives reformatting and other line ends."""
    return hashlib.sha256(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


Check = Callable[[Any], bool]


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**64


def _matching(pattern: str) -> Check:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value) is not None


def _list_of(is_valid: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(is_valid, value))


_is_hash = _matching("[0-9a-f]{64}")
_is_text = _matching("[^\0\ud800-\udc7f\udd00-\udfff]*")  # what a command line can hold
_FIELDS: dict[str, Check] = {
    "version": lambda value: _is_count(value) and 1 <= value <= VERSION,
    "command": lambda value: _list_of(_is_text)(value) and bool(value),
    "script_sha256": lambda value: value is None or _is_hash(value),
    "seed": _is_count,
    "allow": _list_of(_matching(r"[\w:.]+")),
    "numerics": _is_count,
    "versions": lambda value: isinstance(value, dict) and all(map(_is_text, value.values())),
    "digest": _matching("[0-9a-f]{32}"),
    "caveats": _list_of(_is_text),
    "start": lambda value: value is None or _is_hash(value),
    "optimizers": _list_of(_is_count),
    "chain": _list_of(_is_hash),
    "ranks": lambda value: _is_count(value) and value >= 1,
    "needs_launcher": lambda value: isinstance(value, bool),
}
