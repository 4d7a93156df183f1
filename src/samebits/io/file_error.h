#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "samebits/core/error.h"

namespace samebits {

// The system refused to read or write a file. Python sees the OSError of its code, such as FileNotFoundError.
class FileError : public Error {
 public:
  FileError(std::string reason, std::filesystem::path path, int code)
      : Error(path.string() + ": " + reason), reason_(std::move(reason)), path_(std::move(path)), code_(code) {}

  const std::string& reason() const { return reason_; }
  const std::filesystem::path& path() const { return path_; }
  // A value of errno.
  int code() const { return code_; }

 private:
  std::string reason_;
  std::filesystem::path path_;
  int code_;
};

}  // namespace samebits
