// The threads that share a large product.
#pragma once

#include <functional>

#include "arrays/kernels.h"

namespace samebits::arrays {

// Calls task(first, end) on ranges that together cover 0 to `count`, each starting at a multiple of `grain`.
// `work` is the number of multiply-adds, or their equivalent in time. Little work stays on the calling thread.
void share(Index count, Index grain, double work, const std::function<void(Index, Index)>& task);

inline constexpr double kWorkForOneThread = 1 << 20;

}  // namespace samebits::arrays
