"""Gives ops samebits' own derivative where the formula that PyTorch composes has changed between its versions,
or depends on strides.
"""

from typing import Any

import torch

from samebits.torch import compat
from samebits.torch.dispatch._custom_ops import Pointwise
from samebits.torch.dispatch._kernels import Kernel

_ALWAYS = "log10 log10_ special_log_ndtr"
# From 2.16 on, PyTorch shares the gradient of a tie as samebits does, and these only choose and halve.
_BEFORE_2_16 = """
    clamp clamp_ clamp.Tensor clamp_.Tensor clamp_min clamp_min_ clamp_min.Tensor clamp_min_.Tensor
    clamp_max clamp_max_ clamp_max.Tensor clamp_max_.Tensor fmax fmin
"""
_FROM_LU_FACTORS = "_linalg_solve_ex _linalg_det _linalg_slogdet"


def _kernel(name: str) -> Kernel:
    original = compat.registered_kernel(f"aten::{name}", "AutogradCPU")
    functional = name.replace("_.", ".").removesuffix("_")

    def differentiable(keys: Any, x: Any, *others: Any) -> Any:
        is_wanted = torch.is_grad_enabled() and any(getattr(y, "requires_grad", False) for y in (x, *others))
        if not is_wanted or compat.are_transforms_active():
            return original(keys, x, *others)
        if functional == name:
            return Pointwise.apply(name, x, *others)
        result = Pointwise.apply(functional, x.clone(), *others)
        if result.shape != x.shape or not torch.can_cast(result.dtype, x.dtype):
            return original(keys, x, *others)  # for its error
        return x.copy_(result)

    return compat.skip_frames(differentiable, callees=True)


def _by_columns(name: str) -> Kernel:
    """PyTorch's derivatives take the saved LU factors of a contiguous matrix for those of its transpose, in some
    versions. Ours are always the matrix's own, so the op never gets a contiguous one."""
    original = compat.registered_kernel(f"aten::{name}", "AutogradCPU")

    def rearranged(keys: Any, a: Any, *others: Any, **options: Any) -> Any:
        return original(keys, a.mT.contiguous().mT if a.dim() >= 2 else a, *others, **options)

    return compat.skip_frames(rearranged, callees=True)


def register(library: Any) -> None:
    for name in (_ALWAYS + _BEFORE_2_16 if compat.VERSION < (2, 16) else _ALWAYS).split():
        library.impl(name, _kernel(name), "AutogradCPU", with_keyset=True, allow_override=True)
    for name in _FROM_LU_FACTORS.split():
        library.impl(name, _by_columns(name), "AutogradCPU", with_keyset=True, allow_override=True)
