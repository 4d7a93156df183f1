"""On float16 and bfloat16, every op of the table equals the float32 op on widened inputs, rounded once. So does each of
its gradients, and each tangent."""

import numpy as np
import pytest

import samebits
from op_table import by_op
from op_table.case import EXTREME, ORDINARY, SPECIAL, TIES
from op_table.products import LINEAR_ALGEBRA
from op_table.running import (
    Failures,
    Outcome,
    assert_same_bits,
    computing_with,
    contiguous,
    cotangent,
    is_differentiable,
    sliced,
    transposed,
)
from samebits.autograd import forward_ad

# As in PyTorch, bincount adds any weights but float32 in float64, and the factorisations take no storage type.
LEFT_OUT = {"from_numpy", "bincount", *(case.op for case in LINEAR_ALGEBRA)}
GROUPS = by_op(lambda case: "float32" in case.dtypes and case.op not in LEFT_OUT)

# Code with one of these rounds between two ops, or adds up the gradients of several uses of one tensor.
CHAINS = (
    "a * b + a", "a * a + a", "(a * 40", "(a * 50", "(a, a, a,", "a @ a.t()", "d.masked_fill", "F.silu(F.linear",
    "* 2 + a[0, 0]", "y *= b", ".mul_(3)", "y * b", "y[0] += y[1]", "y[1].mul_(b)", "mvlgamma(a + 1",
    "(a.log_softmax(2)",
)  # fmt: skip


def is_one_float32_op(case):
    # nan_to_num's defaults are the largest values of the tensor's own dtype, and rand must stay below 1 in that dtype.
    is_special = case.code == "torch.nan_to_num(a)" or case.code.startswith("torch.rand((3, 11003)")
    return not is_special and not any(chain in case.code for chain in CHAINS)


def stored_values(case, dtype, values):
    """The case's inputs as float32 arrays that `dtype` holds exactly, with subnormals of its own."""
    arrays = case.arrays("float32", values)
    for array in arrays:
        if array.dtype == np.float32:
            if dtype == "float16":
                array[...] = np.where((array != 0) & (abs(array) < 1e-30), np.copysign(3 * 2.0**-24, array), array)
            array[...] = samebits.from_numpy(array).to(getattr(samebits, dtype)).float().numpy()
    return arrays


def laid_out(array, dtype, layout):
    """A float32 array is converted to `dtype` before its view is taken, so that the view is of stored elements."""
    if array.dtype != np.float32:
        return layout(samebits, array)

    class Converting:
        @staticmethod
        def from_numpy(whole):
            return samebits.from_numpy(whole).to(getattr(samebits, dtype))

    return layout(Converting, array)


def call(case, dtype, tensors):
    if case.random:
        samebits.manual_seed(7)
    return [result for result in case(samebits, dtype, tensors) if isinstance(result, samebits.Tensor | bool)]


def compute(case, dtype, storage, arrays, layout=contiguous):
    """The results, and the gradients of each by itself, from weights that `storage` holds exactly."""
    tensors = [laid_out(array, dtype, layout) for array in arrays]
    wanted = [i for i, array in enumerate(arrays) if is_differentiable(case.inputs[i], array)]
    for i in wanted:
        tensors[i] = tensors[i].detach().requires_grad_()
    results = [samebits.as_tensor(result) for result in call(case, dtype, tensors)]
    gradients = []
    for position, result in enumerate(results):
        if result.requires_grad:
            weights = samebits.from_numpy(cotangent(position, tuple(result.shape))).to(getattr(samebits, storage))
            inputs = [tensors[i] for i in wanted]
            gradients += samebits.autograd.grad(result, inputs, weights, retain_graph=True, allow_unused=True)
    return Outcome(results, gradients)


def compute_tangents(case, dtype, storage, arrays):
    with forward_ad.dual_level():
        tensors = [laid_out(array, dtype, contiguous) for array in arrays]
        for i, array in enumerate(arrays):
            if is_differentiable(case.inputs[i], array):
                direction = samebits.from_numpy(cotangent(i, array.shape)).to(getattr(samebits, storage))
                tensors[i] = forward_ad.make_dual(tensors[i], direction)
        results = [samebits.as_tensor(result) for result in call(case, dtype, tensors)]
        return Outcome([], [forward_ad.unpack_dual(result).tangent for result in results])


def to_arrays(outcome):
    def readable(tensor):
        return (tensor.float() if tensor.dtype is samebits.bfloat16 else tensor).detach().numpy()

    return Outcome(*([None if tensor is None else readable(tensor) for tensor in part] for part in outcome))


def dtypes_of(outcome):
    return [tensor is not None and tensor.dtype for part in outcome for tensor in part]


def check_rounds_once(function, case, dtype, arrays):
    """Whatever is float32 for float32 inputs and float64 for float64 ones must be the former, rounded to `dtype`."""
    narrow, wide, wider = (function(case, each, dtype, arrays) for each in (dtype, "float32", "float64"))

    def rounded(single, double):
        follows = single is not None and (single.dtype, double.dtype) == (samebits.float32, samebits.float64)
        return single.to(getattr(samebits, dtype)) if follows else single

    expected = Outcome(*(list(map(rounded, *parts)) for parts in zip(wide, wider, strict=True)))
    assert dtypes_of(narrow) == dtypes_of(expected)
    if is_one_float32_op(case):
        assert_same_bits(to_arrays(narrow), to_arrays(expected))


@pytest.mark.parametrize("op", GROUPS)
def test_values_and_gradients_round_once(op):
    with Failures() as failures:
        for case in GROUPS[op]:
            for dtype, values in (("float16", SPECIAL), ("bfloat16", ORDINARY)):
                with failures.of(case, dtype, values):
                    check_rounds_once(compute, case, dtype, stored_values(case, dtype, values))


@pytest.mark.slow
@pytest.mark.parametrize("op", GROUPS)
def test_tangents_round_once(op):
    with Failures() as failures:
        for case in GROUPS[op]:
            with failures.of(case):
                check_rounds_once(compute_tangents, case, "float16", stored_values(case, "float16", ORDINARY))


SETTINGS = [("lazy", isa, 3) for isa in samebits.available_isas()] + [("eager", None, 1)]
TRIALS = [("float16", ORDINARY, transposed), ("bfloat16", EXTREME, sliced), ("float16", TIES, sliced)]


@pytest.mark.slow
@pytest.mark.parametrize("op", GROUPS)
def test_same_bits_as_the_reference(op):
    with Failures() as failures:
        for position, case in enumerate(GROUPS[op]):
            dtype, values, layout = TRIALS[position % len(TRIALS)]
            arrays = stored_values(case, dtype, values)
            with failures.of(case, dtype, values, layout.__name__):
                with computing_with("reference"):
                    expected = to_arrays(compute(case, dtype, dtype, arrays))
                for setting in SETTINGS:
                    with computing_with(*setting):
                        assert_same_bits(to_arrays(compute(case, dtype, dtype, arrays, layout)), expected)
