"""The two compiled libraries of python/native: a C math library, and what goes under NumPy."""

import functools
import os
from typing import Any

MATH = os.path.join(os.path.dirname(__file__), "samebits-libm.so")
ARRAYS = os.path.join(os.path.dirname(__file__), "samebits-arrays.so")


def is_built() -> bool:
    return os.path.exists(MATH) and os.path.exists(ARRAYS)


@functools.cache
def arrays() -> Any:
    from ctypes import PyDLL, c_char_p, c_int, c_void_p

    library = PyDLL(ARRAYS)
    signatures: dict[str, list[Any]] = {
        "samebits_blas_routine": [c_void_p, c_char_p, c_int, c_int],
        "samebits_ufuncs": [c_void_p],
        "samebits_libraries": [c_char_p],
        "samebits_imports": [c_char_p, c_char_p],
        "samebits_rebind": [c_int, c_char_p, c_int, c_void_p, c_void_p],
        "samebits_watch": [c_void_p, c_void_p, c_void_p],
        "dlopen": [c_void_p, c_char_p, c_int],
        "dlsym": [c_void_p, c_void_p, c_char_p],
    }
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def loaded_libraries() -> list[str]:
    """Their paths. The program's own is ""."""
    return os.fsdecode(arrays().samebits_libraries()).split("\n")[:-1]


def imported_names(path: str) -> set[str]:
    return set(os.fsdecode(arrays().samebits_imports(os.fsencode(path))).split())


@functools.cache
def _handle(path: str) -> int | None:
    handle: int | None = arrays().dlopen(os.fsencode(path) or None, os.RTLD_LAZY)
    return handle


def address(path: str, name: str) -> int | None:
    """Of a symbol of this library, or of one that it needs."""
    handle = _handle(path)
    found: int | None = handle and arrays().dlsym(handle, name.encode())
    return found


def rebind(path: str, addresses: dict[str, int]) -> bool:
    """Make a library call other functions in place of those that it imports. Returns whether that worked."""
    from ctypes import c_char_p, c_void_p

    names = sorted(addresses)
    keys = (c_char_p * len(names))(*map(str.encode, names))
    values = (c_void_p * len(names))(*(addresses[name] for name in names))
    return bool(arrays().samebits_rebind(os.fsencode(path), len(names), keys, values))
