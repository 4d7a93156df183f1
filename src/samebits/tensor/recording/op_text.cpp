#include "samebits/tensor/recording/op_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "samebits/core/convert.h"
#include "samebits/core/float_environment.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/op_traits.h"
#include "samebits/tensor/tracing.h"

namespace samebits::tracing {
namespace {

using trace::Role;

const char* python_bool(bool value) { return value ? "True" : "False"; }

template <class T>
std::string float_text(T value) {
  return in_default_float_environment([&] {
    if (std::isnan(value)) return std::string("nan");
    const std::string text = fmt::format("{}", value);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  });
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

void append_item(std::string& list, std::string_view item) {
  if (item.empty()) return;
  if (!list.empty()) list += ", ";
  list += item;
}

std::string input_name(std::string_view names, std::size_t position) {
  for (std::size_t i = 0; i < position && !names.empty(); ++i) {
    names.remove_prefix(std::min(names.find(' '), names.size() - 1) + 1);
  }
  return names.empty() ? fmt::format("input{}", position) : std::string(names.substr(0, names.find(' ')));
}

std::string own_attributes(const OpCall& call, const Observed& observed, const Tensor& result) {
  return observed.arguments ? *observed.arguments : call.attributes.text(result);
}

std::string inside_text(const Observed& observed) {
  if (observed.constants.empty() && observed.inner.empty()) return {};
  const std::string constants = fmt::format("{}", fmt::join(observed.constants, ", "));
  const trace::Hash formula = trace::hash_bytes(std::as_bytes(std::span(observed.inner)));
  return fmt::format("{}formula=0x{:016x}", constants.empty() ? "" : "constants=[" + constants + "], ", formula.low);
}

bool names_its_dtype(std::string_view kind, const OpCall& call, const std::vector<bool>& is_number, DType result) {
  bool has_operand = false;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.inputs[i].defined() || is_number[i]) continue;
    if (call.inputs[i].dtype() == result) return false;
    has_operand = true;
  }
  const bool is_evident = is_among(kind, {"eq", "ne", "lt", "le", "argmax", "argmin", "argsort", "max_pool_index"});
  return !has_operand || !is_evident;
}

std::string kind_of(const OpCall& call, const std::vector<bool>& is_number) {
  if (const std::string_view kind = traits_of(call.name).trace_kind; !kind.empty()) return std::string(kind);
  if (is_among(call.name, {"sub", "div"}) && is_number[0] && !is_number[1] && call.formula == nullptr) {
    return "r" + std::string(call.name);
  }
  return std::string(call.name.ends_with('_') ? call.name.substr(0, call.name.size() - 1) : call.name);
}

}  // namespace

std::string detail::literal(const Scalar& value) {
  if (value.is_complex()) return fmt::format("complex({}, {})", literal(value.real()), literal(Scalar(value.imag())));
  if (value.is_floating()) return float_text(value.to_double());
  return value.dtype() == DType::Bool ? python_bool(value.to_int() != 0) : std::to_string(value.to_int());
}

std::string detail::fill_in(std::string_view format, std::initializer_list<std::string> values) {
  std::string text;
  for (const std::string& value : values) {
    const std::size_t gap = format.find("{}");
    text.append(format.substr(0, gap)).append(value);
    format.remove_prefix(gap + 2);
  }
  return text.append(format);
}

bool is_described_by_attributes(const OpCall& call) {
  return call.formula == nullptr && traits_of(call.name).is_described;
}

std::string number_text(const graph::Node& scalar) {
  return visit_any_dtype(scalar.dtype, [&]<class T>(T value) -> std::string {
    std::memcpy(&value, scalar.data(), sizeof(T));
    if constexpr (std::is_same_v<T, bool>) {
      return python_bool(value);
    } else if constexpr (std::is_integral_v<T>) {
      return std::to_string(value);
    } else if constexpr (std::is_class_v<T>) {
      return float_text(in_default_float_environment([&] { return convert<float>(value); }));
    } else {
      return float_text(value);
    }
  });
}

std::string inner_text(const OpCall& call, const Observed& observed, Inputs outputs) {
  if (outputs.empty() || call.name == "contiguous") return {};
  return fmt::format("{}({}){};", call.name == "reshape" ? "view" : call.name,
                     own_attributes(call, observed, outputs[0]), to_string(outputs[0].dtype()));
}

trace::Op describe_op(const OpCall& call, const Observed& observed, const std::vector<bool>& is_number,
                      Inputs outputs) {
  trace::Op op;
  op.kind = kind_of(call, is_number);
  if (call.name.ends_with('_') || call.name == "reshape" || (op.kind == "full" && call.name != "full")) {
    op.name = call.name;
  }

  // One number among the two inputs of these is "other", wherever it stands.
  const bool either_side =
      is_among(op.kind, {"add", "mul", "rsub", "rdiv"}) && call.formula == nullptr && is_number[0] != is_number[1];
  std::size_t given = call.inputs.size();
  while (given > 0 && !call.inputs[given - 1].defined()) --given;
  std::string positional;
  std::size_t operands = 0;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const Tensor& input = call.inputs[i];
    if (input.defined() && !is_number[i]) {
      append_item(positional, fmt::format("x{}", operands++));
      continue;
    }
    const std::string value = input.defined() ? number_text(*input.impl().storage->value()) : "None";
    append_item(positional, value);
    const std::string name = either_side ? "other" : input_name(traits_of(call.name).input_names, i);
    if (i < given) append_item(op.attributes, fmt::format("{}={}", name, value));
  }
  op.replay = "samebits:" + positional;

  const Tensor& result = outputs[0];
  const std::string own = own_attributes(call, observed, result);
  append_item(op.attributes, own);
  if (operands == 0 && !own.starts_with("shape=")) append_item(op.attributes, "shape=" + to_string(result.shape()));
  if (names_its_dtype(op.kind, call, is_number, result.dtype())) {
    append_item(op.attributes, fmt::format("dtype={}", to_string(result.dtype())));
  }
  append_item(op.attributes, inside_text(observed));
  op.role = operands == 0 ? Role::Constant : role_of(op.kind);
  if (observed.draw) mark_draw(op, *observed.draw);
  return op;
}

void mark_draw(trace::Op& op, std::array<std::uint64_t, 2> state) {
  op.role = Role::Random;
  op.seed = std::to_string(state[0]);
  op.generator = trace::hash_bytes(std::as_bytes(std::span(state))).low;
}

Role role_of(std::string_view kind) {
  const bool moves =
      keeps_elements(kind) || is_among(kind, {"expand", "permute", "flip", "slice", "select", "diagonal", "split",
                                              "unbind", "extract", "embed", "cat", "stack", "recompute"});
  return moves ? Role::Move : Role::Compute;
}

bool keeps_elements(std::string_view kind) { return is_among(kind, {"view", "contiguous", "clone", "copy"}); }

}  // namespace samebits::tracing
