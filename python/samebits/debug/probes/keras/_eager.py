"""Records eager ops as they run: custom loops, `run_eagerly`, and a model called directly."""

from typing import Any

import tensorflow as tf
from tensorflow.core.framework import node_def_pb2
from tensorflow.python.eager import context, record
from tensorflow.python.framework import op_callbacks, op_def_library, op_def_registry

from samebits.debug.probes.keras import _locations, _tensors
from samebits.debug.probes.keras._dataflow import Phase, Role, Value, known
from samebits.debug.probes.keras._recording import Recording
from samebits.debug.probes.keras._signatures import Effect, Signature, signature_of


def install(recording: Recording) -> None:
    ops = _EagerOps(recording)
    callback = ops.after_op

    def follow_detail() -> None:
        """Steps without detail run without the callback."""
        is_installed = callback in context.context().op_callbacks
        if recording.writer.detailed and not is_installed:
            op_callbacks.add_op_callback(callback)
        elif is_installed and not recording.writer.detailed:
            op_callbacks.remove_op_callback(callback)

    follow_detail()
    recording.after_step.append(follow_detail)


class _EagerOps:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._signatures: dict[tuple[str, str], Signature] = {}

    def after_op(
        self, op_type: str | bytes, inputs: Any, attrs: Any, outputs: Any, op_name: Any = None, graph: Any = None
    ) -> None:
        hooks = self._recording.hooks
        if graph is None and hooks.watching and self._recording.writer.detailed:
            name: str = tf.compat.as_str(op_type)
            with hooks.shielded(f"an eager {name}"):
                tensors = [*inputs, *(outputs or ())]
                if op_def_registry.get(name) is not None and all(map(_tensors.is_eager, tensors)):
                    self._record(name, list(inputs), attrs, list(outputs or ()))

    def _record(self, op_type: str, inputs: list[Any], attrs: Any, outputs: list[Any]) -> None:
        """Leaves out what only prepares the work. Its results are data, or weights, when they are first used."""
        flow = self._recording.flow
        location = _locations.locate()
        handles = [tensor for tensor in inputs if tensor.dtype == tf.resource]
        variables = [variable for handle in handles if (variable := flow.variable(handle, location.site))]
        is_foreign = len(variables) < len(handles) and not op_type.startswith("LookupTableFind")
        if is_foreign or any(tensor.dtype == tf.resource for tensor in outputs) or "Dataset" in op_type:
            return
        signature = self._signature(op_type, attrs)
        is_taped = record.could_possibly_record()
        matters = (
            is_taped
            or location.phase != Phase.Forward
            or _locations.open_scopes()
            or (variables and signature.effect is not Effect.SETS_VARIABLE)
            or any(isinstance(known(tensor), Value) for tensor in inputs)
        )
        if matters and not location.is_setup:
            if is_taped:
                _locations.note_forward_op(attrs, location.site)
            flow.record(signature, location.phase, location.site, inputs, outputs)
        elif signature.effect in (Effect.SETS_VARIABLE, Effect.COMPUTES):
            for variable in variables:
                variable.value, variable.set_in_step = None, self._recording.writer.step
                if variable.role == Role.Weights and location.site[0] and not location.is_setup:
                    variable.site = (*location.site[:2], variable.site[2])  # the line that loads it, as by set_weights

    def _signature(self, op_type: str, attrs: Any) -> Signature:
        key = (op_type, repr(attrs))
        if key not in self._signatures:
            node = node_def_pb2.NodeDef(op=op_type)
            types = {entry.name: entry.type for entry in op_def_registry.get(op_type).attr}
            for name, value in zip((attrs or ())[::2], (attrs or ())[1::2], strict=True):
                if value is not None and types.get(name, "func") not in ("func", "list(func)"):
                    node.attr[name].CopyFrom(op_def_library.value_to_attr_value(value, types[name], name))
            self._signatures[key] = signature_of(node)
        return self._signatures[key]
