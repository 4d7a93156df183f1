#include "cuda/kernels/fixture.h"

namespace samebits::testing {
namespace {

using graph::Window;

class Products : public CudaTest {
 protected:
  NodePtr product(const Shape& sizes, Layout a = Layout::Contiguous, Layout b = Layout::Contiguous,
                  DType dtype = DType::Float32, double special_share = 0) {
    Shape left = sizes;
    Shape right(sizes.begin(), sizes.end() - 3);
    left.pop_back();
    right.push_back(left.back());
    right.push_back(sizes.back());
    return make(Op::Matmul, {input(left, dtype, a, special_share), input(right, dtype, b, special_share)});
  }
};

constexpr Layout kOrientations[] = {Layout::Contiguous, Layout::Transposed};

// Sizes are {batch..., M, K, N}. Multiples of four allow vector loads.
TEST_F(Products, FillTilesInEveryOrientation) {
  for (const Layout a : kOrientations) {
    for (const Layout b : kOrientations) {
      check({product({68, 36, 68}, a, b), product({65, 19, 3}, a, b)}, with_tile(64));
      check({a == b ? product({132, 36, 72}, a, b) : product({67, 17, 130}, a, b)}, with_tile(128));
    }
  }
}

TEST_F(Products, AddChunksInOrder) {
  for (const bool split : {false, true}) {
    for (const std::int64_t depth : {0, 1, 256, 257, 1030}) check({product({2, 3, depth, 5})}, with_tile(1, split));
    check({product({8, 530, 12}), product({8, 0, 12})}, with_tile(64, split));
  }
  check({product({68, 275, 68})}, with_tile(128));
}

TEST_F(Products, TakeAnyLayoutBatchAndSpecialValues) {
  for (const Layout layout : kLayouts) {
    check({product({2, 3, 4, 20, 5}, layout, any_of(kLayouts), DType::Float32, 0.02)});
    check({product({2, 20, 20, 16}, layout, layout, DType::Float32, 0.01)});
  }
  const NodePtr misaligned = graph::view(input({21, 32}), {20, 32}, {32, 1}, 1);
  check({make(Op::Matmul, {misaligned, graph::full({32, 20}, 0.3, DType::Float32)})});
}

TEST_F(Products, TakeEveryType) {
  for (const DType dtype : {DType::UInt8, DType::Int32, DType::Int64, DType::Float64}) {
    const auto sized = [&](const Shape& sizes) {
      return product(sizes, Layout::Contiguous, Layout::Contiguous, dtype);
    };
    check({sized({20, 36, 24}), sized({2, 300, 3})}, dtype == DType::Int64 ? kWideIndices : cuda::Tuning{});
  }
}

TEST_F(Products, RunEpilogues) {
  for (const cuda::Tuning& tuning : {with_tile(1, true), with_tile(64)}) {
    const std::int64_t rows = tuning.tile_extent == 1 ? 3 : 70;
    const std::int64_t depth = tuning.tile_extent == 1 ? 300 : 9;
    const NodePtr kept = product({rows, depth, 10});
    check({kept, kept + input({10})}, tuning);
    const NodePtr result = make(Op::Less, {product({rows, depth, 10}), input({rows, 10})});
    check({result}, tuning);
  }
}

TEST_F(Products, SplitADeepProductAndTileALargeOne) {
  const auto launches_for = [&](std::int64_t side, std::int64_t depth) {
    const NodePtr result = make(
        Op::Matmul, {graph::full({side, depth}, 1, DType::Float32), graph::full({depth, side}, 1, DType::Float32)});
    return launches_of({result});
  };
  EXPECT_EQ(launches_for(256, 8192).launches.size(), 2);
  const cuda::Launches large = launches_for(4096, 4096);
  ASSERT_EQ(large.launches.size(), 1);
  EXPECT_EQ(large.launches[0].blocks, 32 * 32);
}

TEST_F(Products, LeaveOutMaskedTermsWhateverTheyHold) {
  const NodePtr marker =
      make_input<float>({3, 2}, [](std::int64_t i) { return std::bit_cast<float>(i == 2 ? ~0U : 0U); });
  check({make(Op::MaskedChain, {marker, input({2, 2}), graph::full({3, 2}, true, DType::Bool)}, {graph::kChainChunk})});
  for (const int extent : {1, 64}) {
    const auto chain = [&](std::int64_t depth, double share, std::int64_t chunk = graph::kChainChunk) {
      return make(Op::MaskedChain,
                  {input({2, 5, depth}, DType::Float32, Layout::Transposed, share),
                   input({2, depth, 6}, DType::Float32, Layout::Contiguous, share), input({2, 5, depth}, DType::Bool)},
                  {chunk});
    };
    check({chain(0, 0), chain(7, 0.2), chain(600, 0), chain(600, 0, graph::kUnchunked)}, with_tile(extent));
  }
}

class Windows : public CudaTest {
 protected:
  static Shape slid(const Shape& images, std::int64_t channels, const Window& window, std::int64_t overhang = 0) {
    const auto size = [&](std::size_t axis) {
      return (images[2 + axis] + 2 * window.padding[axis] - window.extent(axis) + overhang) / window.stride[axis] + 1;
    };
    return {images[0], channels, size(0), size(1)};
  }

