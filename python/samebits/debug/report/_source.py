"""Lines of the source files that a trace names.

A trace may come from someone else, so its file names are not trusted: only regular source files are opened,
and only the lines around the one asked for are given out.
"""

import io
import os
import re
import stat
import tokenize
from dataclasses import dataclass

from samebits._tooling._text import printable

_SUFFIXES = (".py", ".pyw", ".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp")
_PYTHON_SHEBANG = re.compile(rb"#![^\n]*python")
_LARGEST_FILE = 4 << 20
_LONGEST_LINE = 200


@dataclass(frozen=True)
class Excerpt:
    lines: dict[int, str]  # by number; printable, and without their common indentation
    edited: bool  # the file changed after the recording, so these may not be the lines that ran


def excerpt(file: str, line: int, around: int, recorded_at: float) -> Excerpt | None:
    """The lines within `around` of `line`, or None if there is no such source line to show."""
    found = _read_source(file)
    if found is None:
        return None
    content, modified_at = found
    lines, encoding = content.splitlines(), _encoding_of(content)
    if not 1 <= line <= len(lines):
        return None
    numbers = range(max(1, line - around), min(len(lines), line + around) + 1)
    texts = [printable(lines[number - 1].decode(encoding, errors="replace").rstrip()[:1000]) for number in numbers]
    indent = min((len(text) - len(text.lstrip()) for text in texts if text), default=0)
    texts = [text[indent:] for text in texts]
    texts = [text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}..." for text in texts]
    return Excerpt(dict(zip(numbers, texts, strict=True)), modified_at > recorded_at)


def _encoding_of(content: bytes) -> str:
    """As Python reads a script: by its coding line or byte order mark, and otherwise as UTF-8."""
    try:
        encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        b"\xff".decode(encoding, errors="replace")  # a coding line can also name a codec that is not for text
    except (SyntaxError, LookupError, UnicodeError):
        return "utf-8"
    return encoding


def _read_source(file: str) -> tuple[bytes, float] | None:
    try:
        real = os.path.realpath(file)
        suffix = os.path.splitext(real)[1]
        status = os.stat(real)  # before opening, which itself acts on a device or a pipe
        if (suffix and suffix not in _SUFFIXES) or not stat.S_ISREG(status.st_mode):
            return None
        if not 0 < status.st_size <= _LARGEST_FILE:  # the kernel's own files claim to be empty
            return None
        with open(os.open(real, os.O_RDONLY | os.O_NONBLOCK), "rb") as source:
            content = source.read(status.st_size)
    except (OSError, ValueError):
        return None
    return (content, status.st_mtime) if content and (suffix or _PYTHON_SHEBANG.match(content)) else None
