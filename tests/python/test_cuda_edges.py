"""Runs tests/cuda/kernels on the stand-in: each kernel at the edges of its tiles, chunks and blocks."""

import os
import subprocess
from pathlib import Path

import pytest

import cuda_stand_in
from cuda_compiling import Recorded

BUILD = Path(os.environ.get("SAMEBITS_BUILD_DIR", cuda_stand_in.HERE.parents[1] / "build" / "release"))
pytestmark = pytest.mark.xdist_group("cuda edges")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return tmp_path_factory.mktemp("sources")


@pytest.fixture(scope="module")
def outcome(sources):
    environment = cuda_stand_in.environment(STAND_IN_SOURCES=str(sources))
    return subprocess.run([BUILD / "tests/cuda/test_cuda_kernels"], env=environment, capture_output=True, text=True)


def test_kernels_equal_the_reference_at_their_edges(outcome):
    assert outcome.returncode == 0, (outcome.stdout + outcome.stderr)[-20_000:]


@pytest.mark.every_kernel
@pytest.mark.usefixtures("outcome")
@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_those_kernels_compile_to_exact_ptx(sources, target):
    recorded = Recorded(sources)
    assert len(recorded.sources) > 100
    recorded.check(recorded.sources, target)
