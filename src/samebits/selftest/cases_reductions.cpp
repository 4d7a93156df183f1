// Cases for the ops whose order of additions matters. Some sizes pass a block or a chunk, and some use several threads.

#include "samebits/api/functions.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {

void add_reduction_cases(CaseList& list) {
  namespace F = nn::functional;
  list.add(kNumbers, {{real({3, 5, 37})}},
           {SAMEBITS_CASE(sum(a)), SAMEBITS_CASE(sum(a, {2})), SAMEBITS_CASE(sum(a, {0, 1}, true)),
            SAMEBITS_CASE(sum_to_size(a, {5, 1})), SAMEBITS_CASE(amax(a, {2})), SAMEBITS_CASE(amin(a, {0})),
            SAMEBITS_CASE(max(a, 1)), SAMEBITS_CASE(min(a, 2)), SAMEBITS_CASE(cumsum(a, 1)), SAMEBITS_CASE(sort(a)),
            SAMEBITS_CASE(argsort(a, 1, true)), SAMEBITS_CASE(topk(a, 4)), SAMEBITS_CASE(count_nonzero(a, {1}))});
  list.add(kFloats, {{real({3, 5, 37})}},
           {SAMEBITS_CASE(mean(a, {0, 2})), SAMEBITS_CASE(var(a, {2})), SAMEBITS_CASE(stddev(a, {1})),
            SAMEBITS_CASE(logsumexp(a, {2})), SAMEBITS_CASE(norm(a, 2.0, {2})), SAMEBITS_CASE(norm(a, 1.5, {1}))});
  list.add(kNumbers, {{positive({5, 7})}}, {SAMEBITS_CASE(prod(a, {1}))});
  list.add(kFloats, {{wild({5, 11})}},
           {SAMEBITS_CASE(sum(a, {1})), SAMEBITS_CASE(amax(a, {0})), SAMEBITS_CASE(amin(a, {1})),
            SAMEBITS_CASE(argmax(a, 0)), SAMEBITS_CASE(argmin(a, 1)), SAMEBITS_CASE(sort(a))});
  list.add(kBits, {{wild({37, 3})}}, {SAMEBITS_CASE(all(a, {1})), SAMEBITS_CASE(any(a, {1}))});
  list.add(kWideFloats, {{real({2, 4133})}},
           {SAMEBITS_CASE(sum(a, {1})), SAMEBITS_CASE(sum(t(a), {1})), SAMEBITS_CASE(cumsum(a, 1)),
            SAMEBITS_CASE(argmax(a, 1))});
  list.add(kOnlyFloat32, {{constant(real({70001}))}}, {SAMEBITS_CASE(sum(a * a))});
  list.add(kNumbers, {{real({2, 7, 9}), real({9, 19})}}, {SAMEBITS_CASE(matmul(a, b))});
  list.add(kFloats, {{real({7, 300}), real({300, 19})}},
           {SAMEBITS_CASE(mm(a, b)), SAMEBITS_CASE(mv(a, select(b, 1, 0))),
            SAMEBITS_CASE(dot(select(a, 0, 0), select(b, 1, 0)))});
  list.add(kFloats, {{real({3, 5, 7}), real({3, 7, 9})}},
           {SAMEBITS_CASE(bmm(a, b)), SAMEBITS_CASE(einsum("bij,bjk->ik", {a, b}))});
  list.add(kFloats, {{real({7}), real({19})}}, {SAMEBITS_CASE(outer(a, b))});
  list.add(kFloats, {{real({7, 21}), real({35, 21}), real({35})}},
           {SAMEBITS_CASE(linear(a, b, c)), SAMEBITS_CASE(addmm(c, a, t(b), 0.3, 1.7))});
  list.add(kOnlyFloat32, {{constant(real({70, 270})), constant(real({270, 75}))}}, {SAMEBITS_CASE(matmul(a, b))});
  list.add(kFloats, {{real({3, 5, 37})}},
           {SAMEBITS_CASE(nansum(a, 2)), SAMEBITS_CASE(var_mean(a, 2)), SAMEBITS_CASE(std_mean(a, 1)),
            SAMEBITS_CASE(a.std(0)), SAMEBITS_CASE(norm(a, 1.0, {2})), SAMEBITS_CASE(linalg::vector_norm(a, 3.0, 1)),
            SAMEBITS_CASE(logcumsumexp(a, 2)), SAMEBITS_CASE(cumprod(a, 1)), SAMEBITS_CASE(renorm(a, 2.0, 1, 17.5))});
  list.add(kWideFloats, {{real({3, 5, 37})}},
           {SAMEBITS_CASE(kthvalue(a, 4)), SAMEBITS_CASE(median(a)), SAMEBITS_CASE(nanmedian(a, 2))});
  list.add(kWideFloats, {{constant(real({5, 37}))}},
           {SAMEBITS_CASE(aminmax(a, 1)), SAMEBITS_CASE(mode(floor(a)).values), SAMEBITS_CASE(histc(a, 7, -2, 2))});
  list.add(kWideFloats, {{indices({37}, 5), constant(real({37}))}}, {SAMEBITS_CASE(bincount(a, b, 7))});
  list.add(kFloats, {{real({7, 7})}}, {SAMEBITS_CASE(a.trace())});
  list.add(kFloats, {{real({7}), real({7, 21}), real({21})}}, {SAMEBITS_CASE(addmv(a, b, c, 0.3, 1.7))});
  list.add(kFloats, {{real({5, 9}), real({3, 5, 7}), real({3, 7, 9})}},
           {SAMEBITS_CASE(baddbmm(a, b, c, 0.3, 1.7)), SAMEBITS_CASE(addbmm(a, b, c))});
  list.add(kFloats, {{real({7, 19}), real({7}), real({19})}}, {SAMEBITS_CASE(addr(a, b, c, 0.3, 1.7))});
  list.add(kFloats, {{real({7, 3}), real({7, 3})}}, {SAMEBITS_CASE(linalg::cross(a, b))});
  list.add(kWideFloats, {{real({5, 19}), real({7, 19})}},
           {SAMEBITS_CASE(cdist(a, b)), SAMEBITS_CASE(cdist(a, b, 1.5)), SAMEBITS_CASE(F::pdist(cat({a, b})))});
  list.add(kWideFloats, {{real({5, 7}), indices({9, 7}, 5), real({9, 7})}},
           {SAMEBITS_CASE(scatter_reduce(a, 0, b, c, "prod")), SAMEBITS_CASE(scatter_reduce(a, 0, b, c, "amax")),
            SAMEBITS_CASE(scatter_reduce(a, 0, b, c, "mean", false)),
            SAMEBITS_CASE(index_reduce(a, 0, select(b, 1, 0), c, "amin"))});
}

}  // namespace samebits::selftest
