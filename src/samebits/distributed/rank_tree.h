#pragma once

// The arithmetic of a reduction of torch.distributed. Not part of the public interface.

#include <cstddef>
#include <cstdint>
#include <span>

#include "samebits/core/dtype.h"

namespace samebits::distributed::internal {

enum class RankReduction : std::uint8_t { Sum, Mean, Product, Minimum, Maximum };

// Combines one array of `count` floating-point elements from each rank, in the tree of tree.h over the rank index.
// Half types are widened and rounded once, and NaNs are canonical. `result` may be one of the arrays.
void reduce_over_ranks(RankReduction reduction, DType dtype, std::span<const std::byte* const> ranks, std::byte* result,
                       std::int64_t count);

}  // namespace samebits::distributed::internal
