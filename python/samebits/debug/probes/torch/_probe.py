"""Follows the program as a whole: its threads, its modules, its optimizer steps and its end."""

from __future__ import annotations

import ctypes
import functools
import gc
import os
import threading
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from samebits import _core
from samebits.debug.probes._common import Labelled, Site, Writer, tensors_in
from samebits.debug.probes.torch import _environment, _training
from samebits.debug.probes.torch._dispatch_hook import enable_hook, shared_hook
from samebits.debug.probes.torch._elements import traits_of
from samebits.debug.probes.torch._locations import Location, optimizer_steps_under_way
from samebits.debug.probes.torch._op_recorder import OpRecorder
from samebits.debug.probes.torch._patches import Function, Patches, skip_dynamo_recursively
from samebits.debug.probes.torch._reads import Reads
from samebits.debug.probes.torch._regions import Regions
from samebits.debug.probes.torch._session import Session
from samebits.torch.distributed import THREAD_NAME


def _zero_new_memory(patches: Patches) -> None:
    """Has the CPU's allocator hand out zeros, or the unfilled part of a `torch.empty` would make equal runs differ."""
    flag = ctypes.c_bool.in_dll(ctypes.CDLL(torch._C.__file__), "FLAGS_caffe2_cpu_allocator_do_zero_fill")
    patches.on_undo(functools.partial(setattr, flag, "value", flag.value))
    flag.value = True


