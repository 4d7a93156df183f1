#pragma once

// The elements of a matrix, real or complex, and the functions that let one algorithm serve both.

#include <cmath>
#include <concepts>
#include <type_traits>

namespace samebits::cpu::linalg {

// Unlike std::complex, which multiplies and divides in the platform's library, it rounds alike everywhere.
template <class Real>
struct Complex {
  constexpr Complex(Real x = 0, Real y = 0) : real(x), imaginary(y) {}  // NOLINT(google-explicit-constructor)
  template <class Other>
  explicit constexpr Complex(Complex<Other> z)
      : real(static_cast<Real>(z.real)), imaginary(static_cast<Real>(z.imaginary)) {}

  friend bool operator==(Complex a, Complex b) { return a.real == b.real && a.imaginary == b.imaginary; }
  friend Complex operator-(Complex a) { return {-a.real, -a.imaginary}; }
  friend Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
  friend Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imaginary - b.imaginary}; }
  friend Complex operator*(Complex a, Real b) { return {a.real * b, a.imaginary * b}; }
  friend Complex operator*(Complex a, Complex b) {
    return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
  }
  // Smith's, which squares nothing.
  friend Complex operator/(Complex a, Complex b) {
    if (b.imaginary == 0) return {a.real / b.real, a.imaginary / b.real};
    if (std::abs(b.real) < std::abs(b.imaginary)) {
      a = {a.imaginary, -a.real};
      b = {b.imaginary, -b.real};
    }
    const Real ratio = b.imaginary / b.real;
    const Real divisor = b.real + b.imaginary * ratio;
    return {(a.real + a.imaginary * ratio) / divisor, (a.imaginary - a.real * ratio) / divisor};
  }
  Complex& operator+=(Complex b) { return *this = *this + b; }
  Complex& operator-=(Complex b) { return *this = *this - b; }
  Complex& operator*=(Complex b) { return *this = *this * b; }
  Complex& operator/=(Complex b) { return *this = *this / b; }

  Real real;
  Real imaginary;
};

template <std::floating_point Real>
Real real_of(Real x) {
  return x;
}
template <class Real>
Real real_of(Complex<Real> z) {
  return z.real;
}

template <class T>
using RealOf = decltype(real_of(T{}));
template <class T>
inline constexpr bool kIsComplex = !std::is_same_v<T, RealOf<T>>;
// The same kind of number in float32, and in float64.
template <class T>
using Narrow = std::conditional_t<kIsComplex<T>, Complex<float>, float>;
template <class T>
using Wide = std::conditional_t<kIsComplex<T>, Complex<double>, double>;

template <class T>
RealOf<T> imaginary_of([[maybe_unused]] T x) {
  if constexpr (kIsComplex<T>) {
    return x.imaginary;
  } else {
    return 0;
  }
}

template <class T>
T conjugated(T x) {
  if constexpr (kIsComplex<T>) x.imaginary = -x.imaginary;
  return x;
}

// |real| + |imaginary|, by which LAPACK too chooses pivots.
template <class T>
RealOf<T> rough_size(T x) {
  if constexpr (kIsComplex<T>) {
    return std::abs(x.real) + std::abs(x.imaginary);
  } else {
    return std::abs(x);
  }
}

// sqrt(x^2 + y^2), without overflow or underflow on the way.
inline double length_of(double x, double y) {
  const double squares = x * x + y * y;
  if (squares > 0x1p-900 && squares < 0x1p900) [[likely]] {
    return std::sqrt(squares);
  }
  const double scale = squares < 1 ? 0x1p600 : 0x1p-600;
  return std::sqrt((x * scale) * (x * scale) + (y * scale) * (y * scale)) / scale;
}

inline double magnitude_of(double x) { return std::abs(x); }
inline double magnitude_of(Complex<double> z) { return length_of(z.real, z.imaginary); }

// x times 2^exponent.
template <class T>
T scaled(T x, int exponent) {
  if constexpr (kIsComplex<T>) {
    return {std::scalbn(x.real, exponent), std::scalbn(x.imaginary, exponent)};
  } else {
    return std::scalbn(x, exponent);
  }
}

// For explicit instantiations.
#define SAMEBITS_FOR_WIDE_ELEMENTS(X) X(double) X(Complex<double>)
#define SAMEBITS_FOR_ELEMENTS(X) X(float) X(Complex<float>) SAMEBITS_FOR_WIDE_ELEMENTS(X)

}  // namespace samebits::cpu::linalg
