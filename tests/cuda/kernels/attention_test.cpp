#include <cmath>
#include <limits>
#include <optional>

#include "cuda/kernels/fixture.h"

namespace samebits::testing {
namespace {

struct AttentionCase {
  std::int64_t batches = 1;
  std::int64_t heads = 1;
  std::int64_t queries = 5;
  std::int64_t keys = 7;
  std::int64_t key_width = 4;
  std::int64_t value_width = 3;
  bool causal = false;
  std::optional<DType> mask = {};
  bool dropout = false;
  DType dtype = DType::Float32;
  Layout layout = Layout::Contiguous;
  double special_share = 0;
};

class Attention : public CudaTest {
 protected:
  // The forward node and its gradient.
  std::vector<NodePtr> nodes_of(const AttentionCase& c) {
    const auto operand = [&](std::int64_t rows, std::int64_t columns, DType dtype) {
      return input({c.batches, c.heads, rows, columns}, dtype, c.layout, c.special_share);
    };
    std::vector<NodePtr> operands{operand(c.queries, c.key_width, c.dtype), operand(c.keys, c.key_width, c.dtype),
                                  operand(c.keys, c.value_width, c.dtype), graph::scalar(0.3, c.dtype)};
    if (c.mask) operands.push_back(operand(c.queries, c.keys, *c.mask));
    if (c.dropout) {
      operands.insert(operands.end(), {operand(c.queries, c.keys, DType::Bool), graph::scalar(1.7, c.dtype)});
    }
    const graph::Attrs attrs = graph::AttentionOptions{c.causal, c.mask.has_value(), c.dropout}.attrs();
    const NodePtr forward =
        make(Op::Attention, c.dtype, {c.batches, c.heads, c.queries, c.value_width}, operands, attrs);
    operands.push_back(operand(c.queries, c.value_width, c.dtype));
    const std::int64_t size = c.batches * c.heads * ((c.queries + c.keys) * c.key_width + c.keys * c.value_width);
    return {forward, make(Op::AttentionGrad, c.dtype, {size}, operands, attrs)};
  }

  // The result both by tiles and by chunks, and the gradient.
  void check_every_way(const std::vector<NodePtr>& nodes, cuda::Tuning tuning = {}) {
    tuning.split_keys = false;
    check(nodes, tuning);
    tuning.split_keys = true;
    check({nodes[0]}, tuning);
  }

  // The same nodes with another operand at `place`.
  static std::vector<NodePtr> with_operand(std::vector<NodePtr> nodes, std::size_t place, const NodePtr& operand) {
    for (NodePtr& node : nodes) {
      std::vector<NodePtr> operands = node->operands();
      operands[place] = operand;
      node = make(node->op, node->dtype, node->shape, operands, node->attrs);
    }
    return nodes;
  }

