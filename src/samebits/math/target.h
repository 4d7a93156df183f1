// Names the instruction set that this translation unit is compiled for.
//
// The build passes one of SAMEBITS_ISA_{PORTABLE,AVX2,AVX512,NEON} to kernels, and none to other code, but never a -m
// flag: only functions between SAMEBITS_BEGIN_KERNELS and SAMEBITS_END_KERNELS may use the wider instructions. Each of
// them must be in a namespace named SAMEBITS_ISA, so that the linker cannot hand one target's copy to another.
#pragma once

// The x86 features that kernels are compiled with, and that backend/cpu/backend.cpp requires of the processor. They
// must include all of Highway's, whose functions are inlined only into callers that have them. Both targets also have
// f16c, which is not listed because Clang 14's __builtin_cpu_supports does not know it.
// clang-format off
#define SAMEBITS_AVX2_FEATURES(X) \
  X("sse2") X("ssse3") X("sse4.1") X("sse4.2") X("popcnt") X("avx") X("avx2") X("bmi") X("bmi2") X("fma")
#define SAMEBITS_AVX512_FEATURES(X) \
  SAMEBITS_AVX2_FEATURES(X) X("avx512f") X("avx512cd") X("avx512vl") X("avx512dq") X("avx512bw")
// clang-format on
#define SAMEBITS_AFTER_COMMA(feature) "," feature

#if defined(SAMEBITS_ISA_AVX512)
#define SAMEBITS_ISA avx512
#define SAMEBITS_ISA_FEATURES "f16c" SAMEBITS_AVX512_FEATURES(SAMEBITS_AFTER_COMMA)
#elif defined(SAMEBITS_ISA_AVX2)
#define SAMEBITS_ISA avx2
#define SAMEBITS_ISA_FEATURES "f16c" SAMEBITS_AVX2_FEATURES(SAMEBITS_AFTER_COMMA)
#elif defined(SAMEBITS_ISA_NEON)
#define SAMEBITS_ISA neon
#if !defined(__clang__) || __clang_major__ >= 16
// Under these compilers Highway's NEON functions ask for AES, so their callers must. No such instruction is emitted.
#define SAMEBITS_ISA_FEATURES "+crypto"
#endif
#else
#define SAMEBITS_ISA portable
#endif

#define SAMEBITS_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define SAMEBITS_EXPANDED_PRAGMA(...) SAMEBITS_PRAGMA(__VA_ARGS__)

#if !defined(SAMEBITS_ISA_FEATURES)
#define SAMEBITS_BEGIN_KERNELS
#define SAMEBITS_END_KERNELS
#elif defined(__clang__)
#define SAMEBITS_BEGIN_KERNELS \
  SAMEBITS_EXPANDED_PRAGMA(clang attribute push(__attribute__((target(SAMEBITS_ISA_FEATURES))), apply_to = function))
#define SAMEBITS_END_KERNELS SAMEBITS_PRAGMA(clang attribute pop)
#else
#define SAMEBITS_BEGIN_KERNELS \
  SAMEBITS_PRAGMA(GCC push_options) SAMEBITS_EXPANDED_PRAGMA(GCC target SAMEBITS_ISA_FEATURES)
#define SAMEBITS_END_KERNELS SAMEBITS_PRAGMA(GCC pop_options)
#endif

// Vector code is only fast when flattened into its loop. Unoptimised builds stay small instead.
#if defined(__OPTIMIZE__)
#define SAMEBITS_INLINE inline __attribute__((always_inline))
#else
#define SAMEBITS_INLINE inline
#endif
#define SAMEBITS_NOINLINE __attribute__((noinline))
