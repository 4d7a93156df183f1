"""The kernels without a GPU: on the stand-in they give the reference's bits, and NVRTC compiles them to exact PTX.

The op table and the self-test generate over 7,000 kernels between them, which takes too long for `make test-full`.
The tests marked every_kernel leave none out, and `make test-cuda` runs them.
"""

import functools
import re
import subprocess
import sys

import pytest

import cuda_stand_in
from cuda_compiling import Recorded

CHECKS = {"op-table": ["op-table", "--quick"], "selftest": ["selftest"], "draws": ["draws"]}
TARGETS = ["sm_80", "sm_90"]
PARTS = 4
SHARES_OUTCOMES = pytest.mark.xdist_group("cuda outcomes")
KERNELS = cuda_stand_in.HERE.parents[1] / "src/samebits/backend/cuda"


def run_check(sources, *arguments):
    command = [sys.executable, cuda_stand_in.HERE / "cuda_checks.py", *arguments]
    environment = cuda_stand_in.environment(STAND_IN_SOURCES=str(sources))
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=3600)


def assert_passed(done):
    assert done.returncode == 0, (done.stdout + done.stderr)[:20_000]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return tmp_path_factory.mktemp("sources")


@pytest.fixture(scope="module")
def outcome_of(sources):
    return functools.cache(lambda name: run_check(sources, *CHECKS[name]))


@pytest.fixture(scope="module")
def recorded(sources, outcome_of):
    for name in CHECKS:
        outcome_of(name)
    assert_passed(run_check(sources, "generate"))
    return Recorded(sources)


def kernel_of(source):
    return re.search(r"device::(\w+)\(", source)[1]


def features_of(source):
    """What chooses code in the headers: each op with its types, and the kernel with each type, constant and helper."""
    types = {name: dtype for dtype, name in re.findall(r"const (\S+) (v\d+) = ", source)}
    ops = re.findall(r"const (\S+) v\d+ = (\w+<[^>]*>)\((\w+)", source)
    choices = re.findall(r"(?m)^(?:using \w+ = |static constexpr |#define ).*|\w+(?=<\w+_fields>)", source)
    return {(op, types.get(operand), result) for result, op, operand in ops} | {
        (kernel_of(source), choice) for choice in choices
    }


def covering(sources):
    """Few of the sources that have all their features between them."""
    features = {source: features_of(source) for source in sources}
    wanted, chosen = set().union(*features.values()), []
    while wanted:
        chosen.append(max(features, key=lambda source: len(features[source] & wanted)))
        wanted -= features[chosen[-1]]
    return chosen


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.sweep if name == "op-table" else pytest.mark.slow) for name in CHECKS]
)
@SHARES_OUTCOMES
def test_the_stand_in_gives_the_cpus_bits(outcome_of, name):  # the draws are pytorch/pytorch#196613
    assert_passed(outcome_of(name))


@pytest.mark.slow
def test_the_training_jobs_kernels_compile_to_exact_ptx(tmp_path):
    assert_passed(run_check(tmp_path, "generate"))
    recorded = Recorded(tmp_path)
    assert recorded.sources
    recorded.check(covering(recorded.sources), TARGETS[-1])


@pytest.mark.sweep
@SHARES_OUTCOMES
def test_the_checks_reach_every_kernel(recorded):
    headers = "".join(path.read_text() for path in (KERNELS / "kernels").glob("*.cuh"))
    defined = set(re.findall(r"void (\w+)\(const P& p\)", headers))
    assert len(defined) > 10
    assert set(map(kernel_of, recorded.sources)) == defined


@pytest.mark.sweep
@pytest.mark.parametrize("target", TARGETS)
@SHARES_OUTCOMES
def test_every_kernel_and_op_in_every_type_compiles_to_exact_ptx(recorded, target):
    chosen = covering(recorded.sources)
    # Arrays of over 2^30 elements get the same sources with another first line.
    wide = {kernel_of(source): source.replace("INDEX std::int32_t", "INDEX std::int64_t") for source in chosen}
    assert any("kExtent = 128" in source for source in chosen)
    assert all("INDEX std::int64_t" in source for source in wide.values())
    recorded.check([*chosen, *wide.values()], target)


@pytest.mark.every_kernel
@pytest.mark.parametrize("target", TARGETS)
@SHARES_OUTCOMES
def test_all_kernels_of_those_checks_compile_to_exact_ptx(recorded, target):
    recorded.check(recorded.sources, target)


@pytest.mark.every_kernel
@pytest.mark.parametrize(
    "check",
    [("training",), ("large",), *(("op-table", "--part", str(i), str(PARTS)) for i in range(PARTS))],
    ids=" ".join,
)
def test_every_dtype_and_layout_runs_and_compiles(tmp_path, check):
    assert_passed(run_check(tmp_path, *check))
    recorded = Recorded(tmp_path)
    for target in TARGETS:
        recorded.check(recorded.sources, target)
