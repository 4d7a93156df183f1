"""Stretches of the program that run exactly as if nothing were recorded, and appear as one op each.

These are compiled functions, TorchScript, the backward passes of both, and the making of a DataLoader's batch.
"""

from __future__ import annotations

import functools
import inspect
import sys
import weakref
from collections.abc import Mapping
from typing import Any

import torch

from samebits import _core
from samebits.debug.probes._import_watcher import ImportWatcher
from samebits.debug.probes.torch._dispatch_hook import enable_hook
from samebits.debug.probes.torch._elements import traits_of
from samebits.debug.probes.torch._locations import Location
from samebits.debug.probes.torch._patches import Function, Patches, skip_dynamo, skip_dynamo_recursively
from samebits.debug.probes.torch._session import Session
from samebits.debug.probes.torch._training import generator_state

Role = _core.TraceRole
Value = _core.TraceValue

_DYNAMO = "torch._dynamo.eval_frame"
_DEEPEST_NESTING = 8


def _tensors_in(item: Any, depth: int = 0) -> list[Any]:
    if isinstance(item, torch.Tensor):
        return [item] if traits_of(item).has_values else []
    if isinstance(item, Mapping):
        item = list(item.values())
    elif hasattr(type(item), "__dataclass_fields__"):
        item = [getattr(item, name, None) for name in type(item).__dataclass_fields__]
    if depth < _DEEPEST_NESTING and isinstance(item, list | tuple):
        return [tensor for inner in item for tensor in _tensors_in(inner, depth + 1)]
    return []


