#pragma once

#include "samebits/backend/backend.h"

namespace samebits::cuda {

// Runs graphs on the GPU. Arguments may be in host or GPU memory, and results are in GPU memory. The driver is not
// touched until a graph is compiled.
const backend::Backend& backend();

}  // namespace samebits::cuda
