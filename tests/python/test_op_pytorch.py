"""Values, dtypes, shapes and gradients against PyTorch's, and the places where the contract departs from them."""

import math

import numpy as np
import pytest

import samebits
from op_table import by_op
from op_table.case import FLOATS, ORDINARY, SPECIAL, TIES
from op_table.running import Failures, run

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GROUPS = by_op()
TOLERANCES = {np.dtype("float32"): 2e-5, np.dtype("float64"): 1e-12}


def is_minus_zero(array):
    return (array == 0) & np.signbit(array)


def is_tiny(array):
    return (array != 0) & (np.abs(array) < 1e-30)


# Inputs on which the two differ by design. They are replaced by 1 before these ops are compared.
AVOIDED = [
    # -0 is below +0 here, and equal to it in PyTorch.
    (is_minus_zero, "maximum minimum clamp relu relu6 hardtanh amax amin max min"),
    (is_minus_zero, "max_pool1d max_pool2d"),
    # Of several NaNs in a window the first gives the index; in PyTorch, the last.
    (np.isnan, "max_pool2d adaptive_max_pool3d"),
    # Padding is read as +0, which an infinite weight turns into NaN. Some of PyTorch's kernels skip it.
    (np.isinf, "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"),
    (np.isnan, "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"),
    # To the power of -0.5, -inf is 0 and -0 is inf, as in C. PyTorch takes 1 / sqrt.
    (lambda array: np.isneginf(array) | is_minus_zero(array), "pow"),
    # gelu(inf) is inf; in PyTorch's float32 it is NaN.
    (np.isposinf, "gelu"),
    # The remainder is exact; PyTorch's is NaN where the quotient overflows.
    (is_tiny, "fmod remainder"),
    # The order of a product decides whether it underflows before it meets an infinity.
    (is_tiny, "prod cumprod"),
    # Of the smallest float64 these keep five digits.
    (is_tiny, "ndtri lgamma"),
]
# The sign of a zero result follows from each library's own formula, or from a sum that starts at +0.
OWN_SIGN_OF_ZERO = {
    "add", "sub", "minimum", "fma", "lerp", "gelu", "cumsum", "avg_pool1d", "avg_pool2d", "cross_entropy",
    "layer_norm", "group_norm", "softshrink", "logcumsumexp",
}  # fmt: skip
# The kinds of values on which an op is not compared, and why.
NOT_COMPARED = {
    ("to", SPECIAL): "float to integer saturates; in PyTorch it is undefined",
    ("topk", TIES): "topk is stable; PyTorch's is not",
    ("topk", SPECIAL): "likewise",
    ("binary_cross_entropy", TIES): "PyTorch rounds the floor of 1e-12 under the gradient to float32",
    ("scaled_dot_product_attention", SPECIAL): "a masked key contributes nothing, even if it is NaN",
    ("batch_norm", SPECIAL): "PyTorch folds the mean into the bias, where an infinite weight gives NaN",
    ("var_mean", SPECIAL): "the mean of an infinity is infinite; PyTorch's running update makes it NaN",
    ("std_mean", SPECIAL): "likewise",
    ("scatter_reduce", TIES): "without include_self, PyTorch still counts the input among the ties",
    ("index_reduce", TIES): "likewise",
    ("interpolate", SPECIAL): "a narrower window is padded with weights of 0, which turn an infinity into NaN",
    ("embedding_bag", SPECIAL): "a NaN is the maximum; PyTorch's comparison skips it",
    ("multi_margin_loss", SPECIAL): "a NaN term makes the loss NaN; PyTorch's comparison skips it",
    ("multilabel_margin_loss", SPECIAL): "likewise",
}


def assert_close(ours, theirs, tolerance, what):
    assert (what, ours.dtype, ours.shape) == (what, theirs.dtype, theirs.shape)
    if ours.tobytes() == theirs.tobytes():
        return
    if ours.dtype.kind != "f":
        np.testing.assert_array_equal(ours, theirs, err_msg=what)
    # A sum's error goes with the size of its terms, for which the typical result stands in.
    sizes = np.abs(theirs[np.isfinite(theirs)])
    scale = 1 + (np.median(sizes) if sizes.size else 0)
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * scale, err_msg=what)


