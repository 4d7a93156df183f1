"""Forward mode against reverse mode, and second derivatives against central differences, in float64."""

import numpy as np
import pytest

import samebits
from op_table import by_op
from op_table.running import Failures, Outcome, assert_same_bits, computing_with, cotangent, is_differentiable, run
from samebits.autograd import forward_ad

STEP = 1e-6


def differentiable_inputs(case):
    if "float64" not in case.dtypes:
        return []
    return [i for i, array in enumerate(case.arrays("float64")) if is_differentiable(case.inputs[i], array)]


GROUPS = by_op(differentiable_inputs)


class Point:
    """A case's inputs, and a random direction in which the differentiable ones move."""

    def __init__(self, case):
        self.case, self.arrays = case, case.arrays("float64")
        rng = np.random.default_rng(0)
        self.directions = {i: np.asarray(rng.uniform(-1, 1, self.arrays[i].shape)) for i in differentiable_inputs(case)}

    def gradients(self, step=0.0):
        moved = [
            np.asarray(a + step * self.directions[i]) if i in self.directions else a for i, a in enumerate(self.arrays)
        ]
        found = run(samebits, self.case, "float64", moved).gradients
        return [np.zeros_like(moved[i]) if found[i] is None else found[i] for i in self.directions]

    def call(self, prepare):
        """The differentiable inputs as `prepare(tensor, direction)` makes them, and the numbered results."""
        tensors = [samebits.from_numpy(array) for array in self.arrays]
        for i, direction in self.directions.items():
            tensors[i] = prepare(tensors[i], samebits.from_numpy(direction))
        if self.case.random:
            samebits.manual_seed(7)
        results = self.case(samebits, "float64", tensors)
        return [tensors[i] for i in self.directions], [(i, r) for i, r in enumerate(results) if samebits.is_tensor(r)]

    def tangents(self):
        with forward_ad.dual_level():
            return {i: tangent_of(result) for i, result in self.call(forward_ad.make_dual)[1]}

    def curvature_by_reverse_mode(self):
        """How the gradients change along the direction: a Hessian-vector product."""
        inputs, results = self.call(lambda x, _: x.requires_grad_())
        first = pull_back(weighted(results), inputs)
        along = [(g, samebits.from_numpy(d)) for g, d in zip(first, self.directions.values(), strict=True)]
        return [h.detach().numpy() for h in pull_back(along, inputs)]

    def curvature_by_forward_mode(self):
        with forward_ad.dual_level():
            inputs, results = self.call(lambda x, d: forward_ad.make_dual(x.requires_grad_(), d))
            return [tangent_of(g) for g in pull_back(weighted(results), inputs)]


def tangent_of(tensor):
    tangent = forward_ad.unpack_dual(tensor).tangent
    return np.zeros(tensor.shape) if tangent is None else tangent.detach().numpy()


def weighted(results):
    return [(result, samebits.from_numpy(cotangent(i, tuple(result.shape)))) for i, result in results]


def pull_back(roots_and_weights, inputs):
    tracked = [(root, weight) for root, weight in roots_and_weights if root.requires_grad]
    if not tracked:
        return [samebits.zeros_like(x) for x in inputs]
    roots, weights = zip(*tracked, strict=True)
    found = samebits.autograd.grad(roots, inputs, weights, create_graph=True, allow_unused=True)
    return [samebits.zeros_like(x) if g is None else g for x, g in zip(inputs, found, strict=True)]


def is_coarse(point):
    return any(value.dtype == np.float32 for value in run(samebits, point.case, "float64", point.arrays).values)


def check_each(op, check):
    with Failures() as failures:
        for case in GROUPS[op]:
            with failures.of(case):
                check(Point(case))


@pytest.mark.parametrize("op", GROUPS)
def test_forward_mode_is_the_transpose_of_reverse_mode(op):
    def check(point):
        forward = sum(np.nansum(t * cotangent(i, t.shape).astype(np.float64)) for i, t in point.tangents().items())
        terms = [g * d for g, d in zip(point.gradients(), point.directions.values(), strict=True)]
        tolerance = (1e-5 if is_coarse(point) else 1e-11) * (1 + sum(np.nansum(np.abs(t)) for t in terms))
        assert forward == pytest.approx(sum(np.nansum(t) for t in terms), abs=tolerance)

    check_each(op, check)


@pytest.mark.parametrize("op", GROUPS)
def test_second_derivatives_are_the_slope_of_the_gradient(op):
    def check(point):
        if not point.case.true_gradient or is_coarse(point):
            return
        slopes = [(a - b) / (2 * STEP) for a, b in zip(point.gradients(STEP), point.gradients(-STEP), strict=True)]
        for found in (point.curvature_by_reverse_mode(), point.curvature_by_forward_mode()):
            for actual, slope in zip(found, slopes, strict=True):
                np.testing.assert_allclose(actual, slope, atol=1e-5 * (1 + np.nanmax(np.abs(slope), initial=0)))

    check_each(op, check)


@pytest.mark.parametrize("op", GROUPS)
def test_tangents_and_second_derivatives_have_the_reference_bits(op):
    def check(point):
        def outcome(mode):
            with computing_with(mode, threads=3):
                return Outcome(list(point.tangents().values()), point.curvature_by_reverse_mode())

        assert_same_bits(outcome("lazy"), outcome("reference"))

    check_each(op, check)


@pytest.mark.parametrize("activation", ["relu", "leaky_relu"])
def test_a_piecewise_linear_activation_has_a_second_derivative_of_zero(activation):
    x = samebits.tensor([-1.0, 2.0], requires_grad=True)
    y = getattr(samebits.nn.functional, activation)(x).sum()
    (slope,) = samebits.autograd.grad(y, x, create_graph=True, only_inputs=True)
    assert samebits.autograd.grad(slope.sum(), x)[0].tolist() == [0, 0]
