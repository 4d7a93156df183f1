#include "samebits/runtime/pending.h"

#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "samebits/core/error.h"
#include "samebits/runtime/evaluate.h"
#include "samebits/runtime/read_count.h"
#include "samebits/runtime/settings.h"
#include "samebits/runtime/transfer.h"

namespace samebits {
namespace runtime {
namespace {

using graph::NodePtr;

// The size limit bounds three things: a graph's nodes, the elements it computes (and so the time between chances to
// interrupt a fused step), and the fresh input data that it keeps alive. Each has a weight in one unit.
constexpr std::int64_t kSizeLimit = 16384;
constexpr std::int64_t kElementsPerUnit = std::int64_t{1} << 20;
constexpr std::int64_t kInputBytesPerUnit = std::int64_t{1} << 12;

struct Pending {
  std::vector<std::weak_ptr<graph::Node>> nodes;  // in order of creation
  std::vector<NodePtr> spare;                     // empty: the memory of the last list of live nodes
  std::size_t prune_at = kSizeLimit;
  std::int64_t recent = 0;   // weight since the last evaluation, so that a loop is cut at the same places
  std::int64_t backlog = 0;  // weight that reads have left behind
  int backward_passes = 0;   // since the last sync
  std::uint64_t reads = 0;
  int size_limit_pauses = 0;
  int evaluation_pauses = 0;
};
thread_local Pending pending;

bool is_live(const NodePtr& node) { return node != nullptr && node->handles > 0 && !node->is_evaluated(); }

std::vector<NodePtr> live_nodes(Pending& mine) {
  std::vector<NodePtr> live = std::move(mine.spare);
  for (const auto& entry : mine.nodes) {
    if (NodePtr node = entry.lock(); is_live(node)) live.push_back(std::move(node));
  }
  return live;
}

void forget_pending(Pending& mine, std::vector<NodePtr> live = {}) {
  mine.nodes.clear();
  mine.recent = mine.backlog = 0;
  mine.backward_passes = 0;
  live.clear();
  mine.spare = std::move(live);
}

// Returns the first failure. What failed stays pending, and is tried again only if it is read.
std::exception_ptr evaluate_what_fits() {
  Pending& mine = pending;
  std::vector<NodePtr> live = live_nodes(mine);
  std::exception_ptr failure;
  try {
    evaluate(live);
  } catch (const OutOfMemoryError&) {
    for (const NodePtr& node : live) {
      try {
        evaluate({&node, 1});
      } catch (const OutOfMemoryError&) {
        if (!failure) failure = std::current_exception();
      }
    }
  }
  forget_pending(mine, std::move(live));
  return failure;
}

}  // namespace

void track(const NodePtr& node) {
  Pending& mine = pending;
  if (node->is_evaluated()) {
    if (node->op == graph::Op::Input) mine.recent += static_cast<std::int64_t>(node->bytes()) / kInputBytesPerUnit;
    return;
  }
  mine.recent += 1 + numel(node->shape) / kElementsPerUnit;
  if (mine.nodes.size() >= mine.prune_at) {
    std::erase_if(mine.nodes, [](const auto& entry) { return !is_live(entry.lock()); });
    mine.prune_at = std::max<std::size_t>(kSizeLimit, 2 * mine.nodes.size());
  }
  mine.nodes.emplace_back(node);
}

void after_op() {
  if (pending.evaluation_pauses > 0) return;
  if (get_mode() == Mode::Eager) {
    sync();
  } else if (pending.recent >= kSizeLimit && pending.size_limit_pauses == 0) {
    evaluate_what_fits();
  }
}

void after_backward() {
  if (++pending.backward_passes >= 2 && pending.size_limit_pauses == 0) evaluate_what_fits();
}

std::uint64_t read_count() { return pending.reads; }

void read(const NodePtr& node) {
  ++pending.reads;
  if (node->is_evaluated()) return;
  const auto evaluated = static_cast<std::int64_t>(evaluate({&node, 1}));
  pending.backlog += std::max<std::int64_t>(std::exchange(pending.recent, 0) - evaluated, 0);
  if (pending.backlog >= kSizeLimit && pending.size_limit_pauses == 0) evaluate_what_fits();
}

void sync_with(std::span<const NodePtr> required, std::span<const NodePtr> released) {
  try {
    std::vector<NodePtr> roots = live_nodes(pending);
    roots.insert(roots.end(), required.begin(), required.end());
    evaluate(roots, released);
  } catch (const OutOfMemoryError&) {
    evaluate(required, released);
  }
  forget_pending(pending);
}

SizeLimitPause::SizeLimitPause() { ++pending.size_limit_pauses; }
SizeLimitPause::~SizeLimitPause() { --pending.size_limit_pauses; }
EvaluationPause::EvaluationPause() { ++pending.evaluation_pauses; }
EvaluationPause::~EvaluationPause() { --pending.evaluation_pauses; }

}  // namespace runtime

void sync(bool wait) {
  if (const std::exception_ptr failure = runtime::evaluate_what_fits()) std::rethrow_exception(failure);
  if (wait) runtime::wait_for_gpus();
}

}  // namespace samebits
