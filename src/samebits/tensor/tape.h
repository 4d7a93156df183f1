#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits {

struct TapeNode;
namespace autograd {
struct Rule;
}

using Inputs = std::span<const Tensor>;

// An op written in other ops. It must reach its tensors only through its argument, and draw no random numbers.
using Formula = std::function<Tensor(Inputs)>;

// An op's arguments other than tensors. Each op's derivative rule says what they are.
struct OpAttrs {
  Shape ints;
  double real = 0;
};

// Where a gradient goes: to one output of a recorded op, to a leaf tensor, or nowhere.
struct Edge {
  std::shared_ptr<TapeNode> node;
  std::size_t output = 0;
  std::shared_ptr<TensorImpl> leaf;

  explicit operator bool() const { return node != nullptr || leaf != nullptr; }
};

// One op in the autograd graph.
struct TapeNode {
  struct Input {
    Edge edge;
    Shape shape;
    DType dtype = DType::Float32;
    Tensor saved;  // its value at the call, if the derivative reads it
  };

  TapeNode() = default;
  TapeNode(const TapeNode&) = delete;
  TapeNode& operator=(const TapeNode&) = delete;
  ~TapeNode();

  std::string_view name;
  const autograd::Rule* rule = nullptr;
  Formula formula;  // if there is no rule
  OpAttrs attrs;
  std::vector<Input> inputs;
  std::size_t output_count = 1;
  Tensor saved_result;
  bool released = false;  // a backward pass has let go of values that another would need
  std::vector<std::pair<std::size_t, std::weak_ptr<TensorImpl>>> retained;  // outputs that keep their gradient
};

}  // namespace samebits
