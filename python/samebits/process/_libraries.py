"""Points each compiled library's calls of math and BLAS functions at ours, before Python runs its module."""

import _imp
import functools
import os
import re
import sys
from typing import Any

from samebits.process import _blas, _native, unvouched

_REAL = "exp exp2 exp10 expm1 log log2 log10 log1p cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_OTHERS = (
    "erf erfc tgamma lgamma sincos pow atan2 hypot cexp clog cpow csqrt cabs carg csin ccos ctan csinh ccosh ctanh"
)
_OURS = {"lgamma_r", "lgammaf_r"} | {name + f for name in f"{_REAL} {_OTHERS}".split() for f in ("", "f")}
_NOT_OURS = r"(ca(sin|cos|tan)h?|clog10|[jy][01n])f?"
_SYSTEM = r"(ld-linux|linux-vdso|lib(c|m|mvec)[.-]|samebits-)"

_seen: set[str] = set()


def install() -> None:
    is_preloaded = _is_math_preloaded()
    create = _imp.create_dynamic

    @functools.wraps(create)
    def create_and_rebind(spec: Any, *file: Any) -> Any:
        is_pythons = spec.name in sys.stdlib_module_names
        if not is_pythons:
            _set_variables()
        module = create(spec, *file)
        if not (is_pythons and is_preloaded):
            _rebind_new_libraries(is_preloaded)
        return module

    _set_variables()
    if not is_preloaded or "numpy" in sys.modules:
        _rebind_new_libraries(is_preloaded)
    vars(_imp).update(create_dynamic=create_and_rebind)


def _is_math_preloaded() -> bool:
    try:
        with open("/proc/self/maps", "rb") as file:
            return os.fsencode(os.path.basename(_native.MATH)) in file.read()
    except OSError:
        return False


def _set_variables() -> None:
    """OpenBLAS reads them as it loads, and the script may have changed them."""
    os.environ.update({name: value for name, value in _blas.VARIABLES.items() if os.environ.get(name) != value})


def _rebind_new_libraries(is_preloaded: bool) -> None:
    loaded = _native.loaded_libraries()
    new = [path for path in loaded if path not in _seen]
    if not new:
        return
    blas = [path for path in loaded if _blas.is_library(path)]
    for path in new:
        if not re.match(_SYSTEM, os.path.basename(path)):
            _rebind(path, [] if path in blas else blas, is_preloaded)
        _seen.add(path)


def _rebind(path: str, blas: list[str], is_preloaded: bool) -> None:
    from samebits.process._watch import watched

    names = _native.imported_names(path)
    addresses: dict[str, Any] = _blas.replacements(path, names, blas) if blas else {}
    if not is_preloaded:
        addresses |= {name: _native.address(_native.MATH, name) for name in names & _OURS}
    for name in filter(re.compile(_NOT_OURS).fullmatch, names):
        if function := _native.address("libm.so.6", name):
            addresses[name] = watched(function, f"the C library's {name}")
    if "omp_get_max_threads" in names and f"{os.sep}sklearn{os.sep}" in path:  # its sums are split by thread
        addresses["omp_get_max_threads"] = _native.address(_native.ARRAYS, "samebits_one_thread")
    if addresses and not _native.rebind(path, addresses):
        unvouched.note(f"the math functions that {os.path.basename(path or sys.executable)} calls")
