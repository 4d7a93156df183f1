"""Refuses an op, or lets it run on PyTorch's kernel if the user allowed it, and tells the run's journal."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from samebits._proof import journal, outcome
from samebits.torch._errors import UnsupportedOpError

allowed: set[str] = set()
_noted: set[tuple[str, str]] = set()
_inside_allowed = threading.local()
_LIBRARIES = tuple(os.path.dirname(path) + os.sep for path in (torch.__file__, os.path.dirname(__file__)))


def short_name(name: str) -> str:
    """What `--allow` calls an op: one name for all its overloads and its in-place form."""
    name = name.removeprefix("torch.ops.").removeprefix("torch.").removeprefix("aten.").removeprefix("aten::")
    name = name.partition(".")[0]
    return name if name.endswith("__") else name.removesuffix("_")


def users_line() -> str:
    """The innermost line outside PyTorch and samebits, and if that is in a package, also the innermost in none."""
    lines = []
    frame: Any = sys._getframe()
    while frame is not None:
        path = frame.f_code.co_filename
        if not path.startswith((*_LIBRARIES, "<frozen", "<eval_with_key")):
            lines.append((f"{path}:{frame.f_lineno}", "site-packages" in path))
        frame = frame.f_back
    if not lines:
        return "a thread of PyTorch's own"
    own = next((line for line, is_installed in lines if not is_installed), lines[0][0])
    return own if own == lines[0][0] else f"{lines[0][0]}, from {own}"


def refusal(name: str, reason: str) -> UnsupportedOpError:
    short = short_name(name)
    return UnsupportedOpError(
        f"samebits does not cover {name}{reason and ' '}{reason}, called at {users_line()}. PyTorch's own kernel "
        "could give other bits elsewhere. To run it anyway and give up the guarantee, use "
        f"`samebits run --allow {short}` or `samebits.torch.enable(allow=[{short!r}])`."
    )


def refuse_or_run(
    name: str, reason: str, original: Callable[..., Any] | None, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """Allowing an op also allows those that its kernel calls."""
    is_nested = getattr(_inside_allowed, "value", False)
    if original is None or not (is_nested or _is_survey() or short_name(name) in allowed):
        raise refusal(name, reason)
    if not is_nested:
        note_use(short_name(name))
    _inside_allowed.value = True
    try:
        return original(*args, **kwargs)
    finally:
        _inside_allowed.value = is_nested


def _is_survey() -> bool:
    return journal.current is not None and journal.current.is_survey


def note_use(name: str, where: str | None = None) -> None:
    """Tell the journal of the op's first call, or in a survey of every line that calls it."""
    key = (name, users_line() if _is_survey() else "")
    if key in _noted:
        return
    _noted.add(key)
    where = users_line() if where is None else where
    if journal.current is None or not journal.current.write("allowed", op=name, where=where):
        outcome.say(f"the guarantee did not hold: PyTorch's own kernels ran for {name}")  # nobody else will
