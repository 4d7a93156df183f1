#pragma once

// How the values of a compiled graph come from PyTorch's tensors, and go to new ones.

#include <vector>

#include "bridge/pytorch.h"
#include "samebits/aten/call_cache.h"

namespace samebits::python {

// The result holds PyTorch's tensor, so one that lingers in a traceback is still safe to look at.
Tensor borrow_and_hold(nb::handle tensor);

struct NewTensors {
  nb::list tensors;
  // What it takes to make them again.
  std::vector<aten::NewResult> results;
  std::vector<BufferPtr> memory;
  aten::Redelivery delivery;
};

// Computes each value into a new tensor of PyTorch's with the given strides.
NewTensors compute_into_new(const std::vector<Tensor>& values, const std::vector<Shape>& strides);

}  // namespace samebits::python
