"""The values, derivatives and errors of the native ops of linear algebra."""

import pickle
import re

import numpy as np
import pytest
from linalg_calls import OTHER_CALLS, SQUARE_CALLS, evaluate, inputs_of, with_gradients

import samebits
from samebits import linalg

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CASES = [(call, [(2, 5, 5), (1, 1), (37, 37)]) for call in SQUARE_CALLS]
CASES += [(call, [(2, 6, 4), (3, 5), (2, 2), (70, 41)]) for call in OTHER_CALLS]
for_each_call = pytest.mark.parametrize(("call", "shapes"), CASES, ids=[call for call, _ in CASES])


def assert_like_pytorch(call, arrays, tolerance):
    both = zip(with_gradients(samebits, call, arrays), with_gradients(torch, call, arrays), strict=True)
    for ours, theirs in ((a.numpy(), b.resolve_conj().numpy()) for a, b in both):
        scale = np.abs(theirs).max(initial=1)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale, strict=True)


@for_each_call
def test_values_and_gradients_are_pytorchs(call, shapes):
    for shape in shapes:
        assert_like_pytorch(call, inputs_of(shape, np.float64), 1e-10)
    assert_like_pytorch(call, inputs_of(shapes[0], np.float32), 1e-4)


@for_each_call
def test_so_they_are_for_complex_matrices(call, shapes):
    for shape in shapes:
        assert_like_pytorch(call, inputs_of(shape, np.complex128), 1e-10)
    assert_like_pytorch(call, inputs_of(shapes[0], np.complex64), 1e-4)


@pytest.mark.parametrize(
    "call", ["L.eigh(r @ r.mT.conj() + torch.eye(2))", "L.eig(r[:, :2])", "L.svd(r, False)", "L.svd(r.mT, False)"]
)
def test_a_gradient_takes_the_fixed_phase_of_complex_vectors_into_account(call):
    def function(pairs):
        results = evaluate(samebits, call, {"r": samebits.complex(pairs[0], pairs[1])})
        return tuple(samebits.view_as_real(x.clone()) if x.is_complex() else x for x in results)

    pairs = samebits.tensor(inputs_of((2, 2, 3), np.float64)["r"], requires_grad=True)
    assert samebits.autograd.gradcheck(function, [pairs])
    assert samebits.autograd.gradgradcheck(function, [pairs])


@for_each_call
def test_empty_matrices_and_batches_give_pytorchs_shapes(call, shapes):
    for shape in [(0, 3, 3), (2, 0, 0)] + [(3, 0), (0, 3)] * (call in OTHER_CALLS):
        arrays = inputs_of(shape, np.float32)
        try:
            theirs = evaluate(torch, call, {name: torch.tensor(array) for name, array in arrays.items()})
        except (RuntimeError, IndexError):
            continue
        ours = with_gradients(samebits, call, arrays)
        assert [tuple(x.shape) for x in ours[: len(theirs)]] == [tuple(x.shape) for x in theirs], shape


@pytest.mark.parametrize("call", [call for call, _ in CASES if "detach()" not in call])
def test_both_modes_and_second_derivatives_match_finite_differences(call):
    for shape in [(3, 3)] if call in SQUARE_CALLS else [(3, 2), (2, 3)]:
        arrays = {name: x for name, x in inputs_of(shape, np.float64).items() if re.search(rf"\b{name}\b", call)}

        def function(*inputs, names=tuple(arrays)):
            tensors = {name: (x + x.mT) / 2 if name == "s" else x for name, x in zip(names, inputs, strict=True)}
            results = [x.real if x.is_complex() else x for x in evaluate(samebits, call, tensors)]
            return tuple(x for x in results if x.is_floating_point() and x.numel())

        inputs = [samebits.tensor(array, requires_grad=True) for array in arrays.values()]
        assert samebits.autograd.gradcheck(function, inputs, check_forward_ad=True)
        assert samebits.autograd.gradgradcheck(function, inputs)


