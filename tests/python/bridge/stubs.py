"""Sees which of PyTorch's vectorised CPU kernels have run, however they were reached.

Each has an exported stub whose first word is null until its first call.
"""

import ctypes
import re
import subprocess
from pathlib import Path


def kernels_that_ran():
    (library,) = set(re.findall(r"/\S+/libtorch_cpu\.so", Path("/proc/self/maps").read_text()))
    symbols = subprocess.run(["nm", "-D", "--defined-only", library], capture_output=True, text=True, check=True).stdout
    stubs = re.findall(r" [BD] (_ZN2at6native\d+(\w+?(?:_stub|_kernel)\w*)E)$", symbols, re.MULTILINE)
    assert len(stubs) > 300
    handle = ctypes.CDLL(library)
    return sorted(name for symbol, name in stubs if ctypes.c_void_p.in_dll(handle, symbol).value)
