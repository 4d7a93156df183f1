#pragma once

// How far apart two values are, where both traces kept their elements.

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "samebits/trace/run.h"

namespace samebits::trace {

// Numbers up to the first, among others whose magnitude is below the second, are taken for a mask, such as -1e4 or
// -1e9.
inline constexpr double kHighestMask = -5e3;
inline constexpr double kLargestBesideMask = 1e3;

struct Difference {
  std::int64_t elements = 0;  // how many differ
  std::int64_t first = 0;     // row-major positions
  std::int64_t worst = 0;
  std::array<std::string, 2> text;   // of the worst element
  std::optional<std::uint64_t> ulp;  // between its two values, if they are of one floating type and neither is NaN
  double relative = 0;               // its distance, over the largest finite magnitude in either value but a mask's
};

// The lowest number of a floating type counts as -inf here and in load_numbers(), since masks use either. It would
// otherwise be the largest magnitude, and make every other difference look small.
// Nothing if the values differ in size, or if a trace lacks its elements.
std::optional<Difference> measure(Runs& runs, Pair values);

// A value's numbers in row-major order, of which a complex element has two. Nothing if the trace lacks them.
std::optional<std::vector<double>> load_numbers(Runs& runs, Side side, Index value);

class Tolerance {
 public:
  Tolerance(Runs& runs, double rtol) : runs_(runs), rtol_(rtol) {}

  enum class Distance : std::uint8_t { Close, Far, Unknown };
  Distance judge(Pair values);

 private:
  Runs& runs_;
  double rtol_;
  std::unordered_map<std::uint64_t, Distance> judged_;
};

}  // namespace samebits::trace
