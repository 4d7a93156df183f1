"""Carries a run into child processes, which find this folder on PYTHONPATH.

It must load in any Python 3, and imports no more of samebits than `process` until the child imports PyTorch.
"""

import importlib.machinery
import importlib.util
import json
import os
import sys
import types

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(os.path.dirname(_HERE))


def _import_from(name: str, folder: str) -> None:
    """Import a package that need not be on the path."""
    spec = importlib.util.spec_from_file_location(name, os.path.join(folder, "__init__.py"))
    assert spec is not None and spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise


def _import_process_alone() -> None:
    """Importing its modules looks up the top package too, so an empty one stands in for the time being."""
    empty = types.ModuleType("samebits")
    sys.modules.setdefault("samebits", empty)
    try:
        _import_from("samebits.process", os.path.join(_PACKAGE, "process"))
    finally:
        if sys.modules["samebits"] is empty:
            del sys.modules["samebits"]


def _enable_bridge() -> None:
    from samebits.process import unvouched

    try:
        if "samebits" not in sys.modules and importlib.util.find_spec("samebits") is None:
            _import_from("samebits", _PACKAGE)
        importlib.import_module("samebits.torch._activation").inherit()
    except ImportError as error:
        unvouched.note("PyTorch in the child process `" + sys.executable + "`, where " + str(error))


def _note_old_python() -> None:
    """As `unvouched.note`, which this Python cannot import."""
    path, _, name = os.environ.get("SAMEBITS_UNVOUCHED", "").partition(" ")
    if os.path.islink(path) and name in os.readlink(path):
        with open(path, "a") as file:
            file.write(json.dumps(["the child process `" + sys.executable + "`, which is older than 3.11", ""]) + "\n")


def _inherit() -> None:
    if tuple(sys.version_info) < (3, 11):
        _note_old_python()
        return
    if "samebits.process" not in sys.modules:
        _import_process_alone()
    from samebits.process import environment, inherit
    from samebits.process.imports import after_import

    environment.export("SAMEBITS_TORCH", os.environ["SAMEBITS_TORCH"])
    environment.export_entry("PYTHONPATH", _HERE)
    inherit()
    after_import("torch", _enable_bridge)


def _run_hidden_sitecustomize() -> None:
    spec = importlib.machinery.PathFinder.find_spec(__name__, [p for p in sys.path if os.path.abspath(p) != _HERE])
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    if "SAMEBITS_TORCH" in os.environ:
        _inherit()
    _run_hidden_sitecustomize()
