#include "samebits/core/scalar.h"

#include <bit>
#include <cstring>
#include <limits>

#include "samebits/core/check.h"
#include "samebits/core/convert.h"
#include "samebits/core/float_environment.h"

namespace samebits {

static_assert(std::endian::native == std::endian::little, "scalars and digests assume little-endian bytes");

double Scalar::to_double() const { return is_floating() ? real_ : std::bit_cast<double>(bits_as(DType::Float64)); }

std::int64_t Scalar::to_int() const { return is_floating() ? convert<std::int64_t>(real_) : integer_; }

bool Scalar::fits(DType dtype) const {
  if (dtype == DType::Bool || samebits::is_floating(dtype)) return true;
  if (is_floating() && !(real_ >= -0x1p63 && real_ < 0x1p63)) return false;
  const std::int64_t value = to_int();
  return visit_dtype(dtype, [&]<class T>(T) { return convert<std::int64_t>(convert<T>(value)) == value; });
}

std::uint64_t Scalar::bits_as(DType dtype) const {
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
  return is_floating() ? fmt::format("{}", real_) : fmt::format("{}", integer_);
}

}  // namespace samebits
