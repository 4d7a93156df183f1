"""Which code the libraries around a script chose here. By it `samebits check` tells that a setting applied."""

import ctypes
import hashlib
import os
import sys

from samebits.process import _blas, _native


def made() -> dict[str, str]:
    """A library that was not loaded has no entry."""
    choices = {"processors": str(len(os.sched_getaffinity(0))), "C math library": _fingerprint_of_math()}
    if core := sys.modules.get("numpy._core._multiarray_umath") or sys.modules.get("numpy.core._multiarray_umath"):
        choices["NumPy kernels"] = ",".join(name for name in core.__cpu_dispatch__ if core.__cpu_features__.get(name))
    for library in filter(_blas.is_library, _native.loaded_libraries() if _native.is_built() else ()):
        if get_threads := _blas.openblas_function(library, "get_num_threads"):
            choices["OpenBLAS kernels"] = _blas.openblas_text(library, "get_corename")
            choices["OpenBLAS threads"] = str(ctypes.CFUNCTYPE(ctypes.c_int)(get_threads)())
            break
    return choices


def _fingerprint_of_math() -> str:
    """glibc does not say which build of a function it chose, but about one result in a thousand shows it."""
    system = ctypes.CDLL("libm.so.6")
    functions = [ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)((name, system)) for name in ("exp", "cos")]
    results = (ctypes.c_double * 10_000)(*(function(i / 77) for function in functions for i in range(5000)))
    return hashlib.sha256(results).hexdigest()[:8]
