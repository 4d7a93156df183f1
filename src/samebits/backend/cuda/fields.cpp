#include "samebits/backend/cuda/fields.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "samebits/core/check.h"

namespace samebits::cuda {

void Parameters::add(const Address& address) {
  if (address.slot == Address::kNowhere) return add(0);
  const auto element = static_cast<unsigned>(size_of(address.dtype));
  gaps_.push_back({words_.size(), address.slot, address.shift.source, 0, element});
  add(static_cast<std::uint64_t>(address.offset) + (address.shift.source < 0 ? address.shift.fixed[0] * element : 0));
}

void Parameters::add(const graph::ArgsRef& args, int word) {
  if (args.source < 0) return add(args.fixed[word]);
  gaps_.push_back({words_.size(), Address::kNowhere, args.source, word, 1});
  add(0);
}

void Parameters::add(const Parameters& more) {
  for (Gap gap : more.gaps_) {
    gap.position += words_.size();
    gaps_.push_back(gap);
  }
  words_.insert(words_.end(), more.words_.begin(), more.words_.end());
}

std::vector<int> Parameters::slots() const {
  std::vector<int> found;
  for (const Gap& gap : gaps_) {
    if (gap.slot >= 0) found.push_back(gap.slot);
  }
  return found;
}

void Parameters::complete(std::byte* out, std::span<std::byte* const> starts,
                          std::span<const backend::Argument> arguments) const {
  std::memcpy(out, words_.data(), bytes());
  for (const Gap& gap : gaps_) {
    std::uint64_t word = words_[gap.position];
    if (gap.slot >= 0) word += reinterpret_cast<std::uintptr_t>(starts[gap.slot]);
    if (gap.argument >= 0) word += arguments[gap.argument].args[gap.word] * gap.factor;
    std::memcpy(out + gap.position * sizeof word, &word, sizeof word);
  }
}

Fields& Fields::code(std::string_view text) {
  (members_ += text) += '\n';
  return *this;
}

Fields& Fields::type(std::string_view name, DType dtype) {
  return code(fmt::format("using {} = {};", name, type_name(dtype)));
}

Fields& Fields::constant_text(std::string_view name, std::string_view text) {
  return code(fmt::format("static constexpr auto {} = {};", name, text));
}

Fields& Fields::constant(std::string_view name, graph::Op op) { return constant_text(name, op_name(op)); }

Fields& Fields::declare(std::string_view type, std::string_view name) {
  return code(fmt::format("alignas(8) {} {};", type, name));
}

Fields& Fields::value(std::string_view type, std::string_view name, std::int64_t value) {
  parameters_.add(static_cast<std::uint64_t>(value));
  return declare(type, name);
}

Fields& Fields::argument(std::string_view type, std::string_view name, const graph::ArgsRef& args, int word) {
  parameters_.add(args, word);
  return declare(type, name);
}

Fields& Fields::pointer(std::string_view name, const Address& address) {
  parameters_.add(address);
  return declare(fmt::format("{}*", type_name(address.dtype)), name);
}

// For n below 2^31 and 2^shift at least the divisor, n / divisor is n * ceil(2^(31 + shift) / divisor) >> 31 + shift.
void Fields::add_divisor(std::int64_t divisor) {
  const auto value = static_cast<std::uint64_t>(std::max<std::int64_t>(divisor, 1));  // an empty size divides nothing
  const auto shift = static_cast<std::uint64_t>(std::bit_width(value - 1));
  parameters_.add(value);
  parameters_.add(shift > 31 ? 0 : shift << 32 | ((std::uint64_t{1} << (31 + shift)) + value - 1) / value);
}

Fields& Fields::divisor(std::string_view name, std::int64_t divisor) {
  add_divisor(divisor);
  return declare("Divisor", name);
}

Fields& Fields::layout(std::string_view name, Shape shape, Shape strides, std::size_t least_rank) {
  collapse_dims(shape, strides);
  const std::size_t rank = std::max(shape.size(), least_rank);
  for (std::size_t d = 0; d < rank; ++d) {
    if (d + 1 < rank) add_divisor(d < shape.size() ? shape[shape.size() - 1 - d] : 1);
    parameters_.add(static_cast<std::uint64_t>(d < shape.size() ? strides[shape.size() - 1 - d] : 0));
  }
  return declare(fmt::format("Layout<{}>", rank), name);
}

Fields& Fields::lines(std::string_view name, const Array& array) {
  Fields inner;
  inner.extended_by("Lines").type("T", array.dtype()).pointer("data", array.address);
  return nest(name, inner.layout("starts", array.leading(array.rank() - 1), 3).index("stride", array.strides.back()));
}

Fields& Fields::nest(std::string_view name, const Fields& inner) {
  // A struct without data would still take up a word.
  if (inner.parameters_.bytes() == 0) return nest(name, Fields(inner).index("unused", 0));
  parameters_.add(inner.parameters_);
  const std::string base = fmt::format("{}_fields", name);
  code(fmt::format("struct {} {{\n{}}};", base, inner.members_));
  return declare(inner.extension_.empty() ? base : fmt::format("{}<{}>", inner.extension_, base), name);
}

Fields& Fields::extended_by(std::string_view name) {
  extension_ = name;
  return *this;
}

std::string_view type_name(DType dtype) {
  // No plan has a complex value.
  constexpr std::string_view kNames[kDTypeCount] = {"bool",
                                                    "std::uint8_t",
                                                    "std::int32_t",
                                                    "std::int64_t",
                                                    "Float16",
                                                    "BFloat16",
                                                    "float",
                                                    "double",
                                                    "std::int8_t",
                                                    "std::int16_t",
                                                    "Float8<DType::Float8E4M3FN>",
                                                    "Float8<DType::Float8E4M3FNUZ>",
                                                    "Float8<DType::Float8E5M2>",
                                                    "Float8<DType::Float8E5M2FNUZ>",
                                                    "Float8<DType::Float8E8M0FNU>"};
  return kNames[static_cast<int>(dtype)];
}

std::string op_name(graph::Op op) {
#define SAMEBITS_ENUMERATOR_NAME(Enumerator, ...) #Enumerator,
  static constexpr std::string_view kNames[] = {SAMEBITS_OTHER_OPS(SAMEBITS_ENUMERATOR_NAME)
                                                    SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_ENUMERATOR_NAME)};
#undef SAMEBITS_ENUMERATOR_NAME
  return fmt::format("Op::{}", kNames[static_cast<int>(op)]);
}

}  // namespace samebits::cuda
