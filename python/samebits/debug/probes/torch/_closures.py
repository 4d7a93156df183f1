"""Tells an optimizer's own work from that of the closure it was given, which is a forward and a backward pass."""

import functools
import inspect
import sys
from types import CodeType, FrameType
from typing import Any


def _code_of(function: Any) -> CodeType | None:
    while isinstance(function, functools.partial):
        function = function.func
    function = inspect.unwrap(function)  # a decorator's own code may also wrap the step, as that of no_grad does
    return getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)


def is_in_closure(step: FrameType) -> bool:
    """Whether this thread is inside the closure of `step`, a frame of the wrapper around every `Optimizer.step`."""
    variables = step.f_locals
    arguments = (*variables["args"][1:], *variables["kwargs"].values())
    if not (codes := [_code_of(argument) for argument in arguments if callable(argument)]):
        return False
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame is not step:
        if frame.f_code in codes:
            return True
        frame = frame.f_back
    return False
