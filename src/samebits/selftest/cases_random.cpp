// Cases for the random ops and the initialisers. Each takes one draw.

#include "samebits/api/functions.h"
#include "samebits/nn/init.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {

void add_random_cases(CaseList& list) {
  list.add(kFloats, {{}},
           {SAMEBITS_CASE(rand({131}, dtype)), SAMEBITS_CASE(randn({131}, dtype)),
            SAMEBITS_CASE(rand({67}, dtype, default_generator().fork({3, -1})))});
  list.add(kIntegers, {{}}, {SAMEBITS_CASE(randint(3, 200, {67}, dtype)), SAMEBITS_CASE(randperm(67, dtype))});
  list.add(kFloats, {{constant(real({7, 19}))}},
           {SAMEBITS_CASE(uniform_(clone(a), -1.0, 2.5)), SAMEBITS_CASE(normal_(clone(a), 0.5, 1.5)),
            SAMEBITS_CASE(exponential_(clone(a), 2.5)), SAMEBITS_CASE(bernoulli_(clone(a), 0.3)),
            SAMEBITS_CASE(normal(a, 1.5))});
  // So narrow that some draws round to the excluded bound.
  list.add(kOnlyFloat32, {{constant(real({20000}))}}, {SAMEBITS_CASE(uniform_(clone(a), 1000.0, 1000.125))});
  list.add(kWideFloats, {{constant(real({7, 19}))}},
           {SAMEBITS_CASE(nn::init::xavier_uniform_(clone(a))), SAMEBITS_CASE(nn::init::xavier_normal_(clone(a))),
            SAMEBITS_CASE(nn::init::kaiming_uniform_(clone(a), 0.3)),
            SAMEBITS_CASE(nn::init::kaiming_normal_(clone(a), 0.3)), SAMEBITS_CASE(nn::init::trunc_normal_(clone(a)))});
  list.add(kWideFloats, {{constant(unit({3, 37}))}},
           {SAMEBITS_CASE(bernoulli(a)), SAMEBITS_CASE(multinomial(a, 5)), SAMEBITS_CASE(multinomial(a, 23, true))});
  list.add(kFloats, {{real({3, 5, 2, 7})}}, {SAMEBITS_CASE(dropout(a, 0.3)), SAMEBITS_CASE(dropout2d(a, 0.3))});
  list.add(kWideFloats, {{real({2, 5, 9}), real({2, 7, 9}), real({2, 7, 3})}},
           {SAMEBITS_CASE(scaled_dot_product_attention(a, b, c, {.dropout_p = 0.3}))});
  list.add(kWideFloats, {{constant(real({7, 19}))}},
           {SAMEBITS_CASE(a.clone().log_normal_(0.5, 0.7)), SAMEBITS_CASE(a.clone().cauchy_(0.5, 1.5)),
            SAMEBITS_CASE(a.clone().geometric_(0.3))});
}

}  // namespace samebits::selftest
