#pragma once

// Reading a file, and replacing one whole. Failures are FileErrors. Not part of the public interface.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <utility>

namespace samebits::internal {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }

 private:
  int number_;
};

// A regular file, read from start to end.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  std::uint64_t size() const { return size_; }
  // Fills all of `out`.
  void read(std::span<std::byte> out);

 private:
  std::filesystem::path path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
};

// New contents for `path`, which holds either the old or all of the new, whatever happens to the process or the power.
// As with a plain write, symbolic links are followed, permissions stay, and a read-only file is refused.
//
// The contents are staged in a file without a name, so that a killed process leaves nothing. They get a hidden name
// just before the rename, or from the start where the file system lacks O_TMPFILE. That name follows from the path and
// its writer holds a lock, so the next writer can tell a leftover from work in progress, and removes it.
class AtomicFile {
 public:
  enum class Staging : std::uint8_t { Unnamed, Named };

  explicit AtomicFile(std::filesystem::path path, Staging staging = Staging::Unnamed);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  // Without a commit, it leaves no trace.
  ~AtomicFile();

  void append(std::span<const std::byte> bytes);
  void overwrite(std::uint64_t offset, std::span<const std::byte> bytes);
  // On return the contents, and the folder's entry for them, are on the disk.
  void commit();

 private:
  [[noreturn]] void refuse(int code) const;
  void follow_links();
  void open_staged(Staging staging, unsigned mode);
  void name_staged();
  void remove_leftover() const;

  std::filesystem::path path_;
  std::filesystem::path target_;  // after symbolic links
  std::filesystem::path staged_path_;
  Descriptor staged_;
  std::uint64_t size_ = 0;
};

}  // namespace samebits::internal
