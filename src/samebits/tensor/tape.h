#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "samebits/tensor/attributes.h"
#include "samebits/tensor/tensor.h"

namespace samebits {

struct Origin;
struct Tangent;
struct TapeNode;
namespace autograd {
struct CustomCall;
struct Rule;
}  // namespace autograd

using Inputs = std::span<const Tensor>;

// An op written in other ops. It must reach its tensors only through its argument, and draw no random numbers.
using Formula = std::function<Tensor(Inputs)>;

// Where a gradient goes: to one output of a recorded op, to a leaf tensor, or nowhere.
struct Edge {
  std::shared_ptr<TapeNode> node;
  std::size_t output = 0;
  std::shared_ptr<TensorImpl> leaf;

  explicit operator bool() const { return node != nullptr || leaf != nullptr; }
};

// A value that a derivative reads: held as it is, or given to the saved-tensor hooks.
struct SavedValue {
  Tensor value;
  std::shared_ptr<const std::function<Tensor()>> unpack;
  std::shared_ptr<Tangent> tangent;

  bool defined() const { return value.defined() || unpack != nullptr; }
};

// Gets a gradient, and returns its replacement or an undefined tensor.
using GradientHook = std::function<Tensor(const Tensor&)>;
struct HookSlot {
  std::size_t output = 0;
  std::shared_ptr<const GradientHook> hook;  // null once removed
};

// One op in the autograd graph.
struct TapeNode {
  struct Input {
    Edge edge;
    Shape shape;
    DType dtype = DType::Float32;
    SavedValue saved;  // its value at the call, if the derivative reads it
    Device device = {};
  };
  // Any other saved value: one of this node's outputs, or what `edge` leads to.
  struct Extra {
    SavedValue saved;
    std::optional<std::size_t> output;
    Edge edge;
  };

  TapeNode();
  TapeNode(const TapeNode&) = delete;
  TapeNode& operator=(const TapeNode&) = delete;
  ~TapeNode();

  // The sequence number that a node made now would have at least.
  static std::uint64_t next_sequence();

  // Rises with creation. It only bounds walks, since a node cannot depend on a younger one, and never orders a sum.
  const std::uint64_t sequence;
  std::string_view name;
  const autograd::Rule* rule = nullptr;
  Formula formula;  // if there is no rule
  std::shared_ptr<const autograd::CustomCall> custom;
  Attributes attributes;
  std::vector<Input> inputs;
  std::vector<Extra> extras;
  std::size_t output_count = 1;
  bool released = false;                 // a backward pass has let go of values that another would need
  std::shared_ptr<const Origin> origin;  // in anomaly mode, and while op callbacks watch
  std::vector<std::shared_ptr<HookSlot>> hooks;
  std::vector<std::pair<std::size_t, std::weak_ptr<TensorImpl>>> retained;  // outputs that keep their gradient
};

}  // namespace samebits
