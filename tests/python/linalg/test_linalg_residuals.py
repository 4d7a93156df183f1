"""The test ratios of LAPACK's suite: a residual over the size, the norms and the precision must stay below 30."""

import numpy as np
import pytest
from hard_matrices import definite, general, generator, symmetric

import samebits
from samebits import linalg

THRESHOLD = 30
SIZES = [1, 2, 3, 9, 33, 70, pytest.param(270, marks=pytest.mark.slow)]
SHAPES = [(1, 1), (2, 2), (1, 5), (5, 1), (9, 9), (40, 33), (20, 75), (70, 70), (150, 67)]
SHAPES += [pytest.param(shape, marks=pytest.mark.slow) for shape in [(270, 140), (4200, 20)]]
pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])


def widened(x):
    return x.astype(np.promote_types(x.dtype, np.float64))


def arrays(function, *inputs, **options):
    results = function(*map(samebits.tensor, inputs), **options)
    wide = [widened(x.numpy()) for x in flattened(results)]
    return wide if isinstance(results, tuple) else wide[0]


def flattened(results):
    return results if isinstance(results, tuple) else [results]


def norm(x):
    return np.abs(x).sum(0, dtype=np.float64).max()


class Ratios:
    """Collects those of one kind of matrix, and fails with the ones that are too large."""

    def __init__(self, dtype, size):
        self.unit, self.failed = size * float(np.finfo(dtype).eps) / 2, {}

    def add(self, name, residual, *norms):
        ratio = norm(residual) / self.unit
        for each in norms:
            ratio = ratio / each if ratio else 0
        if not ratio < THRESHOLD:
            self.failed[name] = ratio

    def add_orthogonality(self, name, q):
        self.add(f"{name}: orthogonality", q.conj().T @ q - np.eye(q.shape[1]))

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        assert kind or self.failed == {}


def sides(a, count=3):
    return (widened(a) @ generator(count).uniform(-1, 1, (a.shape[1], count))).astype(a.dtype)


@pytest.mark.parametrize("size", SIZES)
def test_cholesky(size, dtype):
    with Ratios(dtype, size) as ratios:
        for name, a in definite(size, dtype).items():
            factor, b = arrays(linalg.cholesky, a), sides(a)
            assert (factor == np.tril(factor)).all()
            ratios.add(name, np.tril(factor @ factor.conj().T - a), norm(a))
            x = arrays(samebits.cholesky_solve, b, factor.astype(dtype))
            ratios.add(f"{name}: solve", a @ x - b, norm(a), norm(x))
            inverse = arrays(samebits.cholesky_inverse, factor.astype(dtype))
            ratios.add(f"{name}: inverse", a @ inverse - np.eye(size), norm(a), norm(inverse))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_lu(shape, dtype):
    with Ratios(dtype, max(shape)) as ratios:
        for name, a in general(*shape, dtype).items():
            if shape[0] > 1000:
                a = a.T  # P would be large
            p, lower, upper = arrays(linalg.lu, a)
            assert np.abs(lower).max() <= (1.42 if np.iscomplexobj(a) else 1)
            ratios.add(name, p @ lower @ upper - a, norm(a))


@pytest.mark.parametrize("size", SIZES)
def test_solves_and_inverses(size, dtype):
    with Ratios(dtype, size) as ratios:
        solved = 0
        for name, a in general(size, size, dtype).items():
            b = sides(a)
            x, info = arrays(linalg.solve_ex, a, b)
            if info == 0 and np.isfinite(inverse := arrays(linalg.inv, a)).all():
                solved += 1
                ratios.add(name, a @ x - b, norm(a), norm(x))
                ratios.add(f"{name}: inverse", a @ inverse - np.eye(size), norm(a), norm(inverse))
            for upper in (False, True) if name in ("noise", "Kahan", "Jordan") else ():
                part = np.triu(a) if upper else np.tril(a)
                x = arrays(linalg.solve_triangular, a, b := sides(part), upper=upper)
                if np.isfinite(x).all() or name != "noise":
                    ratios.add(f"{name}: triangular", part @ x - b, norm(part), norm(x))
        assert solved >= 12


@pytest.mark.parametrize("size", SIZES)
def test_ldl(size, dtype):
    with Ratios(dtype, size) as ratios:
        solved = 0
        for name, a in symmetric(size, dtype).items():
            packed, pivots, info = linalg.ldl_factor_ex(samebits.tensor(a), hermitian=True)
            x = widened(linalg.ldl_solve(packed, pivots, samebits.tensor(b := sides(a)), hermitian=True).numpy())
            if info == 0:
                solved += 1
                ratios.add(name, a @ x - b, norm(a), norm(x))
        assert solved >= 12


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_qr(shape, dtype):
    with Ratios(dtype, max(shape)) as ratios:
        for name, a in general(*shape, dtype).items():
            q, r = arrays(linalg.qr, a, mode="complete" if shape[0] < 100 else "reduced")
            assert (r == np.triu(r)).all()
            ratios.add(name, q @ r - a, norm(a))
            ratios.add_orthogonality(name, q)


