"""A module tree's state dict, with what subclasses add through `get_extra_state` or their own `state_dict`."""

from __future__ import annotations

import contextlib
import copy
import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from samebits import _core
from samebits._core import Tensor

if TYPE_CHECKING:
    from samebits.nn._module import Module

_EXTRA_STATE = "_extra_state"  # PyTorch's key


def _overrides(module: Module, method: str) -> bool:
    return sum(method in vars(kind) for kind in type(module).__mro__) > 1


def _has_extra_state(module: Module) -> bool:
    return _overrides(module, "get_extra_state")


def _own_tensors(module: Module, prefix: str) -> Iterator[tuple[str, Tensor]]:
    for name, tensor in itertools.chain(module._parameters.items(), module._buffers.items()):
        if tensor is not None and name not in module._non_persistent_buffers:
            yield prefix + name, tensor


def _children(module: Module, prefix: str) -> Iterator[tuple[str, Module]]:
    return ((f"{prefix}{name}.", child) for name, child in module._modules.items() if child is not None)


def member_tensors(model: Module) -> dict[str, Tensor]:
    """The parameters and persistent buffers under every name that they have, whatever subclasses override."""
    owners = model.named_modules(remove_duplicate=False)
    return dict(entry for path, owner in owners for entry in _own_tensors(owner, f"{path}." if path else ""))


def has_own_state(model: Module) -> bool:
    """Whether some module of the tree saves and loads other state than `member_tensors`."""
    return any(
        _has_extra_state(module) or (_overrides(module, "state_dict") and _overrides(module, "load_state_dict"))
        for module in model.modules()
    )


def collect_state(module: Module, state: dict[str, Any], prefix: str, keep_vars: bool) -> None:
    state.update((name, tensor if keep_vars else tensor.detach()) for name, tensor in _own_tensors(module, prefix))
    if _has_extra_state(module):
        state[prefix + _EXTRA_STATE] = module.get_extra_state()
    for path, child in _children(module, prefix):
        if _overrides(child, "state_dict"):  # which need not take any argument
            own = child.state_dict(keep_vars=True) if keep_vars else child.state_dict()
            state.update((path + name, value) for name, value in own.items())
        else:
            collect_state(child, state, path, keep_vars)


class Loading:
    """One call of `load_state_dict`. Overrides run first, and get their earlier state back after a failure."""

    def __init__(self, state: Mapping[str, Any], strict: bool) -> None:
        self._unused, self._strict = dict(state), strict
        self._targets: list[tuple[str, Tensor]] = []
        self._missing: list[str] = []
        self._unexpected: list[str] = []
        self._undo = contextlib.ExitStack()

    def load_into(self, model: Module) -> tuple[list[str], list[str]]:
        """Returns the missing and the unexpected keys."""
        with self._undo:
            self._visit(model, "")
            for name, value in self._unused.items():
                if not isinstance(value, Tensor) and (self._strict or name in dict(self._targets)):
                    raise TypeError(
                        f"load_state_dict: expected tensors by name, got {type(value).__name__} for {name!r}"
                    )
            tensors = [(name, value) for name, value in self._unused.items() if isinstance(value, Tensor)]
            others = [name for name, value in self._unused.items() if not isinstance(value, Tensor)]
            missing, unexpected = _core._load_tensors(self._targets, tensors, self._strict)
            self._undo.pop_all()
        return missing + self._missing, unexpected + others + self._unexpected

    def _visit(self, module: Module, prefix: str) -> None:
        self._targets += _own_tensors(module, prefix)
        if _has_extra_state(module):
            self._load_extra_state(module, prefix + _EXTRA_STATE)
        for path, child in _children(module, prefix):
            if _overrides(child, "load_state_dict"):
                self._delegate(child, path)
            else:
                self._visit(child, path)

    def _load_extra_state(self, module: Module, key: str) -> None:
        if key in self._unused:
            earlier = copy.deepcopy(module.get_extra_state())
            self._undo.callback(module.set_extra_state, earlier)
            module.set_extra_state(self._unused.pop(key))
        elif self._strict:
            raise RuntimeError(f'load_state_dict: the state does not fit the module:\n  Missing key(s): "{key}"')
        else:
            self._missing.append(key)

    def _delegate(self, child: Module, prefix: str) -> None:
        names = [name for name in self._unused if name.startswith(prefix)]
        own = {name.removeprefix(prefix): self._unused.pop(name) for name in names}
        if not own and not self._strict:
            self._missing += [prefix + name for name in child.state_dict()]
            return
        self._undo.callback(child.load_state_dict, copy.deepcopy(child.state_dict()))
        keys = child.load_state_dict(own) if self._strict else child.load_state_dict(own, strict=False)
        missing, unexpected = keys or ((), ())  # an override may return nothing
        self._missing += [prefix + name for name in missing]
        self._unexpected += [prefix + name for name in unexpected]
