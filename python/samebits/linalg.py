"""Linear algebra."""

# `make generate` writes this from the op table.
# isort: skip_file
from samebits._core import (
    LinAlgError, cholesky, cholesky_ex, cond, cross, det, eig, eigh, eigvals, eigvalsh, householder_product, inv,
    inv_ex, ldl_factor, ldl_factor_ex, ldl_solve, lstsq, lu, lu_factor, lu_factor_ex, lu_solve, matrix_exp, matrix_norm,
    matrix_power, matrix_rank, matrix_sqrth, pinv, qr, slogdet, solve, solve_ex, solve_triangular, svd, svdvals,
    tensorinv, tensorsolve, vector_norm,
)  # fmt: skip
from samebits._core import linalg_norm as norm
from samebits._core import linalg_polar as polar

__all__ = [  # noqa: RUF022, RUF100
    "LinAlgError", "cholesky", "cholesky_ex", "cond", "cross", "det", "eig", "eigh", "eigvals", "eigvalsh",
    "householder_product", "inv", "inv_ex", "ldl_factor", "ldl_factor_ex", "ldl_solve", "lstsq", "lu", "lu_factor",
    "lu_factor_ex", "lu_solve", "matrix_exp", "matrix_norm", "matrix_power", "matrix_rank", "matrix_sqrth", "norm",
    "pinv", "polar", "qr", "slogdet", "solve", "solve_ex", "solve_triangular", "svd", "svdvals", "tensorinv",
    "tensorsolve", "vector_norm",
]  # fmt: skip
