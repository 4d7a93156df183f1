"""Activation checkpointing: less memory for more work, and the same bits."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast

from samebits import _core

__all__ = ["checkpoint", "checkpoint_sequential"]

_Result = TypeVar("_Result")

# PyTorch's options for running the function again. They must not reach `function` as if they were its own.
_UNSUPPORTED = ("context_fn", "debug", "determinism_check", "early_stop")


def checkpoint(
    function: Callable[..., _Result],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> _Result:
    """Calls `function` once, and keeps none of its intermediate values: the backward pass computes them again.

    It does so from a record of the graph, without running Python. So dropout draws the same masks and running
    statistics advance once, whatever `use_reentrant` and `preserve_rng_state` say.
    """
    for name in _UNSUPPORTED:
        if name in kwargs:
            raise TypeError(f"checkpoint: unsupported keyword argument '{name}'; the function runs only once")
    call = functools.partial(function, *args, **kwargs)
    return cast(_Result, _core._run_checkpointed(call)) if _core.is_grad_enabled() else call()


def _chain(functions: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Runs a `Sequential` or a list of functions in `segments` parts, and checkpoints each but the last."""
    steps = list(functions)
    if not 1 <= segments <= len(steps):
        raise ValueError(f"checkpoint_sequential: expected 1 to {len(steps)} segments, got {segments}")
    size = len(steps) // segments
    last = size * (segments - 1)
    for start in range(0, last, size):
        input = checkpoint(_chain, steps[start : start + size], input)
    return _chain(steps[last:], input)
