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
  // The blocks that work for one step of the plan.
  struct Share {
    std::size_t step;
    std::int64_t blocks;
  };

  std::size_t source = 0;
  std::int64_t blocks = 0;
  std::vector<Share> shares;  // one for each part
  Parameters parameters;
  std::size_t unused_bytes = 0;  // of a table of parts, after `parameters`
  bool is_indirect = false;      // then the kernel takes the number of parts, and the address of `parameters`
};

struct Launches {
  std::vector<Source> sources;  // all different, and those that are slowest to compile first
  std::vector<Launch> launches;
  std::vector<plan::Slot> slots;  // the plan's and then the temporaries, with their places in this arena
  std::vector<int> scalars;       // the Scalar slots that are read through pointers
  std::size_t arena_bytes = 0;
  // The first launch that may overwrite an input, or the number of launches.
  std::size_t point_of_no_return = 0;
};

plan::Plan make_plan(graph::Graph graph);
Launches make_launches(const plan::Plan& plan, const Tuning& tuning);

// What the sources include.
std::span<const Header> kernel_headers();

}  // namespace samebits::cuda