def gradient(function, rows):
    x = samebits.tensor(rows, dtype=samebits.float64, requires_grad=True)
    return samebits.autograd.grad(function(x).sum(), x)[0].numpy()


def test_gradients_are_finite_where_the_function_is_smooth_but_its_factors_are_not():
    cofactors = [[[4, -2], [-2, 1]], [[4, -3], [-2, 1]], [[0, 0], [0, 0]]]
    np.testing.assert_allclose(gradient(linalg.det, [[[1, 2], [2, 4]], [[1, 2], [3, 4]], [[0, 0], [0, 0]]]), cofactors)
    for function in (linalg.eigvalsh, linalg.svdvals):
        np.testing.assert_array_equal(gradient(function, np.eye(3)), np.eye(3))
    np.testing.assert_allclose(gradient(linalg.matrix_sqrth, np.eye(3)), np.full((3, 3), 0.5))
    np.testing.assert_allclose(gradient(lambda x: linalg.polar(x).U[0, 1], np.eye(2)), [[0, 0.5], [-0.5, 0]])


def test_the_gradient_of_a_pseudo_inverse_of_low_rank_is_pytorchs():
    for call in ("L.pinv(b @ r[:3], rtol=1e-9)", "L.lstsq(b @ r[:3], r, rcond=1e-9, driver='gelsd').solution"):
        assert_like_pytorch(call, inputs_of((6, 5), np.float64), 1e-9)


def test_operands_broadcast_and_tensors_fold_as_in_pytorch():
    for call in [
        "L.solve(a, b[0]), L.solve(a[0], b), L.solve(a[:, None], b), L.solve(a, b[0, :, 0])",
        "L.solve_triangular(s[:, None], b, upper=True), torch.cholesky_solve(b, s[0].tril())",
        "L.lu_solve(*L.lu_factor(a[:, None]), b), L.lstsq(a, b[:1]).solution",
        "L.tensorinv(a[0].reshape(2, 3, 6)), L.tensorinv(a[0].reshape(6, 3, 2), 1)",
        "L.tensorsolve(a[0].reshape(6, 2, 3), b[0, :2], dims=(0,)), L.tensorsolve(a[0].reshape(6, 2, 3), b[0, :, 0])",
        "L.matrix_rank(a, atol=torch.tensor([2.5, 0.0])), L.pinv(a.detach(), rtol=torch.tensor([0.8, 0.0]))",
    ]:
        assert_like_pytorch(call, inputs_of((2, 6, 6), np.float64), 1e-10)


def test_signs_and_ties_are_fixed():
    x = samebits.tensor(inputs_of((4, 7, 5), np.float32)["r"])
    for rows in (linalg.svd(x).Vh, linalg.svd(x.mT).U.mT, linalg.eigh(x.mT @ x).eigenvectors.mT):
        assert (rows.gather(-1, rows.abs().argmax(-1, keepdim=True)) > 0).all()
    assert linalg.eigh(samebits.eye(3)).eigenvectors.tolist() == samebits.eye(3).tolist()
    assert linalg.lu_factor(samebits.tensor([[0.0, 1], [-2, 0], [2, 1]])).pivots.tolist() == [2, 2]
    assert linalg.lu_factor(samebits.tensor([[1.0, 1], [2, 1]]), pivot=False).LU.tolist() == [[1, 1], [2, -1]]


def test_results_have_pytorchs_fields_and_can_be_pickled():
    names = "cholesky_ex eig eigh inv_ex ldl_factor ldl_factor_ex lu lu_factor lu_factor_ex polar qr slogdet svd"
    for name, count in (dict.fromkeys(names.split(), 1) | {"lstsq": 2, "solve_ex": 2}).items():
        ours, theirs = (getattr(library.linalg, name)(*[library.eye(2)] * count) for library in (samebits, torch))
        assert pickle.loads(pickle.dumps(ours))._fields == type(theirs).__match_args__


