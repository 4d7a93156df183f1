// Chooses among the builds of a kernel file. They all give the same bits.
#pragma once

#include <cstdlib>
#include <string_view>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "samebits/math/target.h"

namespace samebits::native {

enum class Width { Portable, Vector, Avx512 };  // Vector is AVX2 or NEON

// The widest that the processor has and SAMEBITS_ISA allows.
inline Width widest() {
  const char* const variable = std::getenv("SAMEBITS_ISA");
  const std::string_view limit = variable != nullptr ? variable : "";
  if (limit == "portable") return Width::Portable;
#if defined(__x86_64__)
  __builtin_cpu_init();  // another library's constructor may be calling
  unsigned registers[4] = {};
  const bool has_f16c =
      __get_cpuid(1, &registers[0], &registers[1], &registers[2], &registers[3]) != 0 && (registers[2] & bit_F16C) != 0;
#define SAMEBITS_AND_SUPPORTED(feature) &&__builtin_cpu_supports(feature)
  if (limit != "avx2" && has_f16c SAMEBITS_AVX512_FEATURES(SAMEBITS_AND_SUPPORTED)) return Width::Avx512;
  return has_f16c SAMEBITS_AVX2_FEATURES(SAMEBITS_AND_SUPPORTED) ? Width::Vector : Width::Portable;
#undef SAMEBITS_AND_SUPPORTED
#else
  return Width::Vector;
#endif
}

}  // namespace samebits::native
