#pragma once

// How the length of an Fft node is factored. It decides the result's bits, and depends on nothing but the length.

#include <cstdint>

namespace samebits::graph {

// A length with a larger prime factor needs Bluestein's algorithm, which the op builds from longer Fft nodes.
inline constexpr int kLargestRadix = 61;
// From here on, a line is transformed as a matrix: first its columns, and then its rows.
inline constexpr std::int64_t kShortestMatrixFft = 256;
// The table keeps the factors between those two steps for this many columns together.
inline constexpr std::int64_t kTwiddleBlock = 16;

// The radix that a transform of length n > 1 starts with, or 0 if there is none.
constexpr int first_radix(std::int64_t n) {
  if (n % 8 == 0 && n % 32 != 16) return 8;
  if (n % 2 == 0) return n % 4 == 0 ? 4 : 2;
  for (int radix = 3; radix <= kLargestRadix; radix += 2) {
    if (n % radix == 0) return radix;
  }
  return 0;
}

constexpr bool has_small_factors(std::int64_t n) {
  while (n > 1 && first_radix(n) != 0) n /= first_radix(n);
  return n == 1;
}

// A line as a row-major matrix, and the layout of its table of roots of unity. With w(k, n) = exp(-2 pi i k / n):
//
//   [rows][2]                                   w(k, rows)
//   [columns][2]                                w(k, columns)
//   [blocks][rows][2][kTwiddleBlock]            w(row * column, rows * columns), unless there is only one column
struct FftMatrix {
  std::int64_t rows;
  std::int64_t columns;

  static constexpr FftMatrix of(std::int64_t n) {
    if (n < kShortestMatrixFft) return {n, 1};
    std::int64_t rows = 1;
    for (std::int64_t divisor = 2; divisor * divisor <= n; ++divisor) {
      if (n % divisor == 0) rows = divisor;
    }
    return {rows, n / rows};
  }

  std::int64_t blocks() const { return (columns + kTwiddleBlock - 1) / kTwiddleBlock; }
  // Offsets into the table.
  std::int64_t row_roots() const { return 2 * rows; }
  std::int64_t twiddles() const { return 2 * (rows + columns); }
};

}  // namespace samebits::graph
