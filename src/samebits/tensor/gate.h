#pragma once

// The one gate that every op passes through. It computes the op out of the layers' sight, shows it to those in the
// thread's dispatch set, and lets the runtime decide whether to run what is pending. So each op is one node for
// autograd and one event for a profile, whatever it is made of.

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "samebits/core/function_ref.h"
#include "samebits/tensor/layout.h"
#include "samebits/tensor/tape.h"

namespace samebits {

struct OpCall {
  std::string_view name;  // a literal
  Inputs inputs;          // undefined where an optional tensor is absent
  AttributesRef attributes = {};
  const Formula* formula = nullptr;
  // The result's dtype, where the caller names it and it need not be what the inputs promote to.
  std::optional<DType> dtype = {};
};

class Layer {
 public:
  virtual ~Layer() = default;
  virtual void record(const OpCall& call, std::span<const Tensor> outputs) = 0;
};

// Defined by the autograd folder, which lies above this one.
Layer& autograd_layer();

// Whether autograd would put an op on these on the tape, give it a tangent, or do either.
bool needs_gradient(Inputs inputs);
bool needs_tangent(Inputs inputs);
inline bool is_recorded(Inputs inputs) { return needs_gradient(inputs) || needs_tangent(inputs); }

// Runs the body of the op `name`: the ops within it reach no layer, and the thread's op callbacks hear of it as one.
void run_as_one_op(std::string_view name, FunctionRef<void()> body);

// An op with a new result. If that can carry a gradient, the op table must have a derivative for this name.
Tensor run_op(const OpCall& call, FunctionRef<Tensor()> compute);
inline Tensor run_op(std::string_view name, std::initializer_list<Tensor> inputs, FunctionRef<Tensor()> compute) {
  return run_op({name, inputs}, compute);
}
inline Tensor run_op(std::string_view name, std::initializer_list<Tensor> inputs, AttributesRef attributes,
                     FunctionRef<Tensor()> compute) {
  return run_op({name, inputs, attributes}, compute);
}

// An op whose derivative is that of its formula. The formula is kept, so it must capture by value.
Tensor run_formula(std::string_view name, std::initializer_list<Tensor> inputs, const Formula& formula);

// An op whose results are views of `source`.
Tensor run_view(std::string_view name, const Tensor& source, Layout layout, AttributesRef attributes = {});
std::vector<Tensor> run_views(std::string_view name, const Tensor& source, std::vector<Layout> layouts,
                              AttributesRef attributes);

// The same between complex and real numbers. `layout` counts elements of the result.
Tensor run_reinterpreting_view(std::string_view name, const Tensor& source, Layout layout);

// Throws OutOfMemoryError if an array could never be held.
void check_fits_memory(std::string_view op, DType dtype, const Shape& shape);

}  // namespace samebits
