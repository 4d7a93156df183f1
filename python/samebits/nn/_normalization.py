"""Normalisation layers."""

from __future__ import annotations

from collections.abc import Sequence

from samebits import _core, _types
from samebits._core import Tensor
from samebits.nn import functional as F
from samebits.nn import init
from samebits.nn._module import Module
from samebits.nn._support import Device, DType, Ints, as_tuple, new_parameter


class _Norm(Module):
    """Holds an optional weight, which starts as ones, and an optional bias, which starts as zeros."""

    def __init__(self, shape: Sequence[int], weight: bool, bias: bool, device: Device, dtype: DType) -> None:
        super().__init__()
        self.register_parameter("weight", new_parameter(shape, device, dtype) if weight else None)
        self.register_parameter("bias", new_parameter(shape, device, dtype) if weight and bias else None)
        _Norm.reset_parameters(self)

    def reset_parameters(self) -> None:
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)


class LayerNorm(_Norm):
    _shown = ("normalized_shape", "eps", "elementwise_affine")

    def __init__(
        self,
        normalized_shape: Ints,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        shape = as_tuple(normalized_shape, 1)
        super().__init__(shape, elementwise_affine, bias, device, dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Norm):
    _shown = ("normalized_shape", "eps", "elementwise_affine")

    def __init__(
        self,
        normalized_shape: Ints,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        shape = as_tuple(normalized_shape, 1)
        super().__init__(shape, elementwise_affine, False, device, dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return F.rms_norm(input, self.normalized_shape, self.weight, self.eps)


class GroupNorm(_Norm):
    _shown = ("num_groups", "num_channels", "eps", "affine")

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        _core._check_groups_divide(num_groups, num_channels)
        super().__init__((num_channels,), affine, True, device, dtype)
        self.num_groups, self.num_channels, self.eps, self.affine = num_groups, num_channels, eps, affine

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class _BatchNorm(_Norm):
    _rank: int
    _shown = ("num_features", "eps", "momentum", "affine", "track_running_stats")

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__((num_features,), affine, True, device, dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        statistics = {
            "running_mean": _core.zeros(num_features, device=device, dtype=dtype),
            "running_var": _core.ones(num_features, device=device, dtype=dtype),
            "num_batches_tracked": _core.zeros((), device=device, dtype=_types.int64),
        }
        for name, start in statistics.items():
            self.register_buffer(name, start if track_running_stats else None)

    def reset_running_stats(self) -> None:
        if self.track_running_stats:
            init.zeros_(self.running_mean)
            init.ones_(self.running_var)
            init.zeros_(self.num_batches_tracked)

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        # Switching tracking off later freezes the statistics, which evaluation still uses.
        frozen = self.training and not self.track_running_stats
        mean, var, count = [None] * 3 if frozen else [self.running_mean, self.running_var, self.num_batches_tracked]
        return _core._batch_norm_layer(
            self._rank, input, mean, var, count, self.weight, self.bias, self.training, self.momentum, self.eps
        )


class BatchNorm1d(_BatchNorm):
    _rank = 1


class BatchNorm2d(_BatchNorm):
    _rank = 2
