#pragma once

// Which gradients a run still needs, so that a checkpoint holds those and no others. Not part of the public interface.
//
// A gradient that an optimizer's step has used is spent. A program may save before or after it clears such a gradient,
// so the checkpoint clears it the way the program has so far.

#include <cstdint>

#include "samebits/tensor/tensor.h"

namespace samebits {

// What the program does with a spent gradient.
enum class AfterStep : std::uint8_t {
  Dropped,  // sets it to none, as zero_grad does by default
  Zeroed,   // zero_grad(set_to_none=false)
  Kept,     // goes on with the same tensor in some other way, such as adding to it
};

struct PendingGradient {
  Tensor value;  // undefined if the run needs none
  AfterStep after_step = AfterStep::Dropped;
};

// Optimizers call it after a step, for each parameter.
void mark_gradient_spent(const Tensor& parameter);

PendingGradient pending_gradient(const Tensor& parameter);
// The value must suit Tensor::set_grad.
void restore_gradient(const Tensor& parameter, const PendingGradient& gradient);

}  // namespace samebits
