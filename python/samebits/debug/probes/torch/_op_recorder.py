"""Records each op that the dispatch hook hands over."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from samebits import _core
from samebits.debug.probes._common import describe_numpy
from samebits.debug.probes.torch._calls import OpCall, bind, split_lists, tensors_within
from samebits.debug.probes.torch._collectives import Collectives
from samebits.debug.probes.torch._elements import traits_of
from samebits.debug.probes.torch._locations import Location
from samebits.debug.probes.torch._overloads import Form, Overload, Role
from samebits.debug.probes.torch._patches import Function
from samebits.debug.probes.torch._session import Session

Value = _core.TraceValue
# A call that is about to run, with its operands' values unless those can wait until it has.
Prepared = tuple[OpCall, list[Value] | None]


class OpRecorder:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._writer, self._values = session.writer, session.values
        self._collectives = Collectives(session)

    def handle(self, overload: Overload, run: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        session = self._session
        if not session.is_detailed or overload.form is Form.QUERY:
            return run(*args, **kwargs)
        session.thread.hidden += 1
        try:
            if overload.is_collective:
                return self._collectives.handle(overload, run, args, kwargs)
            before = session.attempt(self._prepare, overload, args, kwargs)
            result = run(*args, **kwargs)
            if before is not None and session.is_detailed:
                session.attempt(self._record, overload, *before, result)
            return result
        finally:
            session.thread.hidden -= 1

    def _prepare(
        self, overload: Overload, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Location, list[Prepared], int]:
        """Returns the place, the calls, and for a resize the bytes that there were."""
        location, bound, form = self._session.locator.of_op(), bind(overload, args, kwargs), overload.form
        if form is Form.EACH:
            calls = [OpCall(overload, one, is_one_of_many=True) for one in split_lists(bound)]
        else:
            calls = [OpCall(overload, bound)]
        if form is Form.RESIZE or form is Form.ADOPT:
            is_strided = traits_of(args[0]).is_strided
            return location, [(calls[0], None)], args[0].untyped_storage().nbytes() if is_strided else 0
        can_wait = overload.role is Role.Move
        return (
            location,
            [(c, None if can_wait and not c.written else self._read(c.operands, location)) for c in calls],
            0,
        )

    def _read(self, tensors: list[Any], location: Location) -> list[Value]:
        read = self._values.read
        return [read(tensor, location) for tensor in tensors if traits_of(tensor).has_values]

    def _record(
        self, overload: Overload, location: Location, calls: list[Prepared], old_bytes: int, result: Any
    ) -> None:
        form, results = overload.form, tensors_within(result)
        if form is Form.EACH:
            # A list of results has one for each call. A tuple of lists has one in each list.
            for index, (call, operands) in enumerate(calls):
                self._record_call(call, operands, results[index :: len(calls)], location)
            return
        call, operands = calls[0]
        if form is Form.EMPTY or form is Form.RESIZE:
            self._clear_new_memory(result, old_bytes, location)
        elif form is Form.ADOPT:
            # A storage that can grow came from PyTorch, perhaps from a step without detail.
            if traits_of(result).is_strided and (overload.kind != "set" or not result.untyped_storage().resizable()):
                self._values.mark_source(result, Role.Data, location.site)
        elif form is Form.READ:
            for value in operands or ():
                self._writer.output(value, location.site)
        elif isinstance(result, bool) and operands:
            answer = describe_numpy(self._writer, np.bool_(result))
            self._writer.op(
                Role.Compute, location.phase, overload.kind, "", overload.name, "", location.site, operands, [answer]
            )
            self._writer.output(answer, location.site)
        else:
            self._record_call(call, operands, results, location, result if overload.scratch_outputs else ())

    def _clear_new_memory(self, tensor: Any, old_bytes: int, location: Location) -> None:
        """Zeroes uninitialised memory. Its old contents would make equal runs differ while it is partly filled."""
        if not traits_of(tensor).is_strided:
            return
        storage = tensor.untyped_storage()
        if storage.nbytes() > old_bytes:
            is_filled = torch.utils.deterministic.fill_uninitialized_memory
            if not (is_filled and torch.are_deterministic_algorithms_enabled()):
                torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage)[old_bytes:].zero_()
        if not old_bytes:
            self._values.mark_source(tensor, Role.Constant, location.site)

    def _record_call(
        self, call: OpCall, operands: list[Value] | None, results: list[Any], location: Location, all_results: Any = ()
    ) -> None:
        overload, values, site = call.overload, self._values, location.site
        written = [] if overload.changes_layout else call.written
        if written:
            results = [tensor for tensor in results if not any(tensor is other for other in written)]
        tensors = [*results, *written]
        if not tensors or not traits_of(tensors[0]).has_values:
            return
        role = call.role(tensors[0])
        is_batch = operands is None and bool(call.operands) and self._is_batch_of_large_data(call, results)
        if is_batch:
            role, operands = Role.Data, self._read(call.operands[1:], location)
        elif operands is None:
            if (
                overload.form is Form.VIEW
                and values.has_no_value_yet(call.operands[0])
                and self._can_defer(call, results)
            ):
                for tensor in results:
                    values.made_unread_view(tensor, site)
                return
            operands = self._read(call.operands, location)

        scratch = [all_results[index] for index in overload.scratch_outputs]
        if overload.is_reshape and operands and _has_same_elements(call.operands[0], operands[0], tensors[0]):
            outputs = [operands[0].reshaped(tensors[0].shape)]
        elif overload.form is Form.VIEW and not is_batch:
            outputs = [values.describe_view(tensor, site) for tensor in tensors]
        else:
            outputs = [
                values.made_scratch(t) if any(t is other for other in scratch) else values.describe(t, site)
                for t in tensors
            ]
        replay = "" if is_batch else call.replay()
        attributes = call.attributes(tensors[0])
        draw = call.draw if role is Role.Random and tensors[0].is_cpu else ("", 0)
        self._writer.op(
            role, location.phase, overload.kind, attributes, overload.name, replay, site, operands, outputs, *draw
        )
        for tensor, value in zip(results, outputs, strict=False):
            values.made(tensor, value, site)
        for tensor, value in zip(written, outputs[len(results) :], strict=True):
            values.wrote(tensor, value, location)
        for index, (tensor, value) in enumerate(zip(tensors, outputs, strict=True)):
            values.unwrap(tensor, value, location, is_written=index >= len(results))

    def _is_batch_of_large_data(self, call: OpCall, results: list[Any]) -> bool:
        source = call.operands[0]
        return self._values.is_large_data(source) and 8 * sum(tensor.numel() for tensor in results) < source.numel()

    def _can_defer(self, call: OpCall, views: list[Any]) -> bool:
        """Whether hashing a view's base can wait. A loop that fills a tensor must not hash all of it for each row."""
        base = call.operands[0]
        memory = self._values.memory_of(base)
        is_unwritten = memory is not None and not memory.is_written
        return is_unwritten or sum(view.numel() for view in views) < base.numel()


def _has_same_elements(source: Any, value: Value, result: Any) -> bool:
    source_traits, result_traits = traits_of(source), traits_of(result)
    if not (source_traits.is_direct and result_traits.is_direct):
        return False
    return bool(source.dtype is result.dtype and math.prod(value.shape) == result.numel())
