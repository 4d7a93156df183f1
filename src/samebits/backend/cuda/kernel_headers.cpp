#include "samebits/backend/cuda/launches.h"

namespace samebits::cuda {

std::span<const Header> kernel_headers() {
  using std::string_view_literals::operator""sv;
  static constexpr Header kHeaders[] = {
#include "samebits/backend/cuda/kernel_headers.inc"  // from cmake/EmbedKernels.cmake
  };
  return kHeaders;
}

}  // namespace samebits::cuda
