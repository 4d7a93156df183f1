"""What a process can only be given when it starts: the seed of string hashes, and a preloaded math library."""

import os
import sys

from samebits.process import _native, environment, unvouched

_HASH_SEED = "PYTHONHASHSEED"
_OUR_HASH_SEED = "SAMEBITS_HASH_SEED"  # tells a run within a run that the user did not choose the hash seed


def export(seed: int, *, is_new_run: bool = False) -> bool:
    """Set the variables for processes that start from now on. Returns whether that changed any."""
    before = dict(os.environ)
    hash_seed = os.environ.get(_HASH_SEED)
    if not hash_seed or (is_new_run and hash_seed == os.environ.get(_OUR_HASH_SEED)):
        hash_seed = os.environ[_OUR_HASH_SEED] = str(seed % 2**32)
    environment.export_default(_HASH_SEED, hash_seed)
    if _native.is_built():
        _preload(_native.MATH)
    return before != dict(os.environ)


def _preload(path: str) -> None:
    """LD_PRELOAD has no way to quote its separators. Without it the calls are still rebound, library by library."""
    if ":" in path or ";" in path:
        return
    if " " in path:
        folder, path = os.path.split(path)
        environment.export_entry("LD_LIBRARY_PATH", folder)
    environment.export_entry("LD_PRELOAD", path)


def note_what_came_too_late() -> None:
    if not _has_fixed_hashes():
        unvouched.note("the order of sets of strings, since Python started without a fixed PYTHONHASHSEED", "")


def _has_fixed_hashes() -> bool:
    if not sys.flags.hash_randomization:
        return True
    try:
        with open("/proc/self/environ", "rb") as file:  # as it was at the start, whatever the script has set since
            variables = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
    except OSError:
        return False
    return not sys.flags.ignore_environment and variables.get(_HASH_SEED.encode(), b"").isdigit()
