#pragma once

// Of the ops at one run's front, the one whose line most likely holds the slip. The first op that does not agree is
// often not it: that op may have been handed a wrong weight, a wrong layout, or a value that lacks a step.

#include "samebits/trace/values/front.h"

namespace samebits::trace {

struct Blame {
  enum class Reason : std::uint8_t {
    Result,    // the op is the first whose result does not agree
    Operand,   // it makes an operand that the other run's op does not take
    Layout,    // it lays out an operand whose elements agree
    Omission,  // the other run does more to its result before going on
    Lost,      // it loads a weight into a tensor that is overwritten before any use
    Training,  // it updates a tensor that the other run leaves as it was made
  };
  Index op = kNone;
  Reason reason = Reason::Result;
};

Blame find_blame(Agreement& agreement, Front& own, Front& others, double limit);

}  // namespace samebits::trace
