"""The `python` and its flags with which a command line may begin."""

import os
import re
import shutil
import sys
from collections.abc import Sequence

from samebits._tooling._errors import CommandError

_INTERPRETER = re.compile(r"python[0-9.]*t?")
_FLAG = re.compile(r"-[bBEOqsu]+|-[WX].+")


def split_interpreter(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The interpreter's path with its flags, or nothing if `words` name none; and the rest."""
    if not words or not _INTERPRETER.fullmatch(os.path.basename(words[0])):
        return [], list(words)
    end = 1
    while end < len(words) and (_FLAG.fullmatch(words[end]) or words[end] in ("-W", "-X")):
        end += 2 if words[end] in ("-W", "-X") else 1
    return [_find(words[0]), *words[1:end]], list(words[end:])


def _find(word: str) -> str:
    """A plain `python` is this one, which is sure to have samebits."""
    path = sys.executable if word in ("python", "python3") else shutil.which(os.path.expanduser(word))
    if path is None:
        raise CommandError(f"there is no interpreter {word!r}")
    return path
