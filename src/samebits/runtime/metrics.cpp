#include "samebits/runtime/metrics.h"

#include "samebits/runtime/shared_state.h"

namespace samebits {

Metrics metrics() {
  runtime::SharedState& state = runtime::shared_state();
  const std::lock_guard lock(state.mutex);
  Metrics result = state.counters;
  result.peak_bytes = peak_bytes();
  result.live_bytes = live_bytes();
  result.cache_entries = state.cache.size();
  result.cache_bytes = state.cache.bytes();
  return result;
}

void reset_metrics() {
  runtime::SharedState& state = runtime::shared_state();
  const std::lock_guard lock(state.mutex);
  state.counters = {};
  reset_peak_bytes();
}

void clear_plan_cache() {
  runtime::SharedState& state = runtime::shared_state();
  const std::lock_guard lock(state.mutex);
  state.cache.clear();
}

}  // namespace samebits
