// The matrix exponential, by scaling and squaring.

#include <algorithm>
#include <array>
#include <cmath>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

// For a norm below 1, the terms after these are below 1 / 20!, or 4e-19.
constexpr std::size_t kTerms = 20;
constexpr std::array<double, kTerms> kInverseFactorials = [] {
  std::array<double, kTerms> inverses{1};
  double factorial = 1;  // exact up to 22!
  for (std::size_t k = 1; k < kTerms; ++k) inverses[k] = 1 / (factorial *= static_cast<double>(k));
  return inverses;
}();

double largest_column_sum(const View<double>& a) {
  double largest = 0;
  for (std::int64_t j = 0; j < a.columns; ++j) {
    double sum = 0;
    for (std::int64_t i = 0; i < a.rows; ++i) sum += std::abs(a(i, j));
    largest = std::max(largest, sum);
  }
  return largest;
}

}  // namespace

template <class T>
void exponential(Context& context, const View<T>& a) {
  const std::int64_t n = a.rows;
  const std::optional<int> exponent = normalize_scale(as_real(a));
  if (!exponent) {
    for (std::int64_t j = 0; j < n; ++j)
      std::fill_n(as_real(a).at(0, j), as_real(a).rows, std::numeric_limits<double>::quiet_NaN());
    return;
  }
  const double norm = largest_column_sum(as_real(a));
  const int squarings = norm == 0 ? 0 : std::max(0, *exponent + std::ilogb(norm) + 1);

  constexpr std::size_t kPowers = 4;
  const Scratch<T> powers(context, n, n * std::int64_t{kPowers});
  const auto power = [&](std::size_t k) { return powers.column_range(static_cast<std::int64_t>(k - 1) * n, n); };
  const double scale = std::scalbn(1.0, *exponent - squarings);
  for (std::int64_t j = 0; j < n; ++j) {
    for (std::int64_t i = 0; i < n; ++i) powers(i, j) = a(i, j) * scale;
  }
  for (std::size_t k = 2; k <= kPowers; ++k) multiply(context, power(k - 1), power(1), power(k));

  // Horner's rule in the fourth power, whose coefficients are cubics.
  const Scratch<T> other(context, n, n);
  View<T> sum = a;
  View<T> spare = other;
  for (std::int64_t j = 0; j < n; ++j) std::fill_n(sum.at(0, j), n, T{0});
  for (std::size_t first = kTerms - kPowers;; first -= kPowers) {
    for (std::int64_t j = 0; j < n; ++j) {
      for (std::size_t k = kPowers - 1; k > 0; --k) {
        context.loops<T>().subtract_multiple(sum.at(0, j), power(k).at(0, j), -kInverseFactorials[first + k], n);
      }
      sum(j, j) += kInverseFactorials[first];
    }
    if (first == 0) break;
    multiply(context, sum, power(kPowers), spare);
    std::swap(sum, spare);
  }
  for (int i = 0; i < squarings; ++i) {
    multiply(context, sum, sum, spare);
    std::swap(sum, spare);
  }
  if (sum.data != a.data) copy(context, sum, a);
}

#define SAMEBITS_INSTANTIATE(T) template void exponential(Context&, const View<T>&);
SAMEBITS_FOR_WIDE_ELEMENTS(SAMEBITS_INSTANTIATE)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::linalg
