#pragma once

#include <stdexcept>
#include <string>

namespace samebits {

// The base of everything samebits throws. Python sees each class as the built-in exception of the same name, and
// this one as RuntimeError.
class Error : public std::runtime_error {
 public:
  // The message also gets the thread's debug tags.
  explicit Error(const std::string& message);
};

// An index, a label or a dimension number outside its range.
class IndexError : public Error {
 public:
  using Error::Error;
};

// An option outside its documented values.
class ValueError : public Error {
 public:
  using Error::Error;
};

// A value, or the work to compute it, does not fit in memory.
class OutOfMemoryError : public Error {
 public:
  using Error::Error;
};

}  // namespace samebits
