#include "samebits/autograd/backward.h"

#include <unordered_set>

#include "samebits/autograd/pass.h"
#include "samebits/core/check.h"
#include "samebits/core/thread_state.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/creation.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/write.h"

namespace samebits::autograd {
namespace {

std::vector<Edge> edges_of(std::string_view op, std::string_view what, const std::vector<Tensor>& tensors) {
  std::vector<Edge> edges;
  edges.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    SAMEBITS_CHECK(tensor.requires_grad(), "{}: {} {} does not require grad and has no grad_fn", op, what,
                   edges.size());
    edges.push_back(gradient_edge(tensor));
  }
  return edges;
}

std::vector<Tensor> seeds_of(std::string_view op, const std::vector<Tensor>& roots, const std::vector<Tensor>& given) {
  SAMEBITS_CHECK(given.empty() || given.size() == roots.size(), "{}: expected {} gradients, one for each root, got {}",
                 op, roots.size(), given.size());
  std::vector<Tensor> seeds;
  seeds.reserve(roots.size());
  for (const Tensor& root : roots) {
    const Tensor seed = given.empty() ? Tensor() : given[seeds.size()];
    if (seed.defined()) {
      SAMEBITS_CHECK(seed.shape() == root.shape(), "{}: expected a gradient of the root's shape {}, got {}", op,
                     to_string(root.shape()), to_string(seed.shape()));
    } else {
      SAMEBITS_CHECK(root.numel() == 1, "{}: only a scalar root has an implicit gradient; pass one for shape {}", op,
                     to_string(root.shape()));
    }
    seeds.push_back(seed.defined() ? to(snapshot(seed), root.dtype()) : ones(root.shape(), root.dtype()));
  }
  return seeds;
}

Pass run_pass(std::string_view op, const std::vector<Tensor>& roots, const std::vector<Tensor>& gradients,
              const std::vector<Tensor>& inputs, bool retain_graph) {
  Pass pass(edges_of(op, "root", roots), edges_of(op, "input", inputs));
  pass.run(seeds_of(op, roots, gradients), retain_graph);
  return pass;
}

// Everything that can fail comes before the first change.
void accumulate(const std::vector<std::pair<Tensor, Tensor>>& gradients) {
  const NoGradGuard untracked;
  Transaction additions;
  std::vector<std::pair<Tensor, Tensor>> firsts;
  for (const auto& [tensor, gradient] : gradients) {
    if (!gradient.defined() || !tensor.requires_grad()) continue;
    SAMEBITS_CHECK(gradient.shape() == tensor.shape() && gradient.dtype() == tensor.dtype(),
                   "backward: a tensor was {}{} in the forward pass, but is now {}{}", to_string(gradient.dtype()),
                   to_string(gradient.shape()), to_string(tensor.dtype()), to_string(tensor.shape()));
    if (const Tensor earlier = tensor.grad(); earlier.defined()) {
      additions.write("backward", earlier, earlier + gradient);
    } else {
      firsts.emplace_back(tensor, internal::packed(gradient));
    }
  }
  additions.commit();
  for (const auto& [tensor, gradient] : firsts) tensor.set_grad(gradient);
}

}  // namespace

void backward(const std::vector<Tensor>& roots, const std::vector<Tensor>& gradients, bool retain_graph,
              const std::vector<Tensor>& inputs) {
  const Pass pass = run_pass("backward", roots, gradients, inputs, retain_graph);
  if (inputs.empty()) return accumulate(pass.collected());
  std::vector<std::pair<Tensor, Tensor>> chosen;
  std::unordered_set<const TensorImpl*> seen;
  for (const Tensor& input : inputs) {
    if (seen.insert(&input.impl()).second) chosen.emplace_back(input, pass.gradient_of(gradient_edge(input)));
  }
  accumulate(chosen);
}

std::vector<Tensor> grad(const std::vector<Tensor>& roots, const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& gradients, bool retain_graph, bool allow_unused) {
  SAMEBITS_CHECK_AS(ValueError, !inputs.empty(), "grad: expected at least one input");
  const Pass pass = run_pass("grad", roots, gradients, inputs, retain_graph);
  std::vector<Tensor> results;
  results.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    const Tensor gradient = pass.gradient_of(gradient_edge(input));
    SAMEBITS_CHECK(gradient.defined() || allow_unused,
                   "grad: input {} was not used in the graph; pass allow_unused=True if that is intended",
                   results.size());
    results.push_back(gradient.defined() ? internal::packed(gradient) : gradient);
  }
  return results;
}

}  // namespace samebits::autograd
