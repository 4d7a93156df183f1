"""The values that leave TensorFlow for the program, which are the run's outputs."""

import os
import re
import sys
from types import FrameType
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from samebits.debug.probes._common import describe_numpy
from samebits.debug.probes.keras import _locations, _tensors
from samebits.debug.probes.keras._dataflow import Phase, Role, Value, known
from samebits.debug.probes.keras._hooks import Function, here
from samebits.debug.probes.keras._recording import Recording
from samebits.debug.probes.keras._signatures import Signature

_FRAMEWORKS = tuple(os.path.join(os.path.dirname(module.__file__), "") for module in (tf, keras))
_OWN_FOLDER = os.path.join(os.path.dirname(__file__), "")
# The frameworks' functions that only pass a read on. Under any other, it is the framework that reads.
_READERS = re.compile(
    "_?numpy|__(array|bool|complex|float|format|index|int|repr|str)__|(numpy|value)_text|convert_to_numpy|get_weights"
    "|<listcomp>|error_handler"
)


def install(recording: Recording) -> None:
    from tensorflow.python.framework import ops

    def read(original: Function, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        with recording.hooks.paused():  # one way of reading may use another
            result = original(tensor, *args, **kwargs)
        if _is_for_the_program(sys._getframe()) and recording.hooks.watching:
            record_outputs(recording, tensor)
        return result

    def call_model(original: Function, model: Any, *args: Any, **kwargs: Any) -> Any:
        """A tensor's memory can be read unseen, so what a model gives outside of training counts as read."""
        result = original(model, *args, **kwargs)
        if not _locations.open_scopes() and _is_for_the_program(sys._getframe()) and is_final(recording):
            record_outputs(recording, result)
        return result

    recording.hooks.wrap(ops._EagerTensorBase, "_numpy", read)
    recording.hooks.wrap(keras.ops, "convert_to_numpy", read)
    # NumPy reads through the buffer protocol. TensorFlow's slot cannot be wrapped, and Python 3.11 ignores this one.
    ops.EagerTensor.__buffer__ = recording.hooks.wrapped(lambda tensor, _flags: _tensors.buffer(tensor), read)
    recording.hooks.wrap(keras.Model, "__call__", call_model)


def is_final(recording: Recording) -> bool:
    """Whether a result goes to the program now, rather than on to a gradient or to more of Keras's work."""
    from tensorflow.python.eager import record

    is_inner = recording.activity.delivers_results or record.could_possibly_record()
    return bool(tf.executing_eagerly()) and recording.hooks.watching and not is_inner


def record_outputs(recording: Recording, structure: Any) -> None:
    """The tensors and arrays in it."""
    flow, writer = recording.flow, recording.writer
    with recording.hooks.shielded("a value that the program read"):
        site = here()
        for item in keras.tree.flatten(structure):
            if _tensors.is_eager(item) and _tensors.has_elements(item):
                what = known(item)
                value = what if writer.detailed and isinstance(what, Value) else flow.describe(item)
            elif is_numeric_array(item):
                value = describe_numpy(writer, item)
            else:
                continue
            if writer.detailed and not value.id:
                if (made := flow.made_before(value)) is not None:
                    value = made
                elif flow.latest_results and (recording.activity.counts_steps or not _tensors.is_eager(item)):
                    flow.emit(Signature("result", Role.Opaque), Phase.Forward, site, flow.latest_results, [value])
                elif _tensors.is_eager(item):
                    [value] = flow.operands(item, Phase.Forward, site)
            writer.output(value, site)


def is_numeric_array(item: object) -> bool:
    return isinstance(item, np.ndarray | np.generic) and (item.dtype.kind in "biufc" or item.dtype.name == "bfloat16")


def narrowed(number: float) -> Any:
    with np.errstate(all="ignore"):
        single = np.float32(number)
    return single if float(single) == number or number != number else np.float64(number)


def _is_for_the_program(frame: FrameType | None) -> bool:
    while frame is not None:
        code = frame.f_code
        if code.co_filename.startswith(_FRAMEWORKS):
            if not _READERS.fullmatch(code.co_name):
                return False
        elif not code.co_filename.startswith(_OWN_FOLDER):
            return True
        frame = frame.f_back
    return False
