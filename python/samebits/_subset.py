"""The error for a name that the native API lacks, which says how to get the rest of PyTorch.

The hooks are installed at run time, where type checkers do not see them. A `__getattr__` that they saw would make
them accept any misspelt name.
"""

import functools
import sys
from typing import NoReturn

from samebits._core import Tensor

# The modules that PyTorch has too.
_MODULES = (
    "samebits",
    "samebits.autograd",
    "samebits.cuda",
    "samebits.fft",
    "samebits.func",
    "samebits.linalg",
    "samebits.nn",
    "samebits.nn.functional",
    "samebits.nn.init",
    "samebits.nn.utils",
    "samebits.optim",
    "samebits.optim.lr_scheduler",
    "samebits.special",
    "samebits.utils",
    "samebits.utils.data",
)

# PyTorch need not be installed, so nothing here can tell one of its names from a typo.
_ADVICE = (
    ". samebits' native API is a subset of PyTorch's. If PyTorch has this name, write the script with `import torch` "
    "and start it with `samebits run script.py`"
)


def _refuse(description: str, owner: object, name: str) -> NoReturn:
    advice = "" if name.startswith("_") else _ADVICE
    raise AttributeError(f"{description} has no attribute {name!r}{advice}", name=name, obj=owner)


def _missing_from_tensor(self: Tensor, name: str) -> object:
    if hasattr(type(self), name):  # a subclass's property failed, and its own error says more
        return object.__getattribute__(self, name)
    _refuse(f"{type(self).__name__!r} object", self, name)


def explain_missing_names() -> None:
    for name in _MODULES:
        module = sys.modules[name]
        vars(module)["__getattr__"] = functools.partial(_refuse, f"module {name!r}", module)
    Tensor.__getattr__ = _missing_from_tensor  # type: ignore[attr-defined]
