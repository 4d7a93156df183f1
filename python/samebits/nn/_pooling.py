"""Pooling layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from samebits._core import Tensor
from samebits.nn import functional as F
from samebits.nn._module import Module
from samebits.nn._support import Ints


class _MaxPool(Module):
    _pool: Callable[..., Any]
    _shown = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation = padding, dilation
        self.return_indices, self.ceil_mode = return_indices, ceil_mode

    def forward(self, input: Tensor) -> Any:
        return self._pool(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        )


class MaxPool1d(_MaxPool):
    _pool = staticmethod(F.max_pool1d)


class MaxPool2d(_MaxPool):
    _pool = staticmethod(F.max_pool2d)


class MaxPool3d(_MaxPool):
    _pool = staticmethod(F.max_pool3d)


class _AvgPool(Module):
    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode, self.count_include_pad = padding, ceil_mode, count_include_pad


class AvgPool1d(_AvgPool):
    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool1d(input, self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad)


class _DividingAvgPool(_AvgPool):
    _pool: Callable[..., Tensor]

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return self._pool(input, *window, self.ceil_mode, self.count_include_pad, self.divisor_override)


class AvgPool2d(_DividingAvgPool):
    _pool = staticmethod(F.avg_pool2d)


class AvgPool3d(_DividingAvgPool):
    _pool = staticmethod(F.avg_pool3d)


class _AdaptivePool(Module):
    _pool: Callable[..., Any]
    _shown = ("output_size",)

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        super().__init__()
        self.output_size = output_size

    def _size_for(self, input: Tensor) -> Ints:
        """None keeps a size."""
        if not isinstance(self.output_size, Sequence):
            return self.output_size
        sizes = enumerate(self.output_size, -len(self.output_size))
        return [input.size(dim) if size is None else size for dim, size in sizes]


class _AdaptiveAvgPool(_AdaptivePool):
    def forward(self, input: Tensor) -> Tensor:
        result: Tensor = self._pool(input, self._size_for(input))
        return result


class _AdaptiveMaxPool(_AdaptivePool):
    def __init__(self, output_size: int | Sequence[int | None], return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> Any:
        return self._pool(input, self._size_for(input), self.return_indices)


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    _pool = staticmethod(F.adaptive_avg_pool1d)


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    _pool = staticmethod(F.adaptive_avg_pool2d)


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    _pool = staticmethod(F.adaptive_avg_pool3d)


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    _pool = staticmethod(F.adaptive_max_pool1d)


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    _pool = staticmethod(F.adaptive_max_pool2d)


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    _pool = staticmethod(F.adaptive_max_pool3d)


class _FractionalMaxPool(Module):
    """`output_size` is required, since `output_ratio` is not supported."""

    _pool: Callable[..., Any]
    _shown = ("kernel_size", "output_size")

    def __init__(self, kernel_size: Ints, output_size: Ints, *, return_indices: bool = False) -> None:
        super().__init__()
        self.kernel_size, self.output_size, self.return_indices = kernel_size, output_size, return_indices

    def forward(self, input: Tensor) -> Any:
        return self._pool(input, self.kernel_size, self.output_size, return_indices=self.return_indices)


class FractionalMaxPool2d(_FractionalMaxPool):
    _pool = staticmethod(F.fractional_max_pool2d)


class FractionalMaxPool3d(_FractionalMaxPool):
    _pool = staticmethod(F.fractional_max_pool3d)
