"""Convolution layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from samebits import _core
from samebits._core import Tensor
from samebits.nn import functional as F
from samebits.nn._module import Module
from samebits.nn._support import Device, DType, Ints, as_tuple, new_parameter, refuse_unsupported


class _Conv(Module):
    _rank: int
    _is_transposed = False
    _shown: tuple[str, ...] = ("in_channels", "out_channels", "kernel_size", "stride", "padding", "dilation", "groups")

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
        channels = (out_channels, in_channels) if self._is_transposed else (in_channels, out_channels)
        sizes = *channels, kernel_size, stride, amounts, dilation, groups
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


class Conv3d(_Conv):
    _rank = 3

    def forward(self, input: Tensor) -> Tensor:
        return F.conv3d(input, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups)


class _ConvTranspose(_Conv):
    """The adjoint of a convolution from `out_channels` to `in_channels`, whose weight it has."""

    _function: Callable[..., Tensor]
    _shown = (*_Conv._shown, "output_padding")
    _is_transposed = True
    padding: tuple[int, ...]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        if isinstance(padding, str):
            raise ValueError(f"{type(self).__name__}: expected numbers as padding, got {padding!r}")
        window = kernel_size, stride, padding, dilation
        super().__init__(in_channels, out_channels, *window, groups, bias, padding_mode, device, dtype)
        self.output_padding = as_tuple(output_padding, self._rank)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self.output_padding if output_size is None else self._padding_for(input, output_size)
        return self._function(
            input, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation
        )

    def _padding_for(self, input: Tensor, output_size: Sequence[int]) -> tuple[int, ...]:
        window = zip(
            input.shape[-self._rank :], self.kernel_size, self.stride, self.padding, self.dilation, strict=True
        )
        least = [(size - 1) * step - 2 * pad + gap * (taps - 1) + 1 for size, taps, step, pad, gap in window]
        most = [size + step - 1 for size, step in zip(least, self.stride, strict=True)]
        wanted = output_size[-self._rank :]
        if len(output_size) not in (self._rank, input.dim()) or not all(map(_is_between, least, wanted, most)):
            raise ValueError(
                f"{type(self).__name__}: expected an output_size from {least} to {most}, got {output_size}"
            )
        return tuple(size - smallest for size, smallest in zip(wanted, least, strict=True))


def _is_between(low: int, value: int, high: int) -> bool:
    return low <= value <= high


class ConvTranspose1d(_ConvTranspose):
    _rank = 1
    _function = staticmethod(F.conv_transpose1d)


class ConvTranspose2d(_ConvTranspose):
    _rank = 2
    _function = staticmethod(F.conv_transpose2d)


class ConvTranspose3d(_ConvTranspose):
    _rank = 3
    _function = staticmethod(F.conv_transpose3d)
