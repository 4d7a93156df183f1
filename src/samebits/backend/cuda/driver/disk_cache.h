#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace samebits::cuda {

// Everything that a compiled kernel depends on.
struct KernelKey {
  std::string_view compiler;
  std::string_view architecture;
  std::string_view options;
  std::string_view headers;  // their names and whole text
  std::string_view source;
};

// Compiled kernels, one file each, in a folder that threads and processes share without locks. A hash only names the
// file: a hit needs its checksum and its whole key to match. Trouble with the folder costs a warning, never an error.
// docs/guides/cuda.md has the format.
class DiskCache {
 public:
  using Hash = std::uint64_t (*)(std::string_view);
  static std::uint64_t default_hash(std::string_view bytes);

  // With a capacity of 0 nothing is read or written.
  DiskCache(std::filesystem::path folder, std::uintmax_t capacity_bytes, Hash hash = default_hash)
      : folder_(std::move(folder)), capacity_(capacity_bytes), hash_(hash) {}
  // As SAMEBITS_CUDA_CACHE and SAMEBITS_CUDA_CACHE_MB say.
  static DiskCache from_environment();
  // The process's, which is that. Never destroyed: other threads may still run at exit.
  static const DiskCache& shared();

  std::optional<std::string> find(const KernelKey& key) const;
  void insert(const KernelKey& key, std::string_view image) const;
  // Removes the least recently used entries that pass the capacity, and what killed writers left.
  void trim() const;

  // The folder also holds one short record for each GPU, by its UUID. They are not trimmed.
  bool has_record(std::string_view uuid, std::string_view text) const;
  void write_record(std::string_view uuid, std::string_view text) const;

  // Which part of the key differs from an entry with the same source.
  std::string explain_miss(const KernelKey& key) const;

 private:
  std::filesystem::path path_of(const KernelKey& key) const;
  std::filesystem::path record_path(std::string_view uuid) const;
  void write(const std::filesystem::path& path, std::string_view bytes) const;
  void warn_of_writing(const std::error_code& error) const;

  std::filesystem::path folder_;
  std::uintmax_t capacity_;
  Hash hash_;
  mutable std::atomic<bool> warned_of_writing_{false};
};

}  // namespace samebits::cuda
