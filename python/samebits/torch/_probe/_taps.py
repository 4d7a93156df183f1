"""Two ways to be handed each op below autograd. Either is switched on and off for one thread at a time.

While a TorchDispatchMode is active, PyTorch takes other paths through matmul, prod's gradient, svdvals, attention and
more, and so gives other bits. A kernel at a dispatch key of our own has no such effect. The mode is kept only for a
PyTorch in which that key is not free.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from samebits.torch._probe._overloads import Overload, forget_overload, overload_named
from samebits.torch._probe._patches import Function, Patches, wholly_uncompiled

# Takes an op, a function that runs it on the arguments, and the arguments. The tap is off for the length of the call.
Handler = Callable[[Overload, Function, tuple[Any, ...], dict[str, Any]], Any]

_C = torch._C
# It lies between autograd and the back ends. FakeTensorMode does not use it.
_KEY_NAME = "Fake"
# These change neither memory nor layout. Parameter() and as_subclass() need their results never to have met Python.
_UNTAPPED_OPS = frozenset({"aten::detach", "aten::detach_", "aten::alias"})
_UNTAPPED_NAMESPACES = frozenset({"profiler", "prims"})


class Tap(Protocol):
    caveat: str  # how it may change the program, if at all

    def connect(self, handler: Handler, patches: Patches) -> None:
        """Prepares for `switch(True)`, until the patches are undone."""

    def is_on(self) -> bool: ...

    def switch(self, on: bool) -> None: ...


class KeyTap:
    """A Python kernel for each op at the spare key. A fallback would be shorter, but fails on tensor subclasses."""

    caveat = ""

    def __init__(self, key: Any) -> None:
        self._key = key
        self._handler: Handler | None = None
        self._libraries: dict[str, Any] = {}  # the kernels last as long as these
        self._tapped: set[str] = set()
        self._fallthrough = torch.library.Library("_", "IMPL")
        self._fallthrough.fallback(torch.library.fallthrough_kernel, _KEY_NAME)

    def is_on(self) -> bool:
        return bool(_C._dispatch_tls_is_dispatch_key_included(self._key))

    def switch(self, on: bool) -> None:
        _C._dispatch_tls_set_dispatch_key_included(self._key, on)

    def connect(self, handler: Handler, patches: Patches) -> None:
        self._handler = handler
        patches.on_undo(lambda: setattr(self, "_handler", None))
        for name in _C._dispatch_get_all_op_names():
            self._tap(name)
        patches.wrap(torch._ops.OpOverloadPacket, "__init__", self._tapping_new_ops)

    def _tapping_new_ops(self, initialise: Function) -> Function:
        def wrapper(packet: Any, *args: Any, **kwargs: Any) -> None:
            initialise(packet, *args, **kwargs)
            self._tap_packet(packet)

        return wrapper

    @wholly_uncompiled
    def _tap_packet(self, packet: Any) -> None:
        base = packet._qualified_op_name
        if not base.startswith("aten::"):
            for name in (f"{base}.{suffix}" if suffix else base for suffix in packet._overload_names):
                if _C._dispatch_has_kernel(name):
                    forget_overload(name)  # it may have been defined anew
                    self._tap(name)

    def _tap(self, name: str) -> None:
        namespace = name.partition("::")[0]
        if name in self._tapped or name in _UNTAPPED_OPS or namespace in _UNTAPPED_NAMESPACES:
            return
        self._tapped.add(name)
        if namespace not in self._libraries:
            self._libraries[namespace] = _C._dispatch_library("IMPL", namespace, "")
        self._libraries[namespace].impl(name, self._key, functools.partial(self._kernel, name), True)

    @wholly_uncompiled
    def _kernel(self, name: str, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        key, handler, overload = self._key, self._handler, overload_named(name)
        run = functools.partial(overload.run_below, keys.remove(key))
        with _C.DisableTorchFunction():
            if handler is None or overload.decomposes():
                return run(*args, **kwargs)
            _C._dispatch_tls_set_dispatch_key_included(key, False)
            try:
                return handler(overload, run, args, kwargs)
            finally:
                _C._dispatch_tls_set_dispatch_key_included(key, True)


class ModeTap(TorchDispatchMode):  # type: ignore[misc]
    """A dispatch mode that stays at the bottom of the stack of modes."""

    caveat = (
        "this PyTorch can only be recorded through a dispatch mode, under which a few ops (such as matmul with a "
        "batch of one, prod's gradient, svdvals and attention's fast path) give other bits than without recording"
    )
    _handler: Handler

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the mode is off wherever dynamo runs, and skipping would import it

    def connect(self, handler: Handler, patches: Patches) -> None:
        self._handler = handler

    def is_on(self) -> bool:
        return any(_C._get_dispatch_stack_at(index) is self for index in range(_C._len_torch_dispatch_stack()))

    def switch(self, on: bool) -> None:
        if on != self.is_on():
            modes = [_C._pop_torch_dispatch_stack(None) for _ in range(_C._len_torch_dispatch_stack())]
            for mode in reversed([*modes, self] if on else [mode for mode in modes if mode is not self]):
                _C._push_on_torch_dispatch_stack(mode)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with _C.DisableTorchFunction():
            if op.name() in _UNTAPPED_OPS or op.namespace in _UNTAPPED_NAMESPACES:
                return op(*args, **kwargs or {})
            return self._handler(overload_named(op.name()), op, args, kwargs or {})


def _spare_key() -> Any:
    """The key, if it exists, nobody has a kernel there, and PyTorch's ops do not look at it."""
    try:
        key = _C._dispatch_key_parse(_KEY_NAME)
        if _C._dispatch_has_backend_fallback(key) or _C._dispatch_get_registrations_for_dispatch_key(_KEY_NAME):
            return None
    except (AttributeError, RuntimeError):
        return None
    tensor = torch.empty(0)
    with _C._IncludeDispatchKeyGuard(key):
        return None if _C._dispatch_isTensorSubclassLike(tensor) else key


@functools.cache
def best_tap() -> Tap:
    key = _spare_key()
    return ModeTap() if key is None else KeyTap(key)


def is_tapped() -> bool:
    """Whether this thread's ops are being recorded. Asking makes no tap."""
    return best_tap.cache_info().currsize > 0 and best_tap().is_on()
