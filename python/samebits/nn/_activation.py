"""Activations and dropout as modules."""

from __future__ import annotations

from collections.abc import Callable

from samebits import _core
from samebits._core import Tensor
from samebits.nn import functional as F
from samebits.nn._module import Module
from samebits.nn._support import Device, DType, new_parameter
from samebits.nn.init import constant_


class _Function(Module):
    """Calls a function with the input and then the attributes that it shows."""

    _function: Callable[..., Tensor]

    def forward(self, input: Tensor) -> Tensor:
        return self._function(input, *(getattr(self, name) for name in self._shown))


class _MaybeInPlace(_Function):
    _shown: tuple[str, ...] = ("inplace",)

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace


class ReLU(_MaybeInPlace):
    _function = staticmethod(F.relu)


class ReLU6(_MaybeInPlace):
    _function = staticmethod(F.relu6)


class SiLU(_MaybeInPlace):
    _function = staticmethod(F.silu)


class Mish(_MaybeInPlace):
    _function = staticmethod(F.mish)


class SELU(_MaybeInPlace):
    _function = staticmethod(F.selu)


class Hardsigmoid(_MaybeInPlace):
    _function = staticmethod(F.hardsigmoid)


class Hardswish(_MaybeInPlace):
    _function = staticmethod(F.hardswish)


class LeakyReLU(_MaybeInPlace):
    _function = staticmethod(F.leaky_relu)
    _shown = ("negative_slope", "inplace")

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.negative_slope = negative_slope


class ELU(_MaybeInPlace):
    _function = staticmethod(F.elu)
    _shown = ("alpha", "inplace")

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha


class CELU(ELU):
    _function = staticmethod(F.celu)


class Threshold(_MaybeInPlace):
    _function = staticmethod(F.threshold)
    _shown = ("threshold", "value", "inplace")

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.threshold, self.value = threshold, value


class _Shrink(_Function):
    _shown = ("lambd",)

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd


class Hardshrink(_Shrink):
    _function = staticmethod(F.hardshrink)


class Softshrink(_Shrink):
    _function = staticmethod(F.softshrink)


class PReLU(Module):
    """A leaky ReLU that learns its slope, one for all channels or one for each."""

    _shown = ("num_parameters",)

    def __init__(self, num_parameters: int = 1, init: float = 0.25, device: Device = None, dtype: DType = None) -> None:
        super().__init__()
        self.num_parameters, self.init = num_parameters, init
        self.weight = new_parameter((num_parameters,), device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        constant_(self.weight, self.init)

    def forward(self, input: Tensor) -> Tensor:
        return F.prelu(input, self.weight)


class Hardtanh(_MaybeInPlace):
    _function = staticmethod(F.hardtanh)
    _shown = ("min_val", "max_val", "inplace")

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.min_val, self.max_val = min_val, max_val


class Sigmoid(_Function):
    _function = staticmethod(F.sigmoid)


class Tanh(_Function):
    _function = staticmethod(F.tanh)


class LogSigmoid(_Function):
    _function = staticmethod(F.logsigmoid)


class GELU(Module):
    _shown = ("approximate",)

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        return F.gelu(input, approximate=self.approximate)


class Softplus(_Function):
    _function = staticmethod(F.softplus)
    _shown = ("beta", "threshold")

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__()
        self.beta, self.threshold = beta, threshold


class _AlongDim(_Function):
    _shown = ("dim",)

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim


class Softmax(_AlongDim):
    _function = staticmethod(F.softmax)


class LogSoftmax(_AlongDim):
    _function = staticmethod(F.log_softmax)


class GLU(_AlongDim):
    _function = staticmethod(F.glu)

    def __init__(self, dim: int = -1) -> None:
        super().__init__(dim)


class _Dropout(_MaybeInPlace):
    _shown = ("p", "inplace")

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__(inplace)
        _core._check_dropout_probability(p)
        self.p = p

    def forward(self, input: Tensor) -> Tensor:
        return self._function(input, self.p, self.training, self.inplace)


class Dropout(_Dropout):
    _function = staticmethod(F.dropout)


class Dropout2d(_Dropout):
    """Drops whole channels."""

    _function = staticmethod(F.dropout2d)
