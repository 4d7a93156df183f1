#include "samebits/distributed/rank_tree.h"

#include <algorithm>
#include <array>
#include <limits>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/core/half.h"
#include "samebits/distributed/tree.h"
#include "samebits/math/lanes.h"

namespace samebits::distributed::internal {
namespace {

// Elements at a time, so that the tree's partial results stay in the first cache.
constexpr std::int64_t kRankTile = 512;

template <class T>
using Widened = std::conditional_t<Half<T>, float, T>;

template <class T>
Widened<T> load_element(T value) {
  if constexpr (Half<T>) {
    return half::widen(value);
  } else {
    return value;
  }
}

template <class T>
T store_element(Widened<T> value) {
  if constexpr (Half<T>) {
    return half::narrow<T>(value);
  } else {
    return value == value ? value : std::numeric_limits<T>::quiet_NaN();  // NOLINT(misc-redundant-expression)
  }
}

// The tree's value over `ranks` for the elements of `tile`. It lies in `room`, or in a rank's own array.
template <class T, class Join>
const Widened<T>* subtree_of_ranks(std::span<const std::byte* const> ranks, Range tile, Widened<T>* room, Join join) {
  const std::int64_t count = tile.size();
  if (ranks.size() == 1) {
    const T* const values = reinterpret_cast<const T*>(ranks[0]) + tile.first;
    if constexpr (Half<T>) {
      std::transform(values, values + count, room, load_element<T>);
      return room;
    } else {
      return values;
    }
  }
  const auto half = static_cast<std::size_t>(left_size(std::ssize(ranks)));
  std::array<Widened<T>, kRankTile> other_room;
  const Widened<T>* const left = subtree_of_ranks<T>(ranks.first(half), tile, room, join);
  const Widened<T>* const right = subtree_of_ranks<T>(ranks.subspan(half), tile, other_room.data(), join);
  for (std::int64_t k = 0; k < count; ++k) room[k] = join(left[k], right[k]);
  return room;
}

template <class T, class Join>
void reduce_tiles(std::span<const std::byte* const> ranks, T* result, std::int64_t count, bool divides, Join join) {
  const auto divisor = static_cast<Widened<T>>(ranks.size());
  std::array<Widened<T>, kRankTile> room;
  for (std::int64_t first = 0; first < count; first += kRankTile) {
    const Range tile{first, std::min(first + kRankTile, count)};
    const Widened<T>* const root = subtree_of_ranks<T>(ranks, tile, room.data(), join);
    if (divides) {
      for (std::int64_t k = 0; k < tile.size(); ++k) result[first + k] = store_element<T>(root[k] / divisor);
    } else {
      for (std::int64_t k = 0; k < tile.size(); ++k) result[first + k] = store_element<T>(root[k]);
    }
  }
}

template <class T>
void reduce_arrays(RankReduction reduction, std::span<const std::byte* const> ranks, T* result, std::int64_t count) {
  using W = Widened<T>;
  const auto run = [&](auto join) { reduce_tiles(ranks, result, count, reduction == RankReduction::Mean, join); };
  switch (reduction) {
    case RankReduction::Sum:
    case RankReduction::Mean:
      return run([](W a, W b) { return a + b; });
    case RankReduction::Product:
      return run([](W a, W b) { return a * b; });
    case RankReduction::Minimum:
      return run([](W a, W b) { return math::minimum(a, b); });
    case RankReduction::Maximum:
      return run([](W a, W b) { return math::maximum(a, b); });
  }
}

}  // namespace

void reduce_over_ranks(RankReduction reduction, DType dtype, std::span<const std::byte* const> ranks, std::byte* result,
                       std::int64_t count) {
  SAMEBITS_CHECK(is_floating(dtype) && !is_float8(dtype) && !ranks.empty(),
                 "expected floating-point arrays of one rank or more");
  const FloatEnvironmentGuard environment;
  visit_any_dtype(dtype, [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T> || Half<T>)
      reduce_arrays(reduction, ranks, reinterpret_cast<T*>(result), count);
  });
}

}  // namespace samebits::distributed::internal
