#include "samebits/tensor/layout.h"

#include <algorithm>
#include <numeric>

namespace samebits {

bool Layout::overlaps_itself() const {
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] > 1 && strides[d] == 0) return numel(shape) > 0;
  }
  return false;
}

Layout Layout::permuted(const Shape& order) const {
  Layout result{{}, {}, offset};
  for (const std::int64_t d : order) {
    result.shape.push_back(shape[d]);
    result.strides.push_back(strides[d]);
  }
  return result;
}

std::optional<Layout> Layout::reshaped(const Shape& target) const {
  Layout result{target, contiguous_strides(target), offset};
  if (is_contiguous()) return result;
  // Each run of evenly spaced elements must split into whole dimensions of the target.
  Shape runs = shape;
  Shape steps = strides;
  collapse_dims(runs, steps);
  std::size_t d = target.size();
  for (std::size_t run = runs.size(); run-- > 0;) {
    std::int64_t covered = 1;
    while (d > 0 && covered < runs[run]) {
      --d;
      result.strides[d] = covered * steps[run];
      covered *= target[d];
    }
    if (covered != runs[run]) return std::nullopt;
  }
  return result;
}

Layout Layout::as_pairs() const {
  Layout pairs{shape, strides, 2 * offset};
  for (std::int64_t& stride : pairs.strides) stride *= 2;
  pairs.shape.push_back(2);
  pairs.strides.push_back(1);
  return pairs;
}

Shape Layout::memory_order() const {
  Shape order(shape.size(), 0);
  std::iota(order.begin(), order.end(), 0);
  Shape moving;
  for (const std::int64_t d : order) {
    if (shape[d] > 1) moving.push_back(d);
  }
  std::sort(moving.begin(), moving.end(),
            [&](std::int64_t a, std::int64_t b) { return strides[a] != strides[b] ? strides[a] > strides[b] : a < b; });
  const std::int64_t* next = moving.begin();
  for (std::int64_t& d : order) {
    if (shape[d] > 1) d = *next++;
  }
  return order;
}

Shape inverse_permutation(const Shape& order) {
  Shape inverse(order.size(), 0);
  for (std::size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<std::int64_t>(i);
  return inverse;
}

}  // namespace samebits
