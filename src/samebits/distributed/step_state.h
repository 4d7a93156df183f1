#pragma once

// What shards change in a model, kept so that each starts alike and a failed step leaves nothing behind. Not part of
// the public interface.

#include <cstdint>
#include <vector>

#include "samebits/core/function_ref.h"
#include "samebits/core/thread_state.h"
#include "samebits/distributed/reduction.h"
#include "samebits/nn/state.h"
#include "samebits/ops/random/generator.h"

namespace samebits::distributed::internal {

// A model's tensors, each once.
struct Members {
  nn::NamedTensors parameters;
  nn::NamedTensors buffers;
};

// The user's part in a shard.
struct ShardCalls {
  FunctionRef<Tensor(std::int64_t)> loss_of;
  // After the backward pass, whose hooks are the user's too. Throws if the shard has changed what Members cannot show.
  FunctionRef<void(std::int64_t)> inspect_model;
};

// A step's values are the parameters' gradients, then the buffers, and last the loss.
class StepState : ScopeGuard {
 public:
  // Sets the gradients aside.
  explicit StepState(const Members& members);
  // Unless the step was committed, everything is as it was.
  ~StepState();

  // Calls `loss_of` and then backward, with `generator` as the default. Returns its values, and undoes its changes.
  std::vector<Tensor> run_shard(std::int64_t shard, const Generator& generator, const ShardCalls& calls);
  // Known once a shard has run.
  std::vector<Quantity> quantities() const;
  DType loss_type() const { return first_loss_.dtype(); }

  // Adds the reduced values to the gradients, and writes them to the buffers.
  void commit(const std::vector<Tensor>& values);

 private:
  // A tensor as the step found it.
  struct Found {
    Tensor tensor;
    Tensor alias;  // keeps the storage, should `data` be assigned
    Tensor value;
    bool leaf_requires_grad;

    explicit Found(const Tensor& original);
    bool was_written() const;
    bool was_frozen_or_thawed() const;
    void restore() const;
  };

  static Tensor differentiate(std::int64_t shard, FunctionRef<Tensor(std::int64_t)> loss_of);
  void undo_shard() const;
  void restore_gradients() const;

  const Members& members_;
  std::vector<Found> parameters_, buffers_;
  std::vector<Tensor> earlier_gradients_;
  Generator::State generator_ = default_generator().get_state();
  Tensor first_loss_;
  bool is_committed_ = false;
};

}  // namespace samebits::distributed::internal
