#include "samebits/plan/arena.h"

#include "samebits/plan/passes.h"

namespace samebits::plan {

void lay_out_arena(Plan& plan) {
  plan.arena_bytes = place_slots(plan.slots, plan.steps, [](const Step& step, const auto& visit) {
    if (step.call) {
      for (const Access& input : step.call->inputs) visit(input.slot);
      visit(step.call->output.slot);
    }
    if (step.program) {
      for (const Access& load : step.program->loads) visit(load.slot);
      for (const Instruction& instruction : step.program->code) {
        if (instruction.store >= 0) visit(instruction.store);
      }
    }
    if (step.reduction) visit(step.reduction->output);
  });
}

}  // namespace samebits::plan
