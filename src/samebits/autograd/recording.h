#pragma once

// How ops get on the tape and get their tangents, for the layer and for custom functions.

#include <memory>
#include <span>
#include <vector>

#include "samebits/core/thread_state.h"
#include "samebits/tensor/gate.h"

namespace samebits::autograd {

// The call as a node that has saved nothing yet, and has no rule unless the call has a formula.
std::shared_ptr<TapeNode> describe_call(const OpCall& call, std::size_t output_count);

// Keeps the tensor's present value for the derivative of `op`, through the thread's saved-tensor hooks if it has any.
SavedValue save(std::string_view op, const Tensor& tensor);
// The node's saved values as a rule's Context takes them. While gradients are tracked they lead back to the tape.
std::vector<Tensor> unpack_saved(const std::shared_ptr<TapeNode>& node);

// The level that the inputs' tangents belong to.
std::shared_ptr<DualLevel> common_level(std::string_view op, Inputs inputs);
// Gives the outputs of the op that `node` describes the tangents that follow from the inputs'.
void propagate_tangents(const TapeNode& node, Inputs inputs, std::span<const Tensor> outputs);

// The thread's state with gradients tracked whatever its modes, for tapes of autograd's own. The user's saved-tensor
// hooks do not see those.
ThreadLocalState private_recording_state();

}  // namespace samebits::autograd
