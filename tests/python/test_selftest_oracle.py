"""The self-test's stored digests are of right results: PyTorch's within a tolerance, and the reference's exactly."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest

import samebits
from op_table.running import Failures, computing_with
from samebits import _core
from test_op_coverage import declared_ops

torch = pytest.importorskip("torch")
import selftest_peer  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

STORED = Path(__file__).parents[2] / "src" / "samebits" / "selftest" / "digests.inc"
CASES = _core._selftest_cases()
JOBS = [position for position, (_, text, _) in enumerate(CASES) if text.startswith("train_")]
SUFFIXES = "", "_", "_with_indices"
TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 2e-5, torch.float64: 1e-12}


def torch_dtype(dtype):
    return getattr(torch, str(dtype).rpartition(".")[2])


def computed_in(dtype):
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def to_torch(tensor):
    """In the dtype that ops on it compute in."""
    wide = tensor.float() if tensor.dtype in (samebits.float16, samebits.bfloat16) else tensor
    return torch.from_numpy(wide.detach().numpy().copy()).requires_grad_(tensor.requires_grad)


def assert_close(ours, theirs, tolerance, is_wild):
    dtype = torch_dtype(ours.dtype)
    assert computed_in(dtype) == computed_in(theirs.dtype)
    ours, theirs = to_torch(ours).detach(), theirs.detach().to(dtype).to(computed_in(dtype))
    if dtype.is_complex:
        tolerance = max(tolerance, TOLERANCES[dtype.to_real()])
        return torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance * theirs.abs().mean().item())
    if not dtype.is_floating_point:
        return torch.testing.assert_close(ours, theirs)
    # A sum's error goes with the size of its terms, for which the typical result stands in. Wild values have none.
    scale = torch.finfo(dtype).tiny if is_wild else theirs.abs().mean().item()
    tolerance = max(tolerance, TOLERANCES[dtype])
    return torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance * scale, equal_nan=True)


def compare(position, dtype):
    name, text, _ = CASES[position]
    inputs, results, weights, gradients = _core._selftest_evaluate(position, dtype)
    inputs = [to_torch(each) for each in inputs]
    rand = functools.partial(selftest_peer.rand, stored=torch_dtype(dtype))
    expected = selftest_peer.compute(text, inputs, computed_in(torch_dtype(dtype)), rand=rand)
    roots = [theirs for ours, theirs in zip(results, expected, strict=True) if ours.requires_grad]
    assert len(roots) == sum(each.requires_grad for each in expected)
    if roots:
        wanted = [each for each in inputs if each.requires_grad]
        expected += torch.autograd.grad(roots, wanted, [to_torch(weight) for weight in weights])
    for ours, theirs in zip(results + gradients, expected, strict=True):
        assert_close(ours, theirs, TOLERANCES.get(torch_dtype(dtype), 0), "wild" in name)


def test_every_op_is_in_the_self_test():
    called = {name for _, text, _ in CASES for name in re.findall(r"(\w+)\(", text)}
    called |= {f"linalg_{name}" for _, text, _ in CASES for name in re.findall(r"linalg::(\w+)\(", text)}
    assert declared_ops() - called == {"from_array", "from_bytes", "tensor"}  # which only copy, and make the inputs
    for entry in _core._op_table():
        public = [signature["declaration"] for signature in entry["signatures"] if signature["forms"]]
        names = {name + suffix for text in public for name in text.partition("(")[0].split("|") for suffix in SUFFIXES}
        assert names & called or not names, f"{entry['name']} has no case in src/samebits/selftest"


def test_the_cases_agree_with_pytorch():
    with Failures() as failures:
        for position, (name, _, dtypes) in enumerate(CASES):
            for dtype in dtypes if position not in JOBS else ():
                with failures.of(name, dtype):
                    compare(position, dtype)


@pytest.mark.parametrize("position", JOBS, ids=lambda position: CASES[position][1][6:9])
def test_a_job_is_the_benchmarks_and_follows_pytorch(position):
    inputs, results, _, _ = _core._selftest_evaluate(position, samebits.float32)
    text, inputs = CASES[position][1], [to_torch(each) for each in inputs]
    in_python = selftest_peer.compute(text, inputs, torch.float32, **selftest_peer.job_twins(samebits))
    assert samebits.digest(in_python) == samebits.digest(results)

    losses = results[0].numpy()
    assert len(losses) == 100
    assert losses[-20:].mean() < 0.9 * losses[:20].mean()
    np.testing.assert_allclose(losses, selftest_peer.compute(text, inputs, torch.float32)[0], rtol=1e-4)


def test_the_stored_digests_are_the_reference_back_ends():
    with computing_with("reference"):
        assert _core._selftest_digest_table().splitlines() == STORED.read_text().splitlines()
