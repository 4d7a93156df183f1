"""Replacing one of PyTorch's kernels, which both the bridge and the recorder do."""

import contextlib
import warnings
from collections.abc import Iterator


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Hides the warning that PyTorch gives when a kernel is replaced."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="(?s).*Overriding a previously registered kernel")
        yield
