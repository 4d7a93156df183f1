#include <utility>

#include "cuda/kernels/fixture.h"

namespace samebits::testing {
namespace {

class Merging : public CudaTest {
 protected:
  // Clips `count` gradients of many sizes by their joint norm, and updates as many weights in place.
  std::vector<NodePtr> clipped_updates(int count) {
    std::vector<NodePtr> gradients;
    std::vector<NodePtr> squares;
    for (int i = 0; i < count; ++i) {
      gradients.push_back(input({i == 2 || i == 5 ? 4100 + i : 300 + 7 * i}));
      squares.push_back(graph::reshape(make(Op::Sum, {gradients.back() * gradients.back()}, {0}), {1}));
    }
    const NodePtr norm = make(Op::Sqrt, {make(Op::Sum, {make(Op::Concat, squares, {0})}, {0})});
    std::vector<NodePtr> weights;
    weights.reserve(gradients.size());
    for (const NodePtr& gradient : gradients) weights.push_back(input(gradient->shape) - gradient / norm);
    return weights;
  }

  // Each layer's result is read by the next, and by a sum that nothing waits for.
  std::vector<NodePtr> layers_with_sums(int count, std::int64_t size) {
    std::vector<NodePtr> roots;
    NodePtr x = input({size});
    for (int i = 0; i < count; ++i) {
      x = make(Op::Cumsum, {x}, {0});
      roots.push_back(make(Op::Max, {x}, {0}));
    }
    return roots;
  }
};

TEST_F(Merging, UpdatesManyWeightsInTheLaunchesOfAFew) {
  EXPECT_EQ(launches_of(clipped_updates(16)).launches.size(), launches_of(clipped_updates(8)).launches.size());
  EXPECT_LE(launches_of(clipped_updates(100)).launches.size(), 16);
  check(clipped_updates(100));
  check(clipped_updates(8), kWideIndices);
}

TEST_F(Merging, ConcatenatesAnyNumberOfPiecesInOneLaunch) {
  for (const int count : {2, 21, 22, 60}) {
    std::vector<NodePtr> pieces;
    pieces.reserve(count);
    for (int i = 0; i < count; ++i)
      pieces.push_back(input({3, i == 1 ? 700 : 1 + i % 5}, DType::Float32, any_of(kLayouts)));
    const NodePtr joined = make(Op::Concat, std::move(pieces), {1});
    EXPECT_EQ(launches_of({joined}).launches.size(), 1);
    check({joined});
  }
}

TEST_F(Merging, ReadsAnInputBeforeItIsOverwritten) {
  std::vector<NodePtr> roots;
  for (int i = 0; i < 3; ++i) {
    const NodePtr x = input({200});
    roots.push_back(make(Op::Max, {x}, {0}));
    const NodePtr doubled = x + x;
    roots.insert(roots.end(), {doubled, make(Op::Cumsum, {make(Op::Cumsum, {doubled}, {0})}, {0})});
  }
  EXPECT_EQ(launches_of(roots).point_of_no_return, 1);
  check(roots);
}

TEST_F(Merging, ListsTheSlowestSourceToCompileFirst) {
  const NodePtr x = input({40, 40});
  const NodePtr product = make(Op::Matmul, {x + x, x});
  const cuda::Launches work = launches_of({product});
  ASSERT_EQ(work.launches.size(), 2);
  EXPECT_EQ(work.launches[1].source, 0);
  EXPECT_NE(work.sources[0].find("multiply_tiles"), std::string::npos);
}

TEST_F(Merging, CostsNoMoreMemoryThanItsWindow) {
  constexpr std::int64_t kSize = 256;
  constexpr std::size_t kWindow = 8 * kSize * sizeof(float);
  const std::vector<NodePtr> roots = layers_with_sums(40, kSize);
  const cuda::Launches apart = launches_of(roots, {.window_bytes = 0});
  const cuda::Launches merged = launches_of(roots, {.window_bytes = kWindow});
  EXPECT_EQ(apart.launches.size(), 80);
  EXPECT_LE(merged.launches.size(), 46);
  EXPECT_LE(merged.arena_bytes, apart.arena_bytes + kWindow);
  EXPECT_GT(launches_of(roots).arena_bytes, 4 * kWindow);
  check(roots, {.window_bytes = kWindow});
}

}  // namespace
}  // namespace samebits::testing
