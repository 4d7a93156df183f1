#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace samebits {

// Element types. The first eight are in promotion order. A bool is one byte holding 0 or 1, and a complex number is
// its real part followed by its imaginary part.
enum class DType : std::uint8_t {
  Bool,
  UInt8,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Int8,
  Int16,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  Float8E8M0FNU,
  Complex64,
  Complex128,
};
inline constexpr int kDTypeCount = 17;

// The storage types: they hold values, and have no arithmetic. convert() in core/convert.h reads and makes them.
struct Float16 {
  static constexpr std::uint16_t kInfinityBits = 0x7c00, kNanBits = 0x7e00;
  std::uint16_t bits;
};
struct BFloat16 {
  static constexpr std::uint16_t kInfinityBits = 0x7f80, kNanBits = 0x7fc0;
  std::uint16_t bits;
};
template <class T>
concept Half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <DType kKind>
struct Float8 {
  static constexpr DType kFloat8Kind = kKind;
  std::uint8_t bits;
};
template <class T>
concept AnyFloat8 = std::is_same_v<T, Float8<T::kFloat8Kind>>;

constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
constexpr bool is_float8(DType dtype) { return dtype >= DType::Float8E4M3FN && dtype <= DType::Float8E8M0FNU; }
// Of real numbers only.
constexpr bool is_floating(DType dtype) {
  return (dtype >= DType::Float16 && dtype <= DType::Float64) || is_float8(dtype);
}
constexpr bool is_complex(DType dtype) { return dtype >= DType::Complex64; }
// Floating point or complex: the types that can have gradients.
constexpr bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }
// These have no kernels of their own. A plan computes on them as int32, and wraps each result.
constexpr bool is_narrow_integer(DType dtype) { return dtype == DType::Int8 || dtype == DType::Int16; }
// The type that ops on `dtype` compute in.
constexpr DType compute_type(DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; }

// The type of a complex number's parts, or any other type itself.
constexpr DType real_type(DType dtype) {
  return !is_complex(dtype) ? dtype : (dtype == DType::Complex64 ? DType::Float32 : DType::Float64);
}
// The narrowest complex type that `dtype` promotes to.
constexpr DType complex_type(DType dtype) {
  return real_type(dtype) == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

namespace detail {
[[noreturn]] void refuse_storage_type(DType dtype);
}

// Calls `visitor` with a zero of the arithmetic type that `dtype` stands for. Throws for the types without kernels.
template <class Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::Bool:
      return visitor(bool{});
    case DType::UInt8:
      return visitor(std::uint8_t{});
    case DType::Int32:
      return visitor(std::int32_t{});
    case DType::Int64:
      return visitor(std::int64_t{});
    case DType::Float32:
      return visitor(float{});
    case DType::Float64:
      break;
    default:
      detail::refuse_storage_type(dtype);
  }
  return visitor(double{});
}

// The same with every type but the complex ones.
template <class Visitor>
constexpr decltype(auto) visit_any_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::Float16:
      return visitor(Float16{});
    case DType::BFloat16:
      return visitor(BFloat16{});
    case DType::Int8:
      return visitor(std::int8_t{});
    case DType::Int16:
      return visitor(std::int16_t{});
    case DType::Float8E4M3FN:
      return visitor(Float8<DType::Float8E4M3FN>{});
    case DType::Float8E4M3FNUZ:
      return visitor(Float8<DType::Float8E4M3FNUZ>{});
    case DType::Float8E5M2:
      return visitor(Float8<DType::Float8E5M2>{});
    case DType::Float8E5M2FNUZ:
      return visitor(Float8<DType::Float8E5M2FNUZ>{});
    case DType::Float8E8M0FNU:
      return visitor(Float8<DType::Float8E8M0FNU>{});
    default:
      break;
  }
  return visit_dtype(dtype, visitor);
}

constexpr std::size_t size_of(DType dtype) {
  // A hexadecimal digit for each type, from the right. Complex128's does not fit.
  constexpr std::uint64_t kSizes = 0x8'11111'21'8422'8411;
  return dtype == DType::Complex128 ? 16 : kSizes >> (4 * static_cast<int>(dtype)) & 0xf;
}

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_same_v<T, std::uint8_t>) {
    return DType::UInt8;
  } else if constexpr (std::is_same_v<T, std::int8_t>) {
    return DType::Int8;
  } else if constexpr (std::is_same_v<T, std::int16_t>) {
    return DType::Int16;
  } else if constexpr (std::is_same_v<T, std::int32_t>) {
    return DType::Int32;
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return DType::Int64;
  } else if constexpr (std::is_same_v<T, Float16>) {
    return DType::Float16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return DType::BFloat16;
  } else if constexpr (AnyFloat8<T>) {
    return T::kFloat8Kind;
  } else if constexpr (requires(T number) { number.imag(); }) {  // std::complex
    return complex_type(dtype_of<typename T::value_type>());
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::Float32;
  } else {
    static_assert(std::is_same_v<T, double>, "not an element type of samebits");
    return DType::Float64;
  }
}

// The type that holds both. Two different floating-point storage types give float32.
constexpr DType promote_types(DType a, DType b) {
  const DType first = a < b ? a : b;
  const DType last = a < b ? b : a;
  if (last <= DType::Float64) return first == DType::Float16 && last == DType::BFloat16 ? DType::Float32 : last;
  if (first == last || first == DType::Bool) return last;
  if (is_complex(last)) return real_type(first) == DType::Float64 ? DType::Complex128 : last;
  if (is_float8(last)) return !is_floating(first) ? last : (first == DType::Float64 ? first : DType::Float32);
  return first == DType::UInt8 || first == DType::Int8 ? DType::Int16 : first;
}

// PyTorch's spelling, such as "float32".
constexpr std::string_view to_string(DType dtype) {
  constexpr std::string_view kNames[kDTypeCount] = {
      "bool",        "uint8",           "int32",          "int64",     "float16",       "bfloat16",
      "float32",     "float64",         "int8",           "int16",     "float8_e4m3fn", "float8_e4m3fnuz",
      "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu", "complex64", "complex128"};
  return kNames[static_cast<int>(dtype)];
}

}  // namespace samebits
