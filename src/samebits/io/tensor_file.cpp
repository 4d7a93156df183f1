#include "samebits/io/tensor_file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <string_view>

#include "samebits/core/buffer.h"
#include "samebits/core/check.h"
#include "samebits/io/header.h"
#include "samebits/ops/shape/creation.h"

namespace samebits::internal {
namespace {

constexpr std::string_view kChecksumPrefix = R"({"__metadata__":{"samebits.checksum":")";
constexpr std::size_t kChecksumOffset = sizeof(std::uint64_t) + kChecksumPrefix.size();
constexpr std::size_t kChecksumDigits = 32;

// Does nothing for a file without a checksum. It hashes the header as samebits writes it, so that a program which only
// puts the keys in another order leaves the file valid.
class FileChecksum {
 public:
  explicit FileChecksum(const Header& header) : present_(header.metadata.contains(kChecksumKey)) {
    XXH3_INITSTATE(&state_);
    XXH3_128bits_reset(&state_);
    if (!present_) return;
    Header blank{{}, header.entries, header.metadata};
    blank.metadata[kChecksumKey].assign(kChecksumDigits, '0');
    const std::string bytes = canonical_bytes(blank);
    add(std::as_bytes(std::span(bytes)));
  }

  bool present() const { return present_; }
  void add(std::span<const std::byte> bytes) {
    if (present_ && !bytes.empty()) XXH3_128bits_update(&state_, bytes.data(), bytes.size());
  }
  std::string digits() const {
    const XXH128_hash_t hash = XXH3_128bits_digest(&state_);
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
  }

 private:
  XXH3_state_t state_;
  bool present_;
};

}  // namespace

void write_tensor_file(const nn::NamedTensors& tensors, const std::filesystem::path& path, Metadata metadata,
                       bool with_checksum) {
  if (with_checksum) metadata[kChecksumKey].assign(kChecksumDigits, '0');
  const Header header = make_header(tensors, metadata);
  const std::map<std::string, Tensor> by_name(tensors.begin(), tensors.end());
  FileChecksum checksum(header);
  AtomicFile file(path);
  file.append(std::as_bytes(std::span(header.bytes)));
  for (const Header::Entry& entry : header.entries) {
    const Buffer buffer(entry.end - entry.begin);
    const std::span bytes(buffer.data(), buffer.size());
    by_name.at(entry.name).copy_to(bytes);
    checksum.add(bytes);
    file.append(bytes);
  }
  if (checksum.present()) {
    const std::string digits = checksum.digits();
    file.overwrite(kChecksumOffset, std::as_bytes(std::span(digits)));
  }
  file.commit();
}

TensorFile read_tensor_file(const std::filesystem::path& path) {
  InputFile file(path);
  Header header = read_header(file);
  SAMEBITS_CHECK_AS(OutOfMemoryError, file.size() <= memory_limit(), "the file has {} bytes, and the memory only {}",
                    file.size(), memory_limit());
  FileChecksum checksum(header);
  TensorFile contents{{}, std::move(header.metadata), checksum.present()};
  for (const Header::Entry& entry : header.entries) {
    const Buffer buffer(entry.end - entry.begin);
    const std::span bytes(buffer.data(), buffer.size());
    file.read(bytes);
    checksum.add(bytes);
    contents.tensors.emplace(entry.name, from_bytes(bytes, entry.shape, entry.dtype));
  }
  SAMEBITS_CHECK_AS(ValueError, !checksum.present() || checksum.digits() == contents.metadata.at(kChecksumKey),
                    "the file is damaged: its contents do not match its checksum. A program that changes them on "
                    "purpose must leave out the metadata samebits.checksum");
  return contents;
}

}  // namespace samebits::internal
