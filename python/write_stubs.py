"""Writes _core.pyi beside the compiled module in the given folder. The build runs this."""

import importlib
import re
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
stub = generator.get().replace("\nimport os\n", "\nimport os\nimport typing\n").replace("*args)", "*args: object)")
# nanobind leaves these without their parameters, which strict type checking refuses.
for name, parameters in {"os.PathLike": "str", "Callable": "..., typing.Any", "tuple": "typing.Any, ..."}.items():
    stub = re.sub(rf"(: |\| |-> ){name}(?=[,):])", rf"\1{name}[{parameters}]", stub)
(module_directory / "_core.pyi").write_text(stub, encoding="utf-8")
