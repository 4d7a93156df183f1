"""Every public op has a case in the table."""

import re
import subprocess
import sys
from pathlib import Path

import samebits
from op_table import CASES
from samebits import _core

SOURCE = Path(__file__).parents[2] / "src" / "samebits"

# The C++ functions that Python reaches under another name.
PYTHON_NAMES = {
    "from_array": "from_numpy",
    "from_bytes": "from_numpy",
    "index": "__getitem__",
    "slice": "__getitem__",
    "stddev": "std",
    "update_": "exp_",
    "max_pool1d_with_indices": "max_pool1d",
    "max_pool2d_with_indices": "max_pool2d",
}


def declared_ops():
    """The ops with a C++ function of their own. The others are nothing but their entry in the op table."""
    public = re.findall(r'"samebits/(ops/.*)"', (SOURCE / "samebits.h").read_text())
    headers = "".join((SOURCE / header).read_text() for header in public)
    headers = re.sub(r"^namespace internal \{.*?^\}", "", headers, flags=re.MULTILINE | re.DOTALL)
    returned = r"(?:inline )?(?:Tensor|const Tensor&|std::vector<Tensor>|ValuesAndIndices|DType|bool)"
    functions = re.findall(r"^  X\(\w+, (\w+)\)", (SOURCE / "graph" / "op.h").read_text(), re.MULTILINE)
    return {*re.findall(rf"^{returned} (\w+)\(", headers, re.MULTILINE), *functions}


def used_names():
    return set().union(*(case.names() for case in CASES))


def test_every_op_of_the_headers_has_a_case():
    declared = declared_ops()
    assert {"add", "add_", "erf", "split", "topk", "equal", "conv2d"} <= declared
    assert {PYTHON_NAMES.get(name, name) for name in declared} - used_names() == set()


def test_every_function_of_nn_functional_has_a_case():
    assert set(samebits.nn.functional.__all__) - used_names() == set()


def test_the_generated_files_match_the_op_table():
    done = subprocess.run([sys.executable, SOURCE.parents[1] / "scripts/generate", "--check"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_every_public_op_has_a_docstring():
    entries = [entry for entry in _core._op_table() if any(signature["forms"] for signature in entry["signatures"])]
    assert [entry["name"] for entry in entries if not entry["summary"]] == []
    assert "radians to degrees" in samebits.rad2deg.__doc__
