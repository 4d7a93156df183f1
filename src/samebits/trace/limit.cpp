#include "samebits/trace/limit.h"

#include "samebits/trace/frames.h"

namespace samebits::trace {
namespace {

// These are part of the format, and docs/reference/trace.md states them. Raising one would refuse traces that open
// today.
constexpr std::uint64_t kOpCharge = 128;
constexpr std::uint64_t kOperandCharge = 16;
constexpr std::uint64_t kOutputCharge = 64;
// A report has several copies of every note and environment entry, as JSON, in which a byte may take six.
constexpr std::uint64_t kReportedItemCharge = 4096;
constexpr std::uint64_t kNoteCharge = 16384;
constexpr std::uint64_t kReportedByteCharge = 32;

}  // namespace

void UnpackLimit::add_frame(std::size_t payload_bytes) { packed_bytes_ += kFrameHeaderSize + payload_bytes; }

void UnpackLimit::add_record(const Op& op, std::size_t encoded_bytes) {
  unpacked_bytes_ +=
      encoded_bytes + kOpCharge + kOperandCharge * op.operands.size() + kOutputCharge * op.outputs.size();
}

void UnpackLimit::add_record(const Record& record, std::size_t encoded_bytes) {
  if (const Op* op = std::get_if<Op>(&record)) return add_record(*op, encoded_bytes);
  const auto* environment = std::get_if<Environment>(&record);
  const std::size_t entries = environment != nullptr ? environment->entries.size() : 0;
  const std::uint64_t charge = std::holds_alternative<Note>(record) ? kNoteCharge : kReportedItemCharge * (1 + entries);
  unpacked_bytes_ += charge + kReportedByteCharge * encoded_bytes;
}

}  // namespace samebits::trace
