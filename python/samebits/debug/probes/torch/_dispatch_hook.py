"""Hands each op to the recorder below autograd, without changing which kernels run.

A TorchDispatchMode would not do: while one is active, PyTorch takes other paths through matmul, prod's gradient,
svdvals, attention and more, and so gives other bits. The hook is a Python kernel for each op at a dispatch key, which a
thread switches on by including that key.

PyTorch has no unused key between autograd and the back ends, so the hook shares `Negative`. Only lazily negated views,
such as `z.conj().imag`, carry that key, and the hook does for those what PyTorch's fallback would.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from samebits.debug.probes.torch._calls import bind, tensors_within
from samebits.debug.probes.torch._overloads import Overload, forget_overload, overload_named
from samebits.debug.probes.torch._patches import Function, Patches, skip_dynamo_recursively
from samebits.torch._overriding import quietly

RECORDING_KEY = torch._C.DispatchKey.Negative  # a thread includes it while its ops are recorded
# Takes an op, a function that runs it on the arguments, and the arguments. The hook is off for the length of the call.
Handler = Callable[[Overload, Function, tuple[Any, ...], dict[str, Any]], Any]

_C = torch._C
_KEYS_BELOW = _C._dispatch_keyset_full_after(RECORDING_KEY)
_FUNCTORCH_KEY = _C.DispatchKey.FuncTorchDynamicLayerBackMode
# PyTorch excludes it while `torch.tensor` fills new memory through its address. The last op, lift_fresh, is enough.
_CONSTRUCTION_KEY = _C._dispatch_key_parse("DeferredInit")
# These change neither memory nor layout. Parameter() and as_subclass() need their results never to have met Python.
_IGNORED_OPS = frozenset({"aten::detach", "aten::detach_", "aten::alias"})
_IGNORED_NAMESPACES = frozenset({"profiler", "prims"})


def is_recording_ops() -> bool:
    return bool(torch._C._dispatch_tls_is_dispatch_key_included(RECORDING_KEY))


def enable_hook(on: bool) -> None:
    """Starts or stops recording the ops of the calling thread."""
    _C._dispatch_tls_set_dispatch_key_included(RECORDING_KEY, on)


class DispatchHook:
    """Registers one kernel for each op. A single fallback would be shorter, but fails on tensor subclasses."""

    def __init__(self) -> None:
        self._handler: Handler | None = None
        self._libraries: dict[str, Any] = {}  # the kernels last as long as these
        self._hooked: set[str] = set()

    def connect(self, handler: Handler, patches: Patches) -> None:
        """Prepares for `enable_hook(True)`, until the patches are undone. Raises if that would change the program."""
        tensor = torch.empty(0)
        with _C._IncludeDispatchKeyGuard(RECORDING_KEY):
            if _C._dispatch_isTensorSubclassLike(tensor):  # PyTorch takes its other paths when this is true
                raise RuntimeError("this PyTorch would run other kernels, with other bits, while it is recorded")
        with quietly():
            for name in _C._dispatch_get_all_op_names():
                self._hook_op(name)
        patches.wrap(torch._ops.OpOverloadPacket, "__init__", self._hooking_new_ops)
        self._handler = handler
        patches.on_undo(lambda: setattr(self, "_handler", None))

    def _hooking_new_ops(self, initialise: Function) -> Function:
        def wrapper(packet: Any, *args: Any, **kwargs: Any) -> None:
            initialise(packet, *args, **kwargs)
            self._hook_packet(packet)

        return wrapper

    @skip_dynamo_recursively
    def _hook_packet(self, packet: Any) -> None:
        base = packet._qualified_op_name
        if not base.startswith("aten::"):
            for name in (f"{base}.{suffix}" if suffix else base for suffix in packet._overload_names):
                if _C._dispatch_has_kernel(name):
                    forget_overload(name)  # it may have been defined anew
                    self._hook_op(name)

    def _hook_op(self, name: str) -> None:
        namespace = name.partition("::")[0]
        if name in self._hooked or name in _IGNORED_OPS or namespace in _IGNORED_NAMESPACES:
            return
        takes_negated = _C._dispatch_has_kernel_for_dispatch_key(name, RECORDING_KEY)
        if takes_negated and not _C._dispatch_kernel_for_dispatch_key_is_fallthrough(name, RECORDING_KEY):
            raise RuntimeError(f"recording would replace the kernel that {name} has for negated views")
        self._hooked.add(name)
        if namespace not in self._libraries:
            self._libraries[namespace] = _C._dispatch_library("IMPL", namespace, "")
        self._libraries[namespace].impl(name, RECORDING_KEY, functools.partial(self._kernel, name, takes_negated), True)

    @skip_dynamo_recursively
    def _kernel(self, name: str, takes_negated: bool, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        handler, overload, keys = self._handler, overload_named(name), keys & _KEYS_BELOW
        with _C.DisableTorchFunction():
            # torch.func calls the op again on the tensors that it has wrapped, and a composite op calls its parts.
            is_passed_on = keys.has(_FUNCTORCH_KEY) or overload.decomposes()
            run: Function = functools.partial(overload.run_from if is_passed_on else overload.run_below, keys)
            if not (takes_negated or overload.makes_view) and _has_negated(args, kwargs):
                run = functools.partial(_run_on_copies, overload, run)
            if handler is None or is_passed_on or not is_recording_ops():
                return run(*args, **kwargs)
            enable_hook(False)
            try:
                if _C._dispatch_tls_is_dispatch_key_excluded(_CONSTRUCTION_KEY):
                    return run(*args, **kwargs)
                return handler(overload, run, args, kwargs)
            finally:
                enable_hook(True)


def _has_negated(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return any(tensor.is_neg() for tensor in tensors_within((*args, *kwargs.values())))


def _run_on_copies(overload: Overload, run: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Gives the op a plain copy of each negated view, and writes back those that it changes."""
    written: list[tuple[Any, Any]] = []

    def plain(value: Any, is_written: bool) -> Any:
        if isinstance(value, list):
            return [plain(item, is_written) for item in value]
        if not (isinstance(value, torch.Tensor) and value.is_neg()):
            return value
        copy = value.clone()
        if is_written:
            written.append((value, copy))
        return copy

    values = [plain(value, argument.is_written) for argument, value in bind(overload, args, kwargs)]
    result = run(*values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True)))
    for view, copy in written:
        (view if view.shape == copy.shape else view.resize_(copy.shape)).copy_(copy)
    views = {id(copy): view for view, copy in written}
    if isinstance(result, tuple):
        return tuple(views.get(id(item), item) for item in result)
    return views.get(id(result), result)


@functools.cache
def shared_hook() -> DispatchHook:
    """Its kernels stay registered, so every recording in a process shares it."""
    return DispatchHook()
