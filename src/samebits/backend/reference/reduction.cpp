#include <algorithm>
#include <array>
#include <memory>

#include "samebits/backend/reference/evaluate.h"
#include "samebits/graph/elementwise.h"

namespace samebits::reference {
namespace {

using graph::kSumBlock;
using graph::kSumLanes;
using graph::Op;

template <Op kCombine, class T>
T fold_block(const T* x, std::int64_t count) {
  std::array<T, kSumLanes> lane{};
  lane.fill(kCombine == Op::Mul ? T{1} : T{0});
  for (std::int64_t i = 0; i < count; ++i) lane[i % kSumLanes] = graph::apply<kCombine>(lane[i % kSumLanes], x[i]);
  for (std::int64_t half = kSumLanes / 2; half > 0; half /= 2) {
    for (std::int64_t j = 0; j < half; ++j) lane[j] = graph::apply<kCombine>(lane[j], lane[j + half]);
  }
  return lane[0];
}

// Overwrites x with the blocks' results, level by level.
template <Op kCombine, class T>
T fold(T* x, std::int64_t count) {
  for (; count > kSumBlock; count = ceil_div(count, kSumBlock)) {
    for (std::int64_t start = 0; start < count; start += kSumBlock) {
      x[start / kSumBlock] = fold_block<kCombine>(x + start, std::min(kSumBlock, count - start));
    }
  }
  return fold_block<kCombine>(x, count);
}

template <bool kLargest, class T>
std::int64_t find_extreme(const T* x, std::int64_t count) {
  std::int64_t best = 0;
  for (std::int64_t i = 1; i < count; ++i) {
    if (graph::supersedes<kLargest>(x[i], x[best])) best = i;
  }
  return best;
}

template <class T>
void reduce(Op op, T* x, std::int64_t count, const ArrayRef& output, std::int64_t at) {
  if (op == Op::Sum || op == Op::Prod) {
    if constexpr (!std::is_same_v<T, bool>) {
      output.as<T>()[at] = op == Op::Sum ? fold<Op::Add>(x, count) : fold<Op::Mul>(x, count);
    }
    return;
  }
  const std::int64_t best =
      op == Op::Max || op == Op::ArgMax ? find_extreme<true>(x, count) : find_extreme<false>(x, count);
  if (op == Op::Max || op == Op::Min) {
    output.as<T>()[at] = x[best];
  } else {
    output.as<std::int64_t>()[at] = best;
  }
}

}  // namespace

void evaluate_reduction(Op op, ShapeView axes, const ArrayRef& input, const ArrayRef& output) {
  Shape reduced(input.shape.size(), 1);
  for (const std::int64_t axis : axes) reduced[axis] = input.shape[axis];
  const std::int64_t count = numel(reduced);
  visit_dtype(input.dtype, [&]<class T>(T) {
    const auto elements = std::make_unique<T[]>(static_cast<std::size_t>(count));
    std::int64_t at = 0;
    for_each_offset(output.shape, input.strides, [&](std::int64_t base) {
      T* next = elements.get();
      for_each_offset(reduced, input.strides, [&](std::int64_t offset) { *next++ = input.as<T>()[base + offset]; });
      reduce(op, elements.get(), count, output, at++);
    });
  });
}

}  // namespace samebits::reference
