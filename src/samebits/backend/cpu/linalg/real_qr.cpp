// QR of a real matrix, in float64 and one reflector at a time.
//
// No column's bits depend on its neighbours, so columns lie side by side in the lanes of strips. A strip takes a whole
// run of reflectors while it is in cache, and threads share the strips.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

// A column is normalised if its largest magnitude is further from 1 than 2 to this power. Then no square overflows,
// and those that underflow do not count.
constexpr int kMostExponent = 256;

// The contract's sum, of `values` that are +0 before `first`. Overwrites them.
double sum_in_lanes(double* values, std::int64_t first, std::int64_t count) {
  using graph::kSumBlock;
  using graph::kSumLanes;
  if (count > kSumBlock) {
    const std::int64_t blocks = ceil_div(count, kSumBlock);
    for (std::int64_t block = first / kSumBlock; block < blocks; ++block) {
      const std::int64_t begin = block * kSumBlock;
      values[block] =
          sum_in_lanes(values + begin, std::max<std::int64_t>(first - begin, 0), std::min(kSumBlock, count - begin));
    }
    return sum_in_lanes(values, first / kSumBlock, blocks);
  }
  std::array<double, kSumLanes> lanes{};
  for (std::int64_t i = first; i < count; ++i) lanes[i % kSumLanes] += values[i];
  for (std::int64_t half = kSumLanes / 2; half > 0; half /= 2) {
    for (std::int64_t i = 0; i < half; ++i) lanes[i] += lanes[i + half];
  }
  return lanes[0];
}

std::int64_t strip_width(std::int64_t columns) { return columns > kWideStrip / 2 ? kWideStrip : kNarrowStrip; }

// A matrix as strips of columns, each of which is one run of memory, row after row.
class Strips {
 public:
  Strips(Context& context, std::int64_t rows, std::int64_t columns)
      : rows_(rows),
        columns_(columns),
        width_(strip_width(columns)),
        memory_(context, rows * width_, ceil_div(columns, width_)) {}

  std::int64_t count() const { return memory_.columns; }
  std::int64_t width() const { return width_; }
  // With the unused columns of the last one.
  View<double> whole(std::int64_t strip) const { return {memory_.at(0, strip), rows_, width_, width_, 1}; }
  View<double> used(std::int64_t strip) const {
    return whole(strip).column_range(0, std::min(width_, columns_ - strip * width_));
  }
  void clear(std::int64_t strip) const { std::fill_n(memory_.at(0, strip), memory_.rows, 0.0); }

 private:
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t width_;
  Scratch<double> memory_;
};

template <class T>
class RealQr {
 public:
  RealQr(Context& context, const View<T>& a)
      : context_(context),
        rows_(a.rows),
        steps_(std::min(a.rows, a.columns)),
        vectors_(context, rows_, steps_),
        tau_(context, steps_),
        squares_(context, rows_),
        exponents_(context, a.columns),
        strips_(context, rows_, a.columns) {
    const Scratch<bool> is_plain(context, strips_.count());
    for_each_strip(0, strips_.count(), 1, [&](std::int64_t strip) { is_plain[strip] = load(a, strip); });
    skips_zeros_ = std::all_of(is_plain.data, is_plain.data + is_plain.rows, std::identity());
  }

  // While one thread makes a strip's reflectors, the others apply those of the strip before.
  void factor() {
    const std::int64_t width = strips_.width();
    make_reflectors(0);
    for (std::int64_t done = 0; done * width < steps_; ++done) {
      const std::int64_t first = done * width;
      for_each_strip(done + 1, strips_.count(), width, [&](std::int64_t strip) {
        apply(strips_.whole(strip), first, std::min(width, steps_ - first), 1);
        if (strip == done + 1) make_reflectors(strip);
      });
    }
    if (skips_zeros_) return;
    for_each_strip(0, ceil_div(steps_, width) - 1, steps_, [&](std::int64_t strip) {
      apply(strips_.whole(strip), (strip + 1) * width, steps_ - (strip + 1) * width, 1);
    });
  }

  void store_r(const View<T>& r) {
    for_each_strip(0, strips_.count(), 1, [&](std::int64_t strip) {
      const View<double> from = strips_.used(strip);
      for (std::int64_t j = 0; j < from.columns; ++j) {
        const std::int64_t column = strip * strips_.width() + j;
        const int exponent = exponents_[column];
        const std::int64_t upper = std::min(column + 1, r.rows);
        for (std::int64_t i = 0; i < upper; ++i)
          r(i, column) = static_cast<T>(exponent == 0 ? from(i, j) : scaled(from(i, j), exponent));
        std::fill_n(r.at(upper, column), r.rows - upper, T{0});
      }
    });
  }

  // Applied to the identity from the last on, a reflector changes no earlier column.
  void form_q(const View<T>& q) {
    const std::int64_t width = strip_width(q.columns);
    const std::int64_t count = ceil_div(q.columns, width);
    context_.for_each(count, cost_of(steps_), [&](std::int64_t task, Context& own) {
      // Later strips take longer, so they alternate with early ones.
      const std::int64_t first = (task % 2 == 0 ? count - 1 - task / 2 : task / 2) * width;
      const View<T> result = q.column_range(first, std::min(width, q.columns - first));
      const Scratch<double> memory(own, rows_ * width);
      const View<double> strip{memory.data, rows_, width, width, 1};
      std::fill_n(memory.data, memory.rows, 0.0);
      for (std::int64_t j = 0; j < result.columns; ++j) strip(first + j, j) = 1;
      const std::int64_t needed = skips_zeros_ ? std::min(steps_, first + width) : steps_;
      apply(strip, needed - 1, needed, -1);
      convert_by_rows(strip.column_range(0, result.columns), result);
    });
  }

