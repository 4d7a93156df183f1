// The Schur form: reflectors make a matrix upper Hessenberg, and QR sweeps triangular. A real matrix takes Francis's
// double shifts, and a complex one single shifts.

#include <algorithm>
#include <array>
#include <cmath>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

template <class T>
void reduce_to_hessenberg(Context& context, const View<T>& a, const View<T>& basis) {
  const Loops<T>& loops = context.loops<T>();
  const std::int64_t n = a.rows;
  const Scratch<T> reflectors(context, n, n);
  const Scratch<T> tau(context, n);
  const Scratch<T> image(context, n);
  for (std::int64_t k = 0; k + 1 < n; ++k) {
    const std::int64_t count = n - k - 1;
    T* v = reflectors.at(k + 1, k);
    tau[k] = make_reflector(loops, a.at(k + 1, k), count);
    std::copy_n(a.at(k + 1, k), count, v);
    std::fill_n(a.at(k + 1, k) + 1, count - 1, T{0});
    v[0] = 1;
    if (tau[k] == T{0}) continue;
    negated_product(context, a.from(0, k + 1), v, image.data);
    context.for_each(count, static_cast<double>(2 * n), [&](std::int64_t j, Context&) {
      loops.subtract_multiple(a.at(0, k + 1 + j), image.data, -tau[k] * conjugated(v[j]), n);
      reflect(loops, v, conjugated(tau[k]), a.at(k + 1, k + 1 + j), count);
    });
  }
  form_q_below_diagonal(context, reflectors, tau, basis);
}

// The eigenvalues of [[a, b], [c, d]]: `first` and `second`, or `first` plus and minus `imaginary`.
struct BlockValues {
  double first;
  double second;
  double imaginary;
  double above_last;  // first - d, without cancellation
};

BlockValues values_of_block(double a, double b, double c, double d) {
  const double half_gap = (a - d) / 2;
  const double scale = std::max({std::abs(half_gap), std::abs(b), std::abs(c)});
  const double larger = std::abs(b) > std::abs(c) ? b : c;
  const double smaller = std::abs(b) > std::abs(c) ? c : b;
  const double discriminant = half_gap / scale * half_gap + larger / scale * smaller;
  const double root = std::sqrt(scale) * std::sqrt(std::abs(discriminant));
  if (discriminant < 0) return {(a + d) / 2, (a + d) / 2, root, 0};
  const double above_last = half_gap + std::copysign(root, half_gap);
  return {d + above_last, above_last == 0 ? d : d - larger / above_last * smaller, 0, above_last};
}

Complex<double> square_root(Complex<double> z) {
  const double larger = std::sqrt((magnitude_of(z) + std::abs(z.real)) / 2);
  if (larger == 0) return 0;
  const double smaller = z.imaginary / (2 * larger);
  return z.real >= 0 ? Complex<double>(larger, smaller) : Complex<double>(smaller, larger);  // of either sign
}

// Without a basis only the block that is being reduced is kept up to date, which gives it the same bits.
template <class T>
class SchurIteration {
 public:
  SchurIteration(const Loops<T>& loops, const View<T>& h, const View<T>& basis) : loops_(loops), h_(h), basis_(basis) {}

  bool run(const ComplexView& values) {
    std::int64_t sweeps_left = kMostSweepsPerRow * std::max<std::int64_t>(h_.rows, 10);
    for (last_ = h_.rows - 1; last_ >= 0;) {
      for (first_ = last_; first_ > 0 && !is_negligible(first_);) --first_;
      if (first_ > 0) h_(first_, first_ - 1) = 0;
      if (last_ - first_ >= kShifts) {
        if (sweeps_left-- == 0) return false;
        ++since_deflation_;
        sweep();
        continue;
      }
      values[last_] = h_(last_, last_);
      if constexpr (kShifts == 2) {
        if (first_ < last_) split_block(values.row_range(first_, 2));
      }
      last_ = first_ - 1;
      since_deflation_ = 0;
    }
    return true;
  }

