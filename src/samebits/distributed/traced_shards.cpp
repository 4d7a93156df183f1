#include "samebits/distributed/traced_shards.h"

#include <fmt/format.h>

#include "samebits/tensor/recording/session.h"
#include "samebits/trace/ranks.h"

namespace samebits::distributed::internal {
namespace {

std::shared_ptr<tracing::Recorder> recorder_if_any() {
  return tracing::is_on() ? tracing::current_recorder() : nullptr;
}

// Queued records belong before the next mark.
void flush_records() {
  if (const auto recorder = recorder_if_any()) recorder->flush();
}

void mark_in_trace(std::optional<std::int64_t> shard) {
  if (const auto recorder = recorder_if_any()) recorder->writer().environment(trace::shard_mark(shard));
}

}  // namespace

TracedShard::TracedShard(std::int64_t shard) {
  flush_records();
  mark_in_trace(shard);
}

TracedShard::~TracedShard() { mark_in_trace(std::nullopt); }

void TracedReduction::add(const std::vector<Tensor>& values) {
  if (!tracing::is_on() || !tracing::wants_ops()) return;
  operands_.resize(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].defined()) operands_[i].push_back(tracing::recall(values[i]));
  }
  flush_records();
}

void TracedReduction::end(const std::vector<Tensor>& results, std::int64_t shards) const {
  const tracing::PhaseScope phase(tracing::PhaseScope::kBackward);
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    if (!results[i].defined()) continue;
    tracing::record(trace::kReductionKind, fmt::format("shards={}", shards), operands_[i], {&results[i], 1});
  }
}

}  // namespace samebits::distributed::internal
