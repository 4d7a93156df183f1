#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include "samebits/core/dtype.h"

namespace samebits {

// std::complex, whose header is too large to include everywhere.
template <class T>
concept ComplexNumber = std::floating_point<typename T::value_type> && requires(const T& number) {
  number.imag();
};

// A number from the host program: a bool, an integer, a double or a complex number.
class Scalar {
 public:
  Scalar(bool value) : dtype_(DType::Bool), integer_(value ? 1 : 0) {}
  template <std::integral T>
  Scalar(T value) : dtype_(DType::Int64), integer_(static_cast<std::int64_t>(value)) {}
  template <std::floating_point T>
  Scalar(T value) : dtype_(DType::Float64), real_(value) {}
  template <ComplexNumber T>
  Scalar(const T& value) : Scalar(complex(value.real(), value.imag())) {}
  static Scalar complex(double real, double imaginary);

  // Bool, Int64, Float64 or Complex128.
  DType dtype() const { return dtype_; }
  bool is_floating() const { return dtype_ == DType::Float64; }
  bool is_complex() const { return dtype_ == DType::Complex128; }
  // The dtype of a tensor made from this number alone: Bool, Int64, Float32 or Complex64.
  DType default_dtype() const { return is_floating() ? DType::Float32 : (is_complex() ? DType::Complex64 : dtype_); }

  Scalar real() const { return is_complex() ? Scalar(real_) : *this; }
  double imag() const;
  bool equals(double value) const { return imag() == 0 && real().to_double() == value; }

  // The conversions below throw for a number whose imaginary part is not 0.
  double to_double() const;
  // Truncates and saturates, NaN giving 0.
  std::int64_t to_int() const;
  // Whether an integer `dtype` holds the value, up to truncation. Every real value fits bool and the float types.
  bool fits(DType dtype) const;
  // The value converted to a real `dtype` with one rounding, as the low bytes of a word.
  std::uint64_t bits_as(DType dtype) const;
  std::string to_string() const;

 private:
  DType dtype_;
  std::int64_t integer_ = 0;  // or the bits of the imaginary part
  double real_ = 0;
};

}  // namespace samebits
