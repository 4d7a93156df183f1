"""The named tuples that ops of linear algebra return, with PyTorch's fields. The compiled module imports this."""

from typing import NamedTuple

from samebits._core import Tensor


class CholeskyWithInfo(NamedTuple):
    """The result of linalg.cholesky_ex."""

    L: Tensor
    info: Tensor


class Eigenpairs(NamedTuple):
    """The result of linalg.eigh and linalg.eig."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class InverseWithInfo(NamedTuple):
    """The result of linalg.inv_ex."""

    inverse: Tensor
    info: Tensor


class LdlFactors(NamedTuple):
    """The result of linalg.ldl_factor."""

    LD: Tensor
    pivots: Tensor


class LdlFactorsWithInfo(NamedTuple):
    """The result of linalg.ldl_factor_ex."""

    LD: Tensor
    pivots: Tensor
    info: Tensor


class LeastSquares(NamedTuple):
    """The result of linalg.lstsq."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


class LuFactors(NamedTuple):
    """The result of linalg.lu_factor."""

    LU: Tensor
    pivots: Tensor


class LuFactorsWithInfo(NamedTuple):
    """The result of linalg.lu_factor_ex."""

    LU: Tensor
    pivots: Tensor
    info: Tensor


class Plu(NamedTuple):
    """The result of linalg.lu and lu_unpack."""

    P: Tensor
    L: Tensor
    U: Tensor


class PolarFactors(NamedTuple):
    """The result of linalg.polar."""

    U: Tensor
    H: Tensor


class QrFactors(NamedTuple):
    """The result of linalg.qr."""

    Q: Tensor
    R: Tensor


class Reflectors(NamedTuple):
    """The result of geqrf."""

    a: Tensor
    tau: Tensor


class SignAndLogarithm(NamedTuple):
    """The result of linalg.slogdet."""

    sign: Tensor
    logabsdet: Tensor


class SingularTriples(NamedTuple):
    """The result of linalg.svd."""

    U: Tensor
    S: Tensor
    Vh: Tensor


class SolutionWithInfo(NamedTuple):
    """The result of linalg.solve_ex."""

    result: Tensor
    info: Tensor


class TriangularSolution(NamedTuple):
    """The result of triangular_solve."""

    solution: Tensor
    cloned_coefficient: Tensor
