#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace samebits {

// Element types, in promotion order. A bool is one byte holding 0 or 1.
enum class DType : std::uint8_t { Bool, UInt8, Int32, Int64, Float16, BFloat16, Float32, Float64 };
inline constexpr int kDTypeCount = 8;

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

constexpr bool is_floating(DType dtype) { return dtype >= DType::Float16; }
constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
// The type that ops on `dtype` compute in.
constexpr DType compute_type(DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; }

namespace detail {
[[noreturn]] void refuse_storage_type(DType dtype);
}

// Calls `visitor` with a zero of the arithmetic type that `dtype` stands for. Throws for a storage type.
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
    case DType::Float16:
    case DType::BFloat16:
      detail::refuse_storage_type(dtype);
    case DType::Float32:
      return visitor(float{});
    case DType::Float64:
      break;
  }
  return visitor(double{});
}

// The same with the storage types.
template <class Visitor>
constexpr decltype(auto) visit_any_dtype(DType dtype, Visitor&& visitor) {
  if (dtype == DType::Float16) return visitor(Float16{});
  if (dtype == DType::BFloat16) return visitor(BFloat16{});
  return visit_dtype(dtype, visitor);
}

constexpr std::size_t size_of(DType dtype) {
  return visit_any_dtype(dtype, [](auto zero) { return sizeof(zero); });
}

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_same_v<T, std::uint8_t>) {
    return DType::UInt8;
  } else if constexpr (std::is_same_v<T, std::int32_t>) {
    return DType::Int32;
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return DType::Int64;
  } else if constexpr (std::is_same_v<T, Float16>) {
    return DType::Float16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return DType::BFloat16;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::Float32;
  } else {
    static_assert(std::is_same_v<T, double>, "not an element type of samebits");
    return DType::Float64;
  }
}

// The type that holds both: the later one in promotion order, or float32 for the two storage types.
constexpr DType promote_types(DType a, DType b) {
  if (a != b && is_half(a) && is_half(b)) return DType::Float32;
  return a < b ? b : a;
}

// PyTorch's spelling, such as "float32".
constexpr std::string_view to_string(DType dtype) {
  constexpr std::string_view kNames[kDTypeCount] = {"bool",    "uint8",    "int32",   "int64",
                                                    "float16", "bfloat16", "float32", "float64"};
  return kNames[static_cast<int>(dtype)];
}

}  // namespace samebits
