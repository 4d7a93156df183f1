"""Reaches eager tensors and variables below TensorFlow's Python layer, unseen by tapes, callbacks and seeds."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.eager import execute as eager_execute

Tensor = Any

_WITHOUT_ELEMENTS = (tf.resource, tf.variant)
_TRACED_DTYPES = frozenset(
    ["bool", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
)


def execute(op: str, inputs: Sequence[Tensor], outputs: int = 1, **attributes: object) -> list[Tensor]:
    flat = tuple(item for pair in attributes.items() for item in pair)
    return list(eager_execute.quick_execute(op, outputs, list(inputs), flat or None, context.context()) or ())


def is_eager(value: object) -> bool:
    return isinstance(value, tf.__internal__.EagerTensor)


def has_elements(tensor: Tensor) -> bool:
    return tensor.dtype not in _WITHOUT_ELEMENTS


def _array(tensor: Tensor) -> Any:
    return np.asarray(tensor._numpy_internal(), dtype=object if tensor.dtype == tf.string else None)


def buffer(tensor: Tensor) -> memoryview:
    """What TensorFlow itself gives for `memoryview(tensor)`."""
    return memoryview(_array(tensor)).toreadonly()


def elements(tensor: Tensor) -> Any:
    """An array, which may share the tensor's memory. Strings and types that traces lack come as their bytes."""
    array = _array(tensor)
    if tensor.dtype == tf.string:
        return np.frombuffer(b"".join(len(text).to_bytes(8, "little") + text for text in array.flat), np.uint8)
    return array if array.dtype.name in _TRACED_DTYPES else np.frombuffer(array.tobytes(), np.uint8)


def unwrapped(source: Any) -> Tensor:
    """A variable's handle; a tensor as it is."""
    if isinstance(source, keras.Variable):
        source = source._value  # None until it is built
    return getattr(source, "_primary", source).handle if isinstance(source, tf.Variable) else source


def variable_dtype(handle: Tensor) -> int | None:
    """None unless it is the handle of a variable."""
    data = getattr(handle, "_handle_data", None) if handle.dtype == tf.resource else None
    return int(data.shape_and_type[0].dtype) if data is not None and data.shape_and_type else None


def read(handle: Tensor, dtype: int) -> Tensor | None:
    """None if the variable has no value yet. A later write copies the buffer first, so the result stays as it is."""
    try:
        return execute("ReadVariableOp", [handle], dtype=dtype)[0]
    except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError):
        return None


def scratch_variable(dtype: int, value: Tensor | None) -> Tensor:
    shape = None if value is None else list(value.shape)
    [handle] = execute("VarHandleOp", [], shared_name=context.anonymous_name(), dtype=dtype, shape=shape)
    if value is not None:
        execute("AssignVariableOp", [handle, value], 0, dtype=dtype)
    return handle
