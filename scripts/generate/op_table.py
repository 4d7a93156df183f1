"""The op table, as the compiled module describes it."""

import importlib
import re
import sys
import types
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
NOTICE = "`make generate` writes this from the op table."
# The module that each form of function is in, below `samebits`.
MODULES = {"function": "", "functional": "nn.functional", "special": "special", "linalg": "linalg", "fft": "fft"}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # an enumerator of table::Type
    is_optional: bool
    default: str | None  # as Python spells it


@dataclass(frozen=True)
class Signature:
    op: str
    position: int  # among its entry's signatures
    names: list[str]  # the name, and its aliases
    parameter_text: str
    parameters: list[Parameter]
    forms: list[str]
    result: str
    # `_core` has all functions side by side, so samebits.linalg.norm is declared as linalg_norm.
    prefix: str


@dataclass(frozen=True)
class Op:
    name: str
    family: str
    summary: str
    value: str
    gradient: str
    signatures: list[Signature]
    aten: list[str]


def _read_signature(op: str, position: int, facts: dict[str, Any]) -> Signature:
    names, _, text = facts["declaration"].removesuffix(")").partition("(")
    text = re.sub(r": [^,=]+", "", text)
    declared = [item.lstrip("*") for item in text.split(", ") if item != "*"]
    if "factory" in facts["forms"]:
        declared.append("device=None")
    parameters = []
    for item, type_name in zip(declared, facts["types"], strict=True):
        name, _, default = item.partition("=")
        parameters.append(Parameter(name, type_name.rstrip("?"), type_name.endswith("?"), default or None))
    prefix = "linalg_" if names.startswith("linalg_") else ""
    public = names.removeprefix(prefix).split("|")
    return Signature(op, position, public, text, parameters, facts["forms"], facts["result"], prefix)


def read_table() -> list[Op]:
    # The real package cannot be imported while its lists of names are out of date.
    package = sys.modules["samebits"] = types.ModuleType("samebits")
    package.__path__ = [str(ROOT / "python" / "samebits")]
    table = []
    for entry in importlib.import_module("samebits._core")._op_table():
        signatures = [_read_signature(entry["name"], i, facts) for i, facts in enumerate(entry["signatures"])]
        table.append(Op(**entry | {"signatures": signatures}))
    return table


def signatures_with(form: str, table: list[Op]) -> list[Signature]:
    return [signature for op in table for signature in op.signatures if form in signature.forms]
