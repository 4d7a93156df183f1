#include "samebits/aten/gradients.h"

#include "samebits/autograd/backward.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"

namespace samebits::aten {
namespace {

using TensorList = std::vector<Tensor>;

// `keeps_history` makes the results differentiable in turn.
TensorList pull_back(FunctionRef<TensorList(const TensorList&)> function, TensorList inputs,
                     std::span<const Tensor> seeds, const Shape& needed, bool keeps_history) {
  const GradModeGuard tracking(true);
  TensorList leaves;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (needed[i] == 0 || !inputs[i].defined()) continue;
    // An alias for each role, since one tensor may have several.
    inputs[i] = inputs[i].requires_grad() ? expand(inputs[i], inputs[i].shape()) : inputs[i].detach().requires_grad_();
    leaves.push_back(inputs[i]);
  }
  TensorList results(inputs.size());
  if (leaves.empty()) return results;

  const TensorList outputs = function(inputs);
  TensorList roots;
  TensorList weights;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].defined() || !outputs[i].requires_grad() || !seeds[i].defined()) continue;
    roots.push_back(outputs[i]);
    weights.push_back(to(seeds[i], outputs[i].dtype()));
  }
  const TensorList found = roots.empty()
                               ? TensorList(leaves.size())
                               : autograd::grad(roots, leaves, weights, {.create_graph = keeps_history}, true);
  for (std::size_t i = 0, leaf = 0; i < inputs.size(); ++i) {
    if (needed[i] == 0 || !inputs[i].defined()) continue;
    results[i] = found[leaf].defined() ? found[leaf] : zeros_like(inputs[i]);
    ++leaf;
  }
  return results;
}

TensorList derivative_of_order(Differentiable function, std::int64_t order, const TensorList& operands,
                               const Shape& needed, bool keeps_history) {
  const std::span<const Tensor> seeds = std::span(operands).subspan(needed.size());
  const auto lower = [&](const TensorList& inputs) -> TensorList {
    if (order == 1) return {function(inputs)};
    Shape has_seed;
    for (const Tensor& seed : seeds) has_seed.push_back(seed.defined() ? 1 : 0);
    return derivative_of_order(function, order - 1, inputs, has_seed, true);
  };
  return pull_back(lower, {operands.begin(), operands.begin() + std::ssize(needed)}, seeds, needed, keeps_history);
}

}  // namespace

TensorList gradients(Differentiable function, const Tensor& gradient, const TensorList& inputs, const Shape& needed) {
  return pull_back([&](const TensorList& leaves) { return TensorList{function(leaves)}; }, inputs, {&gradient, 1},
                   needed, false);
}

TensorList derivative(Differentiable function, std::int64_t order, const TensorList& operands, const Shape& needed) {
  // The counts of operands grow like Fibonacci's numbers. Down at order 0 there must be one result.
  auto results = std::ssize(needed);
  auto count = std::ssize(operands);
  for (std::int64_t level = order; level > 0 && results > 0; --level) count = std::exchange(results, count - results);
  SAMEBITS_CHECK(order >= 1 && results == 1, "{} operands do not suit a derivative of order {}", operands.size(),
                 order);
  TensorList found = derivative_of_order(function, order, operands, needed, false);
  std::erase_if(found, [](const Tensor& x) { return !x.defined(); });
  return found;
}

}  // namespace samebits::aten
