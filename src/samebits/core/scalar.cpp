#include "samebits/core/scalar.h"

#include <bit>
#include <cstring>
#include <limits>

#include "samebits/core/check.h"
#include "samebits/core/convert.h"
#include "samebits/core/float_environment.h"

namespace samebits {

static_assert(std::endian::native == std::endian::little, "scalars and digests assume little-endian bytes");

namespace {
// Such an integer is exact in float32, whatever the floating-point environment.
bool is_short_integer(std::int64_t value) { return value >= -(1 << 24) && value <= 1 << 24; }

Scalar as_real(const Scalar& number) {
  SAMEBITS_CHECK(number.imag() == 0, "expected a real number, got {}", number.to_string());
  return number.real();
}
}  // namespace

Scalar Scalar::complex(double real, double imaginary) {
  Scalar number(real);
  number.dtype_ = DType::Complex128;
  number.integer_ = std::bit_cast<std::int64_t>(imaginary);
  return number;
}

double Scalar::imag() const { return is_complex() ? std::bit_cast<double>(integer_) : 0; }

double Scalar::to_double() const {
  if (is_floating()) return real_;
  if (is_complex()) return as_real(*this).real_;
  return is_short_integer(integer_) ? static_cast<double>(static_cast<std::int32_t>(integer_))
                                    : std::bit_cast<double>(bits_as(DType::Float64));
}

std::int64_t Scalar::to_int() const { return is_inexact(dtype_) ? convert<std::int64_t>(to_double()) : integer_; }

bool Scalar::fits(DType dtype) const {
  if (is_complex()) return samebits::is_complex(dtype) || (imag() == 0 && real().fits(dtype));
  if (dtype == DType::Bool || is_inexact(dtype)) return true;
  if (is_floating() && !(real_ >= -0x1p63 && real_ < 0x1p63)) return false;
  const std::int64_t value = to_int();
  return visit_any_dtype(dtype, [&]<class T>(T) { return convert<std::int64_t>(convert<T>(value)) == value; });
}

std::uint64_t Scalar::bits_as(DType dtype) const {
  if (is_complex()) return as_real(*this).bits_as(dtype);
  if (dtype == DType::Float32 && !is_floating() && is_short_integer(integer_)) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(integer_)));
  }
  return in_default_float_environment([&] {
    std::uint64_t bits = 0;
    visit_any_dtype(dtype, [&]<class T>(T) {
      const T value = is_floating() ? convert<T>(real_) : convert<T>(integer_);
      std::memcpy(&bits, &value, sizeof(value));
    });
    return bits;
  });
}

std::string Scalar::to_string() const {
  if (dtype_ == DType::Bool) return integer_ != 0 ? "true" : "false";
  if (is_complex()) return fmt::format("({}{:+}j)", real_, imag());
  return is_floating() ? fmt::format("{}", real_) : fmt::format("{}", integer_);
}

}  // namespace samebits
