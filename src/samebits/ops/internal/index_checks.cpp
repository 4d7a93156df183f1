#include "samebits/ops/internal/index_checks.h"

#include <cstring>
#include <utility>

#include "samebits/core/array_ref.h"
#include "samebits/runtime/read_count.h"
#include "samebits/tensor/impl.h"

namespace samebits::internal {
namespace {

constinit thread_local IndexCheckLog* present_log = nullptr;

template <class Index>
bool all_in_range(const IndexCheck& check, const std::byte* memory) {
  bool holds = true;
  const auto visit = [&](std::int64_t offset) {
    Index value = 0;
    std::memcpy(&value, memory + (check.layout.offset + offset) * std::int64_t{sizeof(Index)}, sizeof(value));
    holds = holds && ((value >= 0 && value < check.size) || value == check.ignored);
  };
  if (check.layout.is_contiguous()) {
    for (std::int64_t i = 0, count = numel(check.layout.shape); i < count; ++i) visit(i);
  } else {
    for_each_offset(check.layout.shape, check.layout.strides, visit);
  }
  return holds;
}

}  // namespace

bool IndexCheck::holds_for(const std::byte* memory) const {
  return dtype == DType::Int64 ? all_in_range<std::int64_t>(*this, memory) : all_in_range<std::int32_t>(*this, memory);
}

IndexCheckLog::IndexCheckLog() : outer_(std::exchange(present_log, this)), known_reads_(runtime::read_count()) {}

IndexCheckLog::~IndexCheckLog() { present_log = outer_; }

void IndexCheckLog::note(const Tensor& index, std::int64_t size, std::optional<std::int64_t> ignored,
                         std::uint64_t reads) {
  if (present_log == nullptr) return;
  const graph::Node& node = *index.impl().storage->value();
  if (node.op != graph::Op::Input || node.dtype != index.dtype() || !node.buffer()->is_borrowed()) return;
  present_log->entries_.push_back({node.buffer(), {index.dtype(), index.impl().layout, size, ignored}});
  present_log->known_reads_ += reads;
}

bool IndexCheckLog::has_every_read() const { return runtime::read_count() == known_reads_; }

}  // namespace samebits::internal
