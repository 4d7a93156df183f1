#pragma once

// Kinds of op that do the same job in two implementations of a model, in the words of every recorder.

#include <cstdint>

#include "samebits/trace/run.h"

namespace samebits::trace {

enum class Family : std::uint8_t {
  Product,
  Attention,
  Norm,
  Softmax,
  Reduction,  // which is also how a norm or a softmax that is written out begins
  Pool,
  Sum,  // with a residual, a bias or a mask
  Scale,
  Activation,
  Other,
};

Family family_of_op(const Runs& runs, Side side, Index op);

// Whether an op of the one family can stand where the other run has one of the other.
bool can_stand_for(Family x, Family y);

}  // namespace samebits::trace
