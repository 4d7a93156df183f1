#pragma once

// Derivative rules, written as ops. Every rounding in them is part of the numerics version. Higher derivatives and
// forward mode come from differentiating the rules, so a rule must be linear in the gradient, and use only ops that
// have rules themselves.

#include <cstdint>
#include <span>
#include <vector>

#include "samebits/core/function_ref.h"
#include "samebits/tensor/tape.h"

namespace samebits::autograd {

// What a rule sees of one recorded op.
class Context {
 public:
  // `values` has one entry an input, and then the node's extras.
  Context(const TapeNode& node, std::span<const Tensor> values, std::span<const Tensor> grads,
          const std::vector<bool>& needed)
      : node_(node), values_(values), grads_(grads), needed_(needed) {}

  // The gradient of the result, in its shape and dtype. Of several results, some may have an undefined one.
  const Tensor& grad() const { return grads_[0]; }
  std::span<const Tensor> grads() const { return grads_; }

  // Values at the time of the call, for a rule that declares that it reads them. An absent input is undefined.
  const Tensor& input(std::size_t i) const { return values_[i]; }
  const Tensor& result() const { return extras()[0]; }
  std::span<const Tensor> extras() const { return values_.subspan(input_count()); }

  const TapeNode& node() const { return node_; }
  std::size_t input_count() const { return node_.inputs.size(); }
  const Shape& shape(std::size_t i) const { return node_.inputs[i].shape; }
  DType dtype(std::size_t i) const { return node_.inputs[i].dtype; }
  template <class T>
  const T& attributes() const {
    return node_.attributes.get<T>();
  }
  bool needs(std::size_t i) const { return needed_[i]; }

 private:
  const TapeNode& node_;
  std::span<const Tensor> values_;
  std::span<const Tensor> grads_;
  const std::vector<bool>& needed_;
};

// The values that a derivative reads, which are all that the tape saves.
using Reads = std::uint8_t;
inline constexpr Reads kNothing = 0, kFirst = 1, kSecond = 2, kThird = 4, kAllInputs = 0x7f, kResult = 0x80;

// The gradient of one input. It may have any shape that the input broadcasts to, and any float dtype: the engine sums
// and converts it.
struct Partial {
  Reads reads = kNothing;
  Tensor (*compute)(const Context&) = nullptr;
};

struct Rule {
  // One entry an input, up to the last that can have a gradient.
  std::vector<Partial> partials;
  // Or, where the gradients share work or the inputs vary in number, one function that fills in those needed.
  Reads joint_reads = kNothing;
  void (*joint)(const Context&, std::span<Tensor> gradients) = nullptr;
};

inline Rule joint_rule(Reads reads, void (*compute)(const Context&, std::span<Tensor>)) { return {{}, reads, compute}; }

// The derivative of `formula`, which must compute the op from its inputs. Defined by the autograd folder.
void differentiate_formula(FunctionRef<Tensor(Inputs)> formula, const Context& context, std::span<Tensor> gradients);

}  // namespace samebits::autograd