  void check_conv(const Shape& images, std::int64_t channels, const Window& window, const cuda::Tuning& tuning,
                  Layout layout = Layout::Contiguous, DType dtype = DType::Float32, double special_share = 0) {
    const Shape weight{channels, images[1] / window.groups, window.size[0], window.size[1]};
    const Shape output = slid(images, channels, window);
    const auto node = [&](Op op, const Shape& result, const Shape& first, const Shape& second) {
      return make(op, dtype, result,
                  {input(first, dtype, layout, special_share), input(second, dtype, layout, special_share)},
                  window.attrs());
    };
    check({node(Op::Conv, output, images, weight), node(Op::ConvInputGrad, images, output, weight),
           node(Op::ConvWeightGrad, weight, output, images)},
          tuning);
  }
};

TEST_F(Windows, ConvolveWithAnyWindow) {
  for (int trial = 0; trial < 12; ++trial) {
    Window window{.groups = 1 + below(2)};
    Shape images{2, window.groups * 2};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      window.size[axis] = 2 + below(2);
      window.stride[axis] = 1 + below(3);
      window.padding[axis] = below(4);
      window.dilation[axis] = 1 + below(2);
      images.push_back(window.extent(axis) + below(3));
    }
    check_conv(images, window.groups * 3, window, with_tile(1), trial % 4 == 0 ? Layout::Flipped : Layout::Contiguous,
               DType::Float32, trial % 3 == 0 ? 0.02 : 0);
  }
}

TEST_F(Windows, ConvolveInTilesAndChunks) {
  const Window padded{.size = {3, 3}, .padding = {1, 1}};
  check_conv({2, 8, 6, 6}, 5, padded, with_tile(64));
  check_conv({1, 8, 6, 12}, 8, {}, with_tile(64));
  check_conv({1, 30, 2, 3}, 29, padded, with_tile(1, true));
  check_conv({3, 2, 10, 9}, 2, padded, with_tile(1, true));
  check_conv({1, 2, 5, 5}, 2, {.size = {2, 3}, .stride = {2, 1}}, kWideIndices, Layout::Transposed, DType::Float64);
  const NodePtr conv =
      make(Op::Conv, DType::Float32, {2, 3, 6, 7}, {input({2, 2, 6, 7}), input({3, 2, 3, 3})}, padded.attrs());
  check({conv + input({3, 1, 1})}, with_tile(128));
}

TEST_F(Windows, PoolTiesSpecialValuesAndOverlaps) {
  const Window windows[] = {{.size = {2, 2}, .stride = {2, 2}},
                            {.size = {3, 3}, .stride = {1, 2}, .padding = {1, 1}},
                            {.size = {2, 3}, .stride = {3, 1}, .padding = {1, 0}, .dilation = {2, 2}}};
  for (const Window& window : windows) {
    for (const double share : {0.0, 0.3, 1.0}) {
      const DType dtype = share == 0.3 ? DType::Float64 : DType::Float32;
      const Shape images{2, 3, 7, 9};
      const Shape output = slid(images, 3, window, window.padding[0] == 0 ? 1 : 0);
      const NodePtr x = input(images, dtype, any_of(kLayouts), share);
      check({make(Op::MaxPool, dtype, output, {x}, window.attrs()),
             make(Op::MaxPoolIndex, DType::Int64, output, {x}, window.attrs()),
             make(Op::MaxPoolGrad, dtype, images, {input(output, dtype, any_of(kLayouts)), x}, window.attrs())},
            dtype == DType::Float64 ? kWideIndices : cuda::Tuning{});
    }
  }
}

}  // namespace
}  // namespace samebits::testing
