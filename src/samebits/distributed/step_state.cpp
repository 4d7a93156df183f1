#include "samebits/distributed/step_state.h"

#include <algorithm>
#include <unordered_set>

#include "samebits/autograd/backward.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/random/own_generators.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/own_tensors.h"
#include "samebits/tensor/write.h"

namespace samebits::distributed::internal {
namespace {

constexpr std::string_view kSharedGenerator =
    "DataParallel.backward: a shard cannot use a generator that was made outside it, whose draws would depend on which "
    "shards this rank has run; use the default generator, or a fork by the step and the shard";

constexpr std::string_view kSharedTensor =
    " that was made outside it and is no parameter or buffer of the model, so it would depend on which shards this "
    "rank "
    "has run; add it to the model, use a clone, or freeze its module and put that in eval mode";

// Whether the graph of `loss` has an op from before the one numbered `sequence`.
bool reaches_back(const Tensor& loss, std::uint64_t sequence) {
  std::unordered_set<const TapeNode*> seen{nullptr};
  const Edge root = gradient_edge(loss);
  for (std::vector<const TapeNode*> unseen{root.node.get()}; !unseen.empty();) {
    const TapeNode* const node = unseen.back();
    unseen.pop_back();
    if (!seen.insert(node).second) continue;
    if (node->sequence < sequence) return true;
    for (const TapeNode::Input& input : node->inputs) unseen.push_back(input.edge.node.get());
  }
  return false;
}

std::string type_text(const Tensor& tensor) {
  return fmt::format("{}{} on {}", to_string(tensor.dtype()), to_string(tensor.shape()), to_string(tensor.device()));
}

}  // namespace

StepState::Found::Found(const Tensor& original)
    : tensor(original),
      alias(original.detach()),
      value(snapshot(original)),
      leaf_requires_grad(original.impl().leaf_requires_grad) {}

bool StepState::Found::was_written() const {
  const TensorImpl &now = tensor.impl(), &before = value.impl();
  return now.storage->value() != before.storage->value() || now.layout.shape != before.layout.shape ||
         now.layout.strides != before.layout.strides || now.layout.offset != before.layout.offset;
}

bool StepState::Found::was_frozen_or_thawed() const { return tensor.impl().leaf_requires_grad != leaf_requires_grad; }

void StepState::Found::restore() const {
  tensor.impl().leaf_requires_grad = leaf_requires_grad;
  if (!was_written()) return;
  alias.impl().storage->replace(value.impl().storage->value());
  tensor.impl().storage = alias.impl().storage;
  tensor.impl().layout = alias.impl().layout;
}

StepState::StepState(const Members& members) : members_(members) {
  for (const auto& entry : members.parameters) {
    parameters_.emplace_back(entry.second);
    earlier_gradients_.push_back(entry.second.grad());
  }
  for (const auto& entry : members.buffers) buffers_.emplace_back(entry.second);
  undo_shard();
}

StepState::~StepState() {
  if (is_committed_) return;
  undo_shard();
  restore_gradients();
}

void StepState::undo_shard() const {
  for (const Found& parameter : parameters_) {
    parameter.tensor.impl().grad = {};
    parameter.restore();
  }
  for (const Found& buffer : buffers_) buffer.restore();
  if (default_generator().get_state() != generator_) default_generator().set_state(generator_);
}

void StepState::restore_gradients() const {
  for (std::size_t i = 0; i < parameters_.size(); ++i) parameters_[i].tensor.impl().grad = earlier_gradients_[i];
}

Tensor StepState::differentiate(std::int64_t shard, FunctionRef<Tensor(std::int64_t)> loss_of) {
  const std::uint64_t first_own_op = TapeNode::next_sequence();
  Tensor loss = loss_of(shard);
  SAMEBITS_CHECK_AS(ValueError, loss.defined() && loss.numel() == 1 && loss.is_floating_point(),
                    "DataParallel.backward: expected a floating-point loss with one element from shard {}, got {}",
                    shard, loss.defined() ? type_text(loss) : "an undefined tensor");
  // An older part of the graph must serve however many shards come after this one.
  if (loss.requires_grad()) autograd::backward({loss}, {}, {.retain_graph = reaches_back(loss, first_own_op)});
  loss = snapshot(loss);
  return loss.dim() == 0 ? loss : reshape(loss, {});
}

std::vector<Tensor> StepState::run_shard(std::int64_t shard, const Generator& generator, const ShardCalls& calls) {
  default_generator().set_state(generator.get_state());
  Tensor loss;
  {
    OwnGeneratorsGuard generators(kSharedGenerator);
    generators.allow(default_generator());
    OwnTensorsGuard tensors("DataParallel.backward: a shard", kSharedTensor);
    for (const Found& parameter : parameters_) tensors.allow(parameter.tensor);
    for (const Found& buffer : buffers_) tensors.allow(buffer.tensor);
    loss = differentiate(shard, calls.loss_of);
  }
  calls.inspect_model(shard);
  if (!first_loss_.defined()) first_loss_ = loss;
  SAMEBITS_CHECK_AS(ValueError, loss.dtype() == loss_type(),
                    "DataParallel.backward: expected a loss of {} from shard {}, as from those before it, got {}",
                    to_string(loss_type()), shard, to_string(loss.dtype()));

  std::vector<Tensor> values;
  values.reserve(parameters_.size() + buffers_.size() + 1);
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    SAMEBITS_CHECK(!parameters_[i].was_frozen_or_thawed(),
                   "DataParallel.backward: shard {} changed requires_grad of {}; do that before this call", shard,
                   members_.parameters[i].first);
    SAMEBITS_CHECK(!parameters_[i].was_written(),
                   "DataParallel.backward: shard {} changed the parameter {}, which only the ranks together may do; "
                   "change it before or after this call",
                   shard, members_.parameters[i].first);
    const Tensor gradient = parameters_[i].tensor.grad();
    values.push_back(gradient.defined() ? snapshot(gradient) : Tensor());
  }
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    const Found& buffer = buffers_[i];
    values.push_back(buffer.was_written() ? snapshot(buffer.tensor) : Tensor());
    SAMEBITS_CHECK(!buffer.was_written() || type_text(buffer.tensor) == type_text(buffer.value),
                   "DataParallel.backward: shard {} changed the buffer {} from {} to {}", shard,
                   members_.buffers[i].first, type_text(buffer.value), type_text(buffer.tensor));
  }
  values.push_back(loss);
  undo_shard();
  return values;
}

std::vector<Quantity> StepState::quantities() const {
  std::vector<Quantity> all;
  all.reserve(parameters_.size() + buffers_.size() + 1);
  for (const Found& parameter : parameters_) all.push_back({Quantity::Rule::Mean, parameter.value});
  for (const Found& buffer : buffers_) {
    all.push_back(
        {buffer.value.is_floating_point() ? Quantity::Rule::MeanOfState : Quantity::Rule::First, buffer.value});
  }
  all.push_back({Quantity::Rule::Mean, first_loss_});
  return all;
}

void StepState::commit(const std::vector<Tensor>& values) {
  const NoGradGuard untracked;
  Transaction writes;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const Tensor& earlier = earlier_gradients_[i];
    if (values[i].defined() && earlier.defined()) writes.write("DataParallel.backward", earlier, earlier + values[i]);
  }
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    const Tensor& value = values[parameters_.size() + i];
    if (value.defined()) writes.write("DataParallel.backward", buffers_[i].tensor, value);
  }
  writes.commit();
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    if (!earlier_gradients_[i].defined()) earlier_gradients_[i] = values[i];
  }
  restore_gradients();
  is_committed_ = true;
}

}  // namespace samebits::distributed::internal