def test_q_stays_orthogonal_where_the_rest_of_a_matrix_dwindles_to_subnormal_squares(dtype):
    q, _ = arrays(linalg.qr, np.ones((270, 41), dtype))
    assert np.abs(q.conj().T @ q - np.eye(41)).max() < 450 * np.finfo(dtype).eps


@pytest.mark.parametrize("size", SIZES)
def test_eigh(size, dtype):
    with Ratios(dtype, size) as ratios:
        for name, a in symmetric(size, dtype).items():
            values, vectors = arrays(linalg.eigh, a)
            assert (np.diff(values) >= 0).all() and (values == arrays(linalg.eigvalsh, a)).all()
            ratios.add(name, vectors * values @ vectors.conj().T - a, norm(a))
            ratios.add_orthogonality(name, vectors)


@pytest.mark.parametrize("size", SIZES)
def test_eig(size, dtype):
    with Ratios(dtype, size) as ratios:
        for name, a in general(size, size, dtype).items():
            values, vectors = arrays(linalg.eig, a)
            assert (values == arrays(linalg.eigvals, a)).all()
            ratios.add(name, a @ vectors - vectors * values, norm(a), norm(vectors))
            ratios.add(f"{name}: lengths", np.linalg.norm(vectors, axis=0, keepdims=True) - 1)
            ratios.add(f"{name}: trace", [values.sum() - widened(a).trace()], norm(a), size)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_svd(shape, dtype):
    with Ratios(dtype, max(shape)) as ratios:
        for name, a in general(*shape, dtype).items():
            u, s, vh = arrays(linalg.svd, a, full_matrices=shape[0] < 200)
            assert (np.diff(s) <= 0).all() and s[-1] >= 0 and (s == arrays(linalg.svdvals, a)).all()
            ratios.add(name, u[:, : len(s)] * s @ vh[: len(s)] - a, norm(a))
            ratios.add_orthogonality(f"{name}, U", u)
            ratios.add_orthogonality(f"{name}, V", vh.conj().T)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_least_squares(shape, dtype):
    with Ratios(dtype, max(shape)) as ratios:
        matrices = general(*shape, dtype)
        for name, a in matrices.items():
            b = sides(a)
            for driver in ["gelsd", "gels"] if name in ("even", "noise", "clustered", "huge") else ["gelsd"]:
                x = arrays(linalg.lstsq, a, b, driver=driver)[0]
                ratios.add(f"{name}: {driver}", a @ x - b, norm(a), max(norm(x), 1))
        # The residual of an inconsistent system is orthogonal to the columns, and the solution is the shortest.
        a, b = matrices["half the rank"], generator(0).uniform(-1, 1, (shape[0], 2)).astype(dtype)
        x, _, rank, _ = arrays(linalg.lstsq, a, b, rcond=1e-3)
        assert rank == max(min(shape) // 2, 1)
        ratios.add("normal equations", a.conj().T @ (a @ x - b), norm(a), norm(b))
        ratios.add("shortest", x - np.linalg.pinv(widened(a), 1e-3) @ b, norm(b))
        p = arrays(linalg.pinv, a, rtol=1e-3)
        ratios.add("pinv", a @ (p @ a) - a, norm(a))
        ratios.add("pinv again", p @ a @ p - p, norm(p))


@pytest.mark.parametrize("angle", [1e-9, 0.3, 7, 300])
def test_the_exponential_of_a_rotation_and_of_a_jordan_block(angle, dtype):
    angle = float(np.float32(angle))
    with Ratios(dtype, 2 * max(angle, 1)) as ratios:
        c, s = np.cos(angle), np.sin(angle)
        ratios.add(
            "rotation", arrays(linalg.matrix_exp, np.array([[0, -angle], [angle, 0]], dtype)) - [[c, -s], [s, c]]
        )
        exact = np.array([[1, angle, angle**2 / 2], [0, 1, angle], [0, 0, 1]]) / np.e
        block = (angle * np.eye(3, k=1) - np.eye(3)).astype(dtype)
        ratios.add("Jordan", arrays(linalg.matrix_exp, block) - exact, norm(exact))


def test_small_values_of_a_graded_matrix_keep_their_digits(dtype):
    blocks = np.array([[1e20, 0, 0], [0, 1, 0.5], [0, 0.5, 1]], dtype)
    np.testing.assert_allclose(arrays(linalg.eigvalsh, blocks), [0.5, 1.5, blocks[0, 0].real], rtol=1e-15)
    np.testing.assert_allclose(arrays(linalg.svdvals, blocks), [blocks[0, 0].real, 1.5, 0.5], rtol=1e-15)
