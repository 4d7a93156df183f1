// Cases for the ops that are loops on the host: special functions, rejection samplers, sparse products and boxes.

#include "samebits/api/functions.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {
namespace {

void add_higher_function_cases(CaseList& list) {
  list.add(kWideFloats, {{real({67})}},
           {SAMEBITS_CASE(i0(a * 8)), SAMEBITS_CASE(special::i0e(a * 8)), SAMEBITS_CASE(special::i1(a * 8)),
            SAMEBITS_CASE(special::i1e(a * 8))});
  list.add(kWideFloats, {{constant(real({67}))}},
           {SAMEBITS_CASE(special::airy_ai(a * 4)), SAMEBITS_CASE(special::spherical_bessel_j0(a * 8))});
  list.add(kWideFloats, {{constant(positive({67}))}},
           {SAMEBITS_CASE(special::modified_bessel_k0(a)), SAMEBITS_CASE(special::modified_bessel_k1(a)),
            SAMEBITS_CASE(special::scaled_modified_bessel_k0(a * 8)),
            SAMEBITS_CASE(special::scaled_modified_bessel_k1(a * 8))});
  // PyTorch's have seven digits in any dtype.
  list.add(kOnlyFloat32, {{constant(positive({67}))}},
           {SAMEBITS_CASE(special::bessel_j0(a * 8)), SAMEBITS_CASE(special::bessel_j1(a * 8)),
            SAMEBITS_CASE(special::bessel_y0(a * 8)), SAMEBITS_CASE(special::bessel_y1(a * 8))});
  list.add(kWideFloats, {{constant(positive({67})), positive({67})}},
           {SAMEBITS_CASE(igamma(a, b)), SAMEBITS_CASE(igammac(a, b)), SAMEBITS_CASE(special::zeta(a + 1, b))});
  list.add(kWideFloats, {{positive({67})}}, {SAMEBITS_CASE(polygamma(2, a))});
  list.add(kWideFloats, {{}}, {SAMEBITS_CASE(kaiser_window(37, true, 7.5, dtype))});
  list.add(kWideFloats, {{constant(unit({67})), indices({67}, 9)}},
           {SAMEBITS_CASE(special::chebyshev_polynomial_t(a, b)), SAMEBITS_CASE(special::chebyshev_polynomial_u(a, b)),
            SAMEBITS_CASE(special::chebyshev_polynomial_v(a, b)), SAMEBITS_CASE(special::chebyshev_polynomial_w(a, b)),
            SAMEBITS_CASE(special::shifted_chebyshev_polynomial_t(a, b)),
            SAMEBITS_CASE(special::shifted_chebyshev_polynomial_u(a, b)),
            SAMEBITS_CASE(special::shifted_chebyshev_polynomial_v(a, b)),
            SAMEBITS_CASE(special::shifted_chebyshev_polynomial_w(a, b)),
            SAMEBITS_CASE(special::hermite_polynomial_h(a, b)), SAMEBITS_CASE(special::hermite_polynomial_he(a, b)),
            SAMEBITS_CASE(special::laguerre_polynomial_l(a, b)), SAMEBITS_CASE(special::legendre_polynomial_p(a, b))});
}

}  // namespace

void add_irregular_cases(CaseList& list) {
  add_higher_function_cases(list);
  list.add(kWideFloats, {{constant(positive({67}))}},
           {SAMEBITS_CASE(standard_gamma(a)), SAMEBITS_CASE(dirichlet(a)), SAMEBITS_CASE(poisson(a * 3)),
            SAMEBITS_CASE(binomial(floor(a * 6), a / 6))});
  list.add(kFloats, {{indices({2, 37}, 7), real({37}), real({7, 19})}},
           {SAMEBITS_CASE(sparse_mm(a, b, 9, c)), SAMEBITS_CASE(sampled_mm(a, c, flip(c, {0})) * b)});
  list.add(kWideFloats, {{indices({2, 37}, 7), real({37}), real({7, 19})}},
           {SAMEBITS_CASE(sparse_mm(a, b, 9, c, "mean")), SAMEBITS_CASE(sparse_mm(a, b, 9, c, "amin"))});
  list.add(kWideFloats, {{real({12, 5})}}, {SAMEBITS_CASE(segment_reduce(a, "mean", arange(3, 6)))});
  list.add(kWideFloats, {{constant(real({67, 2})), constant(unit({67, 2}))}},
           {SAMEBITS_CASE(histogram(a, 7, {-2.0, 2.5}, b, true)), SAMEBITS_CASE(histogramdd(a, {3, 4}))});
  list.add(kWideFloats, {{constant(unit({37, 2})), constant(unit({37, 2})), constant(real({37}))}},
           {SAMEBITS_CASE(nms(cat({a, a + b}, 1), c, 0.3))});
  list.add(kWideFloats, {{real({2, 3, 7, 9}), constant(positive({5, 2})), indices({5, 1}, 2)}},
           {SAMEBITS_CASE(roi_align(a, cat({to(c, dtype), b, b * 3 + 2}, 1), 3, 0.5, 2))});
  list.add(kWideFloats, {{real({2, 3, 5, 6}), real({2, 8, 3, 4}), real({4, 3, 2, 2}), real({4}), unit({2, 4, 3, 4})}},
           {SAMEBITS_CASE(deform_conv2d(a, b, c, d, 2, 1, 1, e))});
}

}  // namespace samebits::selftest
