// Vectors for the CPU kernels. Each kernel file is compiled once per instruction set, and looks like this:
//
//     #include "samebits/backend/cpu/simd/simd.h"   // every #include comes before SAMEBITS_BEGIN_KERNELS
//
//     SAMEBITS_BEGIN_KERNELS
//     namespace samebits::cpu::SAMEBITS_ISA {       // and everything between the two macros is in this namespace
//
//     void scale(const float* in, float factor, float* out, std::size_t n) {
//       std::size_t i = 0;
//       for (; i + kLanes<float> <= n; i += kLanes<float>) store(load(in + i) * factor, out + i);
//       store_partial(load_partial(in + i, n - i) * factor, out + i, n - i);
//     }
//
//     }  // namespace samebits::cpu::SAMEBITS_ISA
//     SAMEBITS_END_KERNELS
//
// Vec<T> holds kLanes<T> lanes of float, double or a 32- or 64-bit integer, and comparisons give a Mask<T>. It has the
// whole vocabulary of math/lanes.h (operators, fma, select, maximum, ...), so math/functions.h works on it too. An
// operand of exactly type T is broadcast, except as a function's first value. Besides that:
//
//     splat(x)  zero<T>()  iota(first)                          x everywhere; +0; first, first + 1, ...
//     load(p)  store(v, p)                                      any alignment
//     load_partial(p, n)  store_partial(v, p, n)                n <= kLanes<T>; zero fill; no access past p[n - 1]
//     store_uncached(v, p)  finish_uncached_stores()            p is aligned; finish before another thread reads
//     first_lanes<T>(n)                                         the mask of lanes below n, for n <= kLanes<T>
//     load_mask<T>(bytes)  store_mask<T>(mask, bytes)           one byte a lane: nonzero is true; writes 0 or 1
//     store_interleaved(a, b, c, d, p)                          a[0], b[0], c[0], d[0], a[1], ...
//     transpose(rows)                                           of Vec<T> rows[kLanes<T>], in registers
//     kVectorRegisters                                          for sizing register tiles
//
// On the portable target Vec<T> is T itself and Mask<T> is bool, so signed lanes must not overflow. Elsewhere
// SAMEBITS_HIGHWAY is 1, `v.raw` is the Highway vector, `Tag<T>` its tag, and `hn::` has Highway's operations.
//
// Templates from outside the macros (the standard library's, too) are built for the baseline target: pass them no
// vector by value, and expect no lambda of yours to be inlined into them. A namespace-scope initialiser runs on every
// CPU, so it must be constant.
#pragma once

#include "samebits/math/lanes.h"

#if defined(SAMEBITS_ISA_AVX2) || defined(SAMEBITS_ISA_AVX512) || defined(SAMEBITS_ISA_NEON)
#define SAMEBITS_HIGHWAY 1
#include "samebits/backend/cpu/simd/highway_memory.h"
#include "samebits/backend/cpu/simd/highway_vec.h"
#else
#define SAMEBITS_HIGHWAY 0
#include "samebits/backend/cpu/simd/portable.h"
#endif

namespace samebits::cpu::SAMEBITS_ISA {

// Each name serves scalars and vectors alike.
using math::abs, math::sqrt, math::floor, math::ceil, math::trunc, math::round_even, math::copysign, math::is_nan;
using math::bit_cast, math::to_bits, math::from_bits, math::convert_lanes, math::shift_left, math::shift_right;
using math::fma, math::fms, math::fnma, math::lesser, math::greater, math::minimum, math::maximum;
using math::select, math::any, math::all;

}  // namespace samebits::cpu::SAMEBITS_ISA
