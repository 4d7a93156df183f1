"""Convolution layers."""

from __future__ import annotations

from samebits import _core
from samebits._core import Tensor
from samebits.nn import functional as F
from samebits.nn._module import Module
from samebits.nn._support import Device, DType, Ints, as_tuple, new_parameter, refuse_unsupported


class _Conv(Module):
    _rank: int
    _shown = ("in_channels", "out_channels", "kernel_size", "stride", "padding", "dilation", "groups")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        name = type(self).__name__
        refuse_unsupported(name, padding_mode=(padding_mode, "zeros"))
        if isinstance(padding, str) and padding not in ("same", "valid"):
            raise ValueError(f"{name}: expected numbers, 'same' or 'valid' as padding, got {padding!r}")
        amounts = 0 if isinstance(padding, str) else padding
        sizes = in_channels, out_channels, kernel_size, stride, amounts, dilation, groups
        try:
            shape = _core._conv_weight_shape(self._rank, *sizes, padding == "same")
        except TypeError:
            raise TypeError(f"{name}: expected integers as the sizes, got {sizes}") from None
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = tuple(shape[2:])
        self.stride, self.dilation = as_tuple(stride, self._rank), as_tuple(dilation, self._rank)
        self.padding = padding if isinstance(padding, str) else as_tuple(padding, self._rank)
        self.padding_mode = padding_mode
        self.weight = new_parameter(shape, device, dtype)
        self.register_parameter("bias", new_parameter((out_channels,), device, dtype) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _core._reset_weight_and_bias(self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"


class Conv1d(_Conv):
    _rank = 1

    def forward(self, input: Tensor) -> Tensor:
        return F.conv1d(input, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups)


class Conv2d(_Conv):
    _rank = 2

    def forward(self, input: Tensor) -> Tensor:
        return F.conv2d(input, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups)
