// Cases for the layers that are built on gathers and scatters: the less common convolutions and pools, and resampling.

#include "samebits/api/functions.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {

void add_window_cases(CaseList& list) {
  namespace F = nn::functional;
  list.add(kFloats, {{real({2, 3, 4, 5, 6}), real({4, 3, 2, 3, 2}), real({4})}},
           {SAMEBITS_CASE(conv3d(a, b, c, {.stride = {2, 1, 2}, .padding = {1}}))});
  list.add(kFloats, {{real({2, 3, 7}), real({3, 4, 3}), real({4})}},
           {SAMEBITS_CASE(conv_transpose1d(a, b, c, {.stride = {2}}))});
  list.add(
      kFloats, {{real({2, 4, 3, 5}), real({4, 3, 3, 2}), real({6})}},
      {SAMEBITS_CASE(conv_transpose2d(a, b, c, {.stride = {2}, .padding = {1}, .output_padding = {1}, .groups = 2}))});
  list.add(kWideFloats, {{real({1, 2, 3, 2, 4}), real({2, 3, 2, 2, 3}), real({3})}},
           {SAMEBITS_CASE(conv_transpose3d(a, b, c, {.stride = {2}}))});
  list.add(kFloats, {{real({2, 12, 12})}}, {SAMEBITS_CASE(F::fold(a, {4, 5}, 2))});
  list.add(kFloats, {{real({2, 3, 11})}}, {SAMEBITS_CASE(F::adaptive_max_pool1d(a, 4))});
  list.add(kFloats, {{real({2, 2, 7, 9})}}, {SAMEBITS_CASE(F::adaptive_max_pool2d_with_indices(a, {3, 4}))});
  list.add(kFloats, {{real({1, 2, 5, 6, 7})}},
           {SAMEBITS_CASE(F::max_pool3d(a, 3, 2, 1)), SAMEBITS_CASE(F::avg_pool3d(a, 3, 2, 1)),
            SAMEBITS_CASE(F::adaptive_max_pool3d(a, {2, 4, 3})), SAMEBITS_CASE(F::adaptive_avg_pool3d(a, {2, 4, 3}))});
  list.add(kWideFloats, {{real({2, 3, 9, 8}), constant(unit({2, 3, 2}))}},
           {SAMEBITS_CASE(F::fractional_max_pool2d(a, 2, {4, 5}, b))});
  list.add(kWideFloats, {{real({1, 2, 6, 7, 8}), constant(unit({1, 2, 3}))}},
           {SAMEBITS_CASE(F::fractional_max_pool3d(a, 2, 3, b))});
  list.add(kFloats, {{real({2, 2, 5, 7})}},
           {SAMEBITS_CASE(F::interpolate(a, {8, 11})), SAMEBITS_CASE(F::interpolate(a, {8, 4}, {}, "bilinear")),
            SAMEBITS_CASE(F::interpolate(a, {8, 11}, {}, "bicubic", true)),
            SAMEBITS_CASE(F::interpolate(a, {3, 4}, {}, "bilinear", false, {}, true))});
  list.add(kWideFloats, {{real({2, 2, 5, 7}), real({2, 3, 4, 2})}},
           {SAMEBITS_CASE(F::grid_sample(a, b * 0.4)),
            SAMEBITS_CASE(F::grid_sample(a, b * 0.5, "bicubic", "reflection", true))});
}

}  // namespace samebits::selftest
