"""The program's live modules and optimizers: their paths and their state."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any

import torch


class Modules:
    def __init__(self) -> None:
        # By id, as a module may define equality.
        self._modules: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._optimizers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._paths: dict[int, str] = {}

    def add(self, module: Any) -> None:
        self._modules[id(module)] = module
        self._paths = {}

    def add_optimizer(self, optimizer: Any) -> None:
        self._optimizers[id(optimizer)] = optimizer

    def path_of(self, module: Any) -> str:
        """As `named_modules` of the outermost module that holds it would have it."""
        if id(module) not in self._paths:
            self._paths = {id(module): ""} | {id(inner): path for path, inner in self._walk()}
        return self._paths[id(module)]

    def _walk(self) -> Iterator[tuple[str, Any]]:
        live = list(self._modules.values())
        inner = {id(child) for module in live for _, child in _members(module, "_modules")}
        # Modules in a cycle have no root, so after the roots every module is tried as a starting point.
        pending = [("", module) for module in reversed([*(m for m in live if id(m) not in inner), *live])]
        seen = set()
        while pending:
            path, module = pending.pop()
            if id(module) not in seen:
                seen.add(id(module))
                yield path, module
                pending += [(_joined(path, name), child) for name, child in reversed(_members(module, "_modules"))]

    def state(self, *, with_optimizers: bool) -> list[tuple[str, Any]]:
        """Parameters and buffers, and on request what optimizers keep other than step counters. Each tensor once."""
        found: dict[int, tuple[str, Any]] = {}
        for path, module in self._walk():
            for name, tensor in (*_members(module, "_parameters"), *_members(module, "_buffers")):
                found.setdefault(id(tensor), (_joined(path, name), tensor))
        for optimizer in list(self._optimizers.values()):
            parameters = (parameter for group in optimizer.param_groups for parameter in group["params"])
            for index, parameter in enumerate(parameters):
                label, _ = found.setdefault(id(parameter), (f"parameter {index}", parameter))
                if with_optimizers:
                    for name, tensor in kept_tensors(optimizer.state.get(parameter)):
                        found.setdefault(id(tensor), (f"{label} ({name})", tensor))
        return [(label, tensor) for label, tensor in found.values() if not torch.nn.parameter.is_lazy(tensor)]


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _members(module: Any, table: str) -> list[tuple[str, Any]]:
    # vars, since a module that is still being built, or that forwards attributes, may answer for another.
    members = vars(module).get(table)
    return [] if members is None else [(name, member) for name, member in members.items() if member is not None]


def kept_tensors(state: Any) -> Iterator[tuple[str, Any]]:
    for name, kept in state.items() if isinstance(state, dict) else [("state", state)]:
        if name != "step":
            for item in kept if isinstance(kept, list | tuple) else [kept]:
                if isinstance(item, torch.Tensor):
                    yield name, item
