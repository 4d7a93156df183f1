"""Switches the bridge on: the kernels, the settings that would go round them, and what watches the run."""

import functools
import os
import re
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
    _capture,
    _children,
    _clipping,
    _extensions,
    _gradient_order,
    _guard,
    _memory,
    _optimizer_steps,
    _refusals,
    compat,
    tally,
)
from samebits.torch._errors import UnsupportedOpError

_OLDEST = (2, 10)
_lock = threading.RLock()
is_active = False


def activate(allow: Iterable[str], seed: int | None) -> None:
    global is_active
    with _lock:
        if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < _OLDEST:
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
            torch.Tensor.__new__ = staticmethod(_new_tensor)
            _take_over_threads()
            _memory.keep_freed_pages()
            _redirect_compile()
            _extensions.install()
            if journal.current is not None and journal.current.wants_digest and outcome.is_digest_wanted:
                tally.install(journal.current)
            is_active = True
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
    torch._C._set_mkldnn_enabled(False)
    torch.backends.mha.set_fastpath_enabled(False)
    after_import("torch.backends.opt_einsum", lambda: torch.backends.opt_einsum.set_flags(False))
    torch._C._jit_set_texpr_fuser_enabled(False)
    torch._C._jit_override_can_fuse_on_cpu(False)
    torch.set_flush_denormal(False)
    torch.set_flush_denormal = _keep_denormals


def _keep_denormals(mode: bool) -> bool:
    """Answers as PyTorch does on a machine that cannot flush subnormal numbers."""
    return False


@functools.wraps(torch._C.TensorBase.__new__, assigned=())  # Dynamo checks its signature
def _new_tensor(cls: Any, *args: Any, **kwargs: Any) -> Any:
    """What a Python kernel returns is already a plain Tensor, which PyTorch refuses to turn into a subclass."""
    tensor = torch._C.TensorBase.__new__(torch.Tensor, *args, **kwargs)
    return tensor if cls is torch.Tensor else torch._C.TensorBase.as_subclass(tensor, cls)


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

    call_backend = torch._TorchCompileWrapper.__call__

    def call(wrapper: Any, graph: Any, inputs: Any, **options: Any) -> Any:
        # PyTorch traces control flow and the like through back ends of its own, which only call kernels.
        origin = getattr(wrapper.compiler_fn, "__module__", None) or ""
        if origin.startswith(("torch._dynamo.backends.debugging", "torch._higher_order_ops", "torch._dynamo.testing")):
            return call_backend(wrapper, graph, inputs, **options)
        return compile_graph(graph, inputs)

    torch._TorchCompileWrapper.__call__ = call
    torch._TorchCompileInductorWrapper.__call__ = lambda _, graph, inputs, **_options: compile_graph(graph, inputs)
    torch._TorchCompileInductorWrapper.get_compiler_config = lambda _: {}
    after_import("torch._dynamo", _capture.install)
    after_import("torch._inductor.graph", _refuse_inductor)
    if "torch._dynamo" in sys.modules:
        torch._dynamo.reset()  # what was compiled before holds Inductor's kernels


def _refuse_inductor() -> None:
    def refuse(*_args: Any, **_kwargs: Any) -> None:
        raise UnsupportedOpError("samebits does not cover the kernels that Inductor generates; use torch.compile")

    sys.modules["torch._inductor.graph"].GraphLowering.__init__ = refuse
