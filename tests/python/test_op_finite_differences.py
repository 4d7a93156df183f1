"""Gradients against central differences in float64, along random directions."""

import numpy as np
import pytest

import samebits
from op_table import by_op
from op_table.running import Failures, cotangent, is_differentiable, run

STEP = 1e-6


def differentiable_inputs(case):
    if "float64" not in case.dtypes or not case.true_gradient:
        return []
    return [i for i, array in enumerate(case.arrays("float64")) if is_differentiable(case.inputs[i], array)]


GROUPS = by_op(differentiable_inputs)


def central_difference(case, arrays, position, direction):
    def values(step):
        moved = [np.asarray(array + step * direction) if i == position else array for i, array in enumerate(arrays)]
        return run(samebits, case, "float64", moved, gradients=False).values

    change = 0.0
    for i, (after, before) in enumerate(zip(values(STEP), values(-STEP), strict=True)):
        if after.dtype == np.float64:
            # A NaN or an infinity that no input moves, such as the mean of nothing, has no slope.
            with np.errstate(invalid="ignore"):
                change += np.nansum((after - before) * cotangent(i, after.shape))
    return change / (2 * STEP)


@pytest.mark.parametrize("op", GROUPS)
def test_gradient_is_the_slope(op):
    rng = np.random.default_rng(0)
    with Failures() as failures:
        for case in GROUPS[op]:
            with failures.of(case):
                arrays = case.arrays("float64")
                outcome = run(samebits, case, "float64", arrays)
                if any(value.dtype == np.float32 for value in outcome.values):
                    continue  # too coarse for this step
                for position in differentiable_inputs(case) * 2:
                    direction = rng.uniform(-1, 1, arrays[position].shape)
                    gradient = outcome.gradients[position]
                    terms = direction * (0 if gradient is None else gradient)
                    slope = central_difference(case, arrays, position, direction)
                    assert terms.sum() == pytest.approx(slope, abs=1e-6 * (1 + np.abs(terms).sum())), position
