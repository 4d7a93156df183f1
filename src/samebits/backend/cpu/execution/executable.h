#pragma once

#include <memory>

#include "samebits/backend/backend.h"
#include "samebits/backend/cpu/instruction_set.h"
#include "samebits/plan/plan.h"

namespace samebits::cpu {

// Binds each step of the plan to the functions of `isa`.
std::unique_ptr<backend::Executable> make_executable(plan::Plan plan, const InstructionSet& isa);

}  // namespace samebits::cpu
