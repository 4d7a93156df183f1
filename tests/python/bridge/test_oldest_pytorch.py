"""The recorder's and the bridge's own tests, on the oldest PyTorch that the package accepts."""

import tomllib

import pytest
from bridge_support import OLDER_PYTHON, ROOT, python

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not OLDER_PYTHON.exists(), reason="`scripts/setup.sh older` makes the second environment"),
]


def test_it_is_the_oldest():
    (requirement,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["torch"]
    version = python("-c", "import importlib.metadata as m; print(m.version('torch'))", interpreter=OLDER_PYTHON)
    assert version.startswith(requirement.removeprefix("torch>=") + ".")


@pytest.mark.parametrize(
    "files",
    [
        ["test_torch_probe.py", "test_torch_probe_bits.py", "test_torch_probe_processes.py"],
        ["bridge/test_bridge_inside.py"],
    ],
    ids=["recorder", "bridge"],
)
def test_the_tests_pass(files, tmp_path):
    options = ["-q", "-m", "", "-p", "no:cacheprovider", "--basetemp", tmp_path]
    summary = python(
        "-m", "pytest", *options, *(ROOT / "tests/python" / file for file in files), interpreter=OLDER_PYTHON
    )
    assert " passed" in summary and "skipped" not in summary
