#pragma once

#include <cmath>

namespace samebits::cpu::linalg {

// Unlike std::complex, which multiplies and divides in the platform's library, it rounds alike everywhere.
struct ComplexNumber {
  double real = 0;
  double imaginary = 0;

  double size() const { return std::abs(real) + std::abs(imaginary); }

  friend ComplexNumber operator-(ComplexNumber a, ComplexNumber b) {
    return {a.real - b.real, a.imaginary - b.imaginary};
  }
  friend ComplexNumber operator*(ComplexNumber a, ComplexNumber b) {
    return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
  }
  // Smith's, which squares nothing.
  friend ComplexNumber operator/(ComplexNumber a, ComplexNumber b) {
    if (std::abs(b.real) < std::abs(b.imaginary)) {
      a = {a.imaginary, -a.real};
      b = {b.imaginary, -b.real};
    }
    const double ratio = b.imaginary / b.real;
    const double divisor = b.real + b.imaginary * ratio;
    return {(a.real + a.imaginary * ratio) / divisor, (a.imaginary - a.real * ratio) / divisor};
  }
};

}  // namespace samebits::cpu::linalg
