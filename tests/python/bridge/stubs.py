"""Tripwires on PyTorch's vectorised CPU kernels, which see a call however it was reached.

Each kernel has an exported stub whose first word, if it is not null, is called in its place.
"""

import ctypes
import re
import subprocess
from pathlib import Path

_wires = []


def set_tripwires(harmless):
    """Returns a list that gains each other kernel's name at its first call. That one call computes nothing."""
    (library,) = set(re.findall(r"/\S+/libtorch_cpu\.so", Path("/proc/self/maps").read_text()))
    symbols = subprocess.run(["nm", "-D", "--defined-only", library], capture_output=True, text=True, check=True).stdout
    handle, tripped = ctypes.CDLL(library), []
    for symbol, name in re.findall(r" B (_ZN2at6native\d+([a-z_]\w*?)_(?:stub|kernel)E)$", symbols, re.MULTILINE):
        if name not in harmless:
            word = ctypes.c_void_p.in_dll(handle, symbol)

            def trip(word=word, name=name):
                word.value = None
                tripped.append(name)

            _wires.append(ctypes.CFUNCTYPE(None)(trip))
            word.value = ctypes.cast(_wires[-1], ctypes.c_void_p).value
    return tripped
