#pragma once

// Ops whose derivatives the user writes.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "samebits/tensor/tape.h"

namespace samebits::autograd {

// What one phase of a Function is told, and what it tells autograd.
struct FunctionContext {
  // By input: whether its gradient is wanted.
  std::vector<bool> needs_input_grad;
  // `forward` fills it, and `backward` and `jvp` get the values as they were then. Entries may be undefined.
  std::vector<Tensor> saved_tensors;

  // Only `forward` sets these.
  std::vector<Tensor> saved_for_forward;   // if there are any, `jvp` gets these as its saved_tensors instead
  std::vector<Tensor> dirty;               // inputs that it changed in place; they must be among its results
  std::vector<Tensor> non_differentiable;  // results that carry no gradient
  bool materialize_grads = true;           // pass zeros for a missing gradient or tangent, not an undefined tensor
};

// One node on the tape, whatever it does inside. An object serves one call, so it can keep plain data for `backward`.
class Function {
 public:
  explicit Function(std::string name) : name_(std::move(name)) {}
  virtual ~Function() = default;
  const std::string& name() const { return name_; }

  // Runs with both grad modes off.
  virtual std::vector<Tensor> forward(FunctionContext& context, Inputs inputs) = 0;
  // From one gradient a result, gives one an input; undefined means none. If it is written in differentiable ops on
  // saved inputs and results, higher derivatives work.
  virtual std::vector<Tensor> backward(const FunctionContext& context, Inputs grads) = 0;
  // From one tangent an input, gives one a result. By default forward mode is an error.
  virtual std::vector<Tensor> jvp(const FunctionContext& context, Inputs tangents);

 private:
  std::string name_;
};

// An undefined input or result stands for something that is no tensor.
std::vector<Tensor> apply(const std::shared_ptr<Function>& function, const std::vector<Tensor>& inputs);

}  // namespace samebits::autograd
