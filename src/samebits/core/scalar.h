#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include "samebits/core/dtype.h"

namespace samebits {

// A number from the host program: a bool, an integer or a double.
class Scalar {
 public:
  Scalar(bool value) : dtype_(DType::Bool), integer_(value ? 1 : 0) {}
  template <std::integral T>
  Scalar(T value) : dtype_(DType::Int64), integer_(static_cast<std::int64_t>(value)) {}
  template <std::floating_point T>
  Scalar(T value) : dtype_(DType::Float64), real_(value) {}

  // Bool, Int64 or Float64.
  DType dtype() const { return dtype_; }
  bool is_floating() const { return dtype_ == DType::Float64; }
  // The dtype of a tensor made from this number alone: Bool, Int64 or Float32.
  DType default_dtype() const { return is_floating() ? DType::Float32 : dtype_; }

  double to_double() const;
  // Truncates and saturates, NaN giving 0.
  std::int64_t to_int() const;
  // Whether an integer `dtype` holds the value, up to truncation. Every value fits bool and the float types.
  bool fits(DType dtype) const;
  // The value converted to `dtype` with one rounding, as the low bytes of a word.
  std::uint64_t bits_as(DType dtype) const;
  std::string to_string() const;

 private:
  DType dtype_;
  std::int64_t integer_ = 0;
  double real_ = 0;
};

}  // namespace samebits
