#pragma once

// What a fused op computes on the way to its result, such as a layer norm's variance. A program that writes the op out
// has these values, so with them a slip inside it can be put on one line. They are computed in float64 from the
// recorded operands, and only ever compared.

#include <vector>

#include "samebits/trace/values/agreement.h"

namespace samebits::trace {

// Empty for other ops, and where the trace lacks an operand's elements.
std::vector<Grid> inner_values(Agreement& agreement, Side side, Index op);

// A mask in each usual convention: true where kept, true where hidden, and 0 or -inf.
std::vector<Grid> forms_of_mask(const Grid& mask);

}  // namespace samebits::trace
