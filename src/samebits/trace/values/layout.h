#pragma once

// Whether an op takes elements that agree in a layout that does not.

#include <optional>
#include <vector>

#include "samebits/trace/values/agreement.h"

namespace samebits::trace {

// The operands that a matrix product or a convolution sums over, by position.
std::vector<std::size_t> factors_of(const Runs& runs, Side side, Index op);

// One number for each row or column that the product sums over, in rising order. It depends on the order within that
// line, but not on how the lines are batched nor on which factor comes first. Empty if the elements are missing.
std::vector<double> line_signatures(Agreement& agreement, Side side, Index op, std::size_t position);

// Whether each of the fewer signatures is among the others.
bool share_lines(const std::vector<double>& x, const std::vector<double>& y, double limit);

// Whether a reshape does more than split or merge axes, as one from [4, 10] to [10, 4] does. It usually stands where a
// transposition was meant.
bool reinterprets(const Runs& runs, Side side, Index op);

}  // namespace samebits::trace
