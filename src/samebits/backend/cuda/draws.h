#pragma once

#include "samebits/backend/cuda/builder.h"

namespace samebits::cuda {

bool has_draws(const plan::Program& program);

// Threads can share a Philox block only where they take neighbouring positions in step, which epilogues and reductions
// do not. So this launches the program's draws, with all that follows from them and scalars alone, and returns the rest
// of the program, which loads those results. A dropout then loads its mask. `result`, unless null, is the number of a
// value that the caller needs, and is updated.
plan::Program launch_draws(Builder& builder, const plan::Program& program, int* result = nullptr);

}  // namespace samebits::cuda
