"""The lists of the names that the Python modules export. The functions themselves are made when `_core` loads."""

import textwrap
from pathlib import Path

from op_table import NOTICE, ROOT, Op, signatures_with

PACKAGE = ROOT / "python" / "samebits"
BEGIN = "# `make generate` writes the next two lists from the op table.\n"
END = "]  # fmt: skip\n"
MODULES = {
    "functional": ("nn/functional.py", "Layers and losses as functions."),
    "special": ("special.py", "Special functions."),
    "fft": ("fft.py", "Discrete Fourier transforms."),
    "linalg": ("linalg.py", "Linear algebra."),
}
OTHER_NAMES = {"linalg": ["LinAlgError"]}


def _wrapped(items: list[str]) -> str:
    return textwrap.fill(", ".join(items) + ",", 120, initial_indent="    ", subsequent_indent="    ")


def _lists(form: str, table: list[Op]) -> str:
    prefixes = {name: signature.prefix for signature in signatures_with(form, table) for name in signature.names}
    prefixes |= dict.fromkeys(OTHER_NAMES.get(form, []), "")
    names = sorted(prefixes)
    plain = [name for name in names if not prefixes[name]]
    imports = f"from samebits._core import (\n{_wrapped(plain)}\n)  # fmt: skip\n"
    imports += "".join(f"from samebits._core import {prefixes[n]}{n} as {n}\n" for n in names if prefixes[n])
    quoted = _wrapped([f'"{name}"' for name in names])
    return f"{imports}\n__all__ = [  # noqa: RUF022, RUF100\n{quoted}\n{END}"


def files(table: list[Op]) -> dict[Path, str]:
    written = {
        PACKAGE / path: f'"""{summary}"""\n\n# {NOTICE}\n# isort: skip_file\n{_lists(form, table)}'
        for form, (path, summary) in MODULES.items()
    }
    before, rest = (PACKAGE / "__init__.py").read_text(encoding="utf-8").split(BEGIN)
    written[PACKAGE / "__init__.py"] = before + BEGIN + _lists("function", table) + rest.split(END, 1)[1]
    return written
