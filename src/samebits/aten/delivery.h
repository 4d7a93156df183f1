#pragma once

// Computes results straight into borrowed memory.

#include <span>
#include <vector>

#include "samebits/runtime/evaluate.h"
#include "samebits/tensor/layout.h"
#include "samebits/tensor/tensor.h"

namespace samebits::aten {

// Borrowed memory that takes a result. The layout has the dimensions in their order in memory.
struct Place {
  BufferPtr memory;
  DType dtype;
  Layout layout;
};

// What it takes to make a delivery again, with other memory.
struct Redelivery {
  runtime::Rerun rerun;
  std::vector<Place> places;
  std::vector<BufferPtr> offered;  // for each place, its memory if the plan may compute into that, or null
};

// Writes each value into the borrowed memory of its destination, which has its shape, converting to its dtype. All are
// computed from the memory as it was before, however the destinations overlap what they read. A computed NaN is stored
// as the canonical one; elements that are only moved keep their bits.
void deliver(const std::vector<Tensor>& values, const std::vector<Tensor>& destinations, Redelivery* again = nullptr);

// Copies each result of a plan to its place, unless it is there already.
void move_into_places(std::vector<BufferPtr>& results, std::span<const Place> places);

}  // namespace samebits::aten
