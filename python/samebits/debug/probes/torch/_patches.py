"""Changes to PyTorch's classes that can be undone, and that torch.compile leaves alone."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import torch

F = TypeVar("F", bound=Callable[..., Any])
Function = Callable[..., Any]

_ABSENT = object()


def _skip(function: F, *, callees: bool) -> F:
    frames = torch._C._dynamo.eval_frame
    if hasattr(frames, "set_code_exec_strategy"):
        action = frames._FrameAction
        strategy = frames._FrameExecStrategy(action.SKIP, action.SKIP if callees else action.DEFAULT)
        frames.set_code_exec_strategy(function.__code__, strategy)
    else:
        frames.skip_code(function.__code__)
    return function


def skip_dynamo(function: F) -> F:
    """Keeps torch.compile from compiling the function when a compiled region calls it. Its callees are unaffected."""
    return _skip(function, callees=False)


def skip_dynamo_recursively(function: F) -> F:
    """Keeps torch.compile from compiling the function or anything that it calls."""
    return _skip(function, callees=True)


class Patches:
    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []

    def wrap(self, owner: type, name: str, wrapper_of: Callable[[Function], Function]) -> None:
        """Replaces a method by `wrapper_of(method)`, which must do no more than call it once this is undone."""
        own, original = vars(owner).get(name, _ABSENT), getattr(owner, name)
        wrapper = skip_dynamo(functools.wraps(original)(wrapper_of(original)))
        setattr(owner, name, staticmethod(wrapper) if name == "__new__" else wrapper)

        def undo() -> None:
            if getattr(owner, name) is not wrapper:
                return  # someone has wrapped the wrapper
            if own is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, own)

        self.on_undo(undo)

    def on_undo(self, action: Callable[[], object]) -> None:
        self._undo.append(action)

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()