def test_the_info_is_pytorchs():
    for size, bad in [(4, 2), (50, 0), (50, 40)]:
        matrices = np.stack(
            [np.eye(size), np.diag(np.arange(size) != bad), np.diag(1 - 2.0 * (np.arange(size) >= bad))]
        )
        for call in ("L.cholesky_ex(a)", "L.lu_factor_ex(a)", "L.inv_ex(a)", "L.solve_ex(a, a)", "L.ldl_factor_ex(a)"):
            ours, theirs = (
                evaluate(each, call, {"a": each.tensor(matrices)})[-1].tolist() for each in (samebits, torch)
            )
            assert ours == theirs and ours[1] == bad + 1, call


BAD_VALUES = ["L.cholesky(-a)", "L.cholesky(a[1] * np.nan)", "L.inv(a)", "L.inv_ex(a[1], check_errors=True)"]
BAD_VALUES += ["L.solve(a, a)", "L.svd(a * np.nan)", "L.matrix_power(a, -1)", "torch.cholesky_inverse(a)"]
BAD_VALUES += ["L.lstsq(a, a, driver='gels')"]


@pytest.mark.parametrize("call", BAD_VALUES)
def test_a_bad_matrix_raises_pytorchs_error(call):
    messages = []
    for library in (samebits, torch):
        with pytest.raises(library.linalg.LinAlgError) as error:
            evaluate(library, call, {"a": library.tensor([[[1.0, 0], [0, 1]], [[1, 0], [0, 0]]])})
        messages.append(str(error.value).partition(": ")[2])
    assert messages[0] == messages[1]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@for_each_call
def test_what_is_not_finite_spreads_or_raises(call, shapes, value):
    arrays = {name: np.full_like(x, value) for name, x in inputs_of(shapes[-1], np.float32).items()}
    try:
        results = evaluate(samebits, call, {name: samebits.tensor(array) for name, array in arrays.items()})
    except linalg.LinAlgError:
        return
    assert "power(a.detach(), 0)" in call or not all(x.isfinite().all() for x in results)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("L.inv(r)", "square"),
        ("L.eigh(a[0])", "at least 2 dimensions"),
        ("L.eigh(a, 'X')", "UPLO"),
        ("L.det(a.long())", "float32 or float64"),
        ("L.svd(a.half())", "float32 or float64"),
        ("L.solve(a, b.float())", "float32"),
        ("L.solve(a, b.mT)", "incompatible shapes"),
        ("L.solve(a, b[:, 0], left=False)", "left=False"),
        ("L.solve(a.expand(2, 4, 4), b.expand(3, 4, 3))", "broadcast"),
        ("L.lu_solve(a, torch.tensor([1, 2, 3, 5]).int(), b)", "pivots from 1 to 4"),
        ("torch.lu_unpack(a, torch.tensor([0, 2, 3, 4]).int())", "pivots from 1 to 4"),
        ("torch.lu_unpack(a, torch.tensor([1, 2, 3]).int())", "pivots of int32"),
        ("L.ldl_solve(a, torch.tensor([1, 2, 3, -4]), b)", "equal pairs"),
        ("L.ldl_solve(a, torch.tensor([1, 2, 3, 2**32 + 1]), b)", "pivots from 1 to 4"),
        ("L.householder_product(r, a[0])", "at most 2 elements"),
        ("torch.ormqr(r, r[0], b.mT)", "cannot multiply"),
        ("L.qr(a, 'raw')", "mode"),
        ("L.qr(r.requires_grad_(), 'r').R.sum().backward()", "mode='reduced'"),
        ("torch.geqrf(r.requires_grad_()).a.sum().backward()", "not implemented"),
        ("L.lstsq(r, b, driver='fast')", "driver"),
        ("L.matrix_norm(a, 3)", "ord"),
        ("L.polar(r.mT)", "as many rows"),
        ("L.tensorinv(r, 1)", "as many elements"),
        ("L.svd(r[:1].expand(10**7, 2))", "out of memory"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((RuntimeError, MemoryError), match=message):
        evaluate(samebits, call, {name: samebits.tensor(x) for name, x in inputs_of((4, 2), np.float64).items()})
