"""What the checks of devices share."""

import contextlib
import types

import samebits
from cuda_stand_in import count

CPU, GPU = samebits.device("cpu"), samebits.device("cuda:0")
CALLS = {"launches": "cuLaunchKernel", "uploads": "cuMemcpyHtoDAsync_v2", "downloads": "cuMemcpyDtoHAsync_v2"}


@contextlib.contextmanager
def traffic():
    """After the block, what it asked of the driver."""
    before = {name: count(symbol) for name, symbol in CALLS.items()}
    seen = types.SimpleNamespace()
    yield seen
    vars(seen).update({name: count(symbol) - before[name] for name, symbol in CALLS.items()})