  // Of 64 columns, on operands that take next to no memory.
  cuda::Launches launches_for(Op op, std::int64_t heads, std::int64_t queries, std::int64_t keys) {
    const auto operand = [&](std::int64_t rows) { return graph::broadcast_to(input({64}), {1, heads, rows, 64}); };
    std::vector<NodePtr> operands{operand(queries), operand(keys), operand(keys), graph::scalar(1, DType::Float32)};
    Shape shape = operands[0]->shape;
    if (op == Op::AttentionGrad) {
      operands.push_back(operand(queries));
      shape = {heads * (queries + 2 * keys) * 64};
    }
    const graph::Attrs attrs = graph::AttentionOptions{queries > 1}.attrs();
    return launches_of({make(op, DType::Float32, shape, std::move(operands), attrs)});
  }
};

TEST_F(Attention, TakesEveryOption) {
  for (const double share : {0.0, 0.04}) {
    for (const bool causal : {false, true}) {
      check_every_way(nodes_of({.heads = 2, .causal = causal, .special_share = share}));
      check_every_way(
          nodes_of({.batches = 3, .keys = 2, .causal = causal, .mask = DType::Bool, .special_share = share}));
      check_every_way(nodes_of({.keys = 35,
                                .causal = causal,
                                .mask = DType::Float32,
                                .dropout = true,
                                .layout = causal ? Layout::Flipped : Layout::Sliced,
                                .special_share = share}));
    }
  }
  check_every_way(nodes_of({.mask = DType::Bool, .dtype = DType::Float64}), kWideIndices);
}

TEST_F(Attention, TakesAnyWidth) {
  check_every_way(nodes_of({.queries = 2, .keys = 3, .key_width = 270, .value_width = 300}));
  check_every_way(nodes_of({.key_width = 64, .value_width = 65}));
  check_every_way(nodes_of({.key_width = 65, .value_width = 17, .dtype = DType::Float64}));
}

TEST_F(Attention, CrossesTiles) {
  check(nodes_of({.heads = 2, .queries = 70, .keys = 135, .causal = true}));
  check(nodes_of({.queries = 130, .keys = 66, .causal = true, .special_share = 0.005}));
  check(nodes_of({.queries = 65, .keys = 65, .dtype = DType::Float64, .layout = Layout::Transposed}));
}

TEST_F(Attention, CutsKeysAndQueriesIntoChunks) {
  for (const std::int64_t keys : {256, 257, 512}) check_every_way(nodes_of({.queries = 2, .keys = keys}));
  check_every_way(nodes_of({.heads = 2, .keys = 700, .mask = DType::Bool}));
  check_every_way(nodes_of({.queries = 2, .keys = 600, .mask = DType::Float32, .dropout = true}));
  check(nodes_of({.queries = 330, .keys = 7, .causal = true}));
  check(nodes_of({.queries = 600, .keys = 3, .mask = DType::Bool}));
}

TEST_F(Attention, SkipsHiddenStretchesAndDoesNotCountZeroWeights) {
  constexpr std::int64_t kKeys = 1400;
  const std::vector<NodePtr> nodes = nodes_of({.queries = 3, .keys = kKeys, .mask = DType::Float32});
  // The first query sees nothing, the second two stretches, and the third has weights of 0 in one of them.
  const NodePtr mask = make_input<float>({1, 1, 3, kKeys}, [](std::int64_t i) {
    const std::int64_t key = i % kKeys;
    const bool is_seen = i >= kKeys && ((key >= 260 && key < 500) || (key >= 800 && key < 1100));
    return !is_seen ? -std::numeric_limits<float>::infinity() : i >= 2 * kKeys && key > 815 ? -1e30F : 0.0F;
  });
  const std::vector<NodePtr> masked = with_operand(nodes, graph::AttentionOptions::kMask, mask);
  // A value that is not finite spoils its column even with a weight of 0, but not if it is hidden.
  const NodePtr values = make_input<float>({1, 1, kKeys, 3}, [](std::int64_t i) {
    return i == 3 * 1099 || i == 3 * 1100 + 1 ? std::numeric_limits<float>::infinity() : std::sqrt(1.0F * (i % 11));
  });
  check_every_way(masked);
  check_every_way(with_operand(masked, graph::AttentionOptions::kValue, values));
}

TEST_F(Attention, HidesQueriesWithoutAGradient) {
  const NodePtr given = nodes_of({.queries = 330, .special_share = 0.001})[1];
  std::vector<NodePtr> operands = given->operands();
  operands.back() = make_input<float>(operands.back()->shape, [](std::int64_t i) { return i % 15 < 5 ? 0 : i % 7; });
  check({make(Op::AttentionGrad, given->dtype, given->shape, operands, given->attrs)});
}

TEST_F(Attention, FillsAGpuAndStoresNoScoresAtALongContext) {
  constexpr std::int64_t kContext = 32768;
  for (const Op op : {Op::Attention, Op::AttentionGrad}) {
    const cuda::Launches work = launches_for(op, 1, kContext, kContext);
    EXPECT_EQ(work.launches.size(), op == Op::Attention ? 1 : 2);
    for (const cuda::Launch& each : work.launches) EXPECT_GE(each.blocks, 512);
    EXPECT_LE(work.arena_bytes, op == Op::Attention ? 0 : 17 * kContext);
  }
}

TEST_F(Attention, SharesKeysAndValuesAmongBlocksWhenDecoding) {
  for (const std::int64_t keys : {1024, 32768}) {
    const cuda::Launches work = launches_for(Op::Attention, 12, 1, keys);
    ASSERT_EQ(work.launches.size(), 4);
    EXPECT_GE(work.launches[0].blocks, 192 * keys / 1024);  // which reads the keys
    EXPECT_GE(work.launches[2].blocks, 192 * keys / 1024);  // and the values
  }
}

TEST_F(Attention, TakesNoKeys) { check(nodes_of({.keys = 0})); }

// Caches [2, 6, kKeys, kWidth] of float32, made from stored ones by ops that would each copy them.
class AttentionOverCaches : public Attention {
 protected:
  static constexpr std::int64_t kKeys = 70;
  static constexpr std::int64_t kWidth = 20;

