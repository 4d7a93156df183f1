"""Runs code on the host's stand-in for a GPU, which tests/cuda/stand_in/control.h describes.

A process chooses its driver once, so tests start one of their own:

    subprocess.run([sys.executable, script], env=cuda_stand_in.environment())

There `count`, `configure`, `fail` and `rehearsed` observe and steer the stand-in.
"""

import contextlib
import ctypes
import functools
import io
import os
from pathlib import Path

HERE = Path(__file__).resolve().parent
FOLDER = HERE.parents[1] / "build" / "cuda-stand-in"
OUT_OF_MEMORY, LAUNCH_FAILED = 2, 719


def variables():
    """What to add to a process's environment. That also lets it import this module and the benchmarks' jobs."""
    assert (FOLDER / "libcuda.so.1").exists(), "the stand-in is not built: run `make test-cuda`"
    paths = {"LD_LIBRARY_PATH": FOLDER, "PYTHONPATH": f"{HERE}{os.pathsep}{HERE.parents[1] / 'benchmarks'}"}
    found = {name: os.pathsep.join(filter(None, [str(path), os.environ.get(name)])) for name, path in paths.items()}
    # A rehearsal would fail the first use's self-test, which test_cuda_first_use.py covers.
    return found | {"SAMEBITS_NVRTC": "", "SAMEBITS_CUDA_CACHE_MB": "0", "SAMEBITS_CUDA_SELFTEST": "0"}


def environment(**more):
    return os.environ | variables() | more


def is_in_use():
    return os.environ.get("LD_LIBRARY_PATH", "").startswith(str(FOLDER))


@functools.cache
def library():
    assert is_in_use(), "this process was not started with cuda_stand_in.environment()"
    loaded = ctypes.CDLL("libcuda.so.1")
    loaded.stand_in_count.restype = ctypes.c_long
    return loaded


def count(name):
    """The calls so far of a symbol such as cuLaunchKernel or cuMemcpyDtoHAsync_v2, or the live "allocations"."""
    return library().stand_in_count(name.encode())


def configure(**settings):
    for name, value in settings.items():
        library().stand_in_set(name.encode(), ctypes.c_long(value))


def fail(symbol, result=LAUNCH_FAILED, skipped=0, times=1):
    library().stand_in_fail(symbol.encode(), result, ctypes.c_long(skipped), ctypes.c_long(times))


def revive():
    """Lets later work run after a kernel has broken a rule, which a real GPU never does."""
    if is_in_use():
        configure(fault=0)


def rehearsed(jobs):
    """Calls each job with kernels that do not run, so that the host compiler then gets all of them at once.

    The jobs read nonsense, so what they raise is ignored. On a real GPU this does nothing.
    """
    if not is_in_use():
        return
    os.environ["SAMEBITS_CUDA_SELFTEST"] = "0"  # as in `variables`, for a process that was started by hand
    for job in jobs:
        # One that stopped at a check of its values gets further with the other answer.
        for answer in (1, 2):
            configure(rehearsing=answer)
            with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
                job()
                break
    configure(rehearsing=0)
