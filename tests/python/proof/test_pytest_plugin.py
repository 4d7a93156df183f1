"""`pytest --samebits`, found by the entry point that pyproject.toml declares."""

import json
import tomllib
from pathlib import Path

import pytest

import samebits
from commands import Folder

pytest.importorskip("torch")

ROOT = Path(__file__).parents[3]
TESTS = """
import os, random, sys
import numpy as np
import pytest
import torch

@pytest.fixture(scope="module")
def shared():
    return torch.rand(3)

def test_draw(samebits_golden, shared):
    assert not sys.flags.hash_randomization
    samebits_golden(torch.randn(300).sin())
    samebits_golden({"a": [shared, random.random(), np.random.rand(2), None, "text"], "b": torch.nn.Linear(2, 2)})

class TestMore:
    @pytest.mark.parametrize("n", [1, 2])
    def test_sum(self, samebits_golden, shared, n):
        samebits_golden((torch.rand(n) + shared[0]).sum().item() * float(os.environ.get(f"SCALE{n}", 1)))

def test_new(samebits_golden):
    samebits_golden(1)
"""


@pytest.fixture
def run(tmp_path):
    folder = Folder(tmp_path)
    ((name, module),) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"][
        "pytest11"
    ].items()
    folder.write("site/plugin-0.dist-info/METADATA", "Metadata-Version: 2.1\nName: plugin\nVersion: 0\n")
    folder.write("site/plugin-0.dist-info/entry_points.txt", f"[pytest11]\n{name} = {module}\n")
    folder.write("site/plugin-0.dist-info/RECORD", "samebits/__init__.py,,\n")
    (folder / "site/samebits").symlink_to(ROOT / "python/samebits")
    folder.write("test_job.py", TESTS)
    path = str(folder / "site")
    return lambda *words, **variables: folder.python("-m", *words, "-q", PYTHONPATH=path, **variables).stdout


@pytest.mark.slow
def test_digests_are_stored_and_then_held_in_any_order(run, tmp_path):
    assert "3 passed" in run("pytest", "--samebits-update", "-k", "not new")
    stored = json.loads((tmp_path / "test_job.samebits.json").read_text())
    assert list(stored) == ["TestMore::test_sum[1]", "TestMore::test_sum[2]", "test_draw", "test_draw #2"]
    assert stored["test_draw"] == samebits.digest(samebits.randn(300, generator=samebits.Generator()).sin())

    order = [f"test_job.py::{name}" for name in ("TestMore", "test_new", "test_draw")]
    output = run("pytest", "--samebits", *order, SCALE2="2", SAMEBITS_ISA="portable", ATEN_CPU_CAPABILITY="default")
    assert "2 failed, 2 passed" in output
    assert f"test_job.samebits.json has {stored['TestMore::test_sum[2]']}" in output
    assert "no digest for test_new" in output


@pytest.mark.slow
def test_the_other_ways_to_start_pytest(run):
    assert "4 skipped" in run("pytest")
    assert "4 passed" in run("pytest", "--samebits-update", "-n", "1")
    assert "4 passed in" in run("samebits", "run", "pytest", "--samebits")
