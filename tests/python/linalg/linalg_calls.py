"""Calls of every op of linear algebra, as text that samebits and PyTorch both run.

`a` is square, `s` is positive-definite, `b` has as many rows as they, and `r` may have any shape. `L` is `linalg`.
"""

import numpy as np
from hard_matrices import generator

ON_SQUARES = """
    L.cholesky(s)
    L.cholesky_ex(s + s.mT.conj(), upper=True)
    torch.cholesky_solve(b, s.tril())
    torch.cholesky_solve(b, s.triu(), upper=True)
    torch.cholesky_inverse(s.tril())
    torch.cholesky_inverse(s.triu(), upper=True)
    L.solve_triangular(s, b, upper=True)
    L.solve_triangular(s, b.mT, upper=False, left=False)
    L.solve_triangular(a / 4, b, upper=False, unitriangular=True)
    torch.triangular_solve(b, s, upper=False, transpose=True)
    L.solve(a, b)
    L.solve(a, b.sum(-1))
    L.solve_ex(a, b.mT, left=False)
    L.inv(a)
    L.inv_ex(a)
    torch.inverse(a)
    L.det(a)
    L.slogdet(a)[1], L.slogdet(a)[0] * L.det(a)
    torch.logdet(s)
    L.lu_solve(*L.lu_factor(a), b)
    L.lu_solve(*L.lu_factor(a), b, adjoint=True)
    L.lu_solve(*L.lu_factor(a), b.mT, left=False)
    L.ldl_factor_ex((a + a.mT).detach())
    L.ldl_solve(*L.ldl_factor((a + a.mT).detach()), b.detach())
    L.ldl_solve(*L.ldl_factor((a + a.mT.conj()).detach(), hermitian=True), b.detach(), hermitian=True)
    L.eigvalsh(s)
    [x.abs() for x in L.eigh(s, "U")]
    L.eigvals(a).sin().sum(-1)
    (lambda w, v: (v.abs() * w.real[..., None, :]).sum(-1))(*L.eig(a))
    L.pinv(s, hermitian=True)
    L.matrix_rank(s.detach(), atol=2.5, hermitian=True)
    L.matrix_exp(a)
    [L.matrix_power(a, n) for n in (-3, 1, 2, 3, 6)]
    L.matrix_power(a.detach(), 0)
    L.matrix_sqrth(s)
    L.cond(a), L.cond(a, -2)
    [L.cond(a.detach(), p) for p in (1, -np.inf, "fro", "nuc")]
"""
ON_ANY_SHAPE = """
    L.lu(r)[1:], L.lu(r.detach())[0]
    L.lu_factor_ex(r)
    torch.lu_unpack(*L.lu_factor(r))[1:]
    L.qr(r)
    L.qr(r.detach(), "complete")
    L.qr(r.detach(), "r")
    torch.geqrf(r.detach())
    L.householder_product(tall(r) / 2, tall(r).mean(-2))
    torch.ormqr(tall(r) / 2, tall(r).mean(-2), tall(r), transpose=True)
    torch.ormqr(tall(r) / 2, tall(r).mean(-2), tall(r).mT, left=False)
    L.svdvals(r)
    [x.abs() for x in L.svd(r, full_matrices=False)]
    L.pinv(r)
    torch.pinverse(r)
    L.matrix_rank(r.detach())
    L.matrix_rank(r.detach(), rtol=0.5)
    L.lstsq(r, r.flip(-2).cos()).solution
    L.lstsq(r, r.cos().sum(-1), driver="gels")[:2]
    L.lstsq(r.detach(), r.detach().cos(), driver="gelsd")
    L.polar(tall(r))
    [L.matrix_norm(r, order) for order in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)]
    L.norm(r), L.norm(r, 3, -1), L.norm(r, 1, (-1, -2), keepdim=True), L.norm(r, "nuc", (0, -1), keepdim=True)
"""
SQUARE_CALLS, OTHER_CALLS = (
    [line.strip() for line in text.strip().splitlines()] for text in (ON_SQUARES, ON_ANY_SHAPE)
)


def inputs_of(shape, dtype):
    """`a` is well conditioned and needs pivots, and the eigenvalues of `s` lie apart."""
    rng, size = generator(shape), shape[-2]

    def uniform(*shape):
        real = rng.uniform(-1, 1, shape)
        return real + 1j * rng.uniform(-1, 1, shape) if np.dtype(dtype).kind == "c" else real

    noise = uniform(*shape[:-2], size, size) / max(size, 1) ** 0.5
    a = np.roll(noise + np.diag(np.linspace(2, 3, size)), 1, -2)
    s = (noise + noise.swapaxes(-1, -2).conj()) / 4 + np.diag(np.arange(size) + 2.0)
    arrays = {"a": a, "s": s, "b": uniform(*shape[:-1], 3), "r": uniform(*shape)}
    return {name: array.astype(dtype) for name, array in arrays.items()}


def flattened(result):
    return [leaf for item in result for leaf in flattened(item)] if isinstance(result, list | tuple) else [result]


def evaluate(library, call, tensors):
    names = {
        "torch": library,
        "L": library.linalg,
        "np": np,
        "tall": lambda x: x if x.shape[-2] >= x.shape[-1] else x.mT,
    }
    return flattened(eval(call, names | tensors))


def with_gradients(library, call, arrays, weigh=None):
    """The results, and then the gradients of a weighted sum of them."""
    tensors = {name: library.tensor(array, requires_grad=True) for name, array in arrays.items()}
    results = evaluate(library, call, tensors)
    roots = [x for x in results if x.requires_grad]
    weigh = weigh or (lambda shape: generator(shape).uniform(-1, 1, shape))
    weights = [library.tensor(np.array(weigh(tuple(x.shape))), dtype=x.dtype) for x in roots]
    weights = [x * (0.6 + 0.8j) if x.is_complex() else x for x in weights]
    found = library.autograd.grad(roots, list(tensors.values()), weights, allow_unused=True) if roots else []
    return [x.detach() for x in (*results, *found) if x is not None]
