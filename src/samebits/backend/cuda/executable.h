#pragma once

#include <memory>

#include "samebits/backend/backend.h"
#include "samebits/backend/cuda/tuning.h"

namespace samebits::cuda {

// Plans the graph, and loads every kernel that it needs on the selected GPU, where it will always run.
std::unique_ptr<backend::Executable> make_executable(graph::Graph graph, const Tuning& tuning = {});

}  // namespace samebits::cuda
