// Cases for the ops that make, view, arrange and index tensors.

#include "samebits/api/functions.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {

void add_movement_cases(CaseList& list) {
  list.add(kEveryDType, {{}},
           {SAMEBITS_CASE(full({3, 5}, 1, dtype)), SAMEBITS_CASE(zeros({3}, dtype)), SAMEBITS_CASE(ones({3}, dtype)),
            SAMEBITS_CASE(empty({3}, dtype)), SAMEBITS_CASE(eye(3, 5, dtype))});
  list.add(kNumbers, {{}}, {SAMEBITS_CASE(arange(3, 200, 3, dtype))});
  list.add(kFloats, {{}},
           {SAMEBITS_CASE(arange(-1.5, 5.0, 0.3, dtype)), SAMEBITS_CASE(linspace(-1.1, 2.3, 37, dtype))});
  list.add(kFloats, {{real({3, 5})}},
           {SAMEBITS_CASE(full_like(a, 0.1)), SAMEBITS_CASE(zeros_like(a)), SAMEBITS_CASE(ones_like(a)),
            SAMEBITS_CASE(empty_like(a))});
  list.add(kFloats, {{real({3, 4, 5})}},
           {SAMEBITS_CASE(view(a, {12, 5})),
            SAMEBITS_CASE(reshape(transpose(a, 0, 2), {-1, 6})),
            SAMEBITS_CASE(contiguous(permute(a, {2, 0, 1}))),
            SAMEBITS_CASE(unflatten(flatten(a, 1), 1, {2, 10})),
            SAMEBITS_CASE(squeeze(unsqueeze(a, 1))),
            SAMEBITS_CASE(movedim(a, {0}, {2})),
            SAMEBITS_CASE(expand(narrow(a, 1, 2, 1), {2, 3, 7, 5})),
            SAMEBITS_CASE(t(select(a, 1, 2))),
            SAMEBITS_CASE(diagonal(a, 1, 1, 2)),
            SAMEBITS_CASE(split(a, 2, 2)),
            SAMEBITS_CASE(split_with_sizes(a, {1, 3}, 1)),
            SAMEBITS_CASE(chunk(a, 2)),
            SAMEBITS_CASE(unbind(a, 1)),
            SAMEBITS_CASE(repeat(a, {2, 1, 3})),
            SAMEBITS_CASE(tile(a, {2})),
            SAMEBITS_CASE(repeat_interleave(a, 3, 1)),
            SAMEBITS_CASE(roll(a, {1, -2}, {0, 2})),
            SAMEBITS_CASE(tril(a, 1)),
            SAMEBITS_CASE(triu(a)),
            SAMEBITS_CASE(pad(a, {1, 2, 0, 1}, PadMode::Constant, 0.3)),
            SAMEBITS_CASE(pad(a, {3, 2}, PadMode::Reflect)),
            SAMEBITS_CASE(pad(a, {3, 2}, PadMode::Replicate)),
            SAMEBITS_CASE(pad(a, {3, 2}, PadMode::Circular))});
  list.add(kFloats, {{real({5})}}, {SAMEBITS_CASE(diag(a, 1))});
  list.add(kEveryDType, {{real({3, 37})}},
           {SAMEBITS_CASE(flip(a, {0, 1})), SAMEBITS_CASE(slice(a, 1, 1, 30, 3)), SAMEBITS_CASE(contiguous(t(a)))});
  list.add(kEveryDType, {{real({3, 37}), real({3, 37})}},
           {SAMEBITS_CASE(cat({a, b, a}, 1)), SAMEBITS_CASE(stack({a, b}, 2))});
  list.add(kFloats, {{real({3, 1}), real({5})}}, {SAMEBITS_CASE(broadcast_tensors({a, b}))});
  list.add(kEveryDType, {{real({5, 7}), indices({5, 19}, 7)}},
           {SAMEBITS_CASE(gather(a, 1, b)), SAMEBITS_CASE(index(a, {1, b}))});
  list.add(kFloats, {{real({7, 5}), indices({3, 5}, 7)}},
           {SAMEBITS_CASE(take_along_dim(a, b, 0)), SAMEBITS_CASE(embedding(b, a)), SAMEBITS_CASE(embedding(b, a, 2)),
            SAMEBITS_CASE(index_select(a, 0, flatten(b)))});
  list.add(kNumbers, {{real({5, 7}), indices({5, 19}, 7), real({5, 19})}},
           {SAMEBITS_CASE(scatter_add(a, 1, b, c)), SAMEBITS_CASE(index_add(a, 1, select(b, 0, 0), c, 2))});
  list.add(kEveryDType, {{real({5, 7}), indices({5, 1}, 7), real({5, 1})}}, {SAMEBITS_CASE(scatter(a, 1, b, c))});
  list.add(kFloats, {{real({7, 5}), indices({19}, 7), real({19, 5})}},
           {SAMEBITS_CASE(index_put_(clone(a), {b}, c, true))});
  list.add(kEveryDType, {{real({5, 7}), mask({5, 7})}},
           {SAMEBITS_CASE(masked_select(a, b)), SAMEBITS_CASE(nonzero(a))});
  list.add(kOnlyFloat32, {{indices({19}, 7)}}, {SAMEBITS_CASE(one_hot(a, 9))});
  list.add(kFloats, {{}}, {SAMEBITS_CASE(logspace(-1.0, 2.0, 19, 3.0, dtype))});
  list.add(kEveryDType, {{}}, {SAMEBITS_CASE(ones({3}, promote_types(dtype, DType::Int32)))});
}

}  // namespace samebits::selftest
