#pragma once

#include <cstdint>

#include "samebits/backend/cpu/kernel.h"

namespace samebits::cpu {

// Takes `rows` runs of `length` elements, which start `stride` apart, into as many totals, in order. The totals start
// from the op's identity if they are `fresh`.
using ColumnReducer = void (*)(void* totals, const void* values, std::int64_t rows, std::int64_t stride,
                               std::int64_t length, bool fresh);
// It is fastest on this many rows.
inline constexpr std::int64_t kColumnReducerRows = 4;

// For Sum, Prod, Max and Min of floats.
#define SAMEBITS_DECLARE_COLUMN_REDUCER(isa)               \
  namespace isa {                                          \
  ColumnReducer column_reducer(graph::Op op, DType dtype); \
  }
SAMEBITS_DECLARE_COLUMN_REDUCER(portable)
SAMEBITS_DECLARE_COLUMN_REDUCER(avx2)
SAMEBITS_DECLARE_COLUMN_REDUCER(avx512)
SAMEBITS_DECLARE_COLUMN_REDUCER(neon)
#undef SAMEBITS_DECLARE_COLUMN_REDUCER

}  // namespace samebits::cpu
