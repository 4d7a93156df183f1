#include "samebits/data/idx.h"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string_view>
#include <system_error>
#include <vector>

#include "samebits/core/buffer.h"
#include "samebits/core/check.h"
#include "samebits/ops/shape/creation.h"

namespace samebits::utils::data {
namespace {

static_assert(std::endian::native == std::endian::little);

// What a gzipped file may unpack to. Real data sets pack about fivefold, and gzip at most a thousandfold.
constexpr std::size_t kFreeBytes = std::size_t{128} << 20;
constexpr std::size_t kBytesPerPackedByte = 100;

// zlib passes a file that is not gzipped through unchanged.
class Reader {
 public:
  explicit Reader(const std::string& path) : path_(path) {
    if (path.find('\0') != std::string::npos) refuse("the path holds a null character");
    file_.reset(gzopen(path.c_str(), "rb"));
    if (file_ == nullptr) refuse(std::generic_category().message(errno));
  }

  [[noreturn]] void refuse(std::string_view reason) const { fail<ValueError>("read_idx: {}: {}", path_, reason); }

  // A pipe has no size to compare with.
  void check_unpack_limit(std::size_t bytes) const {
    std::error_code has_no_size;
    const std::size_t packed = std::filesystem::file_size(path_, has_no_size);
    if (has_no_size || gzdirect(file_.get()) != 0 || bytes <= kFreeBytes + kBytesPerPackedByte * packed) return;
    refuse(
        fmt::format("the file would unpack to {} bytes, past the limit of {} MiB plus {} times its size; if that is "
                    "right, gunzip it first",
                    bytes, kFreeBytes >> 20, kBytesPerPackedByte));
  }

  // Memory grows with what the file really holds, whatever `size` claims. The last part is read with one byte more, in
  // the same call: only a call that runs into the end makes zlib insist on its checksum.
  std::vector<std::uint8_t> read(std::size_t size, std::string_view what, bool is_last = false) {
    constexpr std::size_t kChunk = std::size_t{1} << 20;
    std::vector<std::uint8_t> bytes;
    do {
      const std::size_t start = bytes.size(), end = start + std::min(kChunk, size - start);
      bytes.resize(end + (is_last && end == size ? 1 : 0));
      bytes.resize(start + read_some(bytes.data() + start, bytes.size() - start));
      if (bytes.size() > size) refuse("the file holds more than its header says");
      if (bytes.size() < end) {
        refuse(fmt::format("expected {} bytes of {}, but the file ends after {}", size, what, bytes.size()));
      }
    } while (bytes.size() < size);
    return bytes;
  }

 private:
  struct Close {
    void operator()(gzFile file) const { gzclose(file); }
  };

  std::size_t read_some(std::uint8_t* out, std::size_t size) {
    const int count = gzread(file_.get(), out, static_cast<unsigned>(size));
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) refuse(std::generic_category().message(errno));
    if (status != Z_OK || count < 0) refuse("the compressed data is damaged or cut short");
    return static_cast<std::size_t>(count);
  }

  std::string path_;
  std::unique_ptr<gzFile_s, Close> file_;
};

template <class Stored, class Result>
std::vector<Result> from_big_endian(std::vector<std::uint8_t> bytes) {
  std::vector<Result> values(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::uint8_t* first = bytes.data() + i * sizeof(Stored);
    std::reverse(first, first + sizeof(Stored));
    Stored value;
    std::memcpy(&value, first, sizeof(Stored));
    values[i] = value;  // NOLINT(bugprone-signed-char-misuse): the sign is meant to extend
  }
  return values;
}

template <class Stored, class Result = Stored>
Tensor read_array(Reader& reader, std::size_t rank) {
  if (rank > kMaxRank) reader.refuse(fmt::format("expected at most {} dimensions, got {}", kMaxRank, rank));
  const auto sizes = from_big_endian<std::uint32_t, std::int64_t>(reader.read(rank * sizeof(std::uint32_t), "sizes"));
  const Shape shape(sizes.begin(), sizes.end());
  std::size_t room = memory_limit() / (2 * sizeof(Result));  // the tensor is a copy
  for (const std::int64_t size : shape) room /= static_cast<std::size_t>(std::max<std::int64_t>(size, 1));
  if (room == 0) reader.refuse(fmt::format("the header's shape {} is too large for this machine", to_string(shape)));
  const auto count = static_cast<std::size_t>(numel(shape));
  reader.check_unpack_limit(count * sizeof(Result));

  std::vector<std::uint8_t> bytes = reader.read(count * sizeof(Stored), "elements", true);
  if constexpr (std::is_same_v<Stored, std::uint8_t>) {
    return tensor(bytes, shape, Device::Cpu);
  } else {
    const std::vector<Result> values = from_big_endian<Stored, Result>(std::move(bytes));
    return tensor(values, shape, Device::Cpu);
  }
}

}  // namespace

Tensor read_idx(const std::string& path) {
  Reader reader(path);
  const std::vector<std::uint8_t> header = reader.read(4, "header");
  if (header[0] != 0 || header[1] != 0) reader.refuse("not an IDX file, which starts with two zero bytes");
  const std::size_t rank = header[3];
  switch (header[2]) {
    case 0x08:
      return read_array<std::uint8_t>(reader, rank);
    case 0x09:
      return read_array<std::int8_t, std::int32_t>(reader, rank);
    case 0x0b:
      return read_array<std::int16_t, std::int32_t>(reader, rank);
    case 0x0c:
      return read_array<std::int32_t>(reader, rank);
    case 0x0d:
      return read_array<float>(reader, rank);
    case 0x0e:
      return read_array<double>(reader, rank);
    default:
      reader.refuse(fmt::format("unknown element type {:#04x}", header[2]));
  }
}

}  // namespace samebits::utils::data
