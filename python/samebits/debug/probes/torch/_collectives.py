"""Records the ops of `torch.distributed`, which fill their arguments without saying so, and may do it later."""

from __future__ import annotations

from typing import Any

import torch

from samebits import _core
from samebits.debug.probes.torch._calls import bind, tensors_within
from samebits.debug.probes.torch._elements import traits_of
from samebits.debug.probes.torch._locations import Location
from samebits.debug.probes.torch._overloads import Overload
from samebits.debug.probes.torch._patches import Function
from samebits.debug.probes.torch._session import Session

Role = _core.TraceRole
Value = _core.TraceValue

_WITHOUT_DATA = (
    "barrier",
    "monitored_barrier_",
    "wait_tensor",
    "wait_tensors",
    "check_for_nan",
    "_wrap_tensor_autograd",
)
_SENDS = ("send", "isend")
_RECEIVES = ("recv_", "recv_any_source_", "irecv", "batch_p2p_ops")
_ATTRIBUTES = ("reduce_op", "root_rank", "src", "dst")


class Collectives:
    """A collective is waited for at once, so that its results can be hashed. Sends and receives stay asynchronous,
    since ranks often post them in an order in which waiting would deadlock.
    """

    def __init__(self, session: Session) -> None:
        self._session, self._writer, self._values = session, session.writer, session.values

    def handle(self, overload: Overload, run: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The caller keeps the dispatch hook off."""
        session, (namespace, _, name) = self._session, overload.kind.partition("::")
        if name in _WITHOUT_DATA:
            return run(*args, **kwargs)
        given = {argument.name: value for argument, value in bind(overload, args, kwargs)}
        inputs: list[Any] = []
        outputs: list[Any] = []
        for label, value in given.items():
            (outputs if label.startswith("out") else inputs).extend(tensors_within(value))
        inputs = [tensor for tensor in inputs if traits_of(tensor).has_values]
        location = session.attempt(lambda: session.locator.of_op()._replace(is_sink=True))
        operands = session.attempt(self._read, [] if name in _RECEIVES else inputs, location)
        result = run(*args, **kwargs)
        if location is None or operands is None:
            return result
        if name in _RECEIVES:
            session.attempt(self._expect, overload, inputs, location)
            return result
        if name in _SENDS:
            outputs = []
        elif namespace == "c10d":
            outputs = inputs if "tensors" in given else outputs
            work = result[-1] if isinstance(result, tuple) else result
            if work is not None:
                torch.distributed.Work.unbox(work).wait()
        else:
            outputs = [torch.ops._c10d_functional.wait_tensor(tensor) for tensor in tensors_within(result)]
        if session.is_detailed:
            session.attempt(self._record, overload, given, operands, outputs, location)
        return result

    def _read(self, tensors: list[Any], location: Location) -> list[Value]:
        return [self._values.read(tensor, location) for tensor in tensors]

    def _expect(self, overload: Overload, tensors: list[Any], location: Location) -> None:
        """What arrives is recorded when the program first reads it."""
        for tensor in tensors:
            if (memory := self._values.memory_of(tensor)) is not None:
                memory.reset(Role.Opaque, location.site)
                memory.is_shared, memory.filled_by = True, overload.kind

    def _record(
        self, overload: Overload, given: dict[str, Any], operands: list[Value], outputs: list[Any], location: Location
    ) -> None:
        outputs = [tensor for tensor in outputs if traits_of(tensor).has_values]
        if not outputs:  # the operands leave this rank, as a value does that the program prints
            for value in operands:
                self._writer.output(value, location.site)
            return
        values = [self._values.describe(tensor, location.site) for tensor in outputs]
        attributes = ", ".join(f"{name}={_text(given[name])}" for name in _ATTRIBUTES if name in given)
        self._writer.op(
            Role.Compute, location.phase, overload.kind, attributes, overload.name, "", location.site, operands, values
        )
        for tensor, value in zip(outputs, values, strict=True):
            self._values.wrote(tensor, value, location)


def _text(value: Any) -> str:
    if isinstance(value, torch.ScriptObject):
        return str(torch.distributed.ReduceOp.RedOpType(value.op()).name).lower()
    return str(value)
