// The backward pass.

#include "autograd.h"

#include "registry.h"
#include "samebits/autograd/backward.h"
#include "samebits/core/check.h"

namespace samebits::python {
namespace {

// None, a tensor or an iterable of tensors. With `allow_none`, a None among them gives an undefined tensor.
std::vector<Tensor> tensor_list(std::string_view name, nb::handle value, bool allow_none = false) {
  if (value.is_none()) return {};
  if (const Tensor* tensor = as_tensor(value)) return {*tensor};
  const auto refuse = [&](nb::handle culprit) {
    return ArgumentError(PyExc_TypeError,
                         fmt::format("expected tensors as '{}', got {}", name, describe_type(culprit)));
  };
  if (!nb::isinstance<nb::iterable>(value)) throw refuse(value);
  std::vector<Tensor> tensors;
  for (const nb::handle item : value) {
    if (as_tensor(item) == nullptr && !(allow_none && item.is_none())) throw refuse(item);
    tensors.push_back(load<OptionalTensor>(item));
  }
  return tensors;
}

std::vector<Tensor> nonempty_tensor_list(std::string_view name, nb::handle value) {
  std::vector<Tensor> tensors = tensor_list(name, value);
  if (tensors.empty()) throw ArgumentError(PyExc_RuntimeError, fmt::format("expected '{}' not to be empty", name));
  return tensors;
}

void run_backward(nb::handle roots, nb::handle gradients, std::optional<bool> retain_graph, bool create_graph,
                  nb::handle inputs) {
  autograd::backward(nonempty_tensor_list("tensors", roots), tensor_list("gradient", gradients, true),
                     {retain_graph, create_graph},
                     inputs.is_none() ? std::vector<Tensor>() : nonempty_tensor_list("inputs", inputs));
}

std::vector<Tensor> run_grad(nb::handle outputs, nb::handle inputs, nb::handle gradients,
                             std::optional<bool> retain_graph, bool create_graph, std::optional<bool> allow_unused) {
  return autograd::grad(nonempty_tensor_list("outputs", outputs), nonempty_tensor_list("inputs", inputs),
                        tensor_list("grad_outputs", gradients, true), {retain_graph, create_graph},
                        allow_unused.value_or(false));
}

template <class T>
T load_attribute(std::string_view name, nb::handle value) {
  if (accepts<T>(value)) return load<T>(value);
  throw ArgumentError(PyExc_TypeError,
                      fmt::format("{}: expected {}, got {}", name, Converter<T>::kAnnotation, describe_type(value)));
}

nb::object grad_fn(const Tensor& self) {
  if (self.is_leaf()) return nb::none();
  static nb::handle type;
  return import_member(type, "samebits._types", "Node")(to_python(std::string(self.grad_fn_name())));
}

}  // namespace

void bind_autograd(Registry& registry) {
  bind_autograd_function(registry);
  bind_autograd_hooks(registry);
  bind_autograd_transforms(registry);

  registry.define(kFunction,
                  "backward(tensors: samebits._types.Tensors, grad_tensors: samebits._types.Gradients=None, "
                  "retain_graph=None, create_graph=False, *, inputs: samebits._types.Tensors | None=None)",
                  run_backward);
  registry.define(kMethod,
                  "backward(self, gradient: Tensor | None=None, retain_graph=None, create_graph=False, "
                  "inputs: samebits._types.Tensors | None=None)",
                  run_backward);
  registry.define(kFunction,
                  "grad(outputs: samebits._types.Tensors, inputs: samebits._types.Tensors, "
                  "grad_outputs: samebits._types.Gradients=None, retain_graph=None, create_graph=False, *, "
                  "allow_unused=None)",
                  run_grad);

  registry.define(kFunctionAndMethod, "detach(input)", [](const Tensor& self) { return self.detach(); });
  registry.define(kMethod, "retain_grad(self)", [](const Tensor& self) { self.retain_grad(); });
  registry.define(kMethod, "requires_grad_(self, requires_grad=True) -> typing.Self",
                  [](const Tensor& self, bool enabled) { return self.requires_grad_(enabled); });

  registry.define_property("grad_fn", "samebits._types.Node | None", grad_fn);
  registry.define_property("is_leaf", "bool", [](const Tensor& self) { return to_python(self.is_leaf()); });
  registry.define_property(
      "requires_grad", "bool", [](const Tensor& self) { return to_python(self.requires_grad()); },
      [](const Tensor& self, nb::handle value) { self.requires_grad_(load_attribute<bool>("requires_grad", value)); });
  registry.define_property(
      "grad", "Tensor | None", [](const Tensor& self) { return to_python(self.grad()); },
      [](const Tensor& self, nb::handle value) { self.set_grad(load_attribute<OptionalTensor>("grad", value)); });
  registry.define_property(
      "data", "Tensor", [](const Tensor& self) { return to_python(self.detach()); },
      [](const Tensor& self, nb::handle value) { self.set_data(load_attribute<Tensor>("data", value)); });
}

}  // namespace samebits::python
