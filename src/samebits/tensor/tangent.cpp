#include "samebits/tensor/tangent.h"

#include <utility>

#include "samebits/tensor/impl.h"

namespace samebits {

std::shared_ptr<Tangent> DualLevel::make_tangent(Tensor value) {
  auto tangent = std::make_shared<Tangent>(Tangent{std::move(value), shared_from_this()});
  const std::lock_guard lock(mutex_);
  if (!open_) return nullptr;
  if (tangents_.size() == tangents_.capacity()) {
    std::erase_if(tangents_, [](const auto& entry) { return entry.expired(); });
    tangents_.reserve(2 * tangents_.size());
  }
  tangents_.push_back(tangent);
  return tangent;
}

void DualLevel::close() {
  std::vector<std::weak_ptr<Tangent>> tangents;
  {
    const std::lock_guard lock(mutex_);
    open_ = false;
    tangents.swap(tangents_);
  }
  for (const auto& entry : tangents) {
    if (const auto tangent = entry.lock()) tangent->value = {};
  }
}

bool DualLevel::is_open() const {
  const std::lock_guard lock(mutex_);
  return open_;
}

const Tangent* tangent_of(const Tensor& tensor) {
  const Tangent* tangent = settled(tensor).tangent.get();
  return tangent != nullptr && tangent->value.defined() ? tangent : nullptr;
}

}  // namespace samebits
