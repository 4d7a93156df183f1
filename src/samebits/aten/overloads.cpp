#include "samebits/aten/overloads.h"

#include <algorithm>
#include <utility>

#include "samebits/aten/gradients.h"
#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/widening.h"

namespace samebits::aten {
namespace {

using table::ResultLayout;
using table::Type;
using table::Value;

constinit thread_local Caller* present_caller = nullptr;

class CallerScope : ScopeGuard {
 public:
  explicit CallerScope(Caller& caller) : outer_(std::exchange(present_caller, &caller)) {}
  ~CallerScope() { present_caller = outer_; }

 private:
  Caller* outer_;
};

Tensors as_list(Value result) {
  if (auto* tensor = std::get_if<Tensor>(&result)) return {std::move(*tensor)};
  if (const auto* pair = std::get_if<ValuesAndIndices>(&result)) return {pair->values, pair->indices};
  return std::get<Tensors>(std::move(result));
}

Tensors call_function(const Overload& overload, std::vector<Value> arguments) {
  if (!overload.is_backward) return as_list(overload.function(arguments));
  Tensors both{table::Unbox<Tensor>::from(arguments[0]), table::Unbox<Tensor>::from(arguments[1])};
  if (is_pointwise(overload) && both[0].shape() != both[1].shape()) both = broadcast_tensors(both);
  // Autograd hands out contiguous gradients, so a pointwise one is taken in the order that its input has in memory.
  const bool is_reordered =
      is_pointwise(overload) && !both[1].is_contiguous() && !both[1].impl().layout.overlaps_itself();
  const Shape order = is_reordered ? both[1].impl().layout.memory_order() : Shape{};
  if (is_reordered) both = {permute(both[0], order), permute(both[1], order)};
  const auto forward = [&](const Tensors& leaves) {
    arguments[1] = leaves[0];
    return std::get<Tensor>(overload.function(std::span(arguments).subspan(1)));
  };
  const Tensors found = gradients(forward, both[0], {both[1]}, {1});
  return is_reordered ? Tensors{permute(found[0], inverse_permutation(order))} : found;
}

// What the arguments of a call say about the dtypes of its results.
struct FloatTypes {
  bool has_halves = false;
  OptionalDType asked;     // by a dtype argument
  OptionalDType first;     // of the first floating-point tensor outside a list
  OptionalDType promoted;  // of all of those
  OptionalDType promoted_with_dims;

