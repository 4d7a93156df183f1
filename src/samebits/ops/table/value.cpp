#include "samebits/ops/table/value.h"

#include <algorithm>

#include "samebits/core/check.h"

namespace samebits::table {

void refuse_value(Type expected) {
  const bool is_tensor = expected == Type::Tensor || expected == Type::Operand;
  fail("expected {}, but the argument is absent or of another type", is_tensor ? "a tensor" : "a value");
}

int find_choice(std::string_view value, std::initializer_list<std::string_view> choices) {
  const auto* found = std::find(choices.begin(), choices.end(), value);
  return found == choices.end() ? -1 : static_cast<int>(found - choices.begin());
}

std::string bad_choice(std::string_view name, std::string_view value, std::initializer_list<std::string_view> choices) {
  std::string list;
  for (const std::string_view choice : choices) list += fmt::format("{}'{}'", list.empty() ? "" : ", ", choice);
  return fmt::format("expected {} to be one of {}, got '{}'", name, list, value);
}

bool Unbox<bool>::from(const Value& value) { return Unbox<Scalar>::from(value).to_int() != 0; }
std::int64_t Unbox<std::int64_t>::from(const Value& value) { return Unbox<Scalar>::from(value).to_int(); }
double Unbox<double>::from(const Value& value) { return Unbox<Scalar>::from(value).to_double(); }

Operand Unbox<Operand>::from(const Value& value) {
  if (const auto* number = std::get_if<Scalar>(&value)) return *number;
  return Unbox<Tensor>::from(value);
}

OptionalTensor Unbox<OptionalTensor>::from(const Value& value) {
  return {is_none(value) ? Tensor() : Unbox<Tensor>::from(value)};
}

Dims Unbox<Dims>::from(const Value& value) { return {is_none(value) ? Shape{} : Unbox<Shape>::from(value)}; }
SizeList Unbox<SizeList>::from(const Value& value) { return {Unbox<Shape>::from(value)}; }

Generator Unbox<Generator>::from(const Value& value) {
  return is_none(value) ? default_generator() : UnboxAlternative<Generator, Type::Generator>::from(value);
}

Ignored Unbox<Ignored>::from(const Value& /*value*/) { return {}; }

}  // namespace samebits::table
