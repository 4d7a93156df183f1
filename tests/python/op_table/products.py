"""Matrix products."""

from .case import NUMBERS, Table, real

CASES = Table()
add = CASES.add


def operands(*shape_sets):
    return [tuple(real(*shape) for shape in shapes) for shapes in shape_sets]


RANKS = operands(
    [(7,), (7,)], [(3, 7), (7,)], [(7,), (7, 5)], [(3, 7), (7, 5)], [(2, 3, 7), (7,)], [(7,), (2, 7, 5)],
    [(2, 3, 7), (7, 5)], [(3, 7), (2, 7, 5)], [(2, 1, 3, 7), (4, 7, 5)], [(1, 1), (1, 1)], [(1, 3, 7), (1, 7, 1)],
)  # fmt: skip
EMPTY = operands([(0, 7), (7, 5)], [(3, 0), (0, 5)], [(3, 7), (7, 0)], [(0, 3, 7), (1, 7, 5)], [(0,), (0,)])
# More than one chunk along k, in the product and in each gradient.
LARGE = operands([(19, 531), (531, 37)], [(1, 531), (531, 67)], [(263, 5), (5, 261)], [(531,), (531,)])
add("matmul", "a @ b", *RANKS, *EMPTY, dtypes=NUMBERS)
add("matmul", "torch.matmul(a, b)", *LARGE)
add("matmul", "a @ a.t()", real(5, 7))
add("mm", "a.mm(b)", RANKS[3], dtypes=NUMBERS)
add("bmm", "a.bmm(b)", *operands([(2, 3, 7), (2, 7, 5)], [(0, 3, 7), (0, 7, 5)]), dtypes=NUMBERS)
add("mv", "a.mv(b)", RANKS[1], dtypes=NUMBERS)
add("dot", "a.dot(b)", RANKS[0], dtypes=NUMBERS)
add("outer", "a.outer(b)", *operands([(3,), (19,)], [(0,), (3,)]), dtypes=NUMBERS)

BIASED = operands([(3, 5), (3, 7), (7, 5)], [(5,), (3, 7), (7, 5)], [(), (3, 0), (0, 5)])
add("addmm", ["a.addmm(b, c)", "a.addmm(b, c, beta=2, alpha=3)", "a.addmm(b, c, beta=0)"], *BIASED, dtypes=NUMBERS)
add("addmm", "y = a.clone(); y.addmm_(b, c, beta=0.5, alpha=-1.5); y", BIASED[0])

LAYERS = operands(*[[(*batch, 7), (5, 7), (5,)] for batch in ((), (3,), (2, 3), (0,))], [(35, 261), (19, 261), (19,)])
add("linear", ["F.linear(a, b)", "F.linear(a, b, c)", "F.silu(F.linear(a, b, c))"], *LAYERS)
add("linear", "F.linear(a, b)", *operands([(3, 7), (7,)], [(7,), (7,)], [(3, 0), (5, 0)]))

EQUATIONS = {
    "ij,jk->ik": [(3, 7), (7, 5)],
    "kj,ji": [(3, 7), (7, 5)],
    "bij, bjk -> bki": [(2, 3, 7), (2, 7, 5)],
    "bhqd,bhkd->bhqk": [(2, 3, 5, 7), (1, 3, 4, 7)],
    "...ij,...j->...i": [(2, 1, 3, 7), (4, 7)],
    "i...,i...": [(3, 2), (3, 2)],
    "...i->i": [(2, 3, 5)],
    "i,j->ij": [(3,), (5,)],
    "i,i": [(7,), (7,)],
    "ij,ij->ij": [(3, 1), (3, 5)],
    "ij,jk->i": [(3, 1), (7, 5)],
    "ij,kl->": [(3, 2), (2, 5)],
    "ii": [(5, 5)],
    "iji->ji": [(3, 5, 3)],
    "iii,ij->j": [(3, 3, 3), (3, 2)],
    "bA": [(3, 5)],
    ",i->i": [(), (3,)],
    "bi,oij,bj->bo": [(2, 3), (4, 3, 5), (2, 5)],
    "ab,bc->ac": [(3, 0), (0, 5)],
}
for equation, shapes in EQUATIONS.items():
    arguments = ", ".join("abc"[: len(shapes)])
    add("einsum", f"torch.einsum('{equation}', {arguments})", *operands(shapes), dtypes=("float32", "float64", "int64"))
add("einsum", "torch.einsum('ii->i', a), torch.einsum('ij->j', a)", real(3, 3), dtypes=NUMBERS)

add("addmv", "torch.$(a, b, c, beta=0.5, alpha=2)", (real(7), real(7, 9), real(9)))
add("baddbmm addbmm", "torch.$(a, b, c, beta=0.5, alpha=2)", (real(5, 9), real(3, 5, 7), real(3, 7, 9)))
add("addr", "torch.$(a, b, c, beta=0.5, alpha=2)", (real(7, 9), real(7), real(9)))
add("cross", "torch.linalg.$(a, b)", (real(5, 3), real(1, 3)))
add("cdist", ["torch.$(a, b)", "torch.$(a, b, 1.5)"], (real(2, 5, 7), real(4, 7)))

# tests/python/linalg has the hard cases. These take each algorithm through the checks that all ops share.
LINEAR_ALGEBRA = Table()
MATRICES, SIDES = real(2, 3, 3, bounded=True), real(3, 2, bounded=True)
REGULAR = "r = a / 8 + torch.diag(torch.tensor([2.0, 4, 6], dtype=dtype)); "
LINEAR_ALGEBRA.add("cholesky eigvalsh", REGULAR + "torch.linalg.$(r + r.mT)", MATRICES)
LINEAR_ALGEBRA.add(
    "qr lu_factor inv det slogdet svdvals pinv matrix_exp polar", REGULAR + "torch.linalg.$(r)", MATRICES
)
LINEAR_ALGEBRA.add("solve", REGULAR + "torch.linalg.$(r, b)", (MATRICES, SIDES))
LINEAR_ALGEBRA.add("lstsq", REGULAR + "torch.linalg.$(r, b[None]).solution", (MATRICES, SIDES))
LINEAR_ALGEBRA.add("solve_triangular", REGULAR + "torch.linalg.$(r, b, upper=True)", (MATRICES, SIDES))
LINEAR_ALGEBRA.add("ormqr", "torch.$(a[0] / 4, b[:, 0] / 4, b, transpose=True)", (MATRICES, SIDES))
CASES += LINEAR_ALGEBRA
