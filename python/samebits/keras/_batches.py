"""Sees the batches that a compiled step draws from an iterator, without changing the step.

They are drawn just before it, and the step gets another iterator, of the same type, that holds only them.
"""

from typing import Any

import tensorflow as tf

from samebits.keras._tensors import Tensor, execute


class Batches:
    def __init__(self, iterator: Any) -> None:
        self.handle = iterator._iterator_resource
        self.drawn: list[list[Tensor]] = []
        self._types = [dtype.as_datatype_enum for dtype in iterator._flat_output_types]
        self._layout = {"output_types": self._types, "output_shapes": list(iterator._flat_output_shapes)}

    def draw(self, count: int) -> None:
        """Up to that many. What the pipeline raises is the program's own error."""
        try:
            for _ in range(count):
                self.drawn.append(execute("IteratorGetNext", [self.handle], len(self._types), **self._layout))
        except tf.errors.OutOfRangeError:
            pass

    def new_iterator(self) -> Tensor:
        shapes = self._layout["output_shapes"]
        parts = [
            execute("TensorDataset", batch, Toutput_types=self._types, output_shapes=shapes)[0] for batch in self.drawn
        ]
        while len(parts) > 1:
            pairs = [parts[i : i + 2] for i in range(0, len(parts), 2)]
            parts = [execute("ConcatenateDataset", pair, **self._layout)[0] if pair[1:] else pair[0] for pair in pairs]
        [iterator] = execute("AnonymousIteratorV3", [], **self._layout)
        execute("MakeIterator", [parts[0], iterator], 0)
        return iterator
