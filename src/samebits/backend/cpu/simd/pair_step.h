// VDPBF16PS, which takes two steps of a chain of bfloat16 products at once.
//
// The instruction is two float32 fmas in turn, the upper halves of a lane first, but it takes subnormal inputs and
// results for zero. A nonzero bfloat16 with exponent e is a multiple of 2^(e - 7). So if no input is subnormal and the
// least exponents of the two operands add up to -112 or more, every product and every rounded sum of them is a multiple
// of 2^-126, and none is subnormal.
#pragma once

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <cstdint>

#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

#if defined(SAMEBITS_ISA_AVX512)
inline constexpr bool kHasPairStep = true;

// Each lane of `a` and `b` holds two steps, and is typed as float only because it moves like one. It is in assembly,
// since the compiler may not use the extension anywhere else in these kernels.
struct PairStep {
  static SAMEBITS_INLINE Vec<float> take(Vec<float> a, Vec<float> b, Vec<float> sum) {
    __m512 total = sum.raw.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(total) : "v"(a.raw.raw), "v"(b.raw.raw));
    return Vec<float>::Raw{total};
  }
};

// 1 + 2^-24 rounds to 1, and so 1 + 2^-24 - 1 is 0 only if the upper halves come first and each step is rounded.
SAMEBITS_NOINLINE inline bool adds_in_order() {
  constexpr std::uint32_t kTinyThenMinusOne = 0x3380bf80;
  constexpr std::uint32_t kOnes = 0x3f803f80;
  return all(PairStep::take(from_bits(splat(kTinyThenMinusOne)), from_bits(splat(kOnes)), splat(1.0F)) == 0.0F);
}

// Intel's processors issue it no more than half as often as an fma, which gains nothing.
inline bool gains_from_pairs() {
  static const bool gains = [] {
    constexpr unsigned kAvx512Bf16 = 1U << 5;
    unsigned eax = 0;
    unsigned unused = 0;
    const bool has_it = __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & kAvx512Bf16) != 0;
    return has_it && __builtin_cpu_is("amd") != 0 && adds_in_order();
  }();
  return gains;
}
#else
inline constexpr bool kHasPairStep = false;
inline bool gains_from_pairs() { return false; }
#endif

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
