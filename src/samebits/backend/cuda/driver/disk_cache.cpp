#include "samebits/backend/cuda/driver/disk_cache.h"

#define XXH_INLINE_ALL
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <vector>

#include "samebits/backend/cuda/driver/nvrtc_search.h"
#include "samebits/core/check.h"

namespace samebits::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int kCacheFormat = 1;
constexpr std::string_view kEntrySuffix = ".kernel";
constexpr std::string_view kStagedSuffix = ".kernel-staged";
constexpr std::size_t kHashDigits = 16;
constexpr std::uint32_t kDefaultMegabytes = 512;
constexpr std::chrono::hours kAbandonedAfter{1};

using KeyFields = std::array<std::string_view, 5>;
constexpr KeyFields kFieldNames{"compiler", "architecture", "options", "headers", "source"};
KeyFields fields_of(const KernelKey& key) {
  return {key.compiler, key.architecture, key.options, key.headers, key.source};
}

std::string first_line() { return fmt::format("samebits kernel {}\n", kCacheFormat); }

std::string checksum_line(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}\n", hash.high64, hash.low64);
}

std::string encode_field(std::string_view name, std::string_view bytes) {
  return fmt::format("{} {}\n{}\n", name, bytes.size(), bytes);
}

// How an entry for this key starts.
std::string encode_key(const KernelKey& key) {
  std::string bytes = first_line();
  for (std::size_t i = 0; i < kFieldNames.size(); ++i) bytes += encode_field(kFieldNames[i], fields_of(key)[i]);
  return bytes;
}

// Takes a field off the front of `rest`.
std::optional<std::string_view> decode_field(std::string_view name, std::string_view& rest) {
  const std::size_t line_end = rest.find('\n');
  if (line_end == std::string_view::npos || !rest.starts_with(fmt::format("{} ", name))) return std::nullopt;
  std::size_t size = 0;
  const auto [end, error] = std::from_chars(rest.data() + name.size() + 1, rest.data() + line_end, size);
  if (error != std::errc{} || end != rest.data() + line_end || size >= rest.size() - line_end - 1) return std::nullopt;
  const std::string_view field = rest.substr(line_end + 1, size);
  rest.remove_prefix(line_end + size + 2);
  return field;
}

struct StoredEntry {
  std::array<std::string, 5> key;
  std::string image;
};

// As much as can be read, or nothing if there is no such file. An open entry outlives its replacement or eviction.
std::optional<std::string> read_if_present(const fs::path& path, std::uintmax_t most_bytes) {
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // a pipe would wait for its writer
  if (file < 0 && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  if (file < 0) return "";
  std::string bytes;
  std::array<char, 1 << 16> part;
  for (ssize_t count = 1; count != 0 && bytes.size() <= most_bytes;) {
    count = ::read(file, part.data(), part.size());
    if (count < 0 && errno != EINTR) break;
    if (count > 0) bytes.append(part.data(), static_cast<std::size_t>(count));
  }
  ::close(file);
  return bytes;
}

// Nothing if it is damaged.
std::optional<StoredEntry> decode_entry(std::string_view bytes) {
  std::string_view rest = bytes;
  if (!rest.starts_with(first_line())) return std::nullopt;
  rest.remove_prefix(first_line().size());
  StoredEntry entry;
  for (std::size_t i = 0; i <= kFieldNames.size(); ++i) {
    const bool is_image = i == kFieldNames.size();
    const auto field = decode_field(is_image ? "image" : kFieldNames[i], rest);
    if (!field) return std::nullopt;
    (is_image ? entry.image : entry.key[i]) = *field;
  }
  if (rest != checksum_line(bytes.substr(0, bytes.size() - rest.size()))) return std::nullopt;
  return entry;
}

std::error_code last_system_error() { return {errno, std::generic_category()}; }

// There is no fsync: what a power cut tears fails its checksum.
std::error_code write_atomically(const fs::path& path, std::string_view bytes) {
  std::string staged = fmt::format("{}-XXXXXX{}", (path.parent_path() / path.stem()).native(), kStagedSuffix);
  const int file = mkostemps(staged.data(), static_cast<int>(kStagedSuffix.size()), O_CLOEXEC);
  if (file < 0) return last_system_error();
  std::error_code error;
  while (!bytes.empty() && !error) {
    const ssize_t count = ::write(file, bytes.data(), bytes.size());
    if (count >= 0) bytes.remove_prefix(static_cast<std::size_t>(count));
    if (count < 0 && errno != EINTR) error = last_system_error();
  }
  if (::close(file) != 0 && !error) error = last_system_error();
  if (!error) fs::rename(staged, path, error);
  if (error) ::unlink(staged.c_str());
  return error;
}

// The folder may hold a user's files too.
std::vector<fs::path> cache_files(const fs::path& folder, std::string_view suffix) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.ends_with(suffix) && name.find_first_not_of("0123456789abcdef") == kHashDigits) paths.push_back(*entry);
  }
  return paths;
}

}  // namespace

std::uint64_t DiskCache::default_hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