 private:
  static constexpr std::int64_t kShifts = kIsComplex<T> ? 1 : 2;
  static constexpr int kSweepsBeforeOddShift = 10;
  static constexpr int kPatientSweeps = 30;
  static constexpr double kUlp = 2 * kRoundoff;
  static constexpr double kTiny = 0x1p-960;

  // The element left of the diagonal in row k, by the test of Ahues and Tisseur. The matrix's largest is about 1.
  bool is_negligible(std::int64_t k) const {
    const double below = rough_size(h_(k, k - 1));
    if (below <= (since_deflation_ < kPatientSweeps ? kTiny : kUlp)) return true;
    double nearby = rough_size(h_(k - 1, k - 1)) + rough_size(h_(k, k));
    if (nearby == 0) nearby = (k > 1 ? rough_size(h_(k - 1, k - 2)) : 0) + (k < last_ ? rough_size(h_(k + 1, k)) : 0);
    if (below > kUlp * nearby) return false;
    const double gap = rough_size(h_(k - 1, k - 1) - h_(k, k));
    return below * rough_size(h_(k - 1, k)) <= std::max(kTiny, kUlp * rough_size(h_(k, k)) * gap);
  }

  std::int64_t first_row() const { return basis_.is_empty() ? first_ : 0; }
  std::int64_t end_column() const { return basis_.is_empty() ? last_ + 1 : h_.columns; }

  // Finds the eigenvalues of a real block of two rows, and makes it triangular if they are real.
  void split_block(const ComplexView& values) const {
    const std::int64_t k = first_;
    const BlockValues block = values_of_block(h_(k, k), h_(k, k + 1), h_(k + 1, k), h_(k + 1, k + 1));
    values[0] = {block.first, block.imaginary};
    values[1] = {block.second, 0 - block.imaginary};
    if (block.imaginary != 0) return;
    double length = 0;
    const Rotation r = rotation_onto_first(block.above_last, h_(k + 1, k), length);
    const auto rotate = [r](const View<double>& pair) {
      for (std::int64_t i = 0; i < pair.rows; ++i) {
        const double x = pair(i, 0);
        pair(i, 0) = r.c * x + r.s * pair(i, 1);
        pair(i, 1) = r.c * pair(i, 1) - r.s * x;
      }
    };
    rotate(h_.block(k, k + 2, 2, end_column() - k - 2).transposed());
    rotate(h_.block(first_row(), k, k - first_row(), 2));
    rotate(basis_.column_range(k, 2));
    h_(k, k + 1) -= h_(k + 1, k);
    h_(k + 1, k) = 0;
    h_(k, k) = block.first;
    h_(k + 1, k + 1) = block.second;
  }

  // The first column of H - shift, with the eigenvalue of the last two rows that is nearer to the corner.
  std::array<T, 3> singly_shifted_column() const {
    const std::int64_t k = last_ - 1;
    T shift = h_(last_, last_);
    if (since_deflation_ % kSweepsBeforeOddShift == 0) {  // to leave a cycle
      shift += 0.75 * rough_size(h_(last_, k));
    } else {
      const T half_gap = (h_(k, k) - shift) * 0.5;
      const double scale = std::max({rough_size(half_gap), rough_size(h_(k, last_)), rough_size(h_(last_, k))});
      const T product = h_(k, last_) / scale * (h_(last_, k) / scale);
      const T gap = half_gap / scale;
      const T root = square_root(gap * gap + product);
      const T larger = real_of(conjugated(gap) * root) < 0 ? gap - root : gap + root;
      if (larger != T{0}) shift -= product / larger * scale;
    }
    return {h_(first_, first_) - shift, h_(first_ + 1, first_)};
  }

