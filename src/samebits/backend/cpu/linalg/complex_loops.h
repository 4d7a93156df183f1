#pragma once

// The inner loops for complex numbers. They are plain, round each operation, and serve every instruction set.

#include <cstdint>

#include "samebits/backend/cpu/linalg/loops.h"
#include "samebits/backend/cpu/linalg/numbers.h"

namespace samebits::cpu::linalg {

template <class T>
struct ComplexLoops {
  static T dot(const T* x, const T* y, std::int64_t count) {
    Complex<double> total;
    for (std::int64_t i = 0; i < count; ++i) total += conjugated(Complex<double>(x[i])) * Complex<double>(y[i]);
    return T(total);
  }
  static void subtract_multiple(T* y, const T* x, T factor, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) y[i] -= x[i] * factor;
  }
  static void subtract_columns(T* y, const View<T>& a, const T* x, std::int64_t x_stride) {
    for (std::int64_t j = 0; j < a.columns; ++j) subtract_multiple(y, a.at(0, j), x[j * x_stride], a.rows);
  }
  static void divide(T* x, T divisor, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) x[i] /= divisor;
  }
  static void copy(const View<T>& from, const View<T>& to) {
    for (std::int64_t j = 0; j < to.columns; ++j) {
      for (std::int64_t i = 0; i < to.rows; ++i) to(i, j) = from(i, j);
    }
  }

  // Their products are made of real ones, so there is no kernel.
  static constexpr Loops<T> kLoops{dot, subtract_columns, subtract_multiple, divide, copy, {}};
};

}  // namespace samebits::cpu::linalg
