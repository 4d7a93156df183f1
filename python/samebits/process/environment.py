"""The variables that carry a run into its children, also into those that are given an environment of their own."""

import os
from collections.abc import Mapping

_values: dict[str, str] = {}
_defaults: dict[str, str] = {}
_entries: dict[str, str] = {}


def export(name: str, value: str) -> None:
    """Every child gets this variable."""
    os.environ[name] = _values[name] = value


def export_default(name: str, value: str) -> None:
    """Every child gets this variable, unless the script gives it another value."""
    os.environ[name] = _defaults[name] = value


def export_entry(name: str, entry: str) -> None:
    """In every child this variable, a list with colons, holds `entry`."""
    _entries[name] = entry
    os.environ[name] = _with_entry(name, os.environ.get(name, ""), entry)


def completed(given: Mapping[str, str]) -> dict[str, str]:
    """A child's environment, with all that has been exported."""
    lists = {name: _with_entry(name, given.get(name, ""), entry) for name, entry in _entries.items()}
    return {**_defaults, **given, **_values, **lists}


def _with_entry(name: str, text: str, entry: str) -> str:
    """Ours comes first, so that nothing hides it. Only a sanitizer, which insists on it, is preloaded earlier."""
    others = [other for other in text.split(os.pathsep) if other != entry] if text else []
    place = int(name == "LD_PRELOAD" and bool(others) and "san." in os.path.basename(others[0]))
    return os.pathsep.join([*others[:place], entry, *others[place:]])
