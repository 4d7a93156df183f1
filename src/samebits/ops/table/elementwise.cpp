// Runs the ops that are nothing but an entry: checks, promotion, the gate, trace text and the derivative.

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"

namespace samebits::table {
namespace {

bool is_operand(ValueType parameter) { return parameter.type == Type::Tensor || parameter.type == Type::Operand; }

// The attributes of such an op: its arguments, with None in the places of its operands.
struct ElementwiseCall {
  const Op* op;
  std::vector<Value> options;

  std::span<const ValueType> parameters() const { return op->elementwise.formula.parameters; }

  // `first`, if it is defined, and then all the arguments, with the operands in `dtype` if there is one.
  template <class InputAt>
  std::vector<Value> arguments(const Tensor& first, InputAt input_at, OptionalDType dtype) const {
    std::vector<Value> all;
    if (first.defined()) all.emplace_back(first);
    for (std::size_t i = 0, input = 0; i < options.size(); ++i) {
      if (!is_operand(parameters()[i])) {
        all.push_back(options[i]);
      } else {
        const Tensor& operand = input_at(input++);
        all.emplace_back(dtype ? to(operand, *dtype) : operand);
      }
    }
    return all;
  }

  std::string text(const Tensor& /*result*/) const {
    std::string text;
    for (std::size_t i = 0; i < options.size(); ++i) {
      if (is_operand(parameters()[i])) continue;
      const auto* number = std::get_if<Scalar>(&options[i]);
      text += fmt::format("{}{}={}", text.empty() ? "" : ", ", op->elementwise.parameter_names[i],
                          number != nullptr ? tracing::format_arguments("{}", *number) : "None");
    }
    return text;
  }
};

Tensor apply_formula(const Function& formula, const std::vector<Value>& arguments) {
  return in_default_float_environment([&] { return std::get<Tensor>(formula(arguments)); });
}

// The dtype that the operands promote to. Checks that they broadcast.
DType promoted_dtype(const Op& op, Values arguments) {
  InlineVector<std::size_t, 2> places;
  Shape shape;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!is_operand(op.elementwise.formula.parameters[i])) continue;
    places.push_back(i);
    const auto* tensor = std::get_if<Tensor>(&arguments[i]);
    if (tensor != nullptr) shape = internal::broadcast_shape(op.name, shape, tensor->shape());
  }
  const DType dtype =
      result_type(Unbox<Operand>::from(arguments[places[0]]), Unbox<Operand>::from(arguments[places.back()]));
  SAMEBITS_CHECK(op.elementwise.takes != Takes::Floats || is_floating(dtype),
                 "{}: expected a floating-point tensor, got {}", op.name, to_string(dtype));
  return op.elementwise.takes == Takes::AsFloats ? internal::float_type(dtype) : dtype;
}

Value run_elementwise(const Function& self, Values arguments) {
  const Op& op = *self.op;
  arguments = arguments.first(self.parameters.size());
  const DType dtype = promoted_dtype(op, arguments);
  ElementwiseCall call{&op, {arguments.begin(), arguments.end()}};
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!is_operand(self.parameters[i])) continue;
    inputs.push_back(internal::as_tensor(Unbox<Operand>::from(arguments[i]), dtype));
    call.options[i] = {};
  }
  return run_op({.name = op.name, .inputs = inputs, .attributes = call, .dtype = dtype}, [&] {
    const auto input_at = [&](std::size_t i) -> const Tensor& { return inputs[i]; };
    return apply_formula(op.elementwise.formula, call.arguments({}, input_at, compute_type(dtype)));
  });
}

void elementwise_gradients(C c, std::span<Tensor> gradients) {
  const auto& call = c.attributes<ElementwiseCall>();
  const auto input_at = [&](std::size_t i) -> const Tensor& { return c.input(i); };
  const std::vector<Value> arguments = call.arguments(c.grad(), input_at, c.grad().dtype());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (c.needs(i)) gradients[i] = apply_formula(call.op->elementwise.gradients.at(i), arguments);
  }
}

std::vector<std::string> parameter_names(std::string_view declaration) {
  std::vector<std::string> names;
  for (std::size_t start = declaration.find('('); start != std::string_view::npos;
       start = declaration.find(',', start)) {
    start = declaration.find_first_not_of("(, *", start);
    names.emplace_back(declaration.substr(start, declaration.find_first_of("=,:)", start) - start));
  }
  return names;
}

}  // namespace

Op& Table::elementwise(Forms forms, std::string declaration, Takes takes, Function formula) {
  std::vector<std::string> names = parameter_names(declaration);
  Op& op = add(forms, std::move(declaration), formula);
  op.elementwise = {formula, takes, {}, std::move(names)};
  Function& function = op.signatures[0].function;
  function.invoke = run_elementwise;
  function.op = &op;
  return op.traced();
}

Op& Op::gradient(Function first, Function second) {
  elementwise.gradients = {first, second};
  return derivative(joint_rule(kAllInputs, elementwise_gradients));
}

}  // namespace samebits::table
