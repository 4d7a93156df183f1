#pragma once

// Checking indices reads them, but changes nothing that an op records. So whoever repeats an op's plan on other memory
// may repeat only its checks.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "samebits/core/buffer.h"
#include "samebits/tensor/layout.h"
#include "samebits/tensor/tensor.h"

namespace samebits::internal {

// Each index is in [0, size), or is the ignored one.
struct IndexCheck {
  DType dtype;
  Layout layout;
  std::int64_t size;
  std::optional<std::int64_t> ignored;

  bool holds_for(const std::byte* memory) const;
};

// While it lives, it lists the checks that this thread makes of indices in borrowed memory. Logs nest like guards.
class IndexCheckLog {
 public:
  struct Entry {
    BufferPtr memory;
    IndexCheck check;
  };

  IndexCheckLog();
  ~IndexCheckLog();
  IndexCheckLog(const IndexCheckLog&) = delete;
  IndexCheckLog& operator=(const IndexCheckLog&) = delete;

  // For a check that passed, and took `reads` of those that runtime::read_count counts.
  static void note(const Tensor& index, std::int64_t size, std::optional<std::int64_t> ignored, std::uint64_t reads);

  const std::vector<Entry>& entries() const { return entries_; }
  // Whether the thread has read no element since the log began, but for its entries.
  bool has_every_read() const;

 private:
  IndexCheckLog* outer_;
  std::uint64_t known_reads_;
  std::vector<Entry> entries_;
};

}  // namespace samebits::internal
