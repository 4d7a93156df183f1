#include "samebits/autograd/forward_ad.h"

#include "samebits/autograd/differentiate.h"
#include "samebits/autograd/pass.h"
#include "samebits/autograd/recording.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tangent.h"

namespace samebits {
namespace forward_ad {

std::shared_ptr<DualLevel> open_level() {
  const std::shared_ptr<DualLevel>& outer = thread_context().dual_level;
  SAMEBITS_CHECK(outer == nullptr || !outer->is_open(),
                 "dual_level: nested forward mode is not supported; use reverse mode for one of the derivatives");
  return std::make_shared<DualLevel>();
}

DualLevelGuard::~DualLevelGuard() { level_->close(); }

Tensor make_dual(const Tensor& primal, const Tensor& tangent) {
  const std::shared_ptr<DualLevel> level = thread_context().dual_level;
  SAMEBITS_CHECK(level != nullptr && level->is_open(), "make_dual: expected to be called within a dual_level");
  SAMEBITS_CHECK_AS(ValueError, is_inexact(primal.dtype()) && is_inexact(tangent.dtype()),
                    "make_dual: expected floating-point tensors, got {} and {}", to_string(primal.dtype()),
                    to_string(tangent.dtype()));
  SAMEBITS_CHECK(tangent.shape() == primal.shape(), "make_dual: expected a tangent of the primal's shape {}, got {}",
                 to_string(primal.shape()), to_string(tangent.shape()));
  SAMEBITS_CHECK(tangent_of(primal) == nullptr && tangent_of(tangent) == nullptr,
                 "make_dual: expected tensors that have no tangent yet");
  Tensor dual = clone(primal);
  dual.impl().tangent = level->make_tangent(to(clone(tangent), primal.device(), primal.dtype()));
  return dual;
}

UnpackedDual unpack_dual(const Tensor& tensor) {
  const Tangent* tangent = tangent_of(tensor);
  if (tangent == nullptr) return {tensor, {}};
  const ForwardGradModeGuard plain(false);
  return {clone(tensor), clone(tangent->value)};
}

}  // namespace forward_ad

std::shared_ptr<DualLevel> autograd::common_level(std::string_view op, Inputs inputs) {
  std::shared_ptr<DualLevel> level;
  for (const Tensor& input : inputs) {
    const Tangent* tangent = input.defined() ? tangent_of(input) : nullptr;
    if (tangent == nullptr) continue;
    SAMEBITS_CHECK(level == nullptr || level == tangent->level, "{}: its inputs have tangents of different dual levels",
                   op);
    level = tangent->level;
  }
  return level;
}

// An op's rule maps its result's gradient u to its inputs' gradients, linearly: u -> J^T u. Differentiating that map in
// reverse, from the inputs' tangents t, gives J t. So one set of rules serves both modes. Nothing reads u's value.
void autograd::propagate_tangents(const TapeNode& node, Inputs inputs, std::span<const Tensor> outputs) {
  const std::shared_ptr<DualLevel> level = common_level(node.name, inputs);
  const bool tracked = thread_modes().tracks_gradients();
  const ForwardGradModeGuard plain(false);
  const ThreadLocalStateGuard recording(private_recording_state());

  std::vector<Tensor> values;
  std::vector<bool> needed;
  const auto add_value = [&](const Tensor& tensor) {
    const bool as_it_is = !tensor.defined() || (tracked && !tensor.is_inference());
    values.push_back(as_it_is ? tensor : snapshot(tensor));
  };
  for (const Tensor& input : inputs) {
    add_value(input);
    needed.push_back(input.defined() && tangent_of(input) != nullptr);
  }
  if (outputs.empty()) return;
  add_value(outputs[0]);

  const std::uint64_t oldest = TapeNode::next_sequence();
  std::vector<Tensor> probes;
  std::vector<Edge> targets;
  for (const Tensor& output : outputs) {
    probes.push_back(expand(zeros({}, output.dtype(), output.device()), output.shape()).detach().requires_grad_());
    targets.push_back(gradient_edge(probes.back()));
  }
  std::vector<Edge> roots;
  std::vector<Tensor> seeds;
  const std::vector<Tensor> gradients = differentiate({node, values, probes, needed});
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) continue;
    roots.push_back(gradient_edge(gradients[i]));
    // An op such as clone passes its seed on as it is.
    const Tensor& tangent = tangent_of(inputs[i])->value;
    seeds.push_back(tracked ? tangent : snapshot(tangent));
  }

  set_grad_enabled(tracked);
  Pass pass(std::move(roots), targets, oldest);
  pass.run(seeds, tracked);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Tensor tangent = pass.gradient_of(targets[i]);
    outputs[i].impl().tangent = level->make_tangent(tangent.defined() ? tangent : zeros_like(outputs[i]));
  }
}

}  // namespace samebits
