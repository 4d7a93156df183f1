#include "samebits/autograd/function.h"

#include <algorithm>
#include <optional>

#include "samebits/autograd/differentiate.h"
#include "samebits/autograd/recording.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tangent.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/write.h"

namespace samebits::autograd {

struct CustomCall {
  struct Output {
    Shape shape;
    DType dtype;
    Device device;
  };
  std::shared_ptr<Function> function;
  std::vector<std::optional<Output>> outputs;
  bool materialize_grads;
};

namespace {

std::optional<std::size_t> position_in(Inputs tensors, const Tensor& tensor) {
  const auto found =
      std::find_if(tensors.begin(), tensors.end(), [&](const Tensor& each) { return each.is_same(tensor); });
  if (!tensor.defined() || found == tensors.end()) return std::nullopt;
  return found - tensors.begin();
}

// The user's code may set modes, but not for those who come after it.
template <class Call>
std::vector<Tensor> call_user(const Call& call) {
  const ThreadLocalStateGuard keep_state(ThreadLocalState::capture());
  return call();
}

void custom_gradients(const Context& c, std::span<Tensor> gradients) {
  const CustomCall& call = *c.node().custom;
  FunctionContext context;
  for (std::size_t i = 0; i < c.input_count(); ++i) context.needs_input_grad.push_back(c.needs(i));
  // Copies, since the function may write to what it gets.
  for (const Tensor& saved : c.extras()) context.saved_tensors.push_back(saved.defined() ? clone(saved) : saved);
  std::vector<Tensor> grads(call.outputs.size());
  for (std::size_t i = 0; i < grads.size(); ++i) {
    if (c.grads()[i].defined()) {
      grads[i] = clone(c.grads()[i]);
    } else if (const auto& output = call.outputs[i]; output && call.materialize_grads) {
      grads[i] = zeros(output->shape, output->dtype, output->device);
    }
  }

  const std::vector<Tensor> results = call_user([&] {
    const tracing::PhaseScope at_own_lines(tracing::PhaseScope::kBackward);
    return call.function->backward(context, grads);
  });
  SAMEBITS_CHECK(results.size() == gradients.size(),
                 "{}: expected backward to return {} gradients, one an input, got {}", c.node().name, gradients.size(),
                 results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!c.needs(i) || !results[i].defined()) continue;
    SAMEBITS_CHECK(broadcast_shapes(c.shape(i), results[i].shape()) == results[i].shape(),
                   "{}: expected backward to return a gradient of shape {} for input {}, got {}", c.node().name,
                   to_string(c.shape(i)), i, to_string(results[i].shape()));
    gradients[i] = clone(results[i]);
  }
}

// One call, from its forward pass to its results.
class Application {
 public:
  Application(std::shared_ptr<Function> function, Inputs inputs) : function_(std::move(function)), inputs_(inputs) {
    for (const Tensor& input : inputs_) context_.needs_input_grad.push_back(input.defined() && input.requires_grad());
    returned_ = call_user([&] {
      set_grad_enabled(false);
      set_forward_grad_enabled(false);
      return function_->forward(context_, inputs_);
    });
    for (const Tensor& tensor : context_.dirty) {
      SAMEBITS_CHECK(position_in(inputs_, tensor) && position_in(returned_, tensor),
                     "{}: expected a tensor marked dirty to be both an input and a result", name());
    }
    for (const Tensor& tensor : returned_) outputs_.push_back(tensor.defined() ? snapshot(tensor) : tensor);
  }

  std::vector<Tensor> finish() {
    const std::shared_ptr<TapeNode> node = needs_gradient(inputs_) ? put_on_tape() : nullptr;
    if (needs_tangent(inputs_)) add_tangents(node.get());
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (!position_in(context_.dirty, returned_[i])) continue;
      write(name(), returned_[i], outputs_[i], WriteKind::Update);
      outputs_[i] = returned_[i];
    }
    return outputs_;
  }

 private:
  const std::string& name() const { return function_->name(); }