class Regions:
    def __init__(self, session: Session, patches: Patches) -> None:
        self._session, self._patches = session, patches
        self._writer, self._values = session.writer, session.values
        self._drawing_loaders: weakref.WeakSet[Any] = weakref.WeakSet()
        patches.wrap(torch.utils.data.dataloader._BaseDataLoaderIter, "__next__", self._loading)
        for owner in (torch._C.ScriptFunction, torch._C.ScriptMethod):
            patches.wrap(owner, "__call__", functools.partial(self._opaque, "TorchScript"))
        for name in ("apply_", "map_", "map2_"):
            patches.wrap(torch.Tensor, name, self._writing_unseen)
        watcher = ImportWatcher([_DYNAMO], self._patch_dynamo)
        watcher.start()
        patches.on_undo(lambda: sys.meta_path.remove(watcher) if watcher in sys.meta_path else None)

    def _writing_unseen(self, write: Function) -> Function:
        """For the methods that write through a tensor's address. The change is recorded when it is next read."""

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            result = write(*args, **kwargs)
            self._session.run_internal(self._values.invalidate)
            return result

        return wrapper

    def _loading(self, next_batch: Function) -> Function:
        """Hides the data set's ops and reads, so that the trace is the same with and without workers."""
        session, thread = self._session, self._session.thread

        def wrapper(iterator: Any) -> Any:
            is_seen = session.is_detailed and not session.is_hidden()
            before = session.run_internal(generator_state, torch.default_generator) if is_seen else None
            was_loading, thread.is_loading = thread.is_loading, True
            try:
                batch = session.unrecorded(next_batch, iterator)
            finally:
                thread.is_loading = was_loading
            if session.is_detailed and not session.is_hidden():
                session.run_internal(self._record_batch, iterator, before, batch)
            return batch

        return wrapper

    def _record_batch(self, iterator: Any, generator_before: int | None, batch: Any) -> None:
        location = self._session.locator.here()
        # A sampler draws once for a whole epoch, and workers are seeded by a draw.
        if iterator._num_workers or generator_before not in (None, generator_state(torch.default_generator)):
            self._drawing_loaders.add(iterator)
        generator = getattr(getattr(iterator._index_sampler, "sampler", iterator._index_sampler), "generator", None)
        if not isinstance(generator, torch.Generator):
            generator = torch.default_generator if iterator in self._drawing_loaders else None
        for tensor in _tensors_in(batch):
            self._record(Role.Data, "batch", location, [], [tensor], str(generator.initial_seed()) if generator else "")

    def _record(
        self,
        role: _core.TraceRole,
        kind: str,
        location: Location,
        operands: list[Value],
        made: list[Any],
        seed: str = "",
    ) -> None:
        outputs = [self._values.describe(tensor, location.site) for tensor in made]
        self._writer.op(role, location.phase, kind, "", "", "", location.site, operands, outputs, seed)
        for tensor, value in zip(made, outputs, strict=True):
            self._values.made(tensor, value, location.site, role_of_rest=role)

    def _patch_dynamo(self, name: str) -> None:
        with self._writer.needing("torch.compile"):
            self._patches.wrap(sys.modules[name]._TorchDynamoContext, "__call__", self._decorating)

    def _decorating(self, decorate: Function) -> Function:
        def wrapper(context: Any, function: Any) -> Any:
            compiled = decorate(context, function)
            if not inspect.isfunction(compiled) or compiled is function:
                return compiled  # a module or a class, whose methods have passed through here
            opaque = functools.wraps(compiled)(self._opaque("torch.compile", compiled))
            vars(opaque).update(
                _torchdynamo_wrapper_id=id(opaque), __wrapped__=vars(compiled).get("__wrapped__", compiled)
            )
            return opaque

        return wrapper

    def _opaque(self, kind: str, function: Function) -> Function:
        session = self._session

        @skip_dynamo
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            is_seen = session.is_detailed and not session.is_hidden()
            start = session.run_internal(self._enter, kind, (args, kwargs)) if is_seen else None
            try:
                result = session.unrecorded(function, *args, **kwargs)
            finally:
                if session.is_detailed:
                    session.run_internal(self._values.invalidate)
            if start is not None and session.is_detailed:
                session.run_internal(self._leave, kind, *start, result)
            return result

        return wrapper

    def _enter(self, kind: str, arguments: Any) -> tuple[Location, list[Value], int]:
        location = self._session.locator.of_op()
        self._writer.note(
            f"the ops inside this {kind} region are not recorded, only what goes in and out", location.site
        )
        operands = [self._values.read(tensor, location) for tensor in _tensors_in(arguments)]
        return location, operands, torch._C._autograd._get_sequence_nr()

    def _leave(self, kind: str, location: Location, operands: list[Value], first_node: int, result: Any) -> None:
        """Records the region as one op. Its weights are not arguments, so they are found as its graph's leaves."""
        results = _tensors_in(result)
        pending, seen = [tensor.grad_fn for tensor in results], set()
        while pending:
            node = pending.pop()
            if node is None or node in seen:
                continue
            seen.add(node)
            if isinstance(node, torch._C._functions.AccumulateGrad):
                operands.append(self._values.read(node.variable, location))
            elif node._sequence_nr() >= first_node:
                self._hide_backward(node, kind, location)
                pending += [inner for inner, _ in node.next_functions]
        self._record(Role.Opaque, kind, location, operands, results)

    def _hide_backward(self, node: Any, kind: str, forward: Location) -> None:
        session, location = self._session, Location(forward.site, _core.TracePhase.Backward)
        number = node._sequence_nr()  # the hooks must not keep the node alive

        def record(made: Any, given: Any) -> None:
            operands = [self._values.read(tensor, location) for tensor in _tensors_in(given)]
            self._values.invalidate()
            self._record(Role.Opaque, f"{kind} backward", location, operands, _tensors_in(made))
            session.locator.continue_at(location.site)

        @skip_dynamo_recursively
        def before(given: Any) -> None:
            session.thread.hidden_node = number
            enable_hook(False)  # the engine restores it if the node fails

        @skip_dynamo_recursively
        def after(made: Any, given: Any) -> None:
            session.thread.hidden_node = None
            if session.is_detailed and not session.is_hidden():
                session.run_internal(record, made, given)

        node.register_prehook(before)
        node.register_hook(after)
