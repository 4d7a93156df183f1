#include "samebits/tensor/own_tensors.h"

#include <atomic>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/tensor/impl.h"

namespace samebits {
namespace {
constinit std::atomic<std::uint64_t> present_era{0};
constinit thread_local OwnTensorsGuard* tensors_guard = nullptr;
}  // namespace

OwnTensorsGuard::OwnTensorsGuard(std::string_view who, std::string_view why)
    : who_(who), why_(why), era_(++present_era), previous_(std::exchange(tensors_guard, this)) {}

OwnTensorsGuard::~OwnTensorsGuard() { tensors_guard = previous_; }

void OwnTensorsGuard::allow(const Tensor& tensor) { allowed_.insert({&tensor.impl(), tensor.impl().storage.get()}); }

std::uint64_t OwnTensorsGuard::era() { return present_era.load(std::memory_order_relaxed); }

void OwnTensorsGuard::check_write(const Tensor& tensor) {
  if (tensors_guard == nullptr) return;
  const Storage& storage = *tensor.impl().storage;
  tensors_guard->check(&storage, storage.era, tensor, "wrote to");
}

void OwnTensorsGuard::check_change(const Tensor& tensor, std::string_view change) {
  if (tensors_guard != nullptr) tensors_guard->check(&tensor.impl(), tensor.impl().era, tensor, change);
}

void OwnTensorsGuard::check(const void* thing, std::uint64_t made_in, const Tensor& tensor,
                            std::string_view change) const {
  SAMEBITS_CHECK(made_in >= era_ || allowed_.contains(thing), "{} {} a tensor of {}{}{}", who_, change,
                 to_string(tensor.dtype()), to_string(tensor.shape()), why_);
}

}  // namespace samebits
