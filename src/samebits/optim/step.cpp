#include "samebits/optim/step.h"

#include <cmath>
#include <vector>

#include "samebits/core/check.h"
#include "samebits/ops/shape/creation.h"

namespace samebits::optim {
namespace {

// A count is host data, so reading it evaluates nothing.
Tensor count_tensor(std::int64_t count) { return tensor(std::vector{count}, {}, Device::Cpu); }

}  // namespace

bool Step::is_first(const Tensor& param) const {
  const auto found = state_.entries_.find(&param.impl());
  return found == state_.entries_.end() || found->second.state.empty();
}

Tensor Step::find_or_start(const Tensor& param, std::string_view name, const Shape& shape, DType dtype) {
  OptimizerState::Entry& entry = next_[&param.impl()];
  entry.param = param;
  if (is_first(param))
    entry.state.emplace(name, name == kStepName ? count_tensor(0) : zeros(shape, dtype, param.device()));
  const auto found = entry.state.find(name);
  SAMEBITS_CHECK(found != entry.state.end(), "{}: the state of a parameter of shape {} lacks {}", optimizer_,
                 to_string(param.shape()), name);
  Tensor& value = found->second;
  if (name != kStepName) value = value.to(param.device());  // the parameter may have moved
  SAMEBITS_CHECK(value.shape() == shape && value.dtype() == dtype,
                 "{}: expected {} to be {}{}, got {}{}; has the parameter changed since its last step?", optimizer_,
                 name, to_string(dtype), to_string(shape), to_string(value.dtype()), to_string(value.shape()));
  return value;
}

Tensor Step::state(const Tensor& param, std::string_view name) {
  return find_or_start(param, name, param.shape(), param.dtype());
}

std::int64_t Step::count(const Tensor& param) {
  const Tensor counter = find_or_start(param, kStepName, {}, DType::Int64);
  const std::int64_t before = counter.item().to_int();
  SAMEBITS_CHECK(before >= 0 && before < INT64_MAX, "{}: expected a count of steps, got {}", optimizer_, before);
  write(counter, count_tensor(before + 1));
  return before + 1;
}

void Step::commit() {
  writes_.commit_and_sync();
  state_.entries_.swap(next_);
}

void check_not_negative(std::string_view optimizer, std::string_view name, double value) {
  SAMEBITS_CHECK_AS(ValueError, value >= 0 && std::isfinite(value), "{}: expected a finite {} of at least 0, got {}",
                    optimizer, name, value);
}

}  // namespace samebits::optim
