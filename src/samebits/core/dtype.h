#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace samebits {

// Element types, in promotion order. A bool is one byte holding 0 or 1.
enum class DType : std::uint8_t { Bool, UInt8, Int32, Int64, Float32, Float64 };
inline constexpr int kDTypeCount = 6;

constexpr bool is_floating(DType dtype) { return dtype == DType::Float32 || dtype == DType::Float64; }

// Calls `visitor` with a zero of the C++ type that `dtype` stands for.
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
  }
  return visitor(double{});
}

constexpr std::size_t size_of(DType dtype) {
  return visit_dtype(dtype, [](auto zero) { return sizeof(zero); });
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
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::Float32;
  } else {
    static_assert(std::is_same_v<T, double>, "not an element type of samebits");
    return DType::Float64;
  }
}

// The type that holds both: the later one in promotion order.
constexpr DType promote_types(DType a, DType b) { return a < b ? b : a; }

// PyTorch's spelling, such as "float32".
constexpr std::string_view to_string(DType dtype) {
  constexpr std::string_view kNames[kDTypeCount] = {"bool", "uint8", "int32", "int64", "float32", "float64"};
  return kNames[static_cast<int>(dtype)];
}

}  // namespace samebits