  explicit FloatTypes(const std::vector<Value>& arguments) {
    for (const Value& argument : arguments) {
      if (const auto* dtype = std::get_if<DType>(&argument)) {
        has_halves = has_halves || is_half(*dtype);
        asked = asked.value_or(*dtype);
      } else if (const auto* list = std::get_if<Tensors>(&argument)) {
        for (T x : *list) has_halves = has_halves || (x.defined() && is_half(x.dtype()));
      } else if (const auto* x = std::get_if<Tensor>(&argument); x != nullptr && x->is_floating_point()) {
        has_halves = has_halves || is_half(x->dtype());
        first = first.value_or(x->dtype());
        promoted = promote_types(promoted.value_or(x->dtype()), x->dtype());
        if (x->dim() > 0) promoted_with_dims = promote_types(promoted_with_dims.value_or(x->dtype()), x->dtype());
      }
    }
  }
};

void widen(Value& argument) {
  if (auto* x = std::get_if<Tensor>(&argument)) *x = widened(*x);
  if (auto* dtype = std::get_if<DType>(&argument)) *dtype = compute_type(*dtype);
  if (auto* list = std::get_if<Tensors>(&argument)) std::transform(list->begin(), list->end(), list->begin(), widened);
}

// Computes in float32 and rounds once. Statistics beside the first result may be wider than it, and the results for
// lists are rounded as they are stored.
Tensors call_with_halves(const Overload& overload, std::vector<Value> arguments, const FloatTypes& types) {
  std::for_each(arguments.begin(), arguments.end(), widen);
  Tensors results = call_function(overload, std::move(arguments));
  const OptionalDType pointwise = types.promoted_with_dims ? types.promoted_with_dims : types.promoted;
  const OptionalDType for_all = types.asked ? types.asked : (is_pointwise(overload) ? pointwise : std::nullopt);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const OptionalDType dtype = for_all ? for_all : (i == 0 ? types.first : types.promoted);
    if (dtype && results[i].defined() && results[i].dtype() == DType::Float32) results[i] = to(results[i], *dtype);
  }
  return results;
}

// Calls `visit` with the dtype of each tensor, number and dtype among the arguments.
template <class Visit>
void for_each_dtype(const std::vector<Value>& arguments, const Visit& visit) {
  for (const Value& argument : arguments) {
    if (const auto* x = std::get_if<Tensor>(&argument); x != nullptr && x->defined()) visit(x->dtype());
    if (const auto* number = std::get_if<Scalar>(&argument)) visit(number->dtype());
    if (const auto* dtype = std::get_if<DType>(&argument)) visit(*dtype);
    if (const auto* out = std::get_if<Destination>(&argument)) visit(out->dtype);
    if (const auto* list = std::get_if<Tensors>(&argument)) {
      for (T x : *list) visit(x.defined() ? x.dtype() : DType::Bool);
    }
  }
}

// Throws NotCovered if the overload does not take its complex or float8 arguments.
bool has_complex_arguments(const Overload& overload, const std::vector<Value>& arguments) {
  bool has_complex = false;
  bool has_float16 = false;
  for_each_dtype(arguments, [&](DType dtype) {
    has_complex = has_complex || is_complex(dtype);
    has_float16 = has_float16 || dtype == DType::Float16;
    if (is_float8(dtype) && !overload.traits.sees_halves) throw NotCovered("for " + ScalarType::of(dtype).name());
  });
  if (has_complex && !overload.takes_complex) throw NotCovered("for complex numbers");
  if (has_complex && has_float16) throw NotCovered("for complex numbers with float16");  // which may give complex32
  return has_complex;
}

Tensors call_with_dtype_rules(const Overload& overload, std::vector<Value> arguments) {
  if (has_complex_arguments(overload, arguments)) return call_function(overload, std::move(arguments));
  if (overload.check_dtypes != nullptr) overload.check_dtypes(overload.name, arguments);
  const FloatTypes types(arguments);
  if (overload.keeps_first_dtype && types.first != types.promoted) {
    std::for_each(arguments.begin(), arguments.end(), widen);
    return {to(call_function(overload, std::move(arguments))[0], types.first.value_or(DType::Float32))};
  }
  if (types.has_halves && !overload.traits.sees_halves) return call_with_halves(overload, std::move(arguments), types);
  if (types.first || !is_pointwise(overload)) return call_function(overload, std::move(arguments));
  // Integers promote to float32 in samebits, but to the default dtype in PyTorch.
  Tensors results = call_function(overload, arguments);
  if (!results[0].is_floating_point()) return results;
  const DType wanted = caller().default_dtype();
  if (wanted == DType::Float32) return results;
  for (Value& argument : arguments) {
    if (auto* x = std::get_if<Tensor>(&argument)) *x = to(*x, wanted);
  }
  return call_with_dtype_rules(overload, std::move(arguments));
}

// PyTorch lets a number stand for a tensor.
void make_tensors_of_numbers(const Overload& overload, std::vector<Value>& arguments) {
  bool has_tensor = std::any_of(arguments.begin(), arguments.end(), [](const Value& x) {
    return std::holds_alternative<Tensor>(x) || std::holds_alternative<Tensors>(x);
  });
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto* number = std::get_if<Scalar>(&arguments[i]);
    const Type type = overload.argument_type(i);
    if (number == nullptr || (type != Type::Tensor && (type != Type::Operand || has_tensor))) continue;
    arguments[i] = full({}, *number, number->is_floating() ? caller().default_dtype() : number->dtype());
    has_tensor = true;
  }
}