  // A multiple of the first column of (H - shift) (H - its conjugate).
  std::array<T, 3> doubly_shifted_column() const {
    const std::int64_t k = last_ - 1;
    BlockValues shift = values_of_block(h_(k, k), h_(k, k + 1), h_(k + 1, k), h_(k + 1, k + 1));
    if (since_deflation_ % kSweepsBeforeOddShift == 0) {  // to leave a cycle
      const std::int64_t row = since_deflation_ % (2 * kSweepsBeforeOddShift) == 0 ? k : first_ + 1;
      const double size = rough_size(h_(row, row - 1)) + rough_size(h_(row + 1, row));
      const double centre = (row == k ? h_(last_, last_) : h_(first_, first_)) + 0.75 * size;
      shift = values_of_block(centre, -0.4375 * size, size, centre);
    }
    const View<double> top = h_.from(first_, first_);
    const double gap = top(0, 0) - shift.second;  // of two real ones, this is nearer to the corner
    const double scale = std::abs(gap) + shift.imaginary + std::abs(top(1, 0));
    const double below = top(1, 0) / scale;
    return {below * top(0, 1) + gap * (gap / scale) + shift.imaginary * (shift.imaginary / scale),
            below * (gap + (top(1, 1) - shift.second)), below * top(2, 1)};
  }

  // Multiplies two or three columns by a reflector from the right.
  static void reflect_columns(const View<T>& a, T v1, T v2, T tau) {
    if (a.is_empty()) return;
    T* x = a.at(0, 0);
    T* y = a.at(0, 1);
    const std::int64_t end = a.rows * a.row_stride;
    if (a.columns == 2) {
      for (std::int64_t i = 0; i < end; i += a.row_stride) {
        const T sum = tau * (x[i] + v1 * y[i]);
        x[i] -= sum;
        y[i] -= sum * conjugated(v1);
      }
      return;
    }
    T* z = a.at(0, 2);
    for (std::int64_t i = 0; i < end; i += a.row_stride) {
      const T sum = tau * (x[i] + v1 * y[i] + v2 * z[i]);
      x[i] -= sum;
      y[i] -= sum * conjugated(v1);
      z[i] -= sum * conjugated(v2);
    }
  }

  void sweep() const {
    std::array<T, 3> v;
    if constexpr (kShifts == 1) {
      v = singly_shifted_column();
    } else {
      v = doubly_shifted_column();
    }
    for (std::int64_t k = first_; k < last_; ++k) {
      const std::int64_t count = std::min(kShifts + 1, last_ - k + 1);
      if (k > first_) std::copy_n(h_.at(k, k - 1), count, v.begin());
      const T tau = make_reflector(loops_, v.data(), count);
      if (k > first_) {
        std::fill_n(h_.at(k, k - 1), count, T{0});
        h_(k, k - 1) = v[0];
      }
      reflect_columns(h_.block(k, k, count, end_column() - k).transposed(), conjugated(v[1]), conjugated(v[2]),
                      conjugated(tau));
      reflect_columns(h_.block(first_row(), k, std::min(k + count, last_) + 1 - first_row(), count), v[1], v[2], tau);
      reflect_columns(basis_.column_range(k, count), v[1], v[2], tau);
    }
  }

  const Loops<T>& loops_;
  View<T> h_;
  View<T> basis_;
  std::int64_t first_ = 0;  // the rows of the last unreduced block
  std::int64_t last_ = 0;
  int since_deflation_ = 0;
};

}  // namespace

template <class T>
bool reduce_to_schur_form(Context& context, const View<T>& a, const ComplexView& values, const View<T>& basis) {
  reduce_to_hessenberg(context, a, basis);
  return SchurIteration(context.loops<T>(), a, basis).run(values);
}

#define SAMEBITS_INSTANTIATE(T) \
  template bool reduce_to_schur_form(Context&, const View<T>&, const ComplexView&, const View<T>&);
SAMEBITS_FOR_WIDE_ELEMENTS(SAMEBITS_INSTANTIATE)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::linalg
