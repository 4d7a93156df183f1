"""The reference pages of the ops, one for each family."""

import textwrap
from pathlib import Path

from op_table import MODULES, NOTICE, ROOT, Op, Signature

FOLDER = ROOT / "docs" / "reference" / "ops"
TITLES = {
    "creation": "Making tensors",
    "random": "Random numbers",
    "elementwise": "Elementwise ops",
    "activations": "Activations",
    "special": "Special functions",
    "reductions": "Reductions, scans and sorting",
    "shapes": "Views and arrangements",
    "indexing": "Indexing",
    "linalg": "Products and linear algebra",
    "nn": "Layers",
    "losses": "Losses",
    "complex": "Complex numbers",
    "fft": "Fourier transforms",
}


def _calls(signature: Signature) -> list[str]:
    """The names that a signature goes by, of which the first shows the parameters."""
    names = [
        ".".join(filter(None, ["samebits", module, name]))
        for name in signature.names
        for form, module in MODULES.items()
        if form in signature.forms
    ]
    for form, suffix in {"method": "", "in_place": "_"}.items():
        names += [f"Tensor.{name}{suffix}" for name in signature.names if form in signature.forms]
    options = {"factory": ", device=None, requires_grad=False", "inplace_option": ", inplace=False"}
    parameters = signature.parameter_text + "".join(options.get(form, "") for form in signature.forms)
    return [f"{name}({parameters})" for name in names[:1]] + names[1:]


def _paragraph(text: str, bullet: str = "") -> str:
    indent = " " * len(bullet)
    return textwrap.fill(
        text.replace("](", "](../"), 120, initial_indent=bullet, subsequent_indent=indent, break_long_words=False,
        break_on_hyphens=False,
    )  # fmt: skip


def _section(op: Op) -> str:
    def spelled(names: list[str]) -> str:
        return ", ".join(f"`{name}`" for name in names)

    facts = [spelled(_calls(signature)) for signature in op.signatures if signature.forms]
    labelled = {"Value": op.value, "Gradient": op.gradient, "Under `samebits run`": spelled(op.aten)}
    facts += [f"{label}: {text}" for label, text in labelled.items() if text]
    return "\n".join([f"## {op.name}", "", _paragraph(op.summary), "", *(_paragraph(fact, "- ") for fact in facts)])


def files(table: list[Op]) -> dict[Path, str]:
    header = f"<!-- {NOTICE} -->"
    pages = {}
    index = [header, "# Ops", "[Formulas](../formulas.md) explains the notation."]
    for family in dict.fromkeys(op.family for op in table):
        # An entry without a sentence is a step inside other ops.
        ops = sorted((op for op in table if op.family == family and op.summary), key=lambda op: op.name)
        pages[FOLDER / f"{family}.md"] = [header, f"# {TITLES[family]}", index[2], *map(_section, ops)]
        names = textwrap.fill(", ".join(f"`{op.name}`" for op in ops), 120)
        index.append(f"**[{TITLES[family]}]({family}.md)**\n{names}")
    pages[FOLDER / "README.md"] = index
    return {path: "\n\n".join(parts) + "\n" for path, parts in pages.items()}
