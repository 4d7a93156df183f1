#pragma once

#include "samebits/backend/backend.h"

namespace samebits::reference {

// The contract made code: every composite decomposed, then plain loops, one node at a time on one thread. It uses
// neither the planner nor memory in place, so that it can judge both.
const backend::Backend& backend();

}  // namespace samebits::reference
