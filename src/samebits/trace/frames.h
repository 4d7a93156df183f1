#pragma once

// A trace file is a preamble and then frames, each with a checksum that also covers the one before it.

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "samebits/trace/summary.h"

namespace samebits::trace {

inline constexpr std::uint32_t kFormatVersion = 2;

enum class FrameKind : std::uint8_t {
  Records = 1,   // the next part of one zstd stream, which ends on a whole record
  Elements = 2,  // a value's hash, and a zstd frame with the next piece of its elements
};

inline constexpr std::size_t kFrameHeaderSize = 17;
// No frame holds more, packed or unpacked.
inline constexpr std::size_t kLargestFrame = std::size_t{1} << 25;
// No frame of elements unpacks to more.
inline constexpr std::size_t kPieceOfElements = std::size_t{1} << 20;
// The history that the stream of records may use, as a power of two.
inline constexpr int kWindowLog = 20;

struct Frame {
  FrameKind kind = FrameKind::Records;
  std::uint32_t unpacked_size = 0;
  std::string payload;
};

class FrameWriter {
 public:
  // Throws, and leaves the file as it is, if another writer has it.
  explicit FrameWriter(const std::string& path);
  ~FrameWriter();
  FrameWriter(const FrameWriter&) = delete;
  FrameWriter& operator=(const FrameWriter&) = delete;

  void add(FrameKind kind, std::size_t unpacked_size, std::string_view payload);
  std::size_t waiting_bytes() const { return waiting_.size(); }
  // Hands what was added to the system, after which it survives the process.
  void flush();
  // Lets another writer have the file. A forked child shares the lock, so closing the file would not be enough.
  void unlock() const;

 private:
  std::string path_;
  int descriptor_;
  int process_;
  std::string waiting_;
  std::uint64_t checksum_ = 0;
};

class FrameReader {
 public:
  // Throws, naming the file, unless it starts as a trace of a known version.
  explicit FrameReader(const std::string& path);

  // Where reading goes on, and the checksum that leads there.
  struct Position {
    std::uint64_t offset = 0;
    std::uint64_t checksum = 0;
  };
  Position position() const { return position_; }
  void seek(Position position);
  std::uint32_t version() const { return version_; }
  bool at_end() const { return position_.offset == size_; }

  // Nothing if the file ends before the frame does. Throws if the frame is damaged.
  std::optional<Frame> next();

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };
  std::unique_ptr<std::FILE, Closer> file_;
  std::uint64_t size_ = 0;
  std::uint32_t version_ = 0;
  Position position_;
};

}  // namespace samebits::trace
