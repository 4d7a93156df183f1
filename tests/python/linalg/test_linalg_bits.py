"""Linear algebra gives the same bits with any threads, instruction set, mode, layout and batch."""

import numpy as np
import pytest
from linalg_calls import OTHER_CALLS, SQUARE_CALLS, evaluate, inputs_of, with_gradients

import samebits

CALLS = SQUARE_CALLS + OTHER_CALLS
# One for each algorithm, for sizes at which it uses several threads.
ALGORITHMS = ["L.cholesky(s)", "L.inv(a)", "L.qr(r)", "L.eigh(s)", "L.eig(a)", "L.svd(r)", "L.matrix_exp(a)"]


def digests_over_settings(compute, isas):
    found = {}
    for isa, threads in [*((isa, 1) for isa in isas), (isas[-1], 2), (isas[-1], 5)]:
        samebits.set_isa(isa)
        samebits.set_num_threads(threads)
        found[isa, threads] = samebits.digest(compute())
    return found


@pytest.mark.parametrize("call", CALLS)
def test_results_and_gradients_have_one_digest(call, settings):
    arrays = inputs_of((2, 35, 19), np.float32)
    found = digests_over_settings(lambda: with_gradients(samebits, call, arrays), samebits.available_isas())
    for mode in ("eager", "reference"):
        samebits.set_mode(mode)
        found[mode] = samebits.digest(with_gradients(samebits, call, arrays))
    assert len(set(found.values())) == 1, found


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("shape", [(139, 101), pytest.param((531, 403), marks=pytest.mark.slow)], ids=str)
@pytest.mark.parametrize("call", ALGORITHMS)
def test_a_large_matrix_has_one_digest(call, shape, dtype, settings):
    tensors = {name: samebits.tensor(array) for name, array in inputs_of(shape, dtype).items()}
    isas = samebits.available_isas()
    found = digests_over_settings(lambda: evaluate(samebits, call, tensors), isas if shape[0] < 200 else isas[-2:])
    assert len(set(found.values())) == 1, found


def qr_by_formula(a, kept):
    """As docs/reference/linalg.md has it."""
    places, r, reflectors = samebits.arange(len(a))[:, None], a.double(), []
    for k in range(min(a.shape)):
        head, tail = r[k, k], samebits.where(places > k, r[:, k : k + 1], 0)
        rest = (tail * tail).sum()
        beta = samebits.fma(head, head, rest).sqrt() * samebits.where(head < 0, 1, -1)
        v = samebits.where(places == k, 1, samebits.where(rest == 0, 0, tail / (head - beta)))
        reflectors.append((v * samebits.where(rest == 0, 0, (beta - head) / beta), v.mT))
        r = r - reflectors[-1][0] * (v.mT @ r)
    q = samebits.eye(len(a), kept, dtype=samebits.float64)
    for column, row in reversed(reflectors):
        q = q - column * (row @ q)
    return [q.to(a.dtype), r[:kept].triu().to(a.dtype)]


@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (9, 9), (20, 20), (67, 35), (270, 41), (8200, 3)], ids=str)
def test_a_real_qr_has_the_bits_of_its_formula(shape):
    dense = np.random.default_rng(0).standard_normal(shape)
    with_nan = dense.copy()
    with_nan[0, -1] = np.nan
    matrices = [dense, dense.astype(np.float32), -np.eye(*shape), dense * (dense > 1), with_nan]
    for a in map(samebits.tensor, matrices):
        mode, kept = ("complete", shape[0]) if shape[0] < 100 else ("reduced", shape[1])
        assert samebits.digest(list(samebits.linalg.qr(a, mode))) == samebits.digest(qr_by_formula(a, kept))


@pytest.mark.parametrize("call", [call for call in CALLS if "(0, -1)" not in call])
def test_neither_the_batch_nor_the_layout_changes_a_bit(call, settings):
    samebits.set_num_threads(3)
    arrays = inputs_of((7, 34, 21), np.float32)
    arrays["a"][0] *= 9  # it takes more squarings than the others
    together = with_gradients(samebits, call, arrays, np.ones)
    alone = with_gradients(samebits, call, {name: array[4] for name, array in arrays.items()}, np.ones)
    assert samebits.digest([x[4] if x.numel() else x for x in together]) == samebits.digest(alone)

    strided = {name: samebits.tensor(np.repeat(x.T, 2, -1)).permute(2, 1, 0)[::2] for name, x in arrays.items()}
    results = evaluate(samebits, call, strided)
    assert samebits.digest(results) == samebits.digest(together[: len(results)])


def test_a_solution_is_the_same_beside_any_other_right_hand_sides():
    a = samebits.tensor(inputs_of((300, 300), np.float32)["a"])
    inverse = samebits.linalg.inv(a)
    assert samebits.equal(samebits.linalg.solve(a, samebits.eye(300)[:, 77]), inverse[:, 77])


def test_a_singular_neighbour_leaves_a_determinants_gradient_alone():
    arrays = inputs_of((2, 5, 5), np.float32)
    before = with_gradients(samebits, "L.det(a)", arrays)
    arrays["a"][0, 2] = 0
    assert samebits.equal(with_gradients(samebits, "L.det(a)", arrays)[1][1], before[1][1])