  bool is_differentiable(std::size_t output) const {
    const Tensor& tensor = returned_[output];
    return tensor.defined() && is_inexact(tensor.dtype()) && !position_in(context_.non_differentiable, tensor);
  }

  // Which result a saved tensor is. One that is also an unchanged input counts as the input.
  std::optional<std::size_t> as_output(const Tensor& saved) const {
    const std::optional<std::size_t> output = position_in(returned_, saved);
    const bool is_input = position_in(inputs_, saved) && !position_in(context_.dirty, saved);
    return output && is_differentiable(*output) && !is_input ? output : std::nullopt;
  }

  std::shared_ptr<TapeNode> put_on_tape() {
    static const auto* const kRule = new Rule(joint_rule(kNothing, custom_gradients));
    auto call = std::make_shared<CustomCall>(CustomCall{function_, {}, context_.materialize_grads});
    for (const Tensor& output : outputs_) {
      call->outputs.emplace_back();
      if (output.defined()) call->outputs.back() = {output.shape(), output.dtype(), output.device()};
    }
    std::shared_ptr<TapeNode> node = describe_call({name(), inputs_}, outputs_.size());
    node->rule = kRule;
    node->custom = std::move(call);
    for (const Tensor& saved : context_.saved_tensors) {
      node->extras.push_back(saved.defined()
                                 ? TapeNode::Extra{save(name(), saved), as_output(saved), gradient_edge(saved)}
                                 : TapeNode::Extra{});
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (is_differentiable(i)) outputs_[i].impl().history = {node, i, nullptr};
    }
    return node;
  }

  void add_tangents(TapeNode* node) {
    const std::shared_ptr<DualLevel> level = common_level(name(), inputs_);
    const ForwardGradModeGuard plain(false);
    std::vector<Tensor> given(inputs_.size());
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (!inputs_[i].defined()) continue;
      if (const Tangent* tangent = tangent_of(inputs_[i])) {
        given[i] = clone(tangent->value);
      } else if (context_.materialize_grads) {
        given[i] = zeros_like(inputs_[i]);
      }
    }
    FunctionContext context;
    context.needs_input_grad = context_.needs_input_grad;
    context.saved_tensors = context_.saved_for_forward.empty() ? context_.saved_tensors : context_.saved_for_forward;
    for (Tensor& saved : context.saved_tensors) {
      if (const auto output = as_output(saved)) saved = outputs_[*output];
    }
    const std::vector<Tensor> tangents = call_user([&] { return function_->jvp(context, given); });
    SAMEBITS_CHECK(tangents.size() == outputs_.size(), "{}: expected jvp to return {} tangents, one a result, got {}",
                   name(), outputs_.size(), tangents.size());
    for (std::size_t i = 0; i < tangents.size(); ++i) {
      if (!is_differentiable(i) || !tangents[i].defined()) continue;
      SAMEBITS_CHECK(tangents[i].shape() == outputs_[i].shape(),
                     "{}: expected jvp to return a tangent of shape {} for result {}, got {}", name(),
                     to_string(outputs_[i].shape()), i, to_string(tangents[i].shape()));
      outputs_[i].impl().tangent =
          level->make_tangent(to(clone(tangents[i]), outputs_[i].device(), outputs_[i].dtype()));
    }
    if (node == nullptr) return;
    for (TapeNode::Extra& extra : node->extras) {
      if (extra.output) extra.saved.tangent = outputs_[*extra.output].impl().tangent;
    }
  }

  std::shared_ptr<Function> function_;
  Inputs inputs_;
  FunctionContext context_;
  std::vector<Tensor> returned_;
  std::vector<Tensor> outputs_;  // new tensors with the same values
};

}  // namespace

std::vector<Tensor> Function::jvp(const FunctionContext& /*context*/, Inputs /*tangents*/) {
  fail("{}: an input has a tangent, but this function does not implement jvp for forward mode", name());
}

std::vector<Tensor> apply(const std::shared_ptr<Function>& function, const std::vector<Tensor>& inputs) {
  SAMEBITS_CHECK(function != nullptr, "apply: expected a function");
  return Application(function, inputs).finish();
}

}  // namespace samebits::autograd
