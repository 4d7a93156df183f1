#pragma once

// Ops that copy elements into a new arrangement.

#include <cstdint>
#include <optional>
#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits {

Tensor cat(const std::vector<Tensor>& tensors, std::int64_t dim = 0);
Tensor stack(const std::vector<Tensor>& tensors, std::int64_t dim = 0);
Tensor repeat(const Tensor& input, const Shape& repeats);
Tensor tile(const Tensor& input, const Shape& repeats);
// `repeats` is a number, or a tensor of counts, which is evaluated at the call.
Tensor repeat_interleave(const Tensor& input, const Operand& repeats, std::optional<std::int64_t> dim = {});
Tensor flip(const Tensor& input, const Shape& dims);
Tensor roll(const Tensor& input, const Shape& shifts, const Shape& dims = {});
// A matrix from its diagonal, or the diagonal of a matrix.
Tensor diag(const Tensor& input, std::int64_t diagonal = 0);

enum class PadMode : std::uint8_t { Constant, Reflect, Replicate, Circular };
// `padding` lists (before, after) pairs from the last dimension backwards. A negative amount crops.
Tensor pad(const Tensor& input, const Shape& padding, PadMode mode = PadMode::Constant, Scalar value = 0);

}  // namespace samebits
