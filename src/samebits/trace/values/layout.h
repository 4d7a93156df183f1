#pragma once

// Whether an op takes elements that agree in a layout that does not.

#include <optional>
#include <vector>

#include "samebits/trace/values/agreement.h"

namespace samebits::trace {

// The operands that a matrix product or a convolution sums over, by position.
std::vector<std::size_t> factors_of(const Runs& runs, Side side, Index op);

// Numbers that stand for a factor's layout, each list in rising order. Both are empty if the elements are missing.
struct Signatures {
  // One for each row or column that the product sums over. It depends on the order within that line, but not on how the
  // lines are batched nor on which factor comes first.
  std::vector<double> lines;
  // One for each matrix of a batch of them. It depends on which lines that has.
  std::vector<double> matrices;
  double scale = 1;  // by which the factor was multiplied last; programs scale a product at different places
};
Signatures signatures_of(Agreement& agreement, Side side, Index op, std::size_t position);

// Whether the smaller factor is laid out as a part of the other is.
bool are_laid_out_alike(const Signatures& x, const Signatures& y, double limit);

// Whether a reshape from the one shape to the other only splits or merges axes.
bool only_splits_or_merges(const Shape& x, const Shape& y);

// Whether a reshape does more than split or merge axes, as one from [4, 10] to [10, 4] does. It usually stands where a
// transposition was meant.
bool reinterprets(const Runs& runs, Side side, Index op);

}  // namespace samebits::trace
