#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits::python {

// Writes each value into the borrowed memory of its destination, which has its shape, converting to its dtype. All are
// computed from the memory as it was before, however the destinations overlap what they read. A computed NaN is stored
// as the canonical one; elements that are only moved keep their bits.
void deliver(const std::vector<Tensor>& values, const std::vector<Tensor>& destinations);

void bind_bridge(nanobind::module_& module);
void bind_bridge_replay(nanobind::module_& module);

}  // namespace samebits::python
