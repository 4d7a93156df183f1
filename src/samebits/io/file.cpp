#include "samebits/io/file.h"

#define XXH_INLINE_ALL
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <cerrno>
#include <system_error>
#include <tuple>

#include "samebits/core/check.h"
#include "samebits/io/file_error.h"
#include "samebits/runtime/host.h"

namespace samebits::internal {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void throw_file_error(const fs::path& path, int code) {
  throw FileError(std::generic_category().message(code), path, code);
}

void check_path(const fs::path& path) {
  SAMEBITS_CHECK_AS(ValueError, path.native().find('\0') == std::string::npos,
                    "expected a path without a null character, got one after \"{}\"", path.c_str());
  if (path.empty()) throw_file_error(path, ENOENT);
}

void check_regular(const fs::path& path, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) throw_file_error(path, EISDIR);
  if (!S_ISREG(status.st_mode)) throw FileError("Expected a regular file, got a device, pipe or socket", path, EINVAL);
}

// Makes a system call that may take long, again if a signal interrupts it. Returns its result, or minus errno.
std::int64_t blocking_call(FunctionRef<std::int64_t()> call) {
  std::int64_t result = 0;
  runtime::host().run_blocking([&] {
    do result = call();
    while (result < 0 && errno == EINTR);
    if (result < 0) result = -errno;
  });
  return result;
}

// On a file system without locks, only several writers of one path at a time lose their protection.
void lock_file(const Descriptor& file) {
  blocking_call([&] { return ::flock(file.number(), LOCK_EX); });
}

bool is_name_of(const fs::path& path, const Descriptor& file) {
  struct stat named = {};
  struct stat opened = {};
  return ::lstat(path.c_str(), &named) == 0 && ::fstat(file.number(), &opened) == 0 && named.st_dev == opened.st_dev &&
         named.st_ino == opened.st_ino;
}

std::string link_to(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.number()); }

}  // namespace

Descriptor::~Descriptor() {
  if (is_open()) ::close(number_);
}

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  check_path(path_);
  // Opening a pipe would otherwise wait for its writer.
  file_ = Descriptor(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (!file_.is_open() || ::fstat(file_.number(), &status) != 0) throw_file_error(path_, errno);
  check_regular(path_, status);
  size_ = static_cast<std::uint64_t>(status.st_size);
}

void InputFile::read(std::span<std::byte> out) {
  while (!out.empty()) {
    const std::int64_t count = blocking_call([&] { return ::read(file_.number(), out.data(), out.size()); });
    if (count < 0) throw_file_error(path_, static_cast<int>(-count));
    if (count == 0) throw FileError("The file shrank while it was being read", path_, EIO);
    out = out.subspan(static_cast<std::size_t>(count));
  }
}

AtomicFile::AtomicFile(fs::path path, Staging staging) : path_(std::move(path)) {
  check_path(path_);
  struct stat old = {};
  const bool exists = ::stat(path_.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) refuse(errno);
  if (exists) check_regular(path_, old);
  if (exists && ::faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) refuse(errno);
  follow_links();
  // A hash, because the name itself may already be as long as a name can be.
  const std::string name = target_.filename().native();
  staged_path_ =
      target_.parent_path() / fmt::format(".samebits-{:016x}.partial", XXH3_64bits(name.data(), name.size()));

  open_staged(staging, exists ? old.st_mode & 0700 : 0666);
  if (exists) {
    // As far as this user may, and the file system can.
    std::ignore = ::fchown(staged_.number(), static_cast<uid_t>(-1), old.st_gid);
    std::ignore = ::fchmod(staged_.number(), old.st_mode & 0777);
    std::ignore = ::fchown(staged_.number(), old.st_uid, static_cast<gid_t>(-1));
  }
}

AtomicFile::~AtomicFile() {
  if (is_name_of(staged_path_, staged_)) ::unlink(staged_path_.c_str());
}

void AtomicFile::refuse(int code) const { throw_file_error(path_, code); }

// The last link may dangle, which std::filesystem::canonical does not allow.
void AtomicFile::follow_links() {
  constexpr int kMostLinks = 40;
  target_ = path_.has_parent_path() ? path_ : "." / path_;
  for (int links = 0; links <= kMostLinks; ++links) {
    std::error_code no_link;
    const fs::path next = fs::read_symlink(target_, no_link);
    if (no_link) return;
    target_ = target_.parent_path() / next;
  }
  refuse(ELOOP);
}

void AtomicFile::open_staged(Staging staging, unsigned mode) {
  if (staging == Staging::Unnamed) {
    remove_leftover();  // it may be taking the room that is needed now
    staged_ = Descriptor(::open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    if (staged_.is_open() && ::access(link_to(staged_).c_str(), F_OK) == 0) return lock_file(staged_);
  }
  while (true) {
    Descriptor file(::open(staged_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    if (!file.is_open()) {
      if (errno != EEXIST) refuse(errno);
      remove_leftover();
      continue;
    }
    lock_file(file);
    // Before the lock, another writer could take it for a leftover.
    if (is_name_of(staged_path_, file)) {
      staged_ = std::move(file);
      return;
    }
  }
}

void AtomicFile::name_staged() {
  const std::string link = link_to(staged_);
  while (::linkat(AT_FDCWD, link.c_str(), AT_FDCWD, staged_path_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    if (errno != EEXIST) refuse(errno);
    remove_leftover();
  }
}

// Waits for a writer that is still at work.
void AtomicFile::remove_leftover() const {
  const Descriptor file(::open(staged_path_.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file.is_open() && errno == ENOENT) return;
  if (file.is_open()) {
    lock_file(file);
    if (!is_name_of(staged_path_, file)) return;
  }
  if (::unlink(staged_path_.c_str()) != 0 && errno != ENOENT) refuse(errno);
}

void AtomicFile::append(std::span<const std::byte> bytes) {
  overwrite(size_, bytes);
  size_ += bytes.size();
}

void AtomicFile::overwrite(std::uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const std::int64_t count = blocking_call(
        [&] { return ::pwrite(staged_.number(), bytes.data(), bytes.size(), static_cast<off_t>(offset)); });
    if (count <= 0) refuse(count < 0 ? static_cast<int>(-count) : ENOSPC);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
}

void AtomicFile::commit() {
  const auto flush = [this](const Descriptor& file) {
    const std::int64_t result = blocking_call([&] { return ::fsync(file.number()); });
    if (result < 0 && result != -EINVAL) refuse(static_cast<int>(-result));
  };
  flush(staged_);
  if (!is_name_of(staged_path_, staged_)) name_staged();
  if (::rename(staged_path_.c_str(), target_.c_str()) != 0) refuse(errno);
  // A folder can be writable without being readable.
  const Descriptor folder(::open(target_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.is_open()) flush(folder);
}

}  // namespace samebits::internal
