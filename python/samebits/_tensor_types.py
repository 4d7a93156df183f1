"""PyTorch's older spelling of a dtype on the CPU: `LongTensor([1, 2])`, `isinstance(x, LongTensor)`, `x.type(...)`."""

from __future__ import annotations

import functools
import numbers
from typing import Any, ClassVar

from samebits import _core, _types
from samebits._core import Tensor


class _TensorType(type):
    dtype: _types.dtype

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and instance.dtype is cls.dtype and instance.is_cpu


class _TypedTensor(metaclass=_TensorType):
    """Calling one makes a plain tensor: from a sequence or an array, or of zeros from sizes."""

    dtype: ClassVar[_types.dtype]

    def __new__(cls, *data: Any) -> Tensor:  # type: ignore[misc]
        if len(data) == 1 and isinstance(data[0], Tensor):
            if not isinstance(data[0], cls):
                raise TypeError(
                    f"{cls.__name__}: expected a tensor of {cls.dtype} on the CPU, got {data[0].dtype} on "
                    f"{data[0].device}; convert it with to()"
                )
            return Tensor.view(data[0], Tensor.size(data[0]))
        if len(data) == 1 and isinstance(data[0], _types.Size):
            return _core.zeros(data[0], dtype=cls.dtype, device="cpu")
        if all(isinstance(size, numbers.Integral) and not isinstance(size, bool) for size in data):
            return _core.zeros(data or (0,), dtype=cls.dtype, device="cpu")
        if len(data) > 1 or isinstance(data[0], numbers.Number):
            kinds = ", ".join(type(item).__name__ for item in data)
            raise TypeError(f"{cls.__name__}: expected a tensor, a sequence or sizes, got {kinds}")
        return _core.tensor(data[0], dtype=cls.dtype, device="cpu")


class BoolTensor(_TypedTensor):
    dtype = _types.bool


class ByteTensor(_TypedTensor):
    dtype = _types.uint8


class IntTensor(_TypedTensor):
    dtype = _types.int32


class LongTensor(_TypedTensor):
    dtype = _types.int64


class HalfTensor(_TypedTensor):
    dtype = _types.float16


class BFloat16Tensor(_TypedTensor):
    dtype = _types.bfloat16


class FloatTensor(_TypedTensor):
    dtype = _types.float32


class DoubleTensor(_TypedTensor):
    dtype = _types.float64


_convert = Tensor.type


@functools.wraps(_convert)
def _convert_to_dtype_or_tensor_type(self: Tensor, dtype: Any) -> Tensor:
    return self.to("cpu", dtype.dtype) if isinstance(dtype, _TensorType) else _convert(self, dtype)


Tensor.type = _convert_to_dtype_or_tensor_type  # type: ignore[method-assign]
