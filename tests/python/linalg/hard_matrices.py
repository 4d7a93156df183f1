"""Matrices that are hard to factor, in the manner of LAPACK's test suite. All are made in float64."""

import zlib

import numpy as np


def generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def orthogonal(rng, rows, columns):
    return np.linalg.qr(rng.standard_normal((rows, columns)))[0]


def spectra(count, epsilon):
    """Magnitudes of eigenvalues or singular values, by name."""
    steps = np.linspace(0, 1, count)
    return {
        "even": 1 - 0.9 * steps,
        "geometric": epsilon**steps,
        "beyond the precision": epsilon ** (3 * steps),
        "one large": np.where(steps == 0, 1, epsilon),
        "one small": np.where(steps < 1, 1, epsilon),
        "equal": np.ones(count),
        "clustered": 1 + 4 * epsilon * np.arange(count),
        "two clusters": np.where(steps < 0.5, 1, 1e-3) * (1 + epsilon * np.arange(count)),
        "half the rank": np.where(steps < 0.5, 1 + steps, 0),
    }


def scaled(matrices, dtype):
    """Adds copies of the first near the ends of the range. For a complex dtype, a unitary similarity turns each."""
    if np.dtype(dtype).kind == "c":
        rows, columns = (np.exp(1j * np.arange(size) ** 2) for size in next(iter(matrices.values())).shape)
        matrices = {name: rows[:, None] * matrix * columns.conj() for name, matrix in matrices.items()}
    first, limits = next(iter(matrices.values())), np.finfo(dtype)
    ends = {"huge": first * (float(limits.max) * 1e-5), "tiny": first * float(limits.tiny / limits.eps)}
    return {name: matrix.astype(dtype) for name, matrix in (matrices | ends).items()}


def general(rows, columns, dtype):
    rng, count = generator(rows, columns), min(rows, columns)
    left, right = orthogonal(rng, rows, count), orthogonal(rng, columns, count)
    noise, (i, j) = rng.standard_normal((rows, columns)), np.indices((rows, columns))
    matrices = {name: left * values @ right.T for name, values in spectra(count, np.finfo(dtype).eps).items()}
    matrices |= {
        "noise": noise,
        "zeros": 0 * noise,
        "ones": 1 + 0 * noise,
        "identity": np.eye(rows, columns),
        "shift": np.eye(rows, columns, 1),
        "cycle": np.roll(np.eye(rows, columns), 1, 0),
        "Jordan": np.eye(rows, columns) + np.eye(rows, columns, -1),
        "Hilbert": 1 / (i + j + 1),
        "Kahan": 0.95**i * (np.eye(rows, columns) - 0.3 * (j > i)),
        "zero columns": noise * (j % 3 != 1),
        "graded down": noise * 1e-12 ** ((i + j) / (rows + columns)),
        "graded up": noise * 1e-12 ** (1 - (i + j) / (rows + columns)),
        "bidiagonal with zeros": noise * ((j == i + 1) | ((j == i) & (i % 4 != 2))),
    }
    return scaled(matrices, dtype)


def symmetric(size, dtype):
    rng = generator(size)
    basis, signs, steps = orthogonal(rng, size, size), rng.choice([-1, 1], size), np.arange(size)
    matrices = {name: basis * (values * signs) @ basis.T for name, values in spectra(size, np.finfo(dtype).eps).items()}
    matrices |= {
        name: x for name, x in general(size, size, np.float64).items() if name not in [*matrices, "huge", "tiny"]
    }
    matrices["Wilkinson"] = np.diag(np.abs(steps - size // 2)) + 2 * np.eye(size, k=1)
    matrices["glued Wilkinson"] = np.diag(np.abs(steps % 7 - 3)) + np.diag(np.where(steps[1:] % 7, 2, 1e-9), 1)
    return scaled({name: (x + x.T) / 2 for name, x in matrices.items()}, dtype)


def definite(size, dtype):
    """As badly conditioned as rounding them allows."""
    basis = orthogonal(generator(size), size, size)
    values = spectra(size, 20 * size * np.finfo(dtype).eps)
    del values["beyond the precision"], values["half the rank"]
    return scaled({name: basis * each @ basis.T for name, each in values.items()}, dtype)
