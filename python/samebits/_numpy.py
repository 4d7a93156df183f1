"""NumPy, imported on first use.

Its BLAS reads variables such as MKL_CBWR once, on loading. A script that sets them before its imports must get the
same bits under a samebits command, which has imported this package first.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = ["np"]

if TYPE_CHECKING:
    import numpy as np
else:

    class _NumPy:
        def __getattr__(self, name):
            if name.startswith("__"):  # tools that inspect every global are no reason to load it
                raise AttributeError(name)
            return vars(self).setdefault(name, getattr(importlib.import_module("numpy"), name))

    np = _NumPy()
