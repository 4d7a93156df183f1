"""Inputs that are hard on an op that accumulates, rescales or subtracts.

Each kind is a function of a generator and a shape. What makes it hard lies along the last axis.
"""

import numpy as np


def normal(rng, shape):
    return rng.standard_normal(shape)


def around(mean, spread=1):
    return lambda rng, shape: mean + spread * normal(rng, shape)


def between(low, high):
    return lambda rng, shape: rng.uniform(low, high, shape)


def either_sign(size):
    return lambda rng, shape: size * rng.uniform(1, 2, shape) * rng.choice([-1, 1], shape)


def constant(value):
    """Each line has its own value, so that no one lucky rounding decides a case."""
    return lambda rng, shape: np.broadcast_to(value * rng.uniform(1, 2, (*shape[:-1], 1)), shape)


def dominant(first, rest):
    """One early term, beside which float32 cannot see any one of the others."""

    def make(rng, shape):
        values = np.array(rest(rng, shape))
        values[..., 0] = first
        return values

    return make


def labels(classes):
    return lambda rng, shape: rng.integers(0, classes, shape)


TERMS = {
    "normal": normal,
    "mean 1": around(1),
    "dominant": dominant(1, between(1e-8, 5e-8)),
    "large mean": around(1e6),
    "constant": constant(1234.567),
    "huge": around(0, 1e20),
    "tiny": around(0, 1e-25),
    "huge constant": constant(1e36),
}
SCORES = {
    "normal": around(0, 3),
    "dominant": dominant(17, around(0, 0.5)),
    "dominant at 0": dominant(0, around(-17, 0.5)),
    "large mean": around(1e6),
    "constant": constant(1234.567),
    "huge": around(0, 1e20),
}
# Each is narrow, so that an error is large beside the largest result wherever it is large beside its own.
RANGES = {
    "normal": normal,
    "tiny": either_sign(1e-25),
    "small": either_sign(1e-4),
    "near 1": between(1 - 1e-4, 1 + 1e-4),
    "below 1": between(1 - 1e-4, 1 - 1e-6),
    "above 1": between(1 + 1e-6, 1 + 1e-4),
    "above -1": between(-1 + 1e-6, -1 + 1e-4),
    "about 5": between(4.5, 5.5),
    "about -5": between(-5.5, -4.5),
    "about 15": between(14, 16),
    "about -15": between(-16, -14),
    "about 85": between(84, 87),
    "about -85": between(-87, -84),
    "about -95": between(-100, -90),
    "large": either_sign(1e6),
    "huge": either_sign(1e20),
    "largest": either_sign(1.5e38),
}
