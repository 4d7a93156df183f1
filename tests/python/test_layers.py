"""Each folder of the library includes only from itself and from the layers above it."""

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
    ["nn", "optim", "data"],
    ["distributed"],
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