  // Each head of `x` as often as makes 6, side by side as with enable_gqa.
  static NodePtr repeated(const NodePtr& x) {
    const std::int64_t heads = x->shape[1];
    const NodePtr apart = graph::reshape(x, {2, heads, 1, kKeys, kWidth});
    return graph::reshape(graph::broadcast_to(apart, {2, heads, 6 / heads, kKeys, kWidth}), {2, 6, kKeys, kWidth});
  }
  NodePtr cache(std::int64_t heads, DType dtype, Layout layout) {
    return repeated(graph::cast(input({2, heads, kKeys, kWidth}, dtype, layout, 0.001), DType::Float32));
  }

  NodePtr attend(NodePtr key, NodePtr value) {
    const std::vector<NodePtr> operands{input({2, 6, 2, kWidth}), std::move(key), std::move(value),
                                        graph::scalar(0.3, DType::Float32), input({2, 6, 2, kKeys}, DType::Bool)};
    return make(Op::Attention, DType::Float32, operands[0]->shape, operands,
                graph::AttentionOptions{.has_mask = true}.attrs());
  }
  // Returns how many steps come before the attention. It lets go of both operands, which a plan would otherwise store.
  std::size_t check_and_count_copies(NodePtr key, NodePtr value) {
    const NodePtr node = attend(std::move(key), std::move(value));
    const std::size_t steps = cuda::make_plan(graph_of(graph::capture({&node, 1}))).steps.size();
    check_every_way({node});
    return steps - 1;
  }
};

TEST_F(AttentionOverCaches, ReadsHalfTypesAndSharedHeadsAsTheyAreStored) {
  for (const Layout layout : kLayouts) {
    EXPECT_EQ(check_and_count_copies(cache(2, DType::Float16, layout), cache(3, DType::BFloat16, layout)), 0);
  }
  EXPECT_EQ(
      check_and_count_copies(cache(6, DType::BFloat16, Layout::Contiguous), cache(1, DType::Float32, Layout::Sliced)),
      0);
}

TEST_F(AttentionOverCaches, ReadsOneLayerOfACacheThatHasItsHeadsInside) {
  constexpr std::int64_t kLayer = 2 * kKeys * 3 * kWidth;
  const NodePtr layers = input({3, kLayer}, DType::Float16);
  const auto layer = [&](std::int64_t offset) {
    const NodePtr stored = graph::view(layers, {2, kKeys, 3, kWidth}, {kLayer / 2, 3 * kWidth, kWidth, 1}, offset);
    return repeated(graph::permute(graph::cast(stored, DType::Float32), {0, 2, 1, 3}));
  };
  // The second is not aligned for packs.
  EXPECT_EQ(check_and_count_copies(layer(kLayer), layer(kLayer + 2)), 0);
}

TEST_F(AttentionOverCaches, CopiesWhatNoStridesDescribe) {
  const auto reshaped = [&](const Shape& stored) {
    const NodePtr widened = graph::cast(input(stored, DType::BFloat16, Layout::Sliced), DType::Float32);
    return repeated(graph::reshape(widened, {2, 3, kKeys, kWidth}));
  };
  // Keys that run along two dimensions, and batches that end within one.
  EXPECT_EQ(check_and_count_copies(reshaped({6, 7, kKeys / 7, kWidth}), reshaped({3, 2, kKeys, kWidth})), 2);
  // A part of a strided view, which would need the sum of two offsets.
  const Shape longer{2, 6, kKeys + 1, kWidth};
  const auto part_of = [&](Layout layout) {
    return graph::view(input(longer, DType::Float32, layout), {2, 6, kKeys, kWidth}, contiguous_strides(longer),
                       kWidth);
  };
  EXPECT_EQ(check_and_count_copies(part_of(Layout::Flipped), part_of(Layout::Contiguous)), 1);
}

}  // namespace
}  // namespace samebits::testing
