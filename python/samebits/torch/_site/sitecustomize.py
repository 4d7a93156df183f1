"""Carries the bridge into child processes, which find this folder on PYTHONPATH.

It must work in any Python, so it imports nothing but the standard library until the process imports PyTorch.
"""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any


class _Watcher:
    """Finds one module as the other finders would, and calls an action once it has been executed."""

    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._name:
            return None
        later: list[Any] = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_then_act(module: Any) -> None:
                execute(module)
                if module.__name__ == name and self in sys.meta_path:
                    sys.meta_path.remove(self)
                    self._action()

            spec.loader.exec_module = execute_then_act
        return spec


def after_import(name: str, action: Callable[[], None]) -> None:
    """Call `action` as soon as the module has been imported, which may be now."""
    if name in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _Watcher(name, action))


def _run_hidden_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    spec = importlib.machinery.PathFinder.find_spec(__name__, [p for p in sys.path if os.path.abspath(p) != here])
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    if "SAMEBITS_TORCH" in os.environ:
        after_import("torch", lambda: importlib.import_module("samebits.torch._activation").inherit())
    _run_hidden_sitecustomize()
