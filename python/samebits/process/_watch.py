"""Notes the first call of compiled functions that samebits cannot vouch for, wherever the call comes from."""

import ctypes
import functools

from samebits.process import _native, unvouched

_Callback = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)


class _Watch(ctypes.Structure):
    """As in python/native/arrays/watching.cpp."""

    _fields_ = (
        ("schedule", ctypes.c_void_p),
        ("on_first_call", _Callback),
        ("get_threads", ctypes.c_void_p),
        ("set_threads", ctypes.c_void_p),
        ("was_called", ctypes.c_int),
    )


@functools.cache
def _watch(what: str, get_threads: int | None, set_threads: int | None) -> _Watch:
    def on_first_call(_argument: int) -> int:  # in the main thread, as soon as it runs Python code again
        unvouched.note(what)
        return 0

    watch = _Watch(_native.address("", "Py_AddPendingCall"), _Callback(on_first_call), get_threads, set_threads)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(watch))  # compiled code may use it while the interpreter shuts down
    return watch


@functools.cache
def watched(function: int, what: str, get_threads: int | None = None, set_threads: int | None = None) -> int:
    """The address of a stand-in for `function` that notes `what`. Given OpenBLAS's functions, it keeps one thread."""
    watch = _watch(what, get_threads, set_threads)
    stand_in: int | None = _native.arrays().samebits_watch(function, ctypes.addressof(watch))
    if stand_in is None:
        unvouched.note(what)
    return stand_in or function
