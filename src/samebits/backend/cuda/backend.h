#pragma once

#include <memory>

#include "samebits/backend/backend.h"

namespace samebits::cuda {

// Runs graphs on the GPU of this index. Arguments may be in the host's memory or that GPU's, and results are in that
// GPU's. The driver is not touched until a graph is compiled.
std::unique_ptr<backend::Backend> make_backend(int gpu);

}  // namespace samebits::cuda
