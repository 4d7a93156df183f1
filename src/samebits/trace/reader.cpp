#include "samebits/trace/reader.h"

#include <zstd.h>

#include <cstring>

#include "samebits/core/buffer.h"
#include "samebits/core/check.h"
#include "samebits/trace/encoding.h"

namespace samebits::trace {
namespace {

Hash hash_of_elements_in(const Frame& frame) {
  SAMEBITS_CHECK(frame.payload.size() > sizeof(Hash), "a frame of elements is too short");
  SAMEBITS_CHECK(frame.unpacked_size <= kPieceOfElements,
                 "a frame of elements unpacks to {} bytes, and the limit is {}", frame.unpacked_size, kPieceOfElements);
  Hash hash;
  std::memcpy(static_cast<void*>(&hash), frame.payload.data(), sizeof hash);
  return hash;
}

}  // namespace

void Reader::DecompressorDeleter::operator()(ZSTD_DCtx_s* context) const { ZSTD_freeDCtx(context); }

Reader::Reader(const std::string& path) : path_(path), file_(path), decompressor_(ZSTD_createDCtx()) {
  if (decompressor_ == nullptr) throw std::bad_alloc();
  ZSTD_DCtx_setParameter(decompressor_.get(), ZSTD_d_windowLogMax, kWindowLog);
  const Record* first = next();
  SAMEBITS_CHECK(first != nullptr, "{}", problem_);
  SAMEBITS_CHECK(std::holds_alternative<Header>(*first), "{} is damaged: it has no header", path);
  header_ = std::get<Header>(*first);
}

Reader::Reader(const Source& source) : Reader(source.path) {
  if (source.selection != nullptr) filter_.emplace(source.selection);
}

const Record* Reader::next() {
  while (!ended_ && try_read_record()) {
    SAMEBITS_CHECK(!limit_.is_exceeded(),
                   "{} unpacks past the limit for a trace: by byte {}, its records come to more than {} GiB plus {} "
                   "times their packed size",
                   path_, file_.position().offset, UnpackLimit::kFreeBytes >> 30, UnpackLimit::kBytesPerPackedByte);
    if (!filter_ || filter_->keep(record_)) return &record_;
  }
  return nullptr;
}

// A trace that is cut or damaged ends there, with a problem.
bool Reader::try_read_record() {
  try {
    if (read_record()) return true;
    problem_ = fmt::format("{} is incomplete: the run was killed or is still going, or the file was cut short", path_);
  } catch (const Error& error) {
    problem_ = fmt::format("{} is damaged near byte {}: {}", path_, file_.position().offset, error.what());
  }
  ended_ = true;
  return false;
}

bool Reader::read_record() {
  while (unread_.empty()) {
    if (!read_frame_of_records()) return false;
  }
  const std::size_t before = unread_.size();
  decode(unread_, file_.version(), next_value_, record_);
  limit_.add_record(record_, before - unread_.size());
  if (const Op* op = std::get_if<Op>(&record_)) next_value_ += op->outputs.size();
  if (std::holds_alternative<RunEnd>(record_)) {
    SAMEBITS_CHECK(unread_.empty() && file_.at_end(), "something follows the end of the run");
    ended_ = true;
  }
  return true;
}

bool Reader::read_frame_of_records() {
  while (true) {
    const FrameReader::Position start = file_.position();
    const std::optional<Frame> frame = file_.next();
    if (!frame) return false;
    if (frame->kind == FrameKind::Records) {
      limit_.add_frame(frame->payload.size());
      records_.clear();
      unpack(frame->payload, frame->unpacked_size, records_);
      unread_ = records_;
      return true;
    }
    const Hash hash = hash_of_elements_in(*frame);
    elements_.try_emplace(hash, ElementCursor{hash, start}).first->second.bytes_left += frame->unpacked_size;
  }
}

void Reader::unpack(std::string_view packed, std::size_t size, std::string& out) {
  const std::size_t start = out.size();
  out.resize(start + size + 1);  // the spare byte shows a frame that holds more than it says
  ZSTD_inBuffer from{packed.data(), packed.size(), 0};
  ZSTD_outBuffer to{out.data(), out.size(), start};
  while (from.pos < from.size && to.pos < to.size) {
    const std::size_t status = ZSTD_decompressStream(decompressor_.get(), &to, &from);
    SAMEBITS_CHECK(ZSTD_isError(status) == 0, "a frame does not unpack ({})", ZSTD_getErrorName(status));
  }
  SAMEBITS_CHECK(to.pos == start + size, "a frame does not have the size that it states");
  out.pop_back();
}

std::optional<Reader::ElementCursor> Reader::find_elements(const Hash& hash) const {
  const auto found = elements_.find(hash);
  if (found == elements_.end()) return std::nullopt;
  return found->second;
}

void Reader::read_elements(ElementCursor& cursor, std::string& out) {
  try {
    file_.seek(cursor.next_frame);
    const std::optional<Frame> frame = file_.next();
    SAMEBITS_CHECK(frame && frame->kind == FrameKind::Elements && hash_of_elements_in(*frame) == cursor.hash &&
                       frame->unpacked_size <= cursor.bytes_left,
                   "a value's frames do not follow each other");
    ZSTD_DCtx_reset(decompressor_.get(), ZSTD_reset_session_only);
    unpack(std::string_view(frame->payload).substr(sizeof(Hash)), frame->unpacked_size, out);
    cursor.next_frame = file_.position();
    cursor.bytes_left -= frame->unpacked_size;
  } catch (const Error& error) {
    fail("{} is damaged near byte {}: {}", path_, file_.position().offset, error.what());
  }
}

std::optional<std::string> Reader::elements(const Hash& hash) {
  std::optional<ElementCursor> cursor = find_elements(hash);
  if (!cursor) return std::nullopt;
  // Half, because every caller makes a copy.
  SAMEBITS_CHECK(cursor->bytes_left <= memory_limit() / 2,
                 "{} holds a value that unpacks to {} bytes, which is more than half of the memory's {}", path_,
                 cursor->bytes_left, memory_limit());
  std::string bytes;
  bytes.reserve(cursor->bytes_left + 1);
  while (cursor->bytes_left > 0) read_elements(*cursor, bytes);
  return bytes;
}

void check_unpack_limit(const std::string& path) {
  Reader reader(path);
  while (reader.next() != nullptr) {
  }
}

}  // namespace samebits::trace
