// What the QR iterations for eigenvalues and singular values share.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

constexpr std::int64_t kCollectedSweeps = 64;

// Sets the elements of `e` in a block to zero that are negligible, and says whether there were any. They are measured
// against their neighbours, which keeps small values accurate, but also against a fraction of the block's largest.
bool deflate(const View<double>& d, const View<double>& e, std::int64_t first, std::int64_t last, double fraction) {
  double largest = std::abs(d[last]);
  for (std::int64_t i = first; i < last; ++i) largest = std::max({largest, std::abs(d[i]), std::abs(e[i])});
  const double floor = std::max(largest * fraction, std::numeric_limits<double>::min());
  bool found = false;
  for (std::int64_t i = first; i < last; ++i) {
    if (std::abs(e[i]) <= std::max(floor, kRoundoff * std::min(std::abs(d[i]), std::abs(d[i + 1])))) {
      e[i] = 0;
      found = true;
    }
  }
  return found;
}

}  // namespace

std::optional<int> normalize_scale(const View<double>& a) {
  double largest = 0;
  bool is_finite = true;
  for (std::int64_t j = 0; j < a.columns; ++j) {
    for (std::int64_t i = 0; i < a.rows; ++i) {
      is_finite &= std::isfinite(a(i, j));
      largest = std::max(largest, std::abs(a(i, j)));
    }
  }
  if (!is_finite) return std::nullopt;
  const int exponent = largest == 0 ? 0 : std::ilogb(largest);
  // In two factors, as one might not be a double.
  const double first = std::scalbn(1.0, -exponent / 2);
  const double second = std::scalbn(1.0, -exponent - -exponent / 2);
  for (std::int64_t j = 0; j < a.columns; ++j) {
    for (std::int64_t i = 0; i < a.rows; ++i) a(i, j) = a(i, j) * first * second;
  }
  return exponent;
}

Rotation rotation_onto_first(double x, double y, double& length) {
  if (y == 0) {
    length = x;
    return {1, 0};
  }
  length = length_of(x, y);
  if (length > 0x1p-900) [[likely]] {
    return {x / length, y / length};
  }
  // A subnormal length has too few digits to divide by.
  const double scaled = length_of(x * 0x1p600, y * 0x1p600);
  return {x * 0x1p600 / scaled, y * 0x1p600 / scaled};
}

RotatedColumns::RotatedColumns(Context& context, const View<double>& start, std::int64_t columns)
    : context_(context),
      strips_(context, kStripRows * columns, start.is_empty() ? 0 : ceil_div(start.rows, kStripRows)),
      rotations_(context, kCollectedSweeps * columns),
      sweeps_(context, kCollectedSweeps) {
  for (std::int64_t strip = 0; strip < strips_.columns; ++strip) {
    const std::int64_t rows = std::min(kStripRows, start.rows - strip * kStripRows);
    if (rows < kStripRows) std::fill_n(strips_.at(0, strip), strips_.rows, 0.0);
    copy(context, start.block(strip * kStripRows, 0, rows, columns),
         {strips_.at(0, strip), rows, columns, 1, kStripRows});
  }
}

Rotation* RotatedColumns::add_sweep(std::int64_t first, std::int64_t last) {
  if (sweep_count_ == kCollectedSweeps) apply_sweeps();
  sweeps_[sweep_count_++] = {first, last - first};
  rotation_count_ += last - first;
  return rotations_.data + rotation_count_ - (last - first);
}

void RotatedColumns::apply_sweeps() {
  const auto rotate = context_.loop_set().rotate_strip;
  context_.for_each(strips_.columns, static_cast<double>(rotation_count_ * kStripRows),
                    [&](std::int64_t strip, Context&) {
                      const Rotation* rotations = rotations_.data;
                      for (std::int64_t i = 0; i < sweep_count_; rotations += sweeps_[i++].count) {
                        rotate(strips_.at(sweeps_[i].first * kStripRows, strip), rotations, sweeps_[i].count);
                      }
                    });
  sweep_count_ = rotation_count_ = 0;
}

void RotatedColumns::finish(const View<std::int64_t>& order, const View<double>& result) {
  apply_sweeps();
  for (std::int64_t j = 0; j < order.rows; ++j) {
    for (std::int64_t strip = 0; strip < strips_.columns; ++strip) {
      const std::int64_t row = strip * kStripRows;
      std::copy_n(strips_.at(order[j] * kStripRows, strip), std::min(kStripRows, result.rows - row), result.at(row, j));
    }
  }
}

bool iterate_until_diagonal(const View<double>& d, const View<double>& e,
                            FunctionRef<void(std::int64_t first, std::int64_t last)> sweep) {
  constexpr int kPatientSweeps = 8;
  std::int64_t sweeps_left = kMostSweepsPerRow * d.rows;
  int since_deflation = 0;
  for (std::int64_t last = d.rows - 1; last > 0;) {
    std::int64_t first = last;
    while (first > 0 && e[first - 1] != 0) --first;
    if (first == last) {
      --last;
    } else if (deflate(d, e, first, last, since_deflation < kPatientSweeps ? kRoundoff * kRoundoff : 2 * kRoundoff)) {
      since_deflation = 0;
    } else {
      if (sweeps_left-- == 0) return false;
      ++since_deflation;
      sweep(first, last);
    }
  }
  return true;
}

void sort_positions(const View<double>& values, bool falling, const View<std::int64_t>& order) {
  std::iota(order.data, order.data + order.rows, 0);
  std::sort(order.data, order.data + order.rows, [&](std::int64_t i, std::int64_t j) {
    return values[i] == values[j] ? i < j : (values[i] > values[j]) == falling;
  });
}

}  // namespace samebits::cpu::linalg
