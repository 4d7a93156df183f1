"""Calls back when the program has imported a module, without importing it."""

import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable, Collection, Sequence
from types import ModuleType
from typing import Any


class ImportWatcher(importlib.abc.MetaPathFinder):
    """Reports each of `names` once, after its first import.

    Keras and TensorFlow import each other, so a report waits until none of the names is half imported.
    """

    def __init__(self, names: Collection[str], imported: Callable[[str], None]) -> None:
        self._waiting = list(names)
        self._imported = imported
        self._depth = 0

    def start(self) -> None:
        sys.meta_path.insert(0, self)
        self._report()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self._waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _WatchedLoader(spec.loader, self)
                return spec
        return None

    def execute(self, loader: importlib.abc.Loader, module: ModuleType) -> None:
        self._depth += 1
        try:
            loader.exec_module(module)
        finally:
            self._depth -= 1
        if self._depth == 0:
            self._report()

    def _report(self) -> None:
        # A folder that merely has the name is a namespace package, which has no file.
        names = [name for name in self._waiting if getattr(sys.modules.get(name), "__file__", None)]
        self._waiting = [name for name in self._waiting if name not in names]
        for name in names:
            self._imported(name)


class _WatchedLoader(importlib.abc.Loader):
    """Stands in for a loader until the module runs, which sees only the real one."""

    def __init__(self, loader: importlib.abc.Loader, watcher: ImportWatcher) -> None:
        self._loader = loader
        self._watcher = watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._watcher.execute(self._loader, module)
