#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "samebits/trace/frames.h"
#include "samebits/trace/limit.h"
#include "samebits/trace/records.h"
#include "samebits/trace/shard_filter.h"

struct ZSTD_DCtx_s;

namespace samebits::trace {

// A trace, or the part of it that concerns some shards.
struct Source {
  std::string path;
  std::shared_ptr<const ShardSelection> selection = {};
};

// Reads a trace's records in order, as far as they are whole and undamaged.
class Reader {
 public:
  // A kept value's elements in row-major order, and how far they have been read.
  struct ElementCursor {
    Hash hash;
    FrameReader::Position next_frame;
    std::uint64_t bytes_left = 0;
  };

  // Throws, naming the file, if it is not a trace of a known version or breaks off before its header.
  explicit Reader(const std::string& path);
  explicit Reader(const Source& source);

  const Header& header() const { return header_; }
  // The record after the last one returned, valid until the next call, or null at the end. Throws, naming
  // the file, if the records exceed the limit of limit.h.
  const Record* next();
  // Once next() has returned null: why the trace ended early, or nothing if it is whole.
  const std::string& problem() const { return problem_; }

  // These know the values that next() has passed, and may be called once it has returned null.
  bool has_elements(const Hash& hash) const { return elements_.contains(hash); }
  // Nothing if they were not kept. The caller checks their number.
  std::optional<ElementCursor> find_elements(const Hash& hash) const;
  // Appends the next piece. A constant packs ten-thousandfold, so a value is best not held whole.
  void read_elements(ElementCursor& cursor, std::string& out);
  // All of them at once. Throws if they would not fit in memory.
  std::optional<std::string> elements(const Hash& hash);

 private:
  struct DecompressorDeleter {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  bool try_read_record();
  bool read_record();
  bool read_frame_of_records();
  void unpack(std::string_view packed, std::size_t size, std::string& out);

  std::string path_;
  FrameReader file_;
  UnpackLimit limit_;
  std::unique_ptr<ZSTD_DCtx_s, DecompressorDeleter> decompressor_;
  std::string records_;
  std::string_view unread_;
  Record record_;
  Header header_;
  std::optional<ShardFilter> filter_;
  ValueId next_value_ = 1;
  bool ended_ = false;
  std::string problem_;
  std::unordered_map<Hash, ElementCursor, HashOfHash> elements_;
};

// Reads a trace through, keeping no record, and throws if it exceeds the limit. Whoever keeps records calls this first,
// and so has spent no memory on a trace that is refused.
void check_unpack_limit(const std::string& path);

}  // namespace samebits::trace
