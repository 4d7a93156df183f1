#pragma once

// A plan as calls of kernels, before those that can share a launch are merged.

#include <cstddef>
#include <string>
#include <vector>

#include "samebits/backend/cuda/fields.h"
#include "samebits/backend/cuda/launches.h"

namespace samebits::cuda {

// One instance of a function template of kernels/.
struct KernelText {
  std::string head;  // the source up to the end of the struct Fields
  std::string function;
  std::size_t bytes;  // of Fields
  int compile_cost;   // see KernelName
};

// Some blocks of threads, and the value of their Fields but for the first member, which the launch sets.
struct Part {
  std::int64_t blocks;
  Parameters parameters;
};

struct SlotUse {
  int slot;
  bool may_write;
};

// Work that always takes a single launch. Its parts do not depend on each other.
struct Task {
  std::size_t kernel;
  std::size_t step;
  std::vector<Part> parts;
  std::vector<SlotUse> uses;
};

struct Tasks {
  std::vector<KernelText> kernels;  // all different
  std::vector<Task> tasks;          // in the order of the plan's steps
  std::vector<plan::Slot> slots;    // the plan's, and then the steps' temporaries
};

// Reorders the tasks so that independent ones of one kernel share a launch, and lays out the arena for that order.
Launches merge_tasks(Tasks work, const Tuning& tuning);

}  // namespace samebits::cuda
