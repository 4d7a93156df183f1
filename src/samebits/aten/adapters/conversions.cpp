// Copies and conversions, and the exact fills that a compiled graph fuses across.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "samebits/aten/layouts.h"
#include "samebits/aten/overloads.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"

namespace samebits::aten {
namespace {

// As in PyTorch, floats reach uint8 through int64 and so wrap, and integers reach the halves through float32.
Tensor converted(Tensor x, DType dtype) {
  if (is_half(dtype) && !x.is_floating_point()) x = to(x, DType::Float32);
  return to(dtype == DType::UInt8 && x.is_floating_point() ? to(x, DType::Int64) : x, dtype);
}

Tensor copied_into(const Shape& shape, DType dtype, const Operand& source) {
  Tensor values = source.is_tensor() ? source.tensor() : full({}, source.scalar(), source.scalar().dtype());
  return expand(converted(values, dtype), shape);
}

// PyTorch's own copies resolve the conjugate and negative bits of complex tensors.
bool is_real_and_native(ScalarType type) { return type.code != ScalarType::kComplex && type.native(); }

bool copies_exactly(Arguments arguments, Caller& /*caller*/) {
  const auto* source = std::get_if<TensorRef>(&arguments[1]);
  if (source == nullptr) return false;
  const ScalarType from = source->type;
  const ScalarType to = std::get<TensorRef>(arguments[0]).type;
  if (from == to) return !is_real_and_native(from);  // samebits' threads are quicker for the others
  // What lies beyond the range of a float8 kind depends on the version of PyTorch.
  if (is_float8(to.native().value_or(DType::Bool))) return false;
  if (to.code == ScalarType::kBool || from.is_integral()) return true;
  if (to.code == ScalarType::kComplex) return from.code == ScalarType::kFloat && to.bits == 2 * from.bits;
  const bool is_wide = from.code == ScalarType::kFloat && from.bits >= 32;
  return is_wide && to.code == ScalarType::kFloat && to.bits > from.bits;
}

Tensor cloned(T x, std::optional<std::int64_t> format_code) {
  const auto format = format_code ? static_cast<MemoryFormat>(*format_code) : MemoryFormat::Preserve;
  if (format == MemoryFormat::Preserve) return like_preserved(x, x);
  if (format == MemoryFormat::Contiguous) return with_strides(x, contiguous_strides(x.shape()));
  const std::int64_t rank = format == MemoryFormat::ChannelsLast ? 4 : 5;
  SAMEBITS_CHECK(x.dim() == rank, "required rank {} tensor to use channels_last format, got shape {}", rank,
                 to_string(x.shape()));
  return as_channels_last(x);
}

bool is_foreign_or_without_memory(Arguments arguments, Caller& /*caller*/) {
  const auto& x = std::get<TensorRef>(arguments[0]);
  return !is_real_and_native(x.type) || x.data == nullptr;
}

// Samebits joins only what is sure to give a row-major result of the inputs' dtype.
bool joins_unusual_tensors(Arguments arguments, Caller& /*caller*/) {
  const auto* parts = std::get_if<std::vector<TensorRef>>(arguments.data());
  const auto is_usual = [&](const TensorRef& x) {
    return is_real_and_native(x.type) && x.type == parts->front().type &&
           x.shape.size() == parts->front().shape.size() && !x.shape.empty() && x.strides.back() == 1 &&
           x.data != nullptr && !is_channels_last({x.shape, x.strides});
  };
  return parts == nullptr || !std::all_of(parts->begin(), parts->end(), is_usual);
}

// Whether both operands are float32 tensors with no NaN anywhere in their memory.
bool has_only_numbers(Arguments arguments, Caller& /*caller*/) {
  return std::all_of(arguments.begin(), arguments.begin() + 2, [](const Argument& argument) {
    const auto* x = std::get_if<TensorRef>(&argument);
    if (x == nullptr || x->type.native() != DType::Float32 || x->data == nullptr) return false;
    int nans = 0;
    for (std::size_t at = 0, end = x->span_bytes(); at < end; at += sizeof(float)) {
      float value = 0;
      std::memcpy(&value, x->data + at, sizeof(value));
      nans |= static_cast<int>(std::isnan(value));
    }
    return nans == 0;
  });
}

// A step in the bits. PyTorch's kernel takes the same, but which NaN it gives depends on the instruction set.
Tensor next_after(T from, T towards) {
  const DType dtype = result_type(from, towards);
  SAMEBITS_CHECK(is_floating(dtype), "nextafter: expected floating-point tensors, got {}", to_string(dtype));
  const Tensors both = broadcast_tensors({to(from, dtype), to(towards, dtype)});
  const Tensor& a = both[0];
  const Tensor& b = both[1];
  const std::vector<std::int64_t> steps = where(eq(a, 0) | eq(lt(a, b), gt(a, 0)), 1, -1).to_vector<std::int64_t>();
  const std::size_t width = size_of(dtype);
  std::vector<std::byte> bytes(steps.size() * width);
  abs(a).copy_to(bytes);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    std::uint64_t word = 0;  // both architectures are little-endian
    std::memcpy(&word, &bytes[i * width], width);
    word += steps[i];
    std::memcpy(&bytes[i * width], &word, width);
  }
  const Tensor magnitude = from_bytes(bytes, a.shape(), dtype);
  const Tensor stepped = where(where(eq(a, 0), b, a) < 0, -magnitude, magnitude);
  return where(isnan(a) | isnan(b), internal::kNan, where(eq(a, b), b, stepped));
}

template <int kValue>
Tensor filled(const Shape& shape, OptionalDType dtype) {
  return full(shape, kValue, dtype ? *dtype : caller().default_dtype());
}

}  // namespace

void add_conversion_adapters(Overloads& all) {
  all.add(
      "copy_",
      {kStored, [](const Destination& out, const Operand& source) { return copied_into(out.shape, out.dtype, source); },
       false, copies_exactly});
  all.add("clone", {kMoving, cloned, false, is_foreign_or_without_memory});
  all.add("cat", {kStored, cat, false, joins_unusual_tensors});
  all.add("nextafter", {.traits = {.layout = table::ResultLayout::Pointwise, .sees_halves = true},
                        .function = next_after,
                        .is_exact = has_only_numbers,
                        .is_eager_only = true});

  all.add("copy", table::kExactMove,
          [](T target, const Operand& source) { return copied_into(target.shape(), target.dtype(), source); });
  all.add("_to_copy", table::kExactMove,
          [](T x, OptionalDType dtype) { return converted(x, dtype.value_or(x.dtype())); });
  all.add("zeros", table::kExact, filled<0>);
  all.add("ones", table::kExact, filled<1>);
  all.add("scalar_tensor", table::kExactMove,
          [](Scalar value, OptionalDType dtype) { return full({}, value, dtype ? *dtype : caller().default_dtype()); });
}

}  // namespace samebits::aten
