"""Makes a PyTorch before 2.16 round a Python float to float16 or bfloat16 once, and not by way of float32."""

import functools
import math
from typing import Any

import torch

import samebits
from samebits.torch import compat
from samebits.torch.dispatch._kernels import Kernel, original_kernel

_HALVES = {torch.float16: samebits.float16, torch.bfloat16: samebits.bfloat16}
_STORING = """
    fill_.Scalar index_fill_.int_Scalar masked_fill_.Scalar scalar_tensor scatter.value scatter_.value scatter.value_out
"""


def _rounded(value: Any, dtype: Any) -> Any:
    """A number that overflows stays as it is, for PyTorch's error."""
    if dtype not in _HALVES or not isinstance(value, float):
        return value
    near = samebits.tensor(value, dtype=_HALVES[dtype], device="cpu").item()
    return near if math.isfinite(near) else value


def _kernel(name: str) -> Kernel:
    original = original_kernel(f"aten::{name}")

    def store(*args: Any, **kwargs: Any) -> Any:
        dtype = args[0].dtype if isinstance(args[0], torch.Tensor) else kwargs.get("dtype") or torch.get_default_dtype()
        return original(*args[:-1], _rounded(args[-1], dtype), **kwargs)

    return compat.skip_frames(store, callees=True)


def _from_data(make: Kernel) -> Kernel:
    @functools.wraps(make)
    def through_float64(data: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("dtype") not in _HALVES or not isinstance(data, float | list | tuple):
            return make(data, *args, **kwargs)
        wide = make(data, *args, **kwargs | {"dtype": torch.float64, "requires_grad": False})
        return wide.to(kwargs["dtype"]).requires_grad_(kwargs.get("requires_grad", False))

    return through_float64


def _set_item(x: Any, index: Any, value: Any) -> None:
    compat.set_item(x, index, _rounded(value, x.dtype) if type(value) is float else value)


def install(library: Any) -> None:
    for name in _STORING.split():
        library.impl(name, _kernel(name), "CPU", allow_override=True)
    compat.replace_builtin("tensor", _from_data(torch.tensor))
    torch.Tensor.__setitem__ = _set_item
