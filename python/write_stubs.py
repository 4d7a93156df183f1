"""Writes _core.pyi beside the compiled module in the given folder. The build runs this."""

import importlib
import sys
import types
from pathlib import Path

from nanobind.stubgen import StubGen  # type: ignore[import-untyped]

module_directory = Path(sys.argv[1])

# A bare package in place of the real one, which needs NumPy and a valid environment, or might be an older installation.
package = sys.modules["samebits"] = types.ModuleType("samebits")
package.__path__ = [str(module_directory), str(Path(__file__).with_name("samebits"))]
core = importlib.import_module("samebits._core")

generator = StubGen(core, include_private=True)  # to stubgen, `add_` is private too
generator.put(core)
(module_directory / "_core.pyi").write_text(generator.get(), encoding="utf-8")
