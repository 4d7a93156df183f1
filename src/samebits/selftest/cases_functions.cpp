// Cases for the elementwise ops that are nothing but their entry in the op table.

#include "samebits/api/functions.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {

void add_function_cases(CaseList& list) {
  namespace F = nn::functional;
  list.add(kFloats, {{real({67})}},
           {SAMEBITS_CASE(F::threshold(a, 0.5, -2)), SAMEBITS_CASE(F::selu(a)), SAMEBITS_CASE(F::celu(a, 0.7)),
            SAMEBITS_CASE(F::hardshrink(a, 0.7)), SAMEBITS_CASE(F::softshrink(a, 0.7)),
            SAMEBITS_CASE(F::hardswish(a * 2)), SAMEBITS_CASE(angle(a)), SAMEBITS_CASE(sinc(a)),
            SAMEBITS_CASE(special::erfcx(a)), SAMEBITS_CASE(special::log_ndtr(a)), SAMEBITS_CASE(clamp_min(a, 0.3)),
            SAMEBITS_CASE(clamp_max(a, 0.3)), SAMEBITS_CASE(a.round(1))});
  list.add(kFloats, {{real({67})}}, {SAMEBITS_CASE(deg2rad(a)), SAMEBITS_CASE(rad2deg(a))});
  list.add(kOnlyFloat32, {{real({67})}}, {SAMEBITS_CASE(F::hardsigmoid(a * 2))});
  list.add(kFloats, {{unit({67})}},
           {SAMEBITS_CASE(logit(a)), SAMEBITS_CASE(logit(a, 0.2)), SAMEBITS_CASE(erfinv(a)),
            SAMEBITS_CASE(special::ndtri(a)), SAMEBITS_CASE(special::entr(a))});
  list.add(kFloats, {{positive({67})}}, {SAMEBITS_CASE(lgamma(a))});
  list.add(kWideFloats, {{positive({67})}}, {SAMEBITS_CASE(mvlgamma(a + 1, 3))});
  list.add(kOnlyFloat32, {{positive({67})}}, {SAMEBITS_CASE(digamma(a))});
  list.add(kFloats, {{real({67}), real({67})}},
           {SAMEBITS_CASE(fmax(a, b)), SAMEBITS_CASE(fmin(a, b)), SAMEBITS_CASE(hypot(a, b)),
            SAMEBITS_CASE(logaddexp(a, b)), SAMEBITS_CASE(logaddexp2(a, b))});
  list.add(kFloats, {{real({67}), positive({67})}},
           {SAMEBITS_CASE(xlogy(a, b)), SAMEBITS_CASE(special::xlog1py(a, b))});
  list.add(kFloats, {{real({3, 5, 7}), real({5})}}, {SAMEBITS_CASE(F::prelu(a, b))});
}

}  // namespace samebits::selftest
