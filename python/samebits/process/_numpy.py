"""Gives NumPy our elementary functions, and keeps the rest of it on the code that every processor runs."""

import _imp
import contextlib
import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from samebits.process import _native, unvouched
from samebits.process.imports import after_import

_REPLACE_LOOP_BY_SIGNATURE = 30  # its place in the table of NumPy's C API for ufuncs
_FEATURE_VARIABLES = ("NPY_ENABLE_CPU_FEATURES", "NPY_DISABLE_CPU_FEATURES")


def install() -> None:
    # NumPy reads the processor's features in the first of these calls, or from version 2.3 in the second.
    vars(_imp).update(create_dynamic=_at_baseline(_imp.create_dynamic), exec_dynamic=_at_baseline(_imp.exec_dynamic))
    after_import("numpy", _take_over)


def _at_baseline(load: Callable[..., Any]) -> Callable[..., Any]:
    """The order of equal keys in `argsort` and `partition`, and complex products, differ between NumPy's builds."""

    @functools.wraps(load)
    def load_at_baseline(spec_or_module: Any, *others: Any) -> Any:
        name = getattr(spec_or_module, "__name__", None) or getattr(spec_or_module, "name", "")
        with _no_optional_features() if name.endswith("core._multiarray_umath") else contextlib.nullcontext():
            return load(spec_or_module, *others)

    return load_at_baseline


@contextlib.contextmanager
def _no_optional_features() -> Iterator[None]:
    before = {name: os.environ.pop(name) for name in _FEATURE_VARIABLES if name in os.environ}
    os.environ[_FEATURE_VARIABLES[0]] = ","  # an empty list, where an empty value would mean no choice
    try:
        yield
    finally:
        del os.environ[_FEATURE_VARIABLES[0]]
        os.environ.update(before)


def _take_over() -> None:
    numpy = sys.modules["numpy"]
    package = "numpy.core" if numpy.__version__.startswith("1.") else "numpy._core"
    core = sys.modules[f"{package}._multiarray_umath"]
    if not _replace_loops(numpy, core):
        unvouched.note(f"the elementary functions of NumPy {numpy.__version__}", "")
    if any(core.__cpu_features__.get(feature) for feature in core.__cpu_dispatch__):
        unvouched.note(
            "NumPy's sorts and its complex and float16 arithmetic, which had chosen their kernels already", ""
        )
    _watch_einsum(sys.modules[f"{package}.einsumfunc"])


def _replace_loops(numpy: Any, core: Any) -> bool:
    """Returns whether NumPy now calls our loops."""
    from ctypes import POINTER, PYFUNCTYPE, Structure, byref, c_char_p, c_int, c_void_p, cast, py_object, pythonapi

    class Ufunc(Structure):
        _fields_ = (("name", c_char_p), ("float32", c_void_p), ("float64", c_void_p))

    def keeps_payload() -> bool:
        """Our loops give one NaN, and NumPy's pass on their operand's."""
        marked = numpy.array([0x7FF8_0000_0000_0001], "uint64")
        return bool(numpy.arctanh(marked.view("float64")).view("uint64")[0] & numpy.uint64(1))

    keeps_payload()  # if this NumPy remembers the loops that it has used, the second call must show that
    table = PYFUNCTYPE(POINTER(c_void_p), py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))(
        core._UFUNC_API, None
    )
    replace = PYFUNCTYPE(c_int, py_object, c_void_p, POINTER(c_int), c_void_p)(table[_REPLACE_LOOP_BY_SIGNATURE])
    ufuncs = cast(_native.arrays().samebits_ufuncs(), POINTER(Ufunc))
    failures = 0
    for ours in itertools.takewhile(lambda ufunc: ufunc.name, (ufuncs[i] for i in itertools.count())):
        ufunc = getattr(numpy, ours.name.decode())
        for dtype in ("float32", "float64") if ours.float32 else ("float64",):
            signature = (c_int * ufunc.nargs)(*[numpy.dtype(dtype).num] * ufunc.nargs)
            failures += replace(ufunc, getattr(ours, dtype), signature, byref(c_void_p())) != 0
    return not failures and not keeps_payload()


def _watch_einsum(module: Any) -> None:
    """Its own loops, which `optimize=True` mostly avoids, fuse their multiply-adds on AArch64 only."""
    contract = module.c_einsum

    def contract_and_note(*arguments: Any, **options: Any) -> Any:
        result = contract(*arguments, **options)
        if getattr(getattr(result, "dtype", None), "kind", "") in ("f", "c") and result.base is None:
            unvouched.note("numpy.einsum across architectures")
        return result

    module.c_einsum = contract_and_note