def compare(case, dtype, values):
    arrays = case.arrays(dtype, values)
    for is_avoided, ops in AVOIDED:
        if values == SPECIAL and case.op in ops.split():
            arrays = [np.where(is_avoided(array), np.ones_like(array), array) for array in arrays]
    ours, theirs = (run(module, case, dtype, arrays, gradients=values != SPECIAL) for module in (samebits, torch))
    if case.random:
        assert [(a.dtype, a.shape) for a in ours.values] == [(b.dtype, b.shape) for b in theirs.values]
        return
    tolerance = max(TOLERANCES.get(array.dtype, 0) for array in arrays + ours.values)
    for i, (a, b) in enumerate(zip(ours.values, theirs.values, strict=True)):
        assert_close(a, b, tolerance, f"result {i}")
        if values == SPECIAL and a.dtype.kind == "f" and case.op not in OWN_SIGN_OF_ZERO:
            assert not np.any((a == 0) & (b == 0) & (np.signbit(a) != np.signbit(b))), f"signs of zeros in result {i}"
    for i, pair in enumerate(zip(ours.gradients, theirs.gradients, strict=True)):
        # No gradient and a gradient of zeros say the same.
        a, b = (np.zeros_like(arrays[i]) if gradient is None else gradient for gradient in pair)
        assert_close(a, b, tolerance, f"gradient {i}")


@pytest.mark.parametrize("op", GROUPS)
def test_agrees_with_pytorch(op):
    with Failures() as failures:
        for case in GROUPS[op]:
            for dtype in case.dtypes:
                for values in (ORDINARY, TIES, SPECIAL) if dtype in FLOATS else (ORDINARY, SPECIAL):
                    if (op, values) not in NOT_COMPARED:
                        with failures.of(case, dtype, values):
                            compare(case, dtype, values)


def signs(tensor):
    return np.signbit(tensor.numpy()).tolist()


def test_minus_zero_is_below_plus_zero_for_values_and_equal_to_it_for_indices():
    x = samebits.tensor([0.0, -0.0])
    assert signs(samebits.maximum(x, x.flip(0))) == signs(x.relu()) == [False, False]
    assert signs(samebits.minimum(x, x.flip(0))) == [True, True]
    assert (signs(x.max()), signs(x.min())) == (False, True)
    assert (x.argmin().item(), x.flip(0).argmax().item(), x.argsort().tolist()) == (0, 0, [0, 1])


def test_float_to_integer_saturates():
    x = samebits.tensor([math.nan, math.inf, -math.inf, 1e30, -1.9, 300.7])
    assert x.int().tolist() == [0, 2**31 - 1, -(2**31), 2**31 - 1, -1, 300]
    assert x.long().tolist() == [0, 2**63 - 1, -(2**63), 2**63 - 1, -1, 300]
    assert x.byte().tolist() == [0, 255, 0, 255, 0, 255]


def test_a_number_that_the_dtype_cannot_hold_is_compared_by_its_value():
    x = samebits.tensor([0, 44, 255], dtype=samebits.uint8)
    assert (x > -1).all()
    assert not (x == 300).any()


def test_topk_is_stable():
    x = samebits.tensor([1.0, math.nan, 2.0, 1.0, 2.0, math.nan])
    assert x.topk(5).indices.tolist() == [1, 5, 2, 4, 0]
    assert x.topk(3, largest=False).indices.tolist() == [0, 3, 2]


@pytest.mark.parametrize(("as_bound", "at_bound"), [(float, 0), (samebits.tensor, 0.5)])
def test_the_gradient_of_clamp_at_a_bound(as_bound, at_bound):
    x = samebits.tensor([-1.0, 0, 0.5, 1, 2], requires_grad=True)
    x.clamp(as_bound(0.0), as_bound(1.0)).sum().backward()
    assert x.grad.tolist() == [0, at_bound, 1, at_bound, 0]


@pytest.mark.parametrize("poison", [math.nan, math.inf])
def test_a_masked_key_contributes_nothing(poison):
    attend = samebits.nn.functional.scaled_dot_product_attention
    query, key, value = samebits.randn(3, 2, 5, 4, generator=samebits.Generator())
    expected = attend(query, key[:, :4], value[:, :4])
    key[:, 4] = value[:, 4] = poison
    visible = samebits.arange(5) < 4
    for mask in (visible, samebits.where(visible, 0.0, -math.inf)):
        assert samebits.equal(attend(query, key, value, mask), expected)
