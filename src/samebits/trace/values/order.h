#pragma once

// How a value that agrees with one of the other run's is laid out beside that one.

#include "samebits/trace/values/agreement.h"

namespace samebits::trace {

enum class Order : std::uint8_t {
  Unknown,  // the other run lacks the value, or has it only in shapes that say nothing about this one
  Same,     // as the other run has it, in any of its rearrangements
  Turned,   // with the axes in another order that the shape shows, as with the channels last
  Twisted,  // in another order that the shape does not show, as with height and width swapped
};

Order order_of(Agreement& agreement, Side side, Index value, double limit);

}  // namespace samebits::trace
