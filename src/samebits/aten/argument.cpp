#include "samebits/aten/argument.h"

#include "samebits/core/check.h"
#include "samebits/ops/table/value.h"

namespace samebits::aten {

ScalarType ScalarType::of(DType dtype) {
  const auto bits = static_cast<std::uint8_t>(8 * size_of(dtype));
  if (is_float8(dtype)) {
    return {static_cast<std::uint8_t>(kFirstFloat8 + static_cast<int>(dtype) - static_cast<int>(DType::Float8E4M3FN)),
            8};
  }
  if (is_complex(dtype)) return {kComplex, bits};
  if (is_floating(dtype)) return {dtype == DType::BFloat16 ? kBFloat : kFloat, bits};
  return {dtype == DType::Bool ? kBool : (dtype == DType::UInt8 ? kUInt : kInt), bits};
}

std::optional<DType> ScalarType::native() const {
  if (code == kFloat) return bits == 32 ? DType::Float32 : (bits == 64 ? DType::Float64 : DType::Float16);
  if (code == kInt && bits >= 32) return bits == 64 ? DType::Int64 : DType::Int32;
  if (code == kBFloat) return DType::BFloat16;
  if (code == kBool) return DType::Bool;
  if (code == kUInt && bits == 8) return DType::UInt8;
  if (code == kComplex && bits >= 64) return bits == 64 ? DType::Complex64 : DType::Complex128;
  const auto kind = static_cast<DType>(static_cast<int>(DType::Float8E4M3FN) + code - kFirstFloat8);
  if (code >= kFirstFloat8 && is_float8(kind)) return kind;
  return std::nullopt;
}

DType ScalarType::computed_as() const {
  if (const std::optional<DType> dtype = native()) return *dtype;
  if (!is_narrow_integer()) throw table::NotCovered("for " + name());
  return DType::Int64;
}

std::string ScalarType::name() const {
  if (const std::optional<DType> dtype = native()) return fmt::format("torch.{}", to_string(*dtype));
  const std::string_view kind =
      code == kInt ? "int" : (code == kUInt ? "uint" : (code == kComplex ? "complex" : "float"));
  return fmt::format("torch.{}{}", kind, bits);
}

std::size_t TensorRef::span_bytes() const {
  std::int64_t span = 1;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == 0) return 0;
    span += (shape[d] - 1) * strides[d];
  }
  return static_cast<std::size_t>(span) * type.bits / 8;
}

}  // namespace samebits::aten
