"""The base class of optimizers: parameter groups, and saving and loading."""

from __future__ import annotations

import copy
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from samebits import _core
from samebits._core import Tensor
from samebits._tree import leaves

Group: TypeAlias = dict[str, Any]
Params: TypeAlias = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[Group]


def params_of(groups: Iterable[Group]) -> list[Any]:
    return [param for group in groups for param in group["params"]]


def _traced_state(optimizer: Optimizer) -> list[tuple[Tensor, str, Tensor]]:
    """Each parameter, and then its state tensors by name. A wrapper of another optimizer may have neither."""
    state = getattr(optimizer, "state", {})
    found = []
    for param in params_of(getattr(optimizer, "param_groups", [])):
        entries = state.get(param)
        named = entries.items() if isinstance(entries, Mapping) else [("state", entries)]
        found.append((param, "", param))
        for name, value in named:
            found += [(param, ascii(name).strip("'"), leaf) for leaf in leaves(value) if name != "step"]
    return [entry for entry in found if isinstance(entry[2], Tensor)]


def _then_sync(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def synced_step(self: Optimizer, /, *args: Any, **kwargs: Any) -> Any:
        result = _core._run_traced_step(lambda: step(self, *args, **kwargs), lambda: _traced_state(self))
        _core.sync()
        _core._mark_gradients_spent(params_of(getattr(self, "param_groups", [])))
        return result

    return synced_step


class Optimizer:
    """Takes tensors, (name, tensor) pairs or groups. A subclass defines `step`, and may keep a dict in `state[p]`."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # Evaluating after each step gives a training loop one graph that repeats. The built-in steps do it themselves.
        if "step" in vars(cls) and not cls.__module__.startswith("samebits."):
            cls.step = _then_sync(cls.step)  # type: ignore[method-assign]

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        self.defaults = defaults
        self.param_groups: list[Group] = []
        self._state: Any = defaultdict(dict)
        given = self._ordered(params)
        if not given:
            raise ValueError(f"{type(self).__name__}: got an empty parameter list")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    @property
    def state(self) -> Mapping[Tensor, Any]:
        """What the optimizer remembers about each parameter."""
        state: Mapping[Tensor, Any] = self._state
        return state

    @state.setter
    def state(self, state: Mapping[Tensor, Any]) -> None:
        self._state = state

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)

    def _ordered(self, params: Any) -> list[Any]:
        # A set's order changes from run to run, and state_dict() goes by position.
        if isinstance(params, Tensor | set | frozenset | Mapping):
            raise TypeError(f"{type(self).__name__}: expected a list of parameters, got a {type(params).__name__}")
        return list(params)

    def add_param_group(self, param_group: Group) -> None:
        """Adds "params" with options of their own; the other options take the defaults."""
        name = type(self).__name__
        if not isinstance(param_group, dict) or "params" not in param_group:
            raise TypeError(f"{name}: expected a parameter group to be a dict with the key 'params'")
        params = param_group["params"]
        group = {**self.defaults, **param_group}
        group["params"] = [params] if isinstance(params, Tensor) else self._ordered(params)
        if group["params"] and all(isinstance(entry, tuple) for entry in group["params"]):
            group["param_names"], group["params"] = map(list, zip(*group["params"], strict=True))
        for param in group["params"]:
            if not isinstance(param, Tensor):
                raise TypeError(f"{name}: expected tensors as parameters, got {type(param).__name__}")
        self._check([*self.param_groups, group])
        param_group.update(group)  # as in PyTorch, the caller's dict is the group
        self.param_groups.append(param_group)

    def _check(self, groups: list[Group]) -> None:
        params = params_of(groups)
        if not all(param.is_leaf for param in params):
            raise ValueError(f"{type(self).__name__}: expected leaf tensors, but a parameter is the result of an op")
        if len({id(param) for param in params}) < len(params):
            raise ValueError(f"{type(self).__name__}: expected each parameter once, but one is given twice")

    def zero_grad(self, set_to_none: bool = True) -> None:
        _core._zero_grad(params_of(self.param_groups), bool(set_to_none))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define step()")

    def state_dict(self) -> dict[str, Any]:
        """State and options in PyTorch's layout. The tensors are the live ones, which later steps change."""
        params = params_of(self.param_groups)
        positions = {id(param): position for position, param in enumerate(params)}
        return {
            "state": {i: dict(state) for i, param in enumerate(params) if (state := self.state.get(param))},
            "param_groups": [
                {**group, "params": [positions[id(param)] for param in group["params"]]} for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copies state and options in, matching parameters by position. If it raises, nothing has changed."""
        if not {"state", "param_groups"} <= state_dict.keys():
            raise ValueError(f"load_state_dict: expected the keys 'state' and 'param_groups', got {list(state_dict)}")
        saved = state_dict["param_groups"]
        sizes, saved_sizes = ([len(group["params"]) for group in groups] for groups in (self.param_groups, saved))
        if sizes != saved_sizes:
            raise ValueError(f"load_state_dict: expected groups of {sizes} parameters, got groups of {saved_sizes}")
        if stray := state_dict["state"].keys() - set(params_of(saved)):
            raise ValueError(f"load_state_dict: got state for {list(stray)}, which no group lists")
        groups = [
            {**copy.deepcopy(options), "params": group["params"]}
            for group, options in zip(self.param_groups, saved, strict=True)
        ]
        self._check(groups)
        self._load(params_of(groups), [state_dict["state"].get(key, {}) for key in params_of(saved)])
        self.param_groups = groups

    def _load(self, params: list[Tensor], states: list[dict[str, Any]]) -> None:
        self._state = defaultdict(dict, zip(params, copy.deepcopy(states), strict=True))

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])
