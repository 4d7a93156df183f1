"""Sees the batches that a compiled step draws from an iterator, without changing the step.

They are drawn just before it, and the step gets another iterator, of the same type, that holds only them.
"""

import functools
from typing import Any

import tensorflow as tf

from samebits.debug.probes.keras._tensors import Tensor, execute


class Batches:
    def __init__(self, iterator: Any) -> None:
        self.handle = iterator._iterator_resource
        self.drawn: list[list[Tensor]] = []
        self._types = [dtype.as_datatype_enum for dtype in iterator._flat_output_types]
        self._layout = {"output_types": self._types, "output_shapes": list(iterator._flat_output_shapes)}
        if tf.DeviceSpec.from_string(self.handle.device).device_type != "CPU":
            raise NotImplementedError(f"the batches are on {self.handle.device}")
        _dry_run()

    def draw(self, count: int) -> None:
        """Draws up to that many batches. An error of the input pipeline is passed on to the program."""
        try:
            for _ in range(count):
                self.drawn.append(execute("IteratorGetNext", [self.handle], len(self._types), **self._layout))
        except tf.errors.OutOfRangeError:
            pass

    def new_iterator(self) -> Tensor:
        with tf.device(self.handle.device):
            return _iterator_over(self.drawn, self._layout)


def _iterator_over(batches: list[list[Tensor]], layout: dict[str, Any]) -> Tensor:
    types, shapes = layout["output_types"], layout["output_shapes"]
    parts = [execute("TensorDataset", batch, Toutput_types=types, output_shapes=shapes)[0] for batch in batches]
    while len(parts) > 1:
        pairs = [parts[i : i + 2] for i in range(0, len(parts), 2)]
        parts = [execute("ConcatenateDataset", pair, **layout)[0] if pair[1:] else pair[0] for pair in pairs]
    [iterator] = execute("AnonymousIteratorV3", [], **layout)
    execute("MakeIterator", [parts[0], iterator], 0)
    return iterator


@functools.cache
def _dry_run() -> None:
    """A drawn batch cannot be put back, so a TensorFlow that lacks these ops must fail before the first draw."""
    layout: dict[str, Any] = {"output_types": [tf.int64.as_datatype_enum], "output_shapes": [tf.TensorShape([])]}
    with tf.device("CPU"):
        execute("IteratorGetNext", [_iterator_over([[tf.constant(0, tf.int64)]] * 2, layout)], 1, **layout)
