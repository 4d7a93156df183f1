#pragma once

// The inner loops that summarise a value for a trace. Every instruction set gives the same answers.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace samebits::cpu {

// The first three are over the finite elements.
struct Spread {
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  double sum = 0;
  std::uint64_t not_finite = 0;
  bool has_nan = false;

  void merge(const Spread& other) {
    min = std::min(min, other.min);
    max = std::max(max, other.max);
    sum += other.sum;
    not_finite += other.not_finite;
    has_nan |= other.has_nan;
  }
};

struct Surveyor {
  // XXH3-128, as its high and low half.
  std::array<std::uint64_t, 2> (*hash)(const std::byte* data, std::size_t bytes);
  // Of at most 2^16 elements.
  Spread (*spread_of_floats)(const float* values, std::size_t count);
  Spread (*spread_of_doubles)(const double* values, std::size_t count);
  // to[r * columns + c] = from[c * stride + r], for the whole squares of `square` rows and columns.
  void (*transpose_squares)(const float* from, std::int64_t stride, std::int64_t rows, std::int64_t columns, float* to);
  std::int64_t square;
};

namespace portable {
Surveyor surveyor();
}
namespace avx2 {
Surveyor surveyor();
}
namespace avx512 {
Surveyor surveyor();
}
namespace neon {
Surveyor surveyor();
}

}  // namespace samebits::cpu
