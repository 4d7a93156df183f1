#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "samebits/backend/backend.h"
#include "samebits/plan/plan.h"

namespace samebits::cpu {

// Where one run of a plan finds its data.
struct Memory {
  std::byte* const* slots;
  std::span<const backend::Argument> arguments;

  const graph::Args& args(const graph::ArgsRef& ref) const { return backend::resolve(ref, arguments); }
  std::byte* address(const plan::Access& access) const {
    const auto offset = static_cast<std::int64_t>(args(access.offset)[0]);
    return slots[access.slot] + offset * static_cast<std::int64_t>(size_of(access.dtype));
  }
};

// Lays out the parts of a workspace, each on cache lines of its own.
class WorkspaceLayout {
 public:
  // Returns the part's offset.
  std::size_t add(std::size_t bytes) {
    const std::size_t offset = bytes_;
    bytes_ += (bytes + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
    return offset;
  }
  std::size_t bytes() const { return bytes_; }

 private:
  std::size_t bytes_ = 0;
};

template <class T>
std::size_t heap_bytes(const std::vector<T>& values) {
  return values.capacity() * sizeof(T);
}

}  // namespace samebits::cpu
