#pragma once

// The parts of bind_training.

#include "bindings.h"

namespace samebits::python {

using Guarded = nb::call_guard<ModeGuard>;

void bind_optim(nb::module_& module);
void bind_loading(nb::module_& module);
void bind_storage(nb::module_& module);
void bind_files(nb::module_& module);
void bind_distributed(nb::module_& module);

}  // namespace samebits::python
