"""Pins BLAS and LAPACK. The real products are ours, and the rest runs OpenBLAS's oldest kernels on one thread."""

import functools
import os
import re
from collections.abc import Iterable

from samebits.process import _native

# Every processor that NumPy runs on has these, and their blocking does not depend on the size of a cache.
_CORE = "Nehalem" if os.uname().machine == "x86_64" else "armv8"
VARIABLES = {"OPENBLAS_CORETYPE": _CORE, "OPENBLAS_NUM_THREADS": "1"}

_LIBRARY = r"lib(scipy_)?(openblas|c?blas|lapack|flexiblas|blis|mkl_)"
_ROUTINE = r"(?:scipy_)?(?:cblas_(\w+?)|LAPACKE_\w+?|([a-z]\w*?)_)(_?64_)?"


def is_library(path: str) -> bool:
    return re.match(_LIBRARY, os.path.basename(path)) is not None


def replacements(path: str, names: Iterable[str], libraries: list[str]) -> dict[str, int]:
    """For each routine of `libraries` among the names that `path` imports, the function to call in its place."""
    from samebits.process._watch import watched

    found = {}
    for match in filter(None, map(re.compile(_ROUTINE).fullmatch, names)):
        name, in_c, in_fortran, has_64_bit_integers = match[0], *match.groups()
        routine = _native.address(path, name)
        library = next((library for library in libraries if _native.address(library, name) == routine), None)
        if routine is None or library is None or _native.address("libc.so.6", name):
            continue
        ours = _native.arrays().samebits_blas_routine(
            (in_c or in_fortran or "").encode(), in_c is None, bool(has_64_bit_integers)
        )
        found[name] = (
            ours
            if ours and (has_64_bit_integers or _has_32_bit_integers(library))
            else watched(routine, *_pin(library))
        )
    return found


def openblas_function(library: str, name: str) -> int | None:
    names = (f"{prefix}openblas_{name}{suffix}" for prefix in ("", "scipy_") for suffix in ("", "64_"))
    return next(filter(None, (_native.address(library, name) for name in names)), None)


def openblas_text(library: str, name: str) -> str:
    import ctypes

    function = openblas_function(library, name)
    return ctypes.CFUNCTYPE(ctypes.c_char_p)(function)().decode() if function else ""


def _has_32_bit_integers(library: str) -> bool:
    """Names without a suffix do not tell. Other libraries than OpenBLAS have that size unless their name says so."""
    return "USE64BITINT" not in openblas_text(library, "get_config") and not re.search(
        "ilp64|64[._]", os.path.basename(library)
    )


@functools.cache
def _pin(library: str) -> tuple[str, int | None, int | None]:
    """What to say of a call into the library, and OpenBLAS's functions that get and set its number of threads."""
    import ctypes

    def has_our_kernels() -> bool:
        return openblas_text(library, "get_corename").lower() == _CORE.lower()

    get_threads, set_threads = (openblas_function(library, f"{verb}_num_threads") for verb in ("get", "set"))
    if get_threads and set_threads:
        ctypes.CFUNCTYPE(None, ctypes.c_int)(set_threads)(1)
        steps = [_native.address(library, f"gotoblas_dynamic_{step}") for step in ("quit", "init")]
        if not has_our_kernels() and all(steps):  # it was loaded before `enable`, and can choose again
            for step in filter(None, steps):
                ctypes.PYFUNCTYPE(None)(step)()
        if has_our_kernels():
            return "BLAS or LAPACK across architectures", get_threads, set_threads
    return f"BLAS or LAPACK in {os.path.basename(library)} across processors", set_threads and get_threads, set_threads
