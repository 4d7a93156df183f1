#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "samebits/aten/overloads.h"

namespace samebits::aten {

// What the schema of one form of an overload, functional, in place or with `out=`, says about its arguments.
struct Form {
  std::size_t input_count = 0;       // of the leading arguments that the overload's function may take
  std::vector<std::size_t> written;  // those that take the results, in order. With none, the results are new tensors
  std::size_t first_out = SIZE_MAX;  // from here on they are `out=` arguments, which may need resizing
  std::size_t return_count = 0;
};

// An eager kernel. It borrows the tensors' memory, applies the overload, and computes the results into their places.
class Kernel {
 public:
  Kernel(const Overload& overload, Form form) : overload_(overload), form_(std::move(form)) {}

  // Whether the call may be left to PyTorch's own kernel.
  bool is_exact(Arguments arguments, Caller& caller) const;

  // Returns the number of results, of which the caller has allocated those that are new and not None. That includes a
  // stand-in for an `out=` argument of the wrong shape, which cannot be resized while its memory may be read.
  // Throws NotCovered before anything has changed.
  std::size_t run(Arguments arguments, Caller& caller) const;

  const Form& form() const { return form_; }

 private:
  class Call;

  const Overload& overload_;
  Form form_;
};

}  // namespace samebits::aten
