// Names the instruction set that this translation unit is compiled for.
//
// The build passes one of SAMEBITS_ISA_{PORTABLE,AVX2,AVX512,NEON} to kernels, and none to other code, but never a -m
// flag: only functions between SAMEBITS_BEGIN_KERNELS and SAMEBITS_END_KERNELS may use the wider instructions. Each of
// them must be in a namespace named SAMEBITS_ISA, so that the linker cannot hand one target's copy to another.
#pragma once

#define SAMEBITS_X86_AVX2_FEATURES "sse2,ssse3,sse4.1,sse4.2,avx,avx2,bmi,bmi2,fma,f16c"

#if defined(SAMEBITS_ISA_AVX512)
#define SAMEBITS_ISA avx512
#define SAMEBITS_ISA_FEATURES SAMEBITS_X86_AVX2_FEATURES ",avx512f,avx512vl,avx512dq,avx512bw"
#elif defined(SAMEBITS_ISA_AVX2)
#define SAMEBITS_ISA avx2
#define SAMEBITS_ISA_FEATURES SAMEBITS_X86_AVX2_FEATURES
#elif defined(SAMEBITS_ISA_NEON)
#define SAMEBITS_ISA neon
#if !defined(__clang__)
// GCC inlines Highway's NEON functions only into callers with the same features. No such instruction is emitted.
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
