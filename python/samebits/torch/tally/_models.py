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

    def holding(self, parameters: Container[int]) -> list[list[Any]]:
        """Each outermost module that holds a parameter with one of these ids, as a list of all that it contains."""
        live = list(self._modules.values())
        inner = {id(child) for module in live for child in compat.members(module, "modules")}
        models = (list(_walk(module, set())) for module in live if id(module) not in inner)
        return [
            model
            for model in models
            if any(id(own) in parameters for module in model for own in compat.members(module, "parameters"))
        ]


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
