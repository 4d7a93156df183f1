// Custom functions, for samebits.autograd.function.

#include <utility>

#include "autograd.h"
#include "registry.h"
#include "samebits/autograd/function.h"
#include "thread_state.h"

namespace samebits::python {
namespace {

// From a sequence of tensors and Nones.
std::vector<Tensor> load_slots(nb::handle slots) {
  std::vector<Tensor> tensors;
  for (const nb::handle slot : slots) tensors.push_back(load<OptionalTensor>(slot));
  return tensors;
}

class PythonFunction final : public autograd::Function {
 public:
  // `forward` and `jvp` run within autograd::apply, so they are borrowed: the tape must not keep the call's arguments.
  PythonFunction(std::string_view name, nb::handle forward, nb::handle backward, nb::handle jvp)
      : Function(std::string(name)), forward_(forward), backward_(backward), jvp_(jvp) {}

  std::vector<Tensor> forward(autograd::FunctionContext& context, Inputs /*inputs*/) override {
    const PythonCallGuard python;
    const nb::object reply = forward_();
    context.saved_tensors = load_slots(reply[1]);
    context.saved_for_forward = load_slots(reply[2]);
    context.dirty = load_slots(reply[3]);
    context.non_differentiable = load_slots(reply[4]);
    context.materialize_grads = load<bool>(reply[5]);
    return load_slots(reply[0]);
  }
  std::vector<Tensor> backward(const autograd::FunctionContext& context, Inputs grads) override {
    return derive(backward_.get(), context, grads);
  }
  std::vector<Tensor> jvp(const autograd::FunctionContext& context, Inputs tangents) override {
    return derive(jvp_, context, tangents);
  }

 private:
  static std::vector<Tensor> derive(nb::handle derivative, const autograd::FunctionContext& context, Inputs given) {
    const PythonCallGuard python;
    return load_slots(derivative(to_python(context.saved_tensors), to_python(std::vector(given.begin(), given.end()))));
  }

  nb::handle forward_;
  HeldObject backward_;
  nb::handle jvp_;
};

std::vector<Tensor> apply_function(std::string_view name, nb::handle inputs, nb::handle forward, nb::handle backward,
                                   nb::handle jvp) {
  return autograd::apply(std::make_shared<PythonFunction>(name, forward, backward, jvp), load_slots(inputs));
}

}  // namespace

void bind_autograd_function(Registry& registry) {
  registry.define(kFunction, "_apply_function(name, inputs, forward, backward, jvp) -> tuple[Tensor | None, ...]",
                  apply_function);
  registry.define(kFunction, "_is_same_tensor(first, second)",
                  [](const Tensor& first, const Tensor& second) { return first.is_same(second); });
}

}  // namespace samebits::python
