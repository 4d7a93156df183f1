#pragma once

#include <string_view>
#include <vector>

#include "samebits/backend/cpu/kernel.h"

namespace samebits::test {

struct InstructionSet {
  std::string_view name;
  decltype(&cpu::portable::tile_function) tile_function;
  decltype(&cpu::portable::source_function) source_function;
};

// Those that this CPU can run, widest last.
inline std::vector<InstructionSet> instruction_sets() {
  std::vector<InstructionSet> sets{{"portable", cpu::portable::tile_function, cpu::portable::source_function}};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
    sets.push_back({"avx2", cpu::avx2::tile_function, cpu::avx2::source_function});
  }
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    sets.push_back({"avx512", cpu::avx512::tile_function, cpu::avx512::source_function});
  }
#elif defined(__aarch64__)
  sets.push_back({"neon", cpu::neon::tile_function, cpu::neon::source_function});
#endif
  return sets;
}

}  // namespace samebits::test
