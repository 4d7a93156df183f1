"""Builds HTML and SVG in which every string is text unless it is marked otherwise."""

import html
from collections.abc import Sequence

from samebits._tooling._text import printable


class Markup(str):
    """HTML that is safe as it stands."""


def _escape(text: str) -> str:
    return text if isinstance(text, Markup) else html.escape(printable(text))


def tag(name: str, *children: str | Sequence[str], **attributes: str | float | None) -> Markup:
    """An element. `class_="x"` gives class="x", `text_anchor` gives text-anchor, and None leaves an attribute out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    content = "".join(_escape(part) for child in children for part in ([child] if isinstance(child, str) else child))
    return Markup(f"<{name}{written}>{content}</{name}>")
