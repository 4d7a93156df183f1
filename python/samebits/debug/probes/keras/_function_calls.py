"""Records calls of compiled functions. The real call runs untouched; a replay that ends the same gives its ops."""

import contextlib
import dataclasses
import weakref
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function.atomic_function import AtomicFunction

from samebits.debug.probes._common import summary_of
from samebits.debug.probes.keras import _graph, _locations, _reads, _steps, _tensors
from samebits.debug.probes.keras._batches import Batches
from samebits.debug.probes.keras._dataflow import Contents, Phase, Role, Unseen, Value, Variable, known, remember
from samebits.debug.probes.keras._hooks import Function, here
from samebits.debug.probes.keras._recording import Recording
from samebits.debug.probes.keras._replay import Replay, Unreplayable, refuse_xla
from samebits.debug.probes.keras._signatures import Signature
from samebits.debug.probes.keras._tensors import Tensor


@dataclasses.dataclass
class _Compiled:
    graph: Any = None
    replay: Replay | None = None
    obstacle: str = ""  # why this function cannot be replayed, or empty if it can
    reorders_sums: bool = True  # the setting with which the last replay matched the real call


class _ReplayMismatch(Exception):
    pass


def install(recording: Recording) -> None:
    compiled: dict[bytes, _Compiled] = {}

    def call_flat(original: Function, function: Any, *arguments: Tensor) -> Any:
        if not tf.executing_eagerly() or not recording.hooks.watching or not all(map(_tensors.is_eager, arguments)):
            return original(function, *arguments)
        if b"_initialize_variables_" in function.name:  # what it sets are initial weights
            return original(function, *arguments)
        is_first = function.name not in compiled
        if is_first:
            compiled[function.name] = _Compiled()
            with recording.hooks.needing("a compiled function"):
                if function._cached_graph is not None:
                    weakref.finalize(function._cached_graph, compiled.pop, function.name, None)
        takes_steps = any(isinstance(what := known(tensor), Variable) and what.is_step_counter for tensor in arguments)
        with _steps.counting(recording) if takes_steps else contextlib.nullcontext():
            call = _FunctionCall(recording, function, compiled[function.name], list(arguments))
            results = call.run(original, is_first)
            if (
                _reads.is_final(recording)
                and not _locations.open_scopes()
                and _locations.locate().phase == Phase.Forward
            ):
                _reads.record_outputs(recording, list(results or ()))
        return results

    recording.hooks.wrap(AtomicFunction, "call_flat", call_flat)


