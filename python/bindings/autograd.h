#pragma once

// The parts of bind_autograd.

namespace samebits::python {

class Registry;

void bind_autograd_function(Registry& registry);
void bind_autograd_hooks(Registry& registry);
void bind_autograd_transforms(Registry& registry);

}  // namespace samebits::python
