"""Runs the checks of inside/, which need the bridge, in one process that has it."""

import pytest
from bridge_support import HERE, python

pytest.importorskip("torch")


def test_kernels_random_numbers_guard_and_compile():
    checks = sorted((HERE / "inside").glob("check_*.py"))
    assert " passed" in python("-m", "samebits", "run", "-m", "pytest", "-q", "-p", "no:cacheprovider", *checks)
