"""The batches that fit and evaluate draw, and what they and predict hand back."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from samebits.debug.probes._common import describe_numpy
from samebits.debug.probes.keras import _reads, _steps
from samebits.debug.probes.keras._dataflow import Phase, Role
from samebits.debug.probes.keras._hooks import Function, here
from samebits.debug.probes.keras._recording import Recording
from samebits.debug.probes.keras._signatures import Signature


def install(recording: Recording) -> None:
    hooks = recording.hooks

    def wrapping(attribute: str, run: Function) -> Function:
        def make(original: Function, model: Any, *args: Any, **kwargs: Any) -> Any:
            before = getattr(model, attribute, None)
            result = original(model, *args, **kwargs)
            if (function := getattr(model, attribute, None)) not in (before, None):
                wrapper = hooks.wrapped(function, lambda inner, *given: run(model, inner, *given))
                setattr(model, attribute, wrapper)
            return result

        return make

    def train(model: Any, function: Function, iterator: Any) -> Any:
        if not _is_watched(recording):
            return function(iterator)
        with _steps.counting(recording):
            logs = draw(model, function, iterator)
            _reads.record_outputs(recording, logs)
        return logs

    def draw(model: Any, function: Function, iterator: Any) -> Any:
        feed = (iterator, model.steps_per_execution) if isinstance(iterator, tf.data.Iterator) else None
        with _setting(recording, feed=feed, delivers_results=True):
            return function(iterator)

    def evaluate(original: Function, model: Any, *args: Any, **kwargs: Any) -> Any:
        logs = original(model, *args, **kwargs)
        if _is_watched(recording):
            with hooks.shielded("the result of an evaluation"):
                # Keras has converted the metrics to Python floats. In their own dtype they match an op's output again.
                numbers = [log for log in keras.tree.flatten(logs) if isinstance(log, float)]
                others = [log for log in keras.tree.flatten(logs) if not isinstance(log, float)]
                _reads.record_outputs(recording, [*map(_reads.narrowed, numbers), *others])
        return logs

    def predict(original: Function, model: Any, *args: Any, **kwargs: Any) -> Any:
        if not _is_watched(recording):
            return original(model, *args, **kwargs)
        batches: list[list[Any]] = []
        with _setting(recording, results=batches, delivers_results=True):
            predictions = original(model, *args, **kwargs)
        with hooks.shielded("a prediction"):
            _join(recording, batches, keras.tree.flatten(predictions))
        _reads.record_outputs(recording, predictions)
        return predictions

    hooks.wrap(keras.Model, "make_train_function", wrapping("train_function", train))
    hooks.wrap(keras.Model, "make_test_function", wrapping("test_function", draw))
    for name in ("evaluate", "test_on_batch"):
        hooks.wrap(keras.Model, name, evaluate)
    for name in ("predict", "predict_on_batch"):
        hooks.wrap(keras.Model, name, predict)


def _is_watched(recording: Recording) -> bool:
    return bool(tf.executing_eagerly()) and recording.hooks.watching


@contextlib.contextmanager
def _setting(recording: Recording, **changes: object) -> Iterator[None]:
    state = vars(recording.activity)
    before = {name: getattr(recording.activity, name) for name in changes}
    state.update(changes)
    try:
        yield
    finally:
        state.update(before)


def _join(recording: Recording, batches: list[list[Any]], predictions: list[Any]) -> None:
    """Records how the predictions come from those for each batch, which NumPy joins."""
    if not recording.writer.detailed or len(batches) < 2 or any(len(batch) != len(predictions) for batch in batches):
        return
    for prediction, parts in zip(predictions, zip(*batches, strict=True), strict=True):
        if _reads.is_numeric_array(prediction):
            whole = describe_numpy(recording.writer, prediction)
            recording.flow.emit(Signature("cat", Role.Move, "dim=0"), Phase.Forward, here(), parts, [whole])
