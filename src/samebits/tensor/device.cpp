// Copies between devices.

#include "samebits/core/check.h"
#include "samebits/tensor/tensor.h"

namespace samebits {

Tensor Tensor::to(Device device) const {
  SAMEBITS_CHECK(device == this->device(), "to: this build cannot copy to {}", to_string(device));
  return *this;
}

}  // namespace samebits
