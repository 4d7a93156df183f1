#include "samebits/autograd/saved_tensors.h"

#include <utility>

#include "samebits/autograd/recording.h"
#include "samebits/core/check.h"
#include "samebits/tensor/impl.h"

namespace samebits::autograd {
namespace {

// `edge` is where the value's gradient goes, if that is to be tracked.
Tensor restore(const SavedValue& saved, Edge edge) {
  if (!saved.defined()) return {};
  if (saved.unpack == nullptr && !edge && saved.tangent == nullptr) return saved.value;
  Tensor tensor = snapshot(saved.unpack != nullptr ? (*saved.unpack)() : saved.value);
  tensor.impl().history = std::move(edge);
  tensor.impl().tangent = saved.tangent;
  return tensor;
}

}  // namespace

SavedValue save(std::string_view op, const Tensor& tensor) {
  SAMEBITS_CHECK(!tensor.is_inference(),
                 "{}: an inference tensor cannot be saved for backward; clone() it outside inference mode first", op);
  const std::shared_ptr<const SavedTensorHooks> hooks = thread_context().saved_tensor_hooks;
  if (hooks == nullptr) return {snapshot(tensor), nullptr, settled(tensor).tangent};

  const ContextGuard unhooked([](ThreadContext& context) { context.saved_tensor_hooks = nullptr; });
  const NoGradGuard untracked;
  auto checked = [unpack = hooks->pack(snapshot(tensor)), dtype = tensor.dtype(), shape = tensor.shape()] {
    Tensor value = unpack();
    SAMEBITS_CHECK(value.dtype() == dtype && value.shape() == shape,
                   "saved_tensors_hooks: expected the unpack hook to give back {}{}, got {}{}", to_string(dtype),
                   to_string(shape), to_string(value.dtype()), to_string(value.shape()));
    return value;
  };
  return {{}, std::make_shared<std::function<Tensor()>>(std::move(checked)), settled(tensor).tangent};
}

std::vector<Tensor> unpack_saved(const std::shared_ptr<TapeNode>& node) {
  const bool tracked = thread_modes().tracks_gradients();
  std::vector<Tensor> values;
  values.reserve(node->inputs.size() + node->extras.size());
  for (const TapeNode::Input& input : node->inputs)
    values.push_back(restore(input.saved, tracked ? input.edge : Edge{}));
  for (const TapeNode::Extra& extra : node->extras) {
    const Edge edge = extra.output ? Edge{node, *extra.output, nullptr} : extra.edge;
    values.push_back(restore(extra.saved, tracked ? edge : Edge{}));
  }
  return values;
}

}  // namespace samebits::autograd
