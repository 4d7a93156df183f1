#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "samebits/trace/writer.h"

namespace samebits::python {

// Python's TraceWriter.
struct TraceWriterHandle {
  std::shared_ptr<trace::Writer> writer;
};

void bind_trace(nanobind::module_& module);

}  // namespace samebits::python
