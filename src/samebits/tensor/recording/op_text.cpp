#include "samebits/tensor/recording/op_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "samebits/core/convert.h"
#include "samebits/core/float_environment.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits::tracing {
namespace {

using trace::Role;

struct Facts {
  const OpCall& call;
  const Tensor& result;

  ShapeView ints() const { return call.attrs.ints; }
};
using Writes = std::string (*)(const Facts&);

const char* python_bool(bool value) { return value ? "True" : "False"; }

template <class T>
std::string float_text(T value) {
  return in_default_float_environment([&] {
    if (std::isnan(value)) return std::string("nan");
    const std::string text = fmt::format("{}", value);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  });
}

std::string no_text(const Facts& /*facts*/) { return {}; }
std::string shape_text(const Facts& f) { return "shape=" + to_string(f.result.shape()); }
std::string dim_text(const Facts& f) { return fmt::format("dim={}", f.ints()[0]); }
std::string dims_text(const Facts& f) { return "dims=" + to_string(f.ints()); }
std::string causal_text(const Facts& f) { return fmt::format("is_causal={}", python_bool(f.ints()[0] != 0)); }

std::string reduction_text(const Facts& f) {
  const bool keeps = !f.ints().empty() && f.result.dim() == f.call.inputs[0].dim();
  return fmt::format("dim={}, keepdim={}", to_string(f.ints()), python_bool(keeps));
}

std::string split_text(const Facts& f) {
  return fmt::format("sizes={}, dim={}", to_string(f.ints().first(f.ints().size() - 1)), f.ints().back());
}

std::string placement_text(const Facts& f) {
  const std::size_t rank = f.ints().size() / 2;
  return fmt::format("shape={}, strides={}, offset={}", to_string(f.ints().first(rank)),
                     to_string(f.ints().subspan(rank, rank)), f.ints().back());
}

std::string window_text(const Facts& f) {
  const auto spatial = static_cast<std::size_t>(f.ints().back());
  const auto pair = [&](std::size_t at) { return to_string(f.ints().subspan(at + 2 - spatial, spatial)); };
  return fmt::format("kernel_size={}, stride={}, padding={}, dilation={}, groups={}", pair(0), pair(2), pair(4),
                     pair(6), f.ints()[8]);
}

// The size of the result stands for ceil_mode, or for the size of the input that a gradient is for.
std::string sized_window_text(const Facts& f) {
  return window_text(f) + ", size=" + to_string(ShapeView(f.result.shape()).last(f.ints().back()));
}

std::string row_norm_text(const Facts& f) {
  return fmt::format("normalized_shape={}, eps={}", to_string(ShapeView(f.result.shape()).last(f.ints()[0])),
                     float_text(f.call.attrs.real));
}

std::string normalize_text(const Facts& f) {
  return fmt::format("{}, centered={}", row_norm_text(f), python_bool(f.ints()[1] != 0));
}

std::string argsort_text(const Facts& f) {
  return fmt::format("dim={}, descending={}", f.ints()[0], python_bool(f.ints()[1] != 0));
}

std::string real_text(std::string_view name, const Facts& f) {
  return fmt::format("{}={}", name, float_text(f.call.attrs.real));
}
std::string exponent_text(const Facts& f) { return f.call.attrs.real == 2 ? "" : real_text("exponent", f); }
std::string slope_text(const Facts& f) { return real_text("negative_slope", f); }
std::string alpha_text(const Facts& f) { return real_text("alpha", f); }
std::string scale_text(const Facts& f) { return real_text("scale", f); }
std::string chance_text(const Facts& f) { return real_text("p", f); }

struct Row {
  Writes attributes;
  std::string_view inputs = "input other";  // their names, for those that are numbers or absent
  std::string_view kind = {};               // if it is not the op's name
};

// The ops whose result follows from their inputs and the attributes written here. Any other is described by what it
// does, so an op that is missing here only reads less well.
const Row* find_row(std::string_view op) {
  static const auto* const rows = [] {
    auto* all = new std::unordered_map<std::string_view, Row>;
    const auto add = [&](std::initializer_list<std::string_view> names, const Row& row) {
      for (const std::string_view name : names) all->emplace(name, row);
    };
    add({"matmul", "linear", "relu", "gelu", "silu", "sigmoid", "logsigmoid", "rsqrt", "sign", "frac", "embedding",
         "floor_divide", "trunc_divide", "fmod", "remainder", "rand", "randn", "randperm", "masked_product"},
        {no_text});
    add({"full", "zeros", "ones", "empty", "full_like", "zeros_like", "ones_like", "empty_like"},
        {no_text, "fill_value", "full"});
    add({"gt"}, {no_text, "input other", "lt"});  // the gate gets their inputs swapped
    add({"ge"}, {no_text, "input other", "le"});
    add({"where"}, {no_text, "condition input other"});
    add({"clamp"}, {no_text, "input min max"});
    add({"fma"}, {no_text, "a b c"});
    add({"normal"}, {no_text, "mean std"});
    add({"bernoulli"}, {no_text, "p"});
    add({"chance"}, {chance_text, "", "bernoulli"});
    add({"pow_scalar"}, {exponent_text, "input", "pow"});
    add({"leaky_relu"}, {slope_text});
    add({"elu"}, {alpha_text});
    add({"dropout"}, {scale_text});
    add({"view", "reshape"}, {shape_text, "input", "view"});
    add({"expand"}, {shape_text});
    add({"permute", "flip"}, {dims_text});
    add({"split"}, {split_text});
    add({"extract", "embed"}, {placement_text, "input src"});
    add({"cat", "stack", "unbind", "cumsum", "softmax", "log_softmax", "softmax_grad", "log_softmax_grad"}, {dim_text});
    add({"gather", "scatter", "scatter_add"}, {dim_text, "input index src"});
    add({"argsort"}, {argsort_text});
    add({"sum", "prod", "mean", "amax", "amin", "argmax", "argmin", "all", "any", "count_nonzero"}, {reduction_text});
    add({"precise_sum", "precise_mean"}, {reduction_text});
    add({"max"}, {reduction_text, "input", "argmax"});  // a gather of the values follows
    add({"min"}, {reduction_text, "input", "argmin"});
    add({"conv", "conv1d", "conv2d", "conv_weight_grad"}, {window_text, "input weight bias"});
    add({"conv_input_grad", "max_pool", "max_pool_index", "max_pool_grad"}, {sized_window_text});
    add({"layer_norm", "rms_norm"}, {row_norm_text, "input weight bias"});
    add({"normalize", "normalize_grad"}, {normalize_text});
    add({"batch_norm"}, {no_text, "input weight bias mean inverse_deviation"});
    add({"scaled_dot_product_attention", "attention_grad", "attention_mask_grad"},
        {causal_text, "query key value scale attn_mask kept kept_scale"});
    return all;
  }();
  const auto found = rows->find(op);
  return found == rows->end() ? nullptr : &found->second;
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
  if (observed.arguments) return *observed.arguments;
  if (is_described_by_attributes(call)) return find_row(call.name)->attributes({call, result});
  std::string text = call.attrs.ints.empty() ? "" : "ints=" + to_string(call.attrs.ints);
  if (call.attrs.real != 0) append_item(text, real_text("real", {call, result}));
  return text;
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

std::string kind_of(const OpCall& call, const Row* row, const std::vector<bool>& is_number) {
  if (call.name == "pow_scalar" && call.attrs.real == 2) return "square";
  if (row != nullptr && !row->kind.empty()) return std::string(row->kind);
  if (is_among(call.name, {"sub", "div"}) && is_number[0] && !is_number[1] && call.formula == nullptr) {
    return "r" + std::string(call.name);
  }
  return std::string(call.name.ends_with('_') ? call.name.substr(0, call.name.size() - 1) : call.name);
}

}  // namespace

std::string detail::literal(const Scalar& value) {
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
  return call.formula == nullptr && find_row(call.name) != nullptr;
}

std::string number_text(const graph::Node& scalar) {
  return visit_any_dtype(scalar.dtype, [&]<class T>(T value) -> std::string {
    std::memcpy(&value, scalar.data(), sizeof(T));
    if constexpr (std::is_same_v<T, bool>) {
      return python_bool(value);
    } else if constexpr (std::is_integral_v<T>) {
      return std::to_string(value);
    } else if constexpr (Half<T>) {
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
  const Row* row = find_row(call.name);
  trace::Op op;
  op.kind = kind_of(call, row, is_number);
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
    const std::string name = either_side ? "other" : input_name(row != nullptr ? row->inputs : "input other", i);
    if (i < given) append_item(op.attributes, fmt::format("{}={}", name, value));
  }
  op.replay = "samebits:" + positional;

  const Tensor& result = outputs[0];
  const std::string own = own_attributes(call, observed, result);
  append_item(op.attributes, own);
  if (operands == 0 && !own.starts_with("shape=")) append_item(op.attributes, shape_text({call, result}));
  if (names_its_dtype(op.kind, call, is_number, result.dtype())) {
    append_item(op.attributes, fmt::format("dtype={}", to_string(result.dtype())));
  }
  append_item(op.attributes, inside_text(observed));
  op.role = observed.drew ? Role::Random : operands == 0 ? Role::Constant : role_of(op.kind);
  return op;
}

Role role_of(std::string_view kind) {
  const bool moves =
      keeps_elements(kind) || is_among(kind, {"expand", "permute", "flip", "slice", "select", "diagonal", "split",
                                              "unbind", "extract", "embed", "cat", "stack", "recompute"});
  return moves ? Role::Move : Role::Compute;
}

bool keeps_elements(std::string_view kind) { return is_among(kind, {"view", "contiguous", "clone", "copy"}); }

}  // namespace samebits::tracing
