#pragma once

// A plan as kernel sources and launches. Nothing here needs a GPU.

#include <cstddef>
#include <vector>

#include "samebits/backend/cuda/driver/gpu.h"
#include "samebits/backend/cuda/fields.h"
#include "samebits/backend/cuda/tuning.h"
#include "samebits/plan/plan.h"

namespace samebits::cuda {

// Larger parameters lie in GPU memory, and their kernel takes only a pointer to them.
inline constexpr std::size_t kMostParameterBytes = 4096;

struct Launch {
  std::size_t source;
  std::int64_t blocks;
  Parameters parameters;

  bool is_indirect() const { return parameters.bytes() > kMostParameterBytes; }
};

struct Launches {
  std::vector<Source> sources;  // all different
  std::vector<Launch> launches;
  std::vector<std::size_t> step_starts;  // each step's first launch, and then the number of launches
  std::vector<int> scalars;              // the Scalar slots that are read through pointers
  std::size_t workspace_bytes = 0;
};

plan::Plan make_plan(graph::Graph graph);
Launches make_launches(const plan::Plan& plan, const Tuning& tuning);

// What the sources include.
std::span<const Header> kernel_headers();

}  // namespace samebits::cuda
