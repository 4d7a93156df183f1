"""Notes the first call into each compiled extension of PyTorch's, whose arithmetic samebits cannot vouch for.

The ops that samebits has kernels for, which are torchvision's, get those instead.
"""

import ctypes
import functools
import importlib.machinery
import os
import sys
import types
from typing import Any

import torch

from samebits.process import unvouched
from samebits.torch import compat
from samebits.torch._overriding import quietly
from samebits.torch.dispatch import _guard
from samebits.torch.dispatch._kernels import lowered_kernel
from samebits.torch.dispatch._schemas import OVERLOADS

_TORCH = os.path.join(os.path.dirname(torch.__file__), "")
# PyTorch's own, beside those that the guard sorts. Their ops compute nothing, or call other ops.
_OWN_NAMESPACES = _guard.NAMESPACES | set(compat.PLUMBING_NAMESPACES.split()) | {"samebits"}
_KEYS = ("CPU", "CompositeExplicitAutograd", "CompositeImplicitAutograd")

_libraries: list[Any] = []  # a kernel stays registered for as long as its library lives


def _watch_op(name: str, key: str) -> None:
    original = compat.registered_kernel(name, "CPU")

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        unvouched.note(f"the extension's kernel {name}")
        return original(keys, *args, **kwargs)

    namespace, _, overload = name.partition("::")
    _libraries.append(torch.library.Library(namespace, "IMPL"))
    with quietly():
        if name in OVERLOADS:
            _libraries[-1].impl(overload, lowered_kernel(name, name, None), key, allow_override=True)
        else:
            watched = compat.skip_frames(kernel, callees=True)
            _libraries[-1].impl(overload, watched, key, with_keyset=True, allow_override=True)


def _watch_ops() -> None:
    """Those with a compiled kernel that takes tensors. A kernel in Python can only call other ops, or extensions."""
    for name in compat.all_overloads():
        if name.partition("::")[0] in _OWN_NAMESPACES:
            continue
        is_compiled = compat.compiled_kernels(name)
        key = next((key for key in _KEYS if key in is_compiled), None)
        if key and is_compiled[key] and any("Tensor" in str(x.type) for x in compat.schema_of(name).arguments):
            _watch_op(name, key)


def _is_linked_with_pytorch(path: str) -> bool:
    try:
        return not path.startswith(_TORCH) and hasattr(ctypes.CDLL(path, os.RTLD_NOLOAD), compat.SYMBOL_OF_LIBTORCH)
    except OSError:
        return False


def _watched(name: str, function: Any) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        unvouched.note(f"the extension's function {name}")
        return function(*args, **kwargs)

    return call


def _watch_module(module: types.ModuleType, *, is_new: bool) -> None:
    """Methods are not watched, nor functions that may have been imported by name, so such a module is noted at once."""
    if not _is_linked_with_pytorch(getattr(module, "__file__", None) or ""):
        return
    _watch_ops()
    for name, value in list(vars(module).items()):
        if is_new and isinstance(value, types.BuiltinFunctionType):
            setattr(module, name, _watched(f"{module.__name__}.{name}", value))
        elif not name.startswith("__") and (callable(value) or isinstance(value, types.ModuleType)):
            unvouched.note(f"the extension {module.__name__}")


def install() -> None:
    loader: Any = importlib.machinery.ExtensionFileLoader
    execute, load_library = loader.exec_module, torch.ops.load_library

    def execute_and_watch(self: Any, module: types.ModuleType) -> None:
        execute(self, module)
        _watch_module(module, is_new=True)

    @functools.wraps(load_library)
    def load_and_watch(path: Any) -> None:
        load_library(path)
        _watch_ops()

    loader.exec_module, torch.ops.load_library = execute_and_watch, load_and_watch
    _watch_ops()
    for module in list(sys.modules.values()):
        if type(module) is types.ModuleType and isinstance(vars(module).get("__loader__"), loader):
            _watch_module(module, is_new=False)
