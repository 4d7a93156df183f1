#pragma once

// What the losses share.

#include <string_view>

#include "samebits/ops/nn/loss.h"
#include "samebits/ops/table/value.h"

namespace samebits::internal {

// In float64, rounded once.
Tensor reduced_loss(const Tensor& losses, Reduction reduction);
std::string_view name_of(Reduction reduction);

// The CTC loss of each sequence, which may be infinite. `zero_infinity` then makes its gradient 0.
Tensor ctc_losses(const Tensor& log_probs, const Tensor& targets, const Shape& input_lengths,
                  const Shape& target_lengths, std::int64_t blank, bool zero_infinity);

}  // namespace samebits::internal

namespace samebits::table {

// A name from Python, or a number from ATen.
SAMEBITS_UNBOX(Reduction, Type::Text);

}  // namespace samebits::table
