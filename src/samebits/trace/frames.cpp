#include "samebits/trace/frames.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "samebits/core/check.h"

namespace samebits::trace {
namespace {

constexpr std::string_view kMagic = "\x89SBTRACE";
constexpr std::size_t kPreambleSize = kMagic.size() + sizeof kFormatVersion;

// Offsets within a frame. Its checksum is taken with the previous frame's in that field.
constexpr std::size_t kKindAt = 8, kUnpackedSizeAt = 9, kPayloadSizeAt = 13, kPayloadAt = kFrameHeaderSize;

template <class T>
void append_field(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class T>
T field_at(const std::string& bytes, std::size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::uint64_t checksum_of(std::string_view frame) { return hash_bytes(std::as_bytes(std::span(frame))).low; }

std::string system_message() { return std::generic_category().message(errno); }

// Empties the file only once it has the lock. A file system that has no locks is written without.
int open_as_only_writer(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  SAMEBITS_CHECK(descriptor >= 0, "cannot write the trace {}: {}", path, system_message());
  struct stat status {};
  if (::fstat(descriptor, &status) == 0 && !S_ISREG(status.st_mode)) return descriptor;
  const bool is_taken = ::flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (!is_taken && ::ftruncate(descriptor, 0) == 0) return descriptor;
  const std::string reason = is_taken ? "another recording is writing it; give each its own file" : system_message();
  ::close(descriptor);
  fail("cannot write the trace {}: {}", path, reason);
}

}  // namespace

FrameWriter::FrameWriter(const std::string& path)
    : path_(path), descriptor_(open_as_only_writer(path)), process_(::getpid()), waiting_(kMagic) {
  append_field(waiting_, kFormatVersion);
}

FrameWriter::~FrameWriter() {
  unlock();
  ::close(descriptor_);
}

void FrameWriter::unlock() const {
  if (::getpid() == process_) ::flock(descriptor_, LOCK_UN);
}

void FrameWriter::add(FrameKind kind, std::size_t unpacked_size, std::string_view payload) {
  SAMEBITS_CHECK(unpacked_size <= kLargestFrame && payload.size() <= kLargestFrame,
                 "cannot write the trace {}: a record of {} bytes is too large", path_, unpacked_size);
  const std::size_t start = waiting_.size();
  append_field(waiting_, checksum_);
  append_field(waiting_, kind);
  append_field(waiting_, static_cast<std::uint32_t>(unpacked_size));
  append_field(waiting_, static_cast<std::uint32_t>(payload.size()));
  waiting_ += payload;
  checksum_ = checksum_of(std::string_view(waiting_).substr(start));
  std::memcpy(waiting_.data() + start, &checksum_, sizeof checksum_);
}

void FrameWriter::flush() {
  for (std::string_view left = waiting_; !left.empty();) {
    const ssize_t written = ::write(descriptor_, left.data(), left.size());
    SAMEBITS_CHECK(written >= 0 || errno == EINTR, "cannot write the trace {}: {}", path_, system_message());
    if (written > 0) left.remove_prefix(static_cast<std::size_t>(written));
  }
  waiting_.clear();
}

FrameReader::FrameReader(const std::string& path) {
  // Asked before opening, which would wait for ever on a pipe.
  struct stat status {};
  SAMEBITS_CHECK(::stat(path.c_str(), &status) == 0, "cannot read {}: {}", path, system_message());
  SAMEBITS_CHECK(S_ISREG(status.st_mode), "{} is not a trace: it is not a regular file", path);
  file_.reset(std::fopen(path.c_str(), "rbe"));
  SAMEBITS_CHECK(file_ != nullptr, "cannot read {}: {}", path, system_message());
  size_ = static_cast<std::uint64_t>(status.st_size);
  SAMEBITS_CHECK(size_ > 0, "{} is not a trace: it is empty", path);

  std::string preamble(kPreambleSize, '\0');
  preamble.resize(std::fread(preamble.data(), 1, preamble.size(), file_.get()));
  SAMEBITS_CHECK(kMagic.starts_with(preamble.substr(0, kMagic.size())), "{} is not a samebits trace", path);
  SAMEBITS_CHECK(preamble.size() == kPreambleSize, "{} is incomplete: it ends after {} bytes", path, preamble.size());
  version_ = field_at<std::uint32_t>(preamble, kMagic.size());
  SAMEBITS_CHECK(version_ != 0, "{} is damaged: it claims format version 0", path);
  SAMEBITS_CHECK(version_ <= kFormatVersion,
                 "{} has format version {}, but this samebits reads up to version {}: it needs a newer samebits", path,
                 version_, kFormatVersion);
  position_.offset = kPreambleSize;
}

void FrameReader::seek(Position position) {
  SAMEBITS_CHECK(::fseeko(file_.get(), static_cast<off_t>(position.offset), SEEK_SET) == 0, "{}", system_message());
  position_ = position;
}

std::optional<Frame> FrameReader::next() {
  std::string bytes;
  const auto read_up_to = [&](std::size_t size) {
    if (position_.offset + size > size_) return false;
    const std::size_t had = bytes.size();
    bytes.resize(size);
    return std::fread(bytes.data() + had, 1, size - had, file_.get()) == size - had;
  };
  if (!read_up_to(kPayloadAt)) return std::nullopt;
  const auto kind = field_at<FrameKind>(bytes, kKindAt);
  const auto unpacked_size = field_at<std::uint32_t>(bytes, kUnpackedSizeAt);
  const auto payload_size = field_at<std::uint32_t>(bytes, kPayloadSizeAt);
  SAMEBITS_CHECK((kind == FrameKind::Records || kind == FrameKind::Elements) && unpacked_size <= kLargestFrame &&
                     payload_size <= kLargestFrame,
                 "a frame's header is invalid");
  if (!read_up_to(kPayloadAt + payload_size)) return std::nullopt;

  const auto checksum = field_at<std::uint64_t>(bytes, 0);
  std::memcpy(bytes.data(), &position_.checksum, sizeof checksum);
  SAMEBITS_CHECK(checksum_of(bytes) == checksum, "a frame's checksum is wrong");
  position_ = {position_.offset + bytes.size(), checksum};
  bytes.erase(0, kPayloadAt);
  return Frame{kind, unpacked_size, std::move(bytes)};
}

}  // namespace samebits::trace
