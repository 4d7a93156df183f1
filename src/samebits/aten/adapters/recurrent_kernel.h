#pragma once

// The shortcuts of the overloads in recurrent.cpp, which take their arguments. They leave to the plans what is not
// float32, has too few steps to repay packing the weight, or has rows that are not runs.

#include "samebits/aten/argument.h"

namespace samebits::aten {

bool lstm_steps_by_kernel(Arguments in, Caller& caller);
bool lstm_steps_backward_by_kernel(Arguments in, Caller& caller);
bool gru_steps_by_kernel(Arguments in, Caller& caller);
bool gru_steps_backward_by_kernel(Arguments in, Caller& caller);

}  // namespace samebits::aten
