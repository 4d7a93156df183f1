#pragma once

// The limit on what a trace's records may unpack to, which keeps a small file from filling the memory.

#include <cstddef>
#include <cstdint>

#include "samebits/trace/records.h"

namespace samebits::trace {

// Compares the records so far with the frames that hold them. The reader refuses a trace at the first record that
// exceeds the limit, and the writer adds empty frames until none does.
class UnpackLimit {
 public:
  static constexpr std::uint64_t kFreeBytes = std::uint64_t{1} << 30;
  static constexpr std::uint64_t kBytesPerPackedByte = 1024;

  void add_frame(std::size_t payload_bytes);
  // A record counts as roughly the memory that a comparison needs for it, which can be far more than its bytes.
  void add_record(const Record& record, std::size_t encoded_bytes);
  void add_record(const Op& op, std::size_t encoded_bytes);

  bool is_exceeded() const { return unpacked_bytes_ > kFreeBytes + kBytesPerPackedByte * packed_bytes_; }

 private:
  std::uint64_t packed_bytes_ = 0;
  std::uint64_t unpacked_bytes_ = 0;
};

}  // namespace samebits::trace
