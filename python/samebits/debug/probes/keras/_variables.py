"""Learns each Keras variable's name, line and purpose as it is made."""

from typing import Any

import keras

from samebits.debug.probes.keras import _locations, _tensors
from samebits.debug.probes.keras._dataflow import Role
from samebits.debug.probes.keras._hooks import Function
from samebits.debug.probes.keras._recording import Recording


def install(recording: Recording) -> None:
    lines: dict[int, tuple[str, int]] = {}  # by the ids of variables that get their values later

    def construct(original: Function, source: Any, *args: Any, **kwargs: Any) -> None:
        with recording.hooks.shielded("where a variable comes from"):
            owners = (_locations.written_at(scope.caller) for scope in reversed(_locations.open_scopes()))
            lines[id(source)] = next(filter(None, owners), None) or _locations.locate().site[:2]
        original(source, *args, **kwargs)

    def initialize(original: Function, source: Any, *args: Any, **kwargs: Any) -> None:
        original(source, *args, **kwargs)
        recording.variables_made += 1
        with recording.hooks.shielded("where a variable comes from"):
            _register(recording, source, lines.pop(id(source), ("", 0)))

    recording.hooks.wrap(keras.Variable, "__init__", construct)
    recording.hooks.wrap(keras.Variable, "_initialize", initialize)


def _register(recording: Recording, source: Any, line: tuple[str, int]) -> None:
    handle, site = _tensors.unwrapped(source), (*line, source.path)
    if not _tensors.is_eager(handle) or (variable := recording.flow.variable(handle, site)) is None:
        return
    variable.site, variable.set_in_step = site, recording.writer.step
    if not source.trainable and source._value.shape.rank == 0:
        variable.role = Role.Constant
        variable.is_setting = source.name == "learning_rate"
        variable.is_step_counter = source.name == "iteration"
