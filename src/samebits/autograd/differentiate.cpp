#include "samebits/autograd/differentiate.h"

#include <algorithm>

#include "samebits/autograd/pass.h"
#include "samebits/autograd/recording.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/device.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/op_traits.h"
#include "samebits/tensor/widening.h"

namespace samebits::autograd {

// Records the formula again on stand-ins for its inputs, and walks that. Values that its derivative does not read are
// never computed.
void differentiate_formula(FunctionRef<Tensor(Inputs)> formula, const Context& context, std::span<Tensor> gradients) {
  const std::uint64_t oldest = TapeNode::next_sequence();
  std::vector<Tensor> inputs(context.input_count());
  std::vector<Edge> targets;
  Edge root;
  {
    const ThreadLocalStateGuard recording(private_recording_state());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = context.input(i);
      if (!context.needs(i)) continue;
      inputs[i] = (inputs[i].is_inference() ? clone(inputs[i]) : expand(inputs[i], inputs[i].shape())).requires_grad_();
      targets.push_back(gradient_edge(inputs[i]));
    }
    root = gradient_edge(formula(inputs));
  }
  Pass pass({root}, targets, oldest);
  pass.run({context.grad()}, thread_modes().tracks_gradients());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (context.needs(i)) gradients[i] = pass.gradient_of(gradient_edge(inputs[i]));
  }
}

namespace {

// Where the op's results are. A write's source may be elsewhere.
Device device_of_results(const Context& context) {
  const auto grads = context.grads();
  const auto found = std::find_if(grads.begin(), grads.end(), [](const Tensor& grad) { return grad.defined(); });
  return found != grads.end() ? found->device() : Device::Cpu;
}

std::vector<Tensor> apply_rule(const Context& context) {
  const TapeNode& node = context.node();
  // A rule's constants belong there. A custom function's code keeps the user's default, but as in PyTorch finds that
  // GPU current.
  const Device device = may_involve_gpu() ? device_of_results(context) : Device::Cpu;
  const DeviceGuard placed(node.custom == nullptr ? std::optional(device) : std::nullopt);
  const CurrentGpuGuard current(device);
  std::vector<Tensor> gradients(node.inputs.size());
  if (node.rule == nullptr) {
    differentiate_formula(node.formula, context, gradients);
  } else if (node.rule->joint != nullptr) {
    node.rule->joint(context, gradients);
  } else {
    // Last to first, which changes no bit. A layer's input gradient is then its latest product, and can take the next
    // op's work as its epilogue.
    for (std::size_t i = gradients.size(); i-- > 0;) {
      if (context.needs(i)) gradients[i] = node.rule->partials.at(i).compute(context);
    }
  }
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const bool wanted = context.needs(i) && gradients[i].defined();
    gradients[i] = wanted ? to(sum_to_size(gradients[i], context.shape(i)), context.dtype(i)) : Tensor();
    if (wanted && may_involve_gpu()) gradients[i] = gradients[i].to(node.inputs[i].device);
  }
  return gradients;
}

}  // namespace

// Rules read their inputs as the op did: float16 and bfloat16 as float32. Each gradient then rounds once, at the end.
// As in PyTorch, a complex gradient is multiplied by the derivative's conjugate, which for a holomorphic op is the
// derivative at the conjugate.
std::vector<Tensor> differentiate(const Context& context) {
  const TapeNode& node = context.node();
  bool widens = false;
  bool is_complex_op = false;
  for (std::size_t i = 0; i < context.input_count(); ++i) {
    widens = widens || (context.input(i).defined() && is_half(context.input(i).dtype()));
    is_complex_op = is_complex_op || is_complex(context.dtype(i));
  }
  const bool conjugates = is_complex_op && node.rule != nullptr && node.custom == nullptr &&
                          traits_of(node.name).on_complex == OnComplex::Holomorphic;
  if (!widens && !conjugates) return apply_rule(context);
  std::vector<Tensor> values;
  std::vector<bool> needed;
  for (std::size_t i = 0; i < context.input_count(); ++i) {
    values.push_back(widened(context.input(i)));
    needed.push_back(context.needs(i));
  }
  values.insert(values.end(), context.extras().begin(), context.extras().end());
  for (Tensor& value : values) {
    if (conjugates && value.defined()) value = internal::conjugate(value);
  }
  return apply_rule({context.node(), values, context.grads(), needed});
}

}  // namespace samebits::autograd
