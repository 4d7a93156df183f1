// Prints the largest error of each elementary function, and fails if one is over its bound.

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "math/accuracy.h"
#include "sweep.h"

namespace samebits::test {
namespace {

constexpr std::size_t kUnarySamples = 1'000'000;
constexpr std::size_t kBinarySamples = 2'000'000;
// What --quick divides the work by.
constexpr std::uint32_t kQuickStride = 101;

template <class T>
std::string describe(const Function& function, const WorstCase& worst) {
  if (worst.error == 0) return "0 | ";
  const std::string second = function.is_binary() ? fmt::format(", {}", static_cast<T>(worst.y)) : "";
  return fmt::format("{:.3f} | {}{}", worst.error, static_cast<T>(worst.x), second);
}

bool measure(const Function& function, std::uint32_t stride) {
  const std::size_t samples = (function.is_binary() ? kBinarySamples : kUnarySamples) / stride;
  const WorstCase narrow =
      function.is_binary() ? worst_of_samples<float>(function, samples) : sweep_float32(function, stride);
  const WorstCase wide = worst_of_samples<double>(function, samples);
  const bool passed = std::max(narrow.error, wide.error) <= function.ulp_bound;
  fmt::print("| `{}` | {} | {} | {} |{}\n", function.name(), function.ulp_bound, describe<float>(function, narrow),
             describe<double>(function, wide), passed ? "" : " OVER THE BOUND");
  std::fflush(stdout);
  return passed;
}

int run(const std::vector<std::string_view>& arguments) {
  std::uint32_t stride = 1;
  std::vector<Function> chosen;
  for (const std::string_view argument : arguments) {
    const auto* named = std::find_if(std::begin(kFunctions), std::end(kFunctions),
                                     [&](const Function& function) { return function.name() == argument; });
    if (named != std::end(kFunctions)) {
      chosen.push_back(*named);
    } else if (argument == "--quick") {
      stride = kQuickStride;
    } else {
      fmt::print(stderr,
                 "unknown argument '{}'\nusage: samebits_exhaustive [--quick] [FUNCTION...]\nfunctions:", argument);
      for (const Function& function : kFunctions) fmt::print(stderr, " {}", function.name());
      fmt::print(stderr, "\n");
      return 2;
    }
  }
  if (chosen.empty()) chosen.assign(std::begin(kFunctions), std::end(kFunctions));

  fmt::print("Largest errors in ULP on {}{}\n\n", instruction_sets().back().name,
             stride == 1 ? "" : ", from 1% of the inputs");
  fmt::print("| Function | Bound | float32 | at | float64 | at |\n|---|---|---|---|---|---|\n");
  bool passed = true;
  for (const Function& function : chosen) passed = measure(function, stride) && passed;
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace samebits::test

int main(int argc, char** argv) { return samebits::test::run({argv + 1, argv + argc}); }
