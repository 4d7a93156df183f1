#include "samebits/ops/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "samebits/core/buffer.h"
#include "samebits/core/check.h"
#include "samebits/tensor/gate.h"

namespace samebits {

std::string digest(const std::vector<Tensor>& tensors) {
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_128bits_reset(&state);
  for (const Tensor& tensor : tensors) {
    check_fits_memory("digest", tensor.dtype(), tensor.shape());
    const std::string header = std::string(to_string(tensor.dtype())) + to_string(tensor.shape());
    XXH3_128bits_update(&state, header.data(), header.size());
    const Buffer elements(static_cast<std::size_t>(tensor.numel()) * size_of(tensor.dtype()));
    tensor.copy_to({elements.data(), elements.size()});
    XXH3_128bits_update(&state, elements.data(), elements.size());
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace samebits
