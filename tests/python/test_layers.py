"""Each folder of the library, and each part of the Python package, uses only itself and the layers before it."""

import ast
import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2] / "src" / "samebits"
UMBRELLA = "samebits.h"
# Folders in one layer are peers: neither includes the other.
LAYERS = [
    ["core"],
    ["math"],
    ["graph"],
    ["plan"],
    ["backend"],
    ["trace"],
    ["runtime"],
    ["tensor"],
    ["ops"],
    ["autograd"],
    ["api"],
    ["nn", "optim", "data"],
    ["distributed", "aten"],
    ["io"],
    ["selftest"],
    [UMBRELLA],
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
INCLUDE = re.compile(r'^\s*#\s*include\s*(?:"([^"]+)"|<(samebits/[^>]+)>)', re.MULTILINE)


def forbidden_includes(folder, text):
    """Includes of a peer or a lower layer, and relative ones, which could hide either."""

    def allowed(header):
        library, target, *rest = *header.split("/"), ""
        if library != "samebits" or ".." in rest or target not in DEPTH:
            return False
        return target == folder or DEPTH[target] < DEPTH[folder]

    headers = [quoted or angled for quoted, angled in INCLUDE.findall(text)]
    return [header for header in headers if not allowed(header)]


def test_every_folder_has_a_layer():
    assert {entry.name for entry in SOURCE.iterdir()} == set(DEPTH)


@pytest.mark.parametrize("folder", [name for name in DEPTH if name != UMBRELLA])
def test_folder_includes_only_the_layers_above_it(folder):
    files = [path for path in (SOURCE / folder).rglob("*") if path.suffix in (".h", ".cpp")]
    assert files
    found = {str(path.relative_to(SOURCE)): forbidden_includes(folder, path.read_text()) for path in files}
    assert {path: headers for path, headers in found.items() if headers} == {}


@pytest.mark.parametrize(
    ("folder", "line"),
    [
        ("graph", '#include "samebits/plan/plan.h"'),
        ("graph", "#  include <samebits/plan/plan.h>"),
        ("optim", '#include "samebits/nn/module.h"'),
        ("nn", '#include "samebits/samebits.h"'),
        ("core", '#include "../ops/views.h"'),
        ("core", '#include "samebits/core/../ops/views.h"'),
    ],
)
def test_a_wrong_include_is_noticed(folder, line):
    assert len(forbidden_includes(folder, f'#include <vector>\n#include "samebits/core/shape.h"\n{line}\n')) == 1


PACKAGE = Path(__file__).resolve().parents[2] / "python" / "samebits"
# A module belongs to the longest name here that it starts with. "__init__" is what `import samebits` runs.
PYTHON_LAYERS = [
    ["_core", "process"],
    ["_numpy", "_results", "_scope", "_tree", "fft", "linalg", "special"],
    ["_types"],
    ["_files", "_functions", "_grad_mode", "_printing", "_tensor_types", "_thread_state"],
    ["_storage_pickling", "autograd", "cuda", "profiler"],
    ["_protocols", "func"],
    ["nn"],
    ["optim", "utils"],
    ["distributed"],
    ["_checkpoint"],
    # `import samebits` attaches its own probe if SAMEBITS_TRACE is set, so that probe comes before it.
    ["debug"],
    ["debug.probes"],
    ["debug.probes.samebits"],
    ["_environment", "_subset"],
    ["__init__"],
    ["_tooling._text"],
    ["_proof"],
    ["torch"],
    ["_tooling"],
    ["debug.probes.keras", "debug.probes.torch"],
    ["debug._frameworks"],
    ["debug._recorder", "debug.report"],
    ["debug.search"],
    ["cli", "pytest_plugin"],
    ["__main__"],
]
PYTHON_DEPTH = {name: depth for depth, layer in enumerate(PYTHON_LAYERS) for name in layer}
# By their names within the package. The compiled module has no source here.
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
MODULE_NAMES = {"_core", *MODULES}


def part_of(module):
    return max((name for name in PYTHON_DEPTH if f"{module}.".startswith(f"{name}.")), key=len, default=None)


def imported_modules(text):
    """Also those that are imported within a function, or named in a string, as for `importlib.import_module`."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import could hide its layer"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Constant) and str(node.value).startswith("samebits."):
            names = [node.value] if node.value.removeprefix("samebits.") in MODULE_NAMES else []
        else:
            continue
        for library, *path in (name.split(".") for name in names):
            if library == "samebits":
                prefixes = (".".join(path[:count]) for count in range(len(path), 0, -1))
                yield next((prefix for prefix in prefixes if prefix in MODULE_NAMES), "__init__")


def forbidden_imports(module, text):
    own = part_of(module)
    targets = {part_of(target) for target in imported_modules(text)} - {own}
    return sorted(target for target in targets if PYTHON_DEPTH[target] >= PYTHON_DEPTH[own])


def test_every_module_has_a_layer():
    assert {part_of(module) for module in MODULE_NAMES} == set(PYTHON_DEPTH)


def test_modules_import_only_the_layers_before_them():
    found = {module: forbidden_imports(module, path.read_text()) for module, path in MODULES.items()}
    assert {module: targets for module, targets in found.items() if targets} == {}


@pytest.mark.parametrize(
    ("module", "line", "target"),
    [
        ("nn._module", "import samebits", "__init__"),
        ("nn._module", "from samebits import zeros", "__init__"),
        ("nn._module", "from samebits import optim", "optim"),
        ("optim", "import samebits.utils.data", "utils"),
        ("torch.dispatch._guard", "def late(): from samebits.debug.probes.torch import attach", "debug.probes.torch"),
        ("debug.report._html", "importlib.import_module('samebits.debug.search._check')", "debug.search"),
    ],
)
def test_a_wrong_import_is_noticed(module, line, target):
    assert forbidden_imports(module, f"import os\nfrom samebits import _core\n{line}\n") == [target]


def test_pytorchs_private_names_are_in_one_file_of_the_bridge():
    private = re.compile(r"(?<!samebits\.)\btorch\.(?!ops\.)(?:[a-z]\w*\.)*_[A-Za-z]\w*")
    users = {path.name for path in (PACKAGE / "torch").rglob("*.py") if private.search(path.read_text())}
    assert users == {"compat.py"}


def test_only_the_back_ends_include_the_cuda_one():
    sources = [path for root in (SOURCE, PACKAGE.parent / "bindings") for path in root.rglob("*") if path.is_file()]
    users = [path for path in sources if '#include "samebits/backend/cuda/' in path.read_text()]
    assert users
    assert [path for path in users if not path.is_relative_to(SOURCE / "backend")] == []
