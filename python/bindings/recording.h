#pragma once

#include <nanobind/nanobind.h>

namespace samebits::python {

// What samebits.debug.probes.samebits._probe needs of the trace layer.
void bind_recording(nanobind::module_& module);

}  // namespace samebits::python
