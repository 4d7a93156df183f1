"""Against float64, an op's error is at most four times PyTorch's or a few ULPs, natively and under `samebits run`."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import samebits
from accuracy.cases import CASES
from accuracy.measuring import error_in_ulps, run
from op_table.running import Failures
from test_op_coverage import PYTHON_NAMES, declared_ops

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HERE = Path(__file__).parent
FEW_ULPS = 8
# The orders of these ops are fixed, so where PyTorch's is luckier they are held to the worst case of their own, in
# ULPs. PyTorch's order depends on the processor and on its BLAS.
OWN_BOUNDS = {
    # A lane takes 128 terms, and each addition loses at most half a ULP.
    **dict.fromkeys(["sum", "sum_to_size", "expand", "mean", "nansum", "nanmean", "cosine_similarity"], 64 + FEW_ULPS),
    # A chain takes 256.
    **dict.fromkeys(
        ["matmul", "mm", "bmm", "outer", "linear", "addmm", "einsum", "mv", "dot", "conv1d", "conv2d"], 128 + FEW_ULPS
    ),
    **dict.fromkeys(["conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"], 128 + FEW_ULPS),
    # One rounding for each of 70,000 factors; as they are alike, a thirtieth of that is seen.
    "prod": 2500,
    # An exponent of 0.3 or 0.3 - 1 is rounded to float32, and the power magnifies that by up to log(3e38).
    "pow": 16,
}
# These move, choose, compare or draw elements, or round each result once.
NEED_NO_CASE = """
    __getitem__ abs add_ all allclose amax amin any arange argmax argmin argsort bernoulli bernoulli_ bitwise_and
    bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor broadcast_tensors cat ceil chunk clamp
    clone contiguous copy_ count_nonzero diag diagonal div_ dropout dropout2d empty empty_like eq equal exp_
    exponential_ eye fill_ flatten flip floor floor_divide fma from_numpy full full_like ge gt hardtanh index_put_
    isclose isfinite isinf isnan le linspace logical_and logical_not logical_or logical_xor lt masked_fill masked_select
    max maximum min minimum movedim mul mul_ multinomial nan_to_num narrow ne neg nonzero normal normal_ one_hot ones
    ones_like permute rand randint randn randperm relu relu6 reshape result_type roll round scatter select sign sort
    split split_with_sizes squeeze stack sub_ t tensor to topk transpose tril triu trunc unbind unflatten uniform_
    unsqueeze view where zero_ zeros zeros_like
"""


def test_every_op_has_a_case_or_needs_none():
    declared = {PYTHON_NAMES.get(name, name) for name in declared_ops()}
    assert declared - {case.op for case in CASES} == set(NEED_NO_CASE.split())


@pytest.mark.parametrize("every", [pytest.param(10, marks=pytest.mark.slow), pytest.param(1, marks=pytest.mark.sweep)])
def test_every_case_meets_the_standard(every):
    ops = sorted({case.op for case in CASES})[::every]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(HERE), str(HERE.parents[1] / "python")])}
    command = [sys.executable, "-m", "samebits", "run", "-m", "accuracy.measuring", *ops]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as bridge, Failures() as failures:
        for case in (case for case in CASES if case.op in ops):
            exact, theirs = run(case, torch, torch.float64), run(case, torch, torch.float32)
            ours = {"bridged": pickle.load(bridge.stdout)}
            if case.native:
                ours["native"] = run(case, samebits, samebits.float32)
            for name, values in exact.items():
                peer = error_in_ulps(theirs[name], values)
                for way, found in ours.items():
                    with failures.of(case, name, way):
                        error = error_in_ulps(found[name], values)
                        bound = max(4 * peer, OWN_BOUNDS.get(case.op, FEW_ULPS))
                        assert error <= bound, f"{error:.3g} ULPs, and PyTorch has {peer:.3g}"
    assert bridge.returncode == 0


def test_the_measure_notices_a_wrong_or_missing_answer():
    exact = np.array([1.5, -1e-3, 1e300])
    assert error_in_ulps(np.float32([1.5, -1e-3, np.inf]), exact) < 0.001
    assert error_in_ulps(np.float32([1.5 + 2**-20, -1e-3, np.inf]), exact) == 8
    assert error_in_ulps(np.float32([1.5, np.nan, np.inf]), exact) == np.inf
