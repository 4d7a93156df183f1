"""Settings with which one machine stands in for others."""

import os
import platform
from pathlib import Path

HERE = Path(__file__).parent
IS_X86 = platform.machine() == "x86_64"


def on_one_processor():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


# Each is the options of `Folder.python`.
THIS = dict.fromkeys(["SAMEBITS_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "3")
OLDER = {"preexec_fn": on_one_processor, "ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}
if IS_X86:
    from numpy._core._multiarray_umath import __cpu_dispatch__

    OLDER |= {
        "OPENBLAS_CORETYPE": "Sandybridge",
        "NPY_DISABLE_CPU_FEATURES": ",".join(__cpu_dispatch__),
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F",
    }
# Without the processor's fused multiply-add, samebits' own arithmetic is too slow for more than a few products.
PORTABLE = {"SAMEBITS_ISA": "portable"}
