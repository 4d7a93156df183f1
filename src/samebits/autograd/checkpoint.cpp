#include "samebits/autograd/checkpoint.h"

#include <deque>
#include <mutex>
#include <unordered_map>

#include "samebits/autograd/saved_tensors.h"
#include "samebits/graph/build.h"
#include "samebits/graph/graph.h"
#include "samebits/graph/watcher.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits::autograd {
namespace {

using graph::NodePtr;

// How to make the nodes of a checkpointed region again. It holds only the values that came from outside.
class Recipe {
 public:
  // A saved value. The first that a backward pass asks for rebuilds them all, so that they share their work.
  struct Claim {
    int step;
    NodePtr rebuilt;
  };

  // A node of the region has operands that are earlier steps; any other is kept as it is.
  int add(const NodePtr& node, const InlineVector<int, 4>& operands, bool from_outside) {
    steps_.push_back({{node->op, node->dtype, false, node->shape, node->attrs, operands, {-1, node->args}},
                      from_outside ? node : nullptr,
                      node->device});
    return static_cast<int>(steps_.size()) - 1;
  }

  std::shared_ptr<Claim> claim(int step) {
    auto result = std::make_shared<Claim>(Claim{step, nullptr});
    claims_.push_back(result);
    return result;
  }

  NodePtr take(Claim& claim) {
    const std::lock_guard lock(mutex_);
    if (claim.rebuilt == nullptr) rebuild();
    return std::exchange(claim.rebuilt, nullptr);
  }

  // Lets go of the outside values that no saved value depends on.
  void prune() {
    const std::lock_guard lock(mutex_);
    const std::vector<bool> needed = needed_steps();
    for (std::size_t i = 0; i < needed.size(); ++i) {
      if (!needed[i]) steps_[i].kept = nullptr;
    }
  }

 private:
  struct Step {
    graph::Value value;
    NodePtr kept;
    Device device;
  };

  std::vector<bool> needed_steps() const {
    std::vector<bool> needed(steps_.size(), false);
    for (const auto& entry : claims_) {
      if (const auto claim = entry.lock()) needed[claim->step] = true;
    }
    for (std::size_t i = needed.size(); i-- > 0;) {
      if (!needed[i]) continue;
      for (const int operand : steps_[i].value.operands) needed[operand] = true;
    }
    return needed;
  }

  void rebuild() {
    const std::vector<bool> needed = needed_steps();
    std::vector<NodePtr> nodes(needed.size());
    for (std::size_t i = 0; i < needed.size(); ++i) {
      if (!needed[i]) continue;
      const graph::Value& value = steps_[i].value;
      std::vector<NodePtr> operands;
      for (const int operand : value.operands) operands.push_back(nodes[operand]);
      nodes[i] = steps_[i].kept != nullptr ? steps_[i].kept
                                           : graph::make(value.op, value.dtype, value.shape, std::move(operands),
                                                         value.attrs, value.args.fixed);
      if (steps_[i].kept == nullptr) nodes[i]->device = steps_[i].device;
    }
    for (const auto& entry : claims_) {
      if (const auto claim = entry.lock()) claim->rebuilt = nodes[claim->step];
    }
  }

  std::mutex mutex_;
  std::deque<Step> steps_;  // a backward pass within the region adds steps while it reads them
  std::vector<std::weak_ptr<Claim>> claims_;
};

// Writes the recipe of the region that this thread is in.
class Recorder final : graph::NodeWatcher {
 public:
  static inline constinit thread_local Recorder* current = nullptr;

  Recorder() { current = this; }
  ~Recorder() { current = nullptr; }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  Recipe& recipe() { return *recipe_; }

  // Null unless the tensor was computed in the region.
  std::function<Tensor()> forget(const Tensor& tensor) {
    const auto found = computed_.find(tensor.impl().storage->value()->sequence);
    if (found == computed_.end()) return nullptr;
    return [recipe = recipe_, claim = recipe_->claim(found->second), layout = tensor.impl().layout,
            original = tracing::is_on() ? tracing::recall(tensor) : nullptr] {
      Tensor rebuilt = wrap(recipe->take(*claim), layout);
      if (tracing::is_on()) tracing::record("recompute", {}, {original}, {&rebuilt, 1});
      return rebuilt;
    };
  }

 private:
  void on_node(const NodePtr& node) override {
    if (info(node->op).kind == graph::Kind::Leaf) return;
    InlineVector<int, 4> operands;
    for (const NodePtr& operand : node->operands()) {
      const auto found = computed_.find(operand->sequence);
      operands.push_back(found != computed_.end() ? found->second : recipe_->add(operand, {}, true));
    }
    computed_.emplace(node->sequence, recipe_->add(node, operands, false));
  }

  std::shared_ptr<Recipe> recipe_ = std::make_shared<Recipe>();
  std::unordered_map<std::uint64_t, int> computed_;  // steps by node sequence
};

}  // namespace

void run_checkpointed(FunctionRef<void()> function) {
  if (Recorder::current != nullptr) return function();
  Recorder recorder;
  const SavedTensorHooksGuard hooks({[](const Tensor& tensor) -> std::function<Tensor()> {
    if (auto recompute = Recorder::current != nullptr ? Recorder::current->forget(tensor) : nullptr) return recompute;
    return [tensor] { return tensor; };
  }});
  function();
  recorder.recipe().prune();
}

}  // namespace samebits::autograd
