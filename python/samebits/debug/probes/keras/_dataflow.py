"""Keeps the dataflow: which recorded value each tensor and variable holds. Eager and replayed ops both end up here.

What is known of a tensor is an attribute of it, and so lives exactly as long.
"""

import contextlib
import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from samebits import _core
from samebits.debug.probes._common import Site, describe_numpy
from samebits.debug.probes.keras import _tensors
from samebits.debug.probes.keras._signatures import Effect, Signature
from samebits.debug.probes.keras._tensors import Tensor

Role = _core.TraceRole
Phase = _core.TracePhase
Value = _core.TraceValue

_ATTRIBUTE = "_samebits_known"
_LARGEST_SPELLED_OUT = 8


@dataclass
class Variable:
    dtype: int
    site: Site
    role: Role = Role.Weights
    is_setting: bool = False  # only the program sets it, as with a learning rate: no step computes it
    is_step_counter: bool = False
    set_in_step: int = 0  # when the program last gave it a value from outside
    value: Value | None = None


@dataclass
class Literal:
    """A constant of a graph. TensorFlow merges equal ones, so each use is recorded at its own line."""

    summary: Value | None = None


class Contents(dict[str, Value]):
    """By hash, the values that went into something without elements: a list of tensors, an optional, an iterator."""


class Unseen(enum.Enum):
    COMPUTED = enum.auto()  # in a step without detail


Known = Value | Variable | Literal | Contents | Unseen | None


def known(tensor: Tensor) -> Known:
    return getattr(tensor, _ATTRIBUTE, None)


def remember(tensor: Tensor, what: Known) -> None:
    setattr(tensor, _ATTRIBUTE, what)


