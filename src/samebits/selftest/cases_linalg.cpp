// Cases for linear algebra. The larger ones pass the size at which an algorithm halves a matrix or takes a second
// block.

#include "samebits/api/functions.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {
namespace {

// Well conditioned, with eigenvalues and singular values that lie apart.
Tensor dominant(const Tensor& a) {
  const std::int64_t rows = a.size(-2);
  const std::int64_t columns = a.size(-1);
  return a * 0.0625 + eye(rows, columns, a.dtype()) * arange(2, columns + 2, 1, a.dtype());
}
Tensor definite(const Tensor& a) { return dominant(a) + transpose(dominant(a), -2, -1); }
// The same, but in need of pivots.
Tensor regular(const Tensor& a) { return roll(dominant(a), {2}, {-2}); }

// PyTorch's vectors may have other signs.
std::vector<Tensor> magnitudes(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) tensor = abs(tensor);
  return tensors;
}

}  // namespace

void add_linalg_cases(CaseList& list) {
  list.add(kWideFloats, {{real({2, 5, 5})}},
           {SAMEBITS_CASE(linalg::cholesky(definite(a))), SAMEBITS_CASE(linalg::cholesky_ex(definite(a), true)),
            SAMEBITS_CASE(cholesky_inverse(tril(dominant(a)))), SAMEBITS_CASE(linalg::inv(regular(a))),
            SAMEBITS_CASE(linalg::inv_ex(regular(a))), SAMEBITS_CASE(linalg::det(regular(a))),
            SAMEBITS_CASE(linalg::slogdet(regular(a))[1]), SAMEBITS_CASE(logdet(definite(a))),
            SAMEBITS_CASE(linalg::lu_factor(regular(a))), SAMEBITS_CASE(linalg::eigvalsh(definite(a))),
            SAMEBITS_CASE(magnitudes(linalg::eigh(definite(a)))), SAMEBITS_CASE(linalg::matrix_exp(a)),
            SAMEBITS_CASE(sum(abs(linalg::eigvals(regular(a))), {1})),
            SAMEBITS_CASE(sum(abs(linalg::eig(regular(a))[1]), {2})), SAMEBITS_CASE(linalg::matrix_power(a, 5)),
            SAMEBITS_CASE(linalg::matrix_sqrth(definite(a))), SAMEBITS_CASE(linalg::cond(regular(a)))});
  list.add(kWideFloats, {{real({2, 7, 4})}, {real({4, 7})}},
           {SAMEBITS_CASE(linalg::lu(regular(a))), SAMEBITS_CASE(linalg::qr(a)), SAMEBITS_CASE(linalg::svdvals(a)),
            SAMEBITS_CASE(magnitudes(linalg::svd(regular(a), false))), SAMEBITS_CASE(linalg::pinv(regular(a))),
            SAMEBITS_CASE(linalg::matrix_norm(a, "nuc")), SAMEBITS_CASE(linalg::norm(a, -1.0, {0, 1}))});
  list.add(
      kWideFloats, {{real({2, 5, 5}), real({5, 3})}},
      {SAMEBITS_CASE(linalg::solve(regular(a), b)), SAMEBITS_CASE(linalg::solve_ex(regular(a), t(b), false)),
       SAMEBITS_CASE(linalg::solve_triangular(dominant(a), b, true)),
       SAMEBITS_CASE(triangular_solve(b, dominant(a), false)[0]), SAMEBITS_CASE(cholesky_solve(b, tril(dominant(a)))),
       SAMEBITS_CASE(linalg::lu_solve(linalg::lu_factor(regular(a))[0], linalg::lu_factor(regular(a))[1], b))});
  list.add(kWideFloats, {{real({7, 4}), real({7, 3})}},
           {SAMEBITS_CASE(linalg::lstsq(regular(a), b, {}, "gelsd")[0]),
            SAMEBITS_CASE(linalg::lstsq(regular(a), b, {}, "gels")[0])});
  list.add(kWideFloats, {{real({7, 4}), unit({4}), real({7, 3})}}, {SAMEBITS_CASE(ormqr(a * 0.25, b, c))});
  list.add(kWideFloats, {{real({7, 4}), unit({4})}}, {SAMEBITS_CASE(linalg::householder_product(a * 0.25, b))});
  list.add(kWideFloats, {{real({6, 6}), real({2, 3})}},
           {SAMEBITS_CASE(linalg::tensorsolve(reshape(regular(a), {2, 3, 6}), b)),
            SAMEBITS_CASE(linalg::tensorinv(reshape(regular(a), {2, 3, 6})) * b)});
  list.add(kWideFloats, {{real({5, 5}), real({5, 5})}},
           {SAMEBITS_CASE(abs(linalg::inv(complex(regular(a), b * 0.125)))),
            SAMEBITS_CASE(abs(linalg::qr(complex(regular(a), b))[0])), SAMEBITS_CASE(linalg::svdvals(complex(a, b))),
            SAMEBITS_CASE(linalg::eigvalsh(complex(definite(a), b - t(b)))),
            SAMEBITS_CASE(sum(abs(linalg::eigvals(complex(regular(a), b * 0.125)))))});
  list.add(kWideFloats, {{real({7, 4})}}, {SAMEBITS_CASE(linalg::polar(regular(a)))});
  list.add(kWideFloats, {{constant(real({7, 7})), constant(real({7, 3}))}},
           {SAMEBITS_CASE(geqrf(a)), SAMEBITS_CASE(linalg::cond(regular(a), 1.0)),
            SAMEBITS_CASE(linalg::matrix_rank(matmul(b, t(b)))), SAMEBITS_CASE(linalg::ldl_factor_ex(a + t(a))),
            SAMEBITS_CASE(linalg::ldl_solve(linalg::ldl_factor(a + t(a))[0], linalg::ldl_factor(a + t(a))[1], b)),
            SAMEBITS_CASE(lu_unpack(a, linalg::lu_factor_ex(a)[1]))});
  list.add(kWideFloats, {{constant(real({70, 70}))}},
           {SAMEBITS_CASE(linalg::cholesky(definite(a))), SAMEBITS_CASE(linalg::solve(regular(a), a)),
            SAMEBITS_CASE(sum(abs(linalg::qr(regular(a))[0]), {1})), SAMEBITS_CASE(linalg::eigvalsh(definite(a))),
            SAMEBITS_CASE(linalg::svdvals(a))});
}

}  // namespace samebits::selftest