 private:
  double cost_of(std::int64_t reflectors) const {
    return static_cast<double>(rows_ * strips_.width()) * static_cast<double>(reflectors);
  }

  template <class Body>
  void for_each_strip(std::int64_t begin, std::int64_t end, std::int64_t reflectors, const Body& body) {
    context_.for_each(end - begin, cost_of(reflectors), [&](std::int64_t i, Context&) { body(begin + i); });
  }

  // A few rows at a time stay in the first-level cache, whichever way each matrix lies.
  template <class From, class To>
  static void convert_by_rows(const View<From>& from, const View<To>& to) {
    constexpr std::int64_t kRows = 16;
    for (std::int64_t row = 0; row < to.rows; row += kRows) {
      const std::int64_t count = std::min(kRows, to.rows - row);
      convert(from.row_range(row, count), to.row_range(row, count));
    }
  }

  // Says whether the strip is free of -0, infinities and NaN.
  bool load(const View<T>& a, std::int64_t strip) {
    const View<double> to = strips_.used(strip);
    const std::int64_t first = strip * strips_.width();
    if (to.columns < strips_.width()) strips_.clear(strip);
    convert_by_rows(a.column_range(first, to.columns), to);
    std::array<double, kWideStrip> largest{};
    bool is_plain = true;
    for (std::int64_t i = 0; i < rows_; ++i) {
      for (std::int64_t j = 0; j < to.columns; ++j) {
        const double x = to(i, j);
        largest[j] = std::max(largest[j], std::abs(x));
        is_plain = is_plain && (x == 0 ? !std::signbit(x) : std::isfinite(x));
      }
    }
    for (std::int64_t j = 0; j < to.columns; ++j) {
      const int exponent = largest[j] != 0 && std::isfinite(largest[j]) ? std::ilogb(largest[j]) : 0;
      exponents_[first + j] = std::abs(exponent) > kMostExponent ? exponent : 0;
      if (exponents_[first + j] == 0) continue;
      for (std::int64_t i = 0; i < rows_; ++i) to(i, j) = scaled(to(i, j), -exponent);
      is_plain = false;  // an element may have become -0
    }
    return is_plain;
  }

  // Each is applied to its own strip at once.
  void make_reflectors(std::int64_t strip) {
    const std::int64_t first = strip * strips_.width();
    for (std::int64_t k = first; k < std::min(steps_, first + strips_.width()); ++k) {
      make_reflector(k, strips_.whole(strip).column_range(k - first, 1));
      apply(strips_.whole(strip), k, 1, 1);
    }
  }

  void make_reflector(std::int64_t k, const View<double>& column) {
    double* v = vectors_.at(0, k);
    std::fill_n(v, k + 1, 0.0);
    double head = 0;
    const auto squares_of_tail = [&](double scale) {
      head = column[k] * scale;
      for (std::int64_t i = k + 1; i < rows_; ++i) {
        v[i] = column[i] * scale;
        squares_[i] = v[i] * v[i];
      }
      return sum_in_lanes(squares_.data, k + 1, rows_);
    };
    double rest = squares_of_tail(1);
    // Subnormal squares have too few digits for an orthogonal reflector.
    if (rest != 0 && std::fma(head, head, rest) < std::numeric_limits<double>::min()) rest = squares_of_tail(0x1p512);
    if (rest == 0) {
      std::fill_n(v, rows_, 0.0);
      tau_[k] = 0;
    } else {
      const double image = std::sqrt(std::fma(head, head, rest)) * (head < 0 ? 1 : -1);
      const std::int64_t first = skips_zeros_ ? k : 0;
      context_.loops<double>().divide(v + first, head - image, rows_ - first);
      tau_[k] = (image - head) / image;
    }
    v[k] = 1;
  }

  // Applies `count` reflectors, from `first` on and `step` apart. One pass ends a reflector and begins the next.
  void apply(const View<double>& strip, std::int64_t first, std::int64_t count, std::int64_t step) const {
    std::array<double, kWideStrip> projections{};
    for (std::int64_t pass = 0; count > 0 && pass <= count; ++pass) {
      const std::int64_t ending = first + std::max<std::int64_t>(pass - 1, 0) * step;
      const std::int64_t beginning = first + std::min(pass, count - 1) * step;
      const StripPass work{.first_row = skips_zeros_ ? std::min(ending, beginning) : 0,
                           .subtracted = pass > 0 ? vectors_.at(0, ending) : nullptr,
                           .tau = tau_[ending],
                           .projected = pass < count ? vectors_.at(0, beginning) : nullptr};
      context_.loop_set().reflect_strip(strip, work, projections.data());
    }
  }

  Context& context_;
  std::int64_t rows_;
  std::int64_t steps_;
  Scratch<double> vectors_;  // with their zeros and their 1
  Scratch<double> tau_;
  Scratch<double> squares_;
  Scratch<int> exponents_;
  Strips strips_;
  // A reflector's leading zeros, and the columns before its own, can only turn -0 to +0 and spread NaN.
  bool skips_zeros_ = false;
};

}  // namespace

template <class T>
void factor_real_qr(Context& context, const View<T>& a, const View<T>& q, const View<T>& r) {
  RealQr<T> qr(context, a);
  qr.factor();
  if (!r.is_empty()) qr.store_r(r);
  if (!q.is_empty()) qr.form_q(q);
}

template void factor_real_qr(Context&, const View<float>&, const View<float>&, const View<float>&);
template void factor_real_qr(Context&, const View<double>&, const View<double>&, const View<double>&);

}  // namespace samebits::cpu::linalg