class TorchProbe:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._session = session = Session(writer)
        self._patches = patches = Patches()
        self._has_stepped = False
        self._trained: list[tuple[str, Any]] = []  # outlives a model that is local to a function
        writer.environment(_environment.versions())
        _zero_new_memory(patches)
        Reads(session, patches)
        Regions(session, patches)
        patches.wrap(threading.Thread, "_bootstrap_inner", self._following_thread)
        for name in ("__init__", "__setstate__"):
            patches.wrap(torch.nn.Module, name, self._registering_module)
        patches.on_undo(register_optimizer_step_post_hook(self._step_hook()).remove)
        patches.on_undo(register_optimizer_step_pre_hook(self._first_step_hook()).remove)
        os.register_at_fork(after_in_child=self._stop)
        session.run_internal(self._follow_detail)

    def finish(self, script_globals: dict[str, object]) -> tuple[Labelled, Labelled]:
        session = self._session
        session.run_internal(lambda: self._writer.environment(_environment.settings()))
        state = session.run_internal(self._final_state)
        variables = session.run_internal(self._variables, script_globals)
        self._stop()
        self._patches.undo()
        return state or [], variables or []

    def _stop(self) -> None:
        if self._session.is_active:
            self._session.is_active = self._session.is_detailed = False
            enable_hook(False)

    def _follow_detail(self) -> None:
        session = self._session
        if self._writer.detailed and not session.is_detailed:
            with self._writer.needing(f"the ops of PyTorch {torch.__version__}"):
                shared_hook().connect(OpRecorder(session).handle, self._patches)
                self._patches.wrap(torch.Tensor, "__new__", self._constructing_subclass)
            if self._has_stepped and torch._C._current_autograd_node() is not None:
                session.note("detail begins inside a backward pass, so ops are missing until a value is next read")
            if self._has_stepped and any(
                t is not threading.current_thread() and not t.daemon and t.name != THREAD_NAME
                for t in threading.enumerate()
            ):
                session.note("threads that were running when detail began are not recorded; record from step 0")
        session.is_detailed = self._writer.detailed

    def _following_thread(self, run: Function) -> Function:
        session = self._session

        def wrapper(thread: threading.Thread) -> None:
            if session.is_detailed and thread.name != THREAD_NAME:
                enable_hook(True)
            try:
                run(thread)
            finally:
                enable_hook(False)

        return wrapper

    def _constructing_subclass(self, construct: Function) -> Function:
        session = self._session

        def wrapper(kind: type, /, *args: Any, **kwargs: Any) -> Any:
            if kind is torch.Tensor or torch.compiler.is_dynamo_compiling():
                return construct(kind, *args, **kwargs)
            # PyTorch refuses to give a tensor another class once the dispatch hook has shown it to Python.
            return session.unrecorded(construct, kind, *args, **kwargs)

        return wrapper

    def _registering_module(self, initialise: Function) -> Function:
        session = self._session

        def wrapper(module: Any, /, *args: Any, **kwargs: Any) -> None:
            initialise(module, *args, **kwargs)
            # Skip the modules that torch.compile makes for itself: how long they live depends on its caches.
            if not torch.compiler.is_compiling() and not session.is_hidden():
                session.run_internal(session.modules.add, module)

        return wrapper

    def _first_step_hook(self) -> Function:
        session = self._session

        def begin_training(optimizer: Any) -> None:
            describe = functools.partial(session.values.describe, site=session.locator.here().site)
            self._writer.begin_training(_training.facts_of(optimizer, describe, []))

        @skip_dynamo_recursively
        def hook(optimizer: Any, args: Any, kwargs: Any) -> None:
            if not self._has_stepped:
                session.run_internal(begin_training, optimizer)

        vars(hook)["_torchdynamo_disable"] = True
        return hook

    def _step_hook(self) -> Function:
        state_after_step = self._writer.needing("optimizer steps")(self._state_after_step)

        @skip_dynamo_recursively
        def hook(optimizer: Any, args: Any, kwargs: Any) -> None:
            session = self._session
            if (end := session.run_internal(state_after_step, optimizer)) is not None:
                try:
                    self._writer.end_step(*end)  # the command may stop the script here, by raising
                finally:
                    session.run_internal(self._follow_detail)

        vars(hook)["_torchdynamo_disable"] = True  # or a compiled step would trace into it
        return hook

    def _state_after_step(self, optimizer: Any) -> tuple[Labelled, Site, _core.TraceStepFacts] | None:
        session = self._session
        session.modules.add_optimizer(optimizer)
        if optimizer_steps_under_way() > 1:
            return None  # one optimizer's step has called another's, or its base class's
        if not self._has_stepped:
            self._has_stepped = True
            self._writer.environment(_environment.settings())
        if session.is_hidden(own_calls=1):
            session.values.invalidate()  # the step is inside a compiled region
        location = session.locator.here()._replace(is_about_weights=True, is_sink=True)
        tensors = session.modules.state(with_optimizers=True)
        known: dict[int, _core.TraceValue] = {}
        state = self._values_of(tensors, location, known)

        def value_of(tensor: Any) -> _core.TraceValue:
            return known.get(id(tensor)) or session.values.describe(tensor, location.site)

        stepped = set(map(id, _training.parameters_of(optimizer)))
        parameters = [(label, tensor) for label, tensor in tensors if id(tensor) in stepped]
        if self._writer.wants_ending:
            self._trained = parameters
        gradients = [(label, value_of(p.grad)) for label, p in parameters if session.is_detailed and p.grad is not None]
        return state, location.site, _training.facts_of(optimizer, value_of, gradients)

    def _values_of(
        self, tensors: list[tuple[str, Any]], location: Location, by_id: dict[int, _core.TraceValue] | None = None
    ) -> Labelled:
        """Also fills `by_id`."""
        session, values = self._session, self._session.values

        def value_of(tensor: Any) -> _core.TraceValue:
            return (
                values.read(tensor, location, check=True)
                if session.is_detailed
                else values.describe(tensor, location.site)
            )

        found = []
        for label, tensor in tensors:
            if traits_of(tensor).has_values and (value := session.attempt(value_of, tensor)) is not None:
                found.append((label, value))
                if by_id is not None:
                    by_id[id(tensor)] = value
        return found

    def _final_state(self) -> Labelled:
        gc.collect()  # frees unreachable modules, so that the state does not depend on when the collector ran
        location = Location(("", 0, ""), _core.TracePhase.Forward, is_about_weights=True, is_sink=True)
        tensors = self._session.modules.state(with_optimizers=False)
        live = {id(tensor) for _, tensor in tensors}
        return self._values_of([*(entry for entry in self._trained if id(entry[1]) not in live), *tensors], location)

    def _variables(self, script_globals: dict[str, object]) -> Labelled:
        tensors: list[tuple[str, Any]] = []
        for label, tensor in self._session.modules.state(with_optimizers=False):
            if tensor.is_leaf and tensor.grad is not None:
                tensors.append((f"{label}.grad", tensor.grad))
        for label, tensor in tensors_in(script_globals, torch.Tensor):
            if not torch.nn.parameter.is_lazy(tensor):
                tensors.append((label, tensor))
                if (tensor.is_leaf or tensor.retains_grad) and tensor.grad is not None:
                    tensors.append((f"{label}.grad", tensor.grad))
        return self._values_of(tensors, Location(("", 0, ""), _core.TracePhase.Forward, is_sink=True))
