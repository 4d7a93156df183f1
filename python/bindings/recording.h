#pragma once

#include <nanobind/nanobind.h>

namespace samebits::python {

// What samebits._trace_probe needs of the trace layer.
void bind_recording(nanobind::module_& module);

}  // namespace samebits::python