DiskCache DiskCache::from_environment() {
  std::uint32_t megabytes = kDefaultMegabytes;
  if (const char* text = std::getenv("SAMEBITS_CUDA_CACHE_MB"); text != nullptr && *text != '\0') {
    const auto [end, error] = std::from_chars(text, text + std::strlen(text), megabytes);
    SAMEBITS_CHECK_AS(ValueError, error == std::errc{} && *end == '\0',
                      "SAMEBITS_CUDA_CACHE_MB: expected a whole number of megabytes, or 0 for no cache, got '{}'",
                      text);
  }
  fs::path folder = path_from_environment("SAMEBITS_CUDA_CACHE");
  for (const auto& [variable, below] :
       {std::pair("XDG_CACHE_HOME", "samebits/cuda"), std::pair("HOME", ".cache/samebits/cuda")}) {
    if (const fs::path base = path_from_environment(variable); folder.empty() && !base.empty()) folder = base / below;
  }
  if (folder.empty() && megabytes > 0) {
    std::fputs("samebits: warning: compiled kernels are not kept, as HOME is unset. Set SAMEBITS_CUDA_CACHE\n", stderr);
    megabytes = 0;
  }
  std::error_code error;
  return {fs::absolute(folder, error), std::uintmax_t{megabytes} << 20};  // the program may change its folder
}

const DiskCache& DiskCache::shared() {
  static const auto* const cache = new DiskCache(from_environment());
  return *cache;
}

fs::path DiskCache::path_of(const KernelKey& key) const {
  return folder_ / fmt::format("{:016x}-{:016x}{}", hash_(key.source), hash_(encode_key(key)), kEntrySuffix);
}

std::optional<std::string> DiskCache::find(const KernelKey& key) const {
  if (capacity_ == 0) return std::nullopt;
  const fs::path path = path_of(key);
  const std::optional<std::string> bytes = read_if_present(path, capacity_);
  if (!bytes) return std::nullopt;
  std::optional<StoredEntry> entry = decode_entry(*bytes);
  if (!entry) {
    std::fprintf(stderr, "samebits: warning: %s is damaged or unreadable, so its kernel is compiled again\n",
                 path.c_str());
    return std::nullopt;
  }
  if (!std::equal(entry->key.begin(), entry->key.end(), fields_of(key).begin())) return std::nullopt;
  std::error_code error;
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);  // a read-only cache still serves
  return std::move(entry->image);
}

void DiskCache::insert(const KernelKey& key, std::string_view image) const {
  std::string bytes = encode_key(key) + encode_field("image", image);
  bytes += checksum_line(bytes);
  write(path_of(key), bytes);
}

fs::path DiskCache::record_path(std::string_view uuid) const {
  return folder_ / fmt::format("{:016x}.selftest", hash_(uuid));
}

bool DiskCache::has_record(std::string_view uuid, std::string_view text) const {
  return capacity_ > 0 && read_if_present(record_path(uuid), text.size()) == text;
}

void DiskCache::write_record(std::string_view uuid, std::string_view text) const { write(record_path(uuid), text); }

void DiskCache::write(const fs::path& path, std::string_view bytes) const {
  if (bytes.size() > capacity_) return;
  std::error_code error;
  fs::create_directories(folder_, error);
  if (!error) error = write_atomically(path, bytes);
  if (error) warn_of_writing(error);
}

void DiskCache::warn_of_writing(const std::error_code& error) const {
  if (warned_of_writing_.exchange(true)) return;
  std::fprintf(stderr,
               "samebits: warning: cannot write to the kernel cache %s (%s), so each run compiles its kernels again. "
               "SAMEBITS_CUDA_CACHE names another folder\n",
               folder_.c_str(), error.message().c_str());
}

void DiskCache::trim() const {
  if (capacity_ == 0) return;
  std::error_code error;  // other processes remove files too
  for (const fs::path& path : cache_files(folder_, kStagedSuffix)) {
    const fs::file_time_type written = fs::last_write_time(path, error);
    if (!error && written < fs::file_time_type::clock::now() - kAbandonedAfter) fs::remove(path, error);
  }
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  for (const fs::path& path : cache_files(folder_, kEntrySuffix))
    entries.emplace_back(fs::last_write_time(path, error), path);
  std::sort(entries.rbegin(), entries.rend());
  std::uintmax_t total = 0;
  for (const auto& [used, path] : entries) {
    const std::uintmax_t size = fs::file_size(path, error);
    if (error || (total += size) <= capacity_) continue;
    if (fs::remove(path, error); error) warn_of_writing(error);
  }
}

std::string DiskCache::explain_miss(const KernelKey& key) const {
  if (capacity_ == 0) return "the disk cache is off";
  const std::string start = fmt::format("{:016x}", hash_(key.source));
  for (const fs::path& path : cache_files(folder_, kEntrySuffix)) {
    if (!path.filename().native().starts_with(start)) continue;
    const std::optional<StoredEntry> entry = decode_entry(read_if_present(path, capacity_).value_or(""));
    if (!entry || entry->key.back() != key.source) continue;
    for (std::size_t i = 0; i < kFieldNames.size(); ++i) {
      if (entry->key[i] == fields_of(key)[i]) continue;
      if (kFieldNames[i] == "headers") return "its entry has the headers of another build of samebits";
      return fmt::format("its entry has {} '{}', not '{}'", kFieldNames[i], entry->key[i], fields_of(key)[i]);
    }
  }
  return "no entry has its source";
}

}  // namespace samebits::cuda
