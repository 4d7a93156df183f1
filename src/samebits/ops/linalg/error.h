#pragma once

#include "samebits/core/error.h"

namespace samebits {

// A matrix is singular, not positive-definite or not finite, where the op needs it to be otherwise.
class LinAlgError : public Error {
 public:
  using Error::Error;
};

}  // namespace samebits
