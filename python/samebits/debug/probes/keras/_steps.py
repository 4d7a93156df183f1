"""Counts optimizer steps by the optimizers' own counters, which also works inside compiled code, and ends them."""

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from samebits.debug.probes.keras import _tensors
from samebits.debug.probes.keras._hooks import Function, here
from samebits.debug.probes.keras._recording import Recording

# An optimizer's state, and how many variables had been made when it was listed.
_states: weakref.WeakKeyDictionary[Any, tuple[int, list[Any]]] = weakref.WeakKeyDictionary()


def install(recording: Recording) -> None:
    from keras.src.optimizers.base_optimizer import BaseOptimizer

    def registering(live: weakref.WeakValueDictionary[int, Any]) -> Function:
        def construct(original: Function, instance: Any, *args: Any, **kwargs: Any) -> None:
            original(instance, *args, **kwargs)
            live[id(instance)] = instance

        return construct

    def apply(original: Function, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        if not tf.executing_eagerly() or not recording.hooks.watching:
            return original(optimizer, *args, **kwargs)
        if recording.writer.detailed:  # an eager op is seen only after it has overwritten its variable
            recording.labelled((variable.path, variable) for variable in optimizer.variables)
        with counting(recording):
            return original(optimizer, *args, **kwargs)

    recording.hooks.wrap(keras.Model, "__init__", registering(recording.models))
    recording.hooks.wrap(BaseOptimizer, "__init__", registering(recording.optimizers))
    recording.hooks.wrap(BaseOptimizer, "apply", apply)


@contextlib.contextmanager
def counting(recording: Recording) -> Iterator[None]:
    """At the end of the block, ends one step of the trace for each optimizer step that was taken in it."""
    activity = recording.activity
    if activity.counts_steps:
        yield
        return
    before = _counters(recording)
    activity.counts_steps = True
    try:
        yield
    finally:
        activity.counts_steps = False
    taken = {key: count - before.get(key, 0) for key, count in _counters(recording).items()}
    optimizers = [recording.optimizers[key] for key, count in taken.items() if count > 0]
    if optimizers:
        _end_steps(recording, optimizers, sum(count for count in taken.values() if count > 0))


def _counters(recording: Recording) -> dict[int, int]:
    counts = {}
    with recording.hooks.needing("optimizer steps"):
        for key, optimizer in list(recording.optimizers.items()):
            handle = _tensors.unwrapped(optimizer._iterations)
            dtype = _tensors.variable_dtype(handle) if _tensors.is_eager(handle) else None
            if dtype is not None and (count := _tensors.read(handle, dtype)) is not None:
                counts[key] = int(_tensors.elements(count))
    return counts


def _end_steps(recording: Recording, optimizers: list[Any], count: int) -> None:
    hooks, writer = recording.hooks, recording.writer
    with hooks.needing("the state after a step"):
        variables = [variable for optimizer in optimizers for variable in _state_of(recording, optimizer)]
    if writer.wants_ending:
        writer.trained = list(recording.models.values())
    if count > 1:
        hooks.note(
            "one call takes several optimizer steps here: its ops all count as the first of them, and each of them "
            "has the state after the last"
        )
    if writer.step == 0:
        recording.record_environment()
    state = recording.labelled((getattr(variable, "path", variable.name), variable) for variable in variables)
    for _ in range(count):
        if not writer.detailed:
            state = [(label, value.reshaped(value.shape) if value.id else value) for label, value in state]
        try:
            writer.end_step(state, here())  # not shielded: the command may stop the script from here
        finally:
            recording.flow.end_step()
            for function in recording.after_step:
                function()


def _state_of(recording: Recording, optimizer: Any) -> list[Any]:
    """What it trains, the other weights of the models that those belong to, and its own tensors."""
    if optimizer not in _states or _states[optimizer][0] != recording.variables_made:
        state = list(optimizer._trainable_variables)
        trained = {id(_tensors.unwrapped(variable)) for variable in state}
        for model in list(recording.models.values()):
            if any(id(_tensors.unwrapped(weight)) in trained for weight in model.weights):
                state += model.weights
        state += [variable for variable in optimizer.variables if variable.name not in ("iteration", "learning_rate")]
        _states[optimizer] = (recording.variables_made, state)
    return _states[optimizer][1]