class Dataflow:
    def __init__(self, writer: _core.TraceWriter) -> None:
        self._writer = writer
        self._held: list[tuple[Any, ...]] | None = None
        self._first_detailed_step: int | None = None
        self._recent: dict[str, Value] = {}  # finds values again that were copied where no op shows it
        self.latest_results: list[Value] = []

    def end_step(self) -> None:
        self._recent.clear()
        self.latest_results = []

    def describe(self, tensor: Tensor) -> Value:
        return describe_numpy(self._writer, _tensors.elements(tensor))

    def emit(
        self, signature: Signature, phase: Phase, site: Site, operands: Sequence[Value], outputs: Sequence[Value]
    ) -> None:
        kind, attributes, name, replay = signature.kind, signature.attributes, signature.name, signature.replay
        self._write((signature.role, phase, kind, attributes, name, replay, site, list(operands), list(outputs)))

    def _write(self, op: tuple[Any, ...]) -> None:
        if self._held is not None:
            self._held.append(op)
            return
        self._writer.op(*op)
        self._recent.update((value.hash, value) for value in op[-1])

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Buffers the ops of a `with` block, and writes them to the trace only if the block raises nothing."""
        held = self._held = []
        try:
            yield
        finally:
            self._held = None
        for op in held:
            self._write(op)

    def source(self, value: Value, role: Role, site: Site, phase: Phase = Phase.Forward, attributes: str = "") -> Value:
        self.emit(Signature(role.name.lower(), role, attributes), phase, site, [], [value])
        return value

    def made_before(self, value: Value) -> Value | None:
        """An equal value that an op of this step made."""
        match = self._recent.get(value.hash)
        return match if match is not None and match.shape == value.shape else None

    def variable(self, handle: Tensor, site: Site) -> Variable | None:
        """None if it is no variable's handle. `site` is for one that was not seen being made."""
        if isinstance(variable := known(handle), Variable):
            return variable
        if (dtype := _tensors.variable_dtype(handle)) is None:
            return None
        remember(handle, variable := Variable(dtype, site))
        return variable

    def value_of(self, variable: Variable, present: Tensor) -> Value:
        """The recorded value of a variable that holds `present`; a new source if something unseen has written it."""
        value = self.describe(present)
        if self._first_detailed_step is None:
            self._first_detailed_step = self._writer.step
        if variable.value is None or variable.value.hash != value.hash:
            is_carried = variable.value is None and variable.set_in_step < self._first_detailed_step
            role = Role.Carried if is_carried and not variable.is_setting else variable.role
            attributes = _spelled_out(present) if role == Role.Constant else ""
            variable.value = self.source(value, role, variable.site, attributes=attributes)
        return variable.value

    def present_value(self, tensor: Tensor) -> Value | None:
        """Of a tensor or a variable's handle, for the state; None if it has no elements."""
        if not _tensors.is_eager(tensor):
            return None
        variable = self.variable(tensor, ("", 0, ""))
        present = tensor if variable is None else _tensors.read(tensor, variable.dtype)
        if present is None or not _tensors.has_elements(present):
            return None
        if not self._writer.detailed:
            return self.describe(present)
        if variable is not None:
            return self.value_of(variable, present)
        return self.operands(present, Phase.Forward, ("", 0, ""))[0]

    def operands(self, tensor: Tensor, phase: Phase, site: Site) -> list[Value]:
        """One value for a tensor with elements, and any number for the others."""
        what = known(tensor)
        if isinstance(what, Value):
            return [what]
        if isinstance(what, Contents):
            return list(what.values())
        if not _tensors.has_elements(tensor):
            return []
        if isinstance(what, Literal):
            what.summary = what.summary or self.describe(tensor)
            value = what.summary.reshaped(what.summary.shape)
            return [self.source(value, Role.Constant, site, phase, _spelled_out(tensor))]
        value = self.describe(tensor)
        if what is None and _is_small_literal(tensor):
            return [self.source(value, Role.Constant, site, phase, _spelled_out(tensor))]
        role = Role.Carried if what is Unseen.COMPUTED else Role.Data
        remember(tensor, value := self.made_before(value) or self.source(value, role, site, phase))
        return [value]

    def record(self, op: Signature, phase: Phase, site: Site, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        """An op that has just run."""
        if op.effect is Effect.PASSES_ON:
            for given, result in zip(inputs, outputs, strict=False):
                remember(result, known(given))
            return
        variables = [self.variable(tensor, site) for tensor in inputs]
        if op.effect is Effect.READS_VARIABLE and variables[0] and _tensors.has_elements(outputs[0]):
            remember(outputs[0], self.value_of(variables[0], outputs[0]))
            return
        if op.effect is Effect.SETS_VARIABLE and variables[0]:
            values = self.operands(inputs[1], phase, site)
            variables[0].value = values[0] if _tensors.has_elements(inputs[1]) else None
            return

        operands: list[Value] = []
        written: list[tuple[Variable, Value]] = []
        for tensor, variable in zip(inputs, variables, strict=True):
            if variable is None:
                operands += self.operands(tensor, phase, site)
            elif (present := _tensors.read(tensor, variable.dtype)) is None or not _tensors.has_elements(present):
                continue
            elif op.effect is Effect.CONSULTS_VARIABLES:
                operands.append(self.value_of(variable, present))
            else:
                operands += [variable.value] if variable.value else []
                written.append((variable, self.describe(present)))

        results = self._results(op, inputs, operands, outputs) + [value for _, value in written]
        for variable, value in written:
            variable.value = value
        if results:
            self.emit(op, phase, site, operands, results)

    def _results(
        self, op: Signature, inputs: list[Tensor], operands: list[Value], outputs: list[Tensor]
    ) -> list[Value]:
        """The new values among the outputs. A tensor that is read back from a container keeps its earlier value."""
        containers = [what for tensor in inputs if isinstance(what := known(tensor), Contents)]
        results = []
        for index, tensor in enumerate(outputs):
            if index in op.scratch_outputs:
                remember(tensor, Contents())
            elif tensor.dtype == tf.variant:
                remember(tensor, Contents((value.hash, value) for value in operands))
            elif _tensors.has_elements(tensor):
                value = self.describe(tensor)
                stored = next((contents[value.hash] for contents in containers if value.hash in contents), None)
                if stored is None or stored.shape != value.shape:
                    results.append(stored := value)
                remember(tensor, stored)
        return results


def _is_small_literal(tensor: Tensor) -> bool:
    """A scalar, or what looks like a shape or a list of axes."""
    size = tensor._num_elements()
    return bool(size <= 1 or (tensor.dtype == tf.int32 and tensor.ndim == 1 and size <= _LARGEST_SPELLED_OUT))


def _spelled_out(tensor: Tensor) -> str:
    if tensor.dtype == tf.string or tensor._num_elements() > _LARGEST_SPELLED_OUT:
        return ""
    array = _tensors.elements(tensor)
    text = ", ".join(str(element) for element in array.flat)
    return f"value=[{text}]" if array.ndim else f"value={text}"