// Of names that are separated by spaces, and may leave out "aten::".
std::vector<std::string> qualified_names(std::string_view names) {
  std::vector<std::string> found;
  while (!names.empty()) {
    const std::string_view name = names.substr(0, names.find(' '));
    names.remove_prefix(std::min(name.size() + 1, names.size()));
    found.push_back((name.find("::") == std::string_view::npos ? "aten::" : "") + std::string(name));
  }
  return found;
}

}  // namespace

bool is_pointwise(const Overload& overload) {
  return overload.traits.layout == ResultLayout::Pointwise || overload.traits.layout == ResultLayout::PointwiseFromLast;
}

void Overloads::add(std::string_view names, const Overload& overload) {
  for (const std::string& name : qualified_names(names)) {
    const auto [entry, is_new] = by_name_.emplace(name, overload);
    SAMEBITS_CHECK(is_new, "{} is mapped twice", name);
    entry->second.name = std::string_view(entry->first).substr(name.find("::") + 2);
    const auto writes_directly = [](table::ValueType parameter) { return parameter.type == Type::Destination; };
    entry->second.is_eager_only =
        overload.is_eager_only || !overload.writes.empty() ||
        std::any_of(overload.function.parameters.begin(), overload.function.parameters.end(), writes_directly);
  }
}

void Overloads::accept_complex(std::string_view names) {
  for (const std::string& name : qualified_names(names)) by_name_.at(name).takes_complex = true;
}

void Overloads::check_dtypes(std::string_view names, DtypeCheck check) {
  for (const std::string& name : qualified_names(names)) by_name_.at(name).check_dtypes = check;
}

void Overloads::keep_first_dtype(std::string_view names) {
  for (const std::string& name : qualified_names(names)) by_name_.at(name).keeps_first_dtype = true;
}

const Overloads& overloads() {
  // Never destroyed: other threads may still run ops at exit.
  static const Overloads* const all = [] {
    auto* found = new Overloads;
    for (const table::Op& op : table::op_table().ops()) {
      for (const table::AtenMapping& mapping : op.aten_mappings) {
        found->add(mapping.names, {.traits = mapping.traits,
                                   .function = mapping.function,
                                   .is_backward = mapping.is_backward,
                                   .takes_complex = op.traits.on_complex != OnComplex::Refused});
      }
    }
    for (const auto add : {add_attention_adapters, add_conversion_adapters, add_indexing_adapters,
                           add_irregular_adapters, add_loss_adapters, add_norm_adapters, add_optimizer_adapters,
                           add_pointwise_adapters, add_random_adapters, add_recurrent_adapters, add_window_adapters}) {
      add(*found);
    }
    add_dtype_adapters(*found);  // last, since it names others
    return found;
  }();
  return *all;
}

Value as_value(const Argument& argument) {
  if (const auto* number = std::get_if<Scalar>(&argument)) return *number;
  if (const auto* number = std::get_if<HugeInteger>(&argument)) return Scalar(number->value);
  if (const auto* values = std::get_if<Shape>(&argument)) return *values;
  if (const auto* values = std::get_if<std::vector<double>>(&argument)) return *values;
  if (const auto* text = std::get_if<std::string_view>(&argument)) return *text;
  if (const auto* dtype = std::get_if<ScalarType>(&argument)) {
    if (!dtype->native()) throw NotCovered("for " + dtype->name());
    return dtype->computed_as();
  }
  return {};
}

Tensors apply(const Overload& overload, std::vector<Value> arguments, Caller& caller) {
  const CallerScope scope(caller);
  arguments.resize(overload.argument_count());
  make_tensors_of_numbers(overload, arguments);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (overload.argument_type(i) == Type::Generator) arguments[i] = caller.draw();
  }
  return in_default_float_environment([&] { return call_with_dtype_rules(overload, std::move(arguments)); });
}

Caller& caller() { return *present_caller; }

}  // namespace samebits::aten
