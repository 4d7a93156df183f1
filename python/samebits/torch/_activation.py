"""Switches the bridge on: the kernels, the settings that would go round them, and what watches the run."""

import os
import sys
import threading
from collections.abc import Iterable
from typing import Any

import torch

import samebits as sb
from samebits._proof import journal, outcome
from samebits.process import streams
from samebits.process.imports import after_import
from samebits.torch import (
    _children,
    _clipping,
    _extensions,
    _gradient_order,
    _memory,
    _optimizer_steps,
    _refusals,
    compat,
    tally,
)
from samebits.torch._errors import UnsupportedOpError
from samebits.torch.compile import _capture
from samebits.torch.dispatch import _guard
from samebits.torch.distributed import membership

_OLDEST = (2, 10)
_lock = threading.RLock()
is_active = False


def activate(allow: Iterable[str], seed: int | None) -> None:
    global is_active
    with _lock:
        if compat.VERSION < _OLDEST:
            raise ImportError(f"samebits needs PyTorch {_OLDEST[0]}.{_OLDEST[1]} or later, got {torch.__version__}")
        names = _checked(allow)
        devices = names & _guard.DEVICES.keys() - _refusals.allowed
        if is_active and devices:
            raise ValueError(f"{min(devices)} can only be allowed when the bridge is first enabled")
        _refusals.allowed |= names
        for device in devices:
            _refusals.note_use(device, "")
        if not is_active:
            compat.check()
            _guard.install()
            _close_side_doors()
            _optimizer_steps.install()
            _clipping.install()
            _gradient_order.install()
            compat.allow_tensor_subclasses()
            _take_over_threads()
            _memory.keep_freed_pages()
            _redirect_compile()
            _extensions.install()
            if journal.current is not None and journal.current.wants_digest and outcome.is_digest_wanted:
                tally.install(journal.current)
            is_active = True
            membership.install()
        if seed is not None:
            torch.default_generator.manual_seed(seed)
        _children.export_to_children(_refusals.allowed)


def inherit() -> None:
    """Activate as the parent process, or `samebits run`, asked."""
    activate(_children.inherit(), streams.seed())


def _checked(allow: Iterable[str]) -> set[str]:
    if isinstance(allow, str):
        raise TypeError(f"allow: expected a list of op names, got the string {allow!r}")
    names = {_refusals.short_name(name) for name in allow}
    if names:
        unknown = names - {*map(_refusals.short_name, _guard.guarded_ops()), *_guard.DEVICES}
        if unknown:
            raise ValueError(f"PyTorch has no op named {min(unknown)!r} to allow; use the name that its refusal gives")
    return names


def _close_side_doors() -> None:
    """Turn off what would pick other kernels, or other orders of products. If it is turned on again, they refuse."""
    compat.turn_off_mkldnn_and_fusers()
    torch.backends.mha.set_fastpath_enabled(False)
    after_import("torch.backends.opt_einsum", lambda: torch.backends.opt_einsum.set_flags(False))
    torch.set_flush_denormal(False)
    torch.set_flush_denormal = _keep_denormals


def _keep_denormals(mode: bool) -> bool:
    """Answers as PyTorch does on a machine that cannot flush subnormal numbers."""
    return False


def _take_over_threads() -> None:
    """PyTorch's kernels only move data now. Its pool's spinning workers would take the cores from samebits' own."""
    if "SAMEBITS_THREADS" not in os.environ:
        sb.set_num_threads(torch.get_num_threads())
    torch.set_num_threads(1)
    torch.set_num_threads = _set_num_threads
    torch.get_num_threads = _get_num_threads


def _set_num_threads(count: int) -> None:
    """Set the number of threads that samebits' kernels use."""
    sb.set_num_threads(count)


def _get_num_threads() -> int:
    """The number of threads that samebits' kernels use."""
    return sb.get_num_threads()


def _redirect_compile() -> None:
    from samebits.torch import compile_graph

    compat.replace_backends(compile_graph)
    after_import(compat.DYNAMO, _capture.install)
    after_import(compat.INDUCTOR_LOWERING.partition(":")[0], _refuse_inductor)
    if compat.DYNAMO in sys.modules:
        torch.compiler.reset()  # what was compiled before holds Inductor's kernels


def _refuse_inductor() -> None:
    def refuse(*_args: Any, **_kwargs: Any) -> None:
        raise UnsupportedOpError("samebits does not cover the kernels that Inductor generates; use torch.compile")

    compat.replace(compat.INDUCTOR_LOWERING, refuse)
