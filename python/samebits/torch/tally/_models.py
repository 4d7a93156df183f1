"""Knows the live modules, so that the model which an optimizer trains can be found from its parameters."""

import functools
import weakref
from collections.abc import Callable, Container, Iterator
from typing import Any

import torch

from samebits.torch import compat


class Models:
    def __init__(self, on_new_module: Callable[[], None]) -> None:
        self._modules: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by id, oldest first

        def add(module: Any) -> None:
            self._modules[id(module)] = module
            on_new_module()

        for name in ("__init__", "__setstate__"):  # the second makes copies and unpickled modules
            _call_after(name, compat.skip_frames(add, callees=True))

    def outermost(self) -> list[list[Any]]:
        """Each module that no other contains, as a list of all that it contains."""
        live = list(self._modules.values())
        inner = {id(child) for module in live for child in compat.members(module, "modules")}
        return [list(_walk(module, set())) for module in live if id(module) not in inner]

    def holding(self, parameters: Container[int]) -> list[list[Any]]:
        """Those of `outermost` that hold a parameter with one of these ids."""
        return [model for model in self.outermost() if any(id(own) in parameters for own in _parameters_in(model))]

    def holding_or_beside(self, parameters: Container[int]) -> list[list[Any]]:
        """Also the others, such as a moving average, unless their parameters have no values yet."""
        holding = self.holding(parameters)
        roots = {id(model[0]) for model in holding}
        others = (model for model in self.outermost() if id(model[0]) not in roots)
        return holding + [model for model in others if not any(map(_is_placeholder, _parameters_in(model)))]


def _parameters_in(model: list[Any]) -> Iterator[Any]:
    return (parameter for module in model for parameter in compat.members(module, "parameters"))


def _is_placeholder(parameter: Any) -> bool:
    return bool(torch.nn.parameter.is_lazy(parameter) or parameter.is_meta)


def _walk(module: Any, seen: set[int]) -> Iterator[Any]:
    if id(module) not in seen:
        seen.add(id(module))
        yield module
        for child in compat.members(module, "modules"):
            yield from _walk(child, seen)


def _call_after(name: str, add: Callable[[Any], None]) -> None:
    method = getattr(torch.nn.Module, name)

    @functools.wraps(method)
    def watched(module: Any, /, *args: Any, **kwargs: Any) -> None:
        method(module, *args, **kwargs)
        if not torch.compiler.is_compiling():  # how long the compiler's own modules live depends on its caches
            add(module)

    setattr(torch.nn.Module, name, compat.skip_frames(watched, callees=False))