class _FunctionCall:
    def __init__(self, recording: Recording, function: Any, compiled: _Compiled, arguments: list[Tensor]) -> None:
        self._recording, self._hooks, self._flow = recording, recording.hooks, recording.flow
        self._function, self._compiled, self._arguments = function, compiled, arguments
        self._site = here()
        self._batches: Batches | None = None
        self._batch_values = Contents()
        self._before: dict[int, tuple[Tensor, Variable, Tensor | None]] = {}  # by the handle's id
        self._operands: list[Value] | None = None

    def run(self, original: Function, is_first: bool) -> Any:
        arguments = self._arguments
        if is_detailed := self._recording.writer.detailed:
            arguments = self._draw_batches()
            with self._hooks.shielded("the inputs of a compiled function"):
                self._operands = self._keep_inputs()
        with contextlib.ExitStack() as stack:
            if is_first:
                capture = _graph.Capture()
                stack.callback(self._keep_graph, capture)
                with self._hooks.needing("the graph of a compiled function"):
                    stack.enter_context(capture.listening())
            with self._hooks.paused():
                results = original(self._function, *arguments)
        if not is_detailed:
            for result in results or ():
                if known(result) is None:
                    remember(result, Unseen.COMPUTED)
        elif self._operands is not None:
            with self._hooks.shielded("a compiled function"):
                self._record(self._operands, list(results or ()))
        return results

    def _keep_graph(self, capture: _graph.Capture) -> None:
        with self._hooks.needing("the graph of a compiled function"):
            types = [argument.dtype.as_datatype_enum for argument in self._arguments]
            self._compiled.graph = capture.graph(types, len(self._function.function_type.flat_outputs))

    def _draw_batches(self) -> list[Tensor]:
        """Returns the arguments for the real call."""
        batches, count = None, 0
        with self._hooks.shielded("the batches"):
            if self._recording.activity.feed is not None:
                iterator, count = self._recording.activity.feed
                batches = Batches(iterator)
        if batches is None or not any(argument is batches.handle for argument in self._arguments):
            return self._arguments
        with self._hooks.paused():
            batches.draw(count)
            if not batches.drawn:
                return self._arguments
            self._batches, substitute = batches, batches.new_iterator()
        return [substitute if argument is batches.handle else argument for argument in self._arguments]

    def _keep_inputs(self) -> list[Value]:
        flow, operands = self._flow, []
        for batch in self._batches.drawn if self._batches else ():
            for tensor in filter(_tensors.has_elements, batch):
                operands.append(value := flow.source(flow.describe(tensor), Role.Data, self._site))
                self._batch_values[value.hash] = value
        for argument in self._arguments:
            if (variable := flow.variable(argument, self._site)) is None:
                operands += flow.operands(argument, Phase.Forward, self._site)
                continue
            present = _tensors.read(argument, variable.dtype)
            self._before[id(argument)] = (argument, variable, present)
            if present is not None and _tensors.has_elements(present):
                operands.append(flow.value_of(variable, present))
        return operands

    def _record(self, operands: list[Value], results: list[Tensor]) -> None:
        flow, compiled = self._flow, self._compiled
        after = {}
        for key, (handle, variable, _) in self._before.items():
            if (present := _tensors.read(handle, variable.dtype)) is not None and _tensors.has_elements(present):
                after[key] = flow.describe(present)
        values = {i: flow.describe(result) for i, result in enumerate(results) if _tensors.has_elements(result)}

        if obstacle := compiled.obstacle or self._replay(after, results, values):
            self._hooks.note(f"the ops of a compiled function are not recorded, because it {obstacle}")
            if after or values:
                signature = Signature("compiled function", Role.Opaque)
                flow.emit(signature, Phase.Forward, self._site, operands, [*values.values(), *after.values()])
            for key, value in after.items():
                self._before[key][1].value = value
            for index, value in values.items():
                remember(results[index], value)
        flow.latest_results = [variable.value for _, variable, _ in self._before.values() if variable.value]
        if (collected := self._recording.activity.results) is not None:
            collected.append([what for what in map(known, results) if isinstance(what, Value)])

    def _replay(self, after: dict[int, Value], results: list[Tensor], values: dict[int, Value]) -> str:
        """Returns the reason why the call could not be replayed, if there is one."""
        compiled = self._compiled
        try:
            if compiled.replay is None:
                refuse_xla(self._function.cached_definition.attr)
                if compiled.graph is None:
                    raise Unreplayable("has a graph that TensorFlow did not hand out")
                nodes = _graph.nodes_of(compiled.graph, _graph.traced_marks(self._function))
                compiled.replay = Replay(nodes, self._flow)
            for _ in range(1 + compiled.replay.sums_may_be_reordered):
                with contextlib.suppress(_ReplayMismatch):
                    self._replay_once(compiled.replay, after, results, values)
                    return ""
                compiled.reorders_sums = not compiled.reorders_sums
            return "ends in other bits when it is replayed, so it may differ from run to run"
        except Unreplayable as reason:
            compiled.obstacle = str(reason)
        except Exception as error:
            compiled.obstacle = f"failed when it was replayed ({summary_of(error)})"
        return compiled.obstacle

    def _replay_once(
        self, replay: Replay, after: dict[int, Value], results: list[Tensor], values: dict[int, Value]
    ) -> None:
        flow = self._flow
        copies = {}
        for key, (_, variable, present) in self._before.items():
            copies[key] = _tensors.scratch_variable(variable.dtype, present)
            remember(copies[key], dataclasses.replace(variable))
        if self._batches is not None:
            copies[id(self._batches.handle)] = iterator = self._batches.new_iterator()
            remember(iterator, self._batch_values)
        arguments = [copies.get(id(argument), argument) for argument in self._arguments]

        with flow.all_or_nothing():
            own = {id(copy) for copy in copies.values()}
            replayed = replay.run(arguments, own, self._site, self._compiled.reorders_sums)
            ends = {key: flow.present_value(copies[key]) for key in after}
            outcomes = {i: flow.operands(replayed[i], Phase.Forward, self._site)[0] for i in values}
            pairs = [(ends[key], after[key]) for key in after] + [(outcomes[i], values[i]) for i in values]
            if any(
                replica is None or (replica.hash, replica.shape) != (real.hash, real.shape) for replica, real in pairs
            ):
                raise _ReplayMismatch
        for key, value in ends.items():
            self._before[key][1].value = value
        for index, result in enumerate(results):
            if result.dtype != tf.resource:
                remember(result, outcomes.get(index) or known(replayed[index]))
