#pragma once

// Reverse-mode differentiation. Gradients are added in an order that the dataflow graph alone decides; see
// docs/numerics.md. A pass that throws leaves every .grad as it was.

#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits {
namespace autograd {

// Adds the gradient of `roots` to each leaf's grad(), or only to that of `inputs` if any are given. `gradients` is
// empty or has one entry a root; an absent or undefined one is 1, for a root with one element.
void backward(const std::vector<Tensor>& roots, const std::vector<Tensor>& gradients = {}, bool retain_graph = false,
              const std::vector<Tensor>& inputs = {});

// Returns the gradients of `inputs` instead. One that the roots do not depend on is an error, or undefined if allowed.
std::vector<Tensor> grad(const std::vector<Tensor>& roots, const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& gradients = {}, bool retain_graph = false,
                         bool allow_unused = false);

}  // namespace autograd

inline void backward(const Tensor& root, const Tensor& gradient = {}, bool retain_graph = false) {
  autograd::backward({root}, {gradient}, retain_graph);
}

}  // namespace samebits
