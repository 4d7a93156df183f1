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
};

TEST_F(Attention, TakesEveryOption) {
  for (const double share : {0.0, 0.04}) {
    for (const bool causal : {false, true}) {
      check(nodes_of({.heads = 2, .causal = causal, .special_share = share}));
      check(nodes_of({.batches = 3, .keys = 2, .causal = causal, .mask = DType::Bool, .special_share = share}));
      check(nodes_of({.keys = 35,
                      .causal = causal,
                      .mask = DType::Float32,
                      .dropout = true,
                      .layout = causal ? Layout::Flipped : Layout::Sliced,
                      .special_share = share}));
    }
  }
  check(nodes_of({.mask = DType::Bool, .dtype = DType::Float64}), kWideIndices);
}

TEST_F(Attention, ChunksWidthsAndKeys) {
  check(nodes_of({.queries = 2, .keys = 3, .key_width = 270, .value_width = 300}), with_tile(1));
  for (const int extent : {1, 64}) {
    check(nodes_of({.queries = 2, .keys = 300}), with_tile(extent));
    check(nodes_of({.queries = 5, .keys = 600, .mask = DType::Bool}), with_tile(extent));
  }
}

TEST_F(Attention, CarriesChunksOfQueriesFromSlabToSlab) {
  for (const int extent : {1, 64}) {
    cuda::Tuning tuning = with_tile(extent);
    tuning.most_scores = 1;
    check(nodes_of({.queries = 330, .keys = 7, .causal = true}), tuning);
    check(nodes_of({.heads = 2, .queries = 600, .keys = 3, .mask = DType::Bool}), tuning);
  }
}

TEST_F(Attention, HidesQueriesWithoutAGradient) {
  const NodePtr given = nodes_of({.queries = 330, .special_share = 0.001})[1];
  std::vector<NodePtr> operands = given->operands();
  operands.back() = make_input<float>(operands.back()->shape, [](std::int64_t i) { return i % 15 < 5 ? 0 : i % 7; });
  check({make(Op::AttentionGrad, given->dtype, given->shape, operands, given->attrs)});
}

TEST_F(Attention, WorksThroughSlabsOfScores) {
  for (const int extent : {1, 64}) {
    cuda::Tuning tuning = with_tile(extent);
    tuning.most_scores = 1;
    check(nodes_of({.queries = 70, .keys = 135, .causal = true}), tuning);
    if (extent != 1) continue;
    check(nodes_of({.heads = 2, .queries = 130, .keys = 3, .mask = DType::Bool}), tuning);
    check(nodes_of({.batches = 2, .heads = 3, .queries = 30, .keys = 3, .causal = true}), tuning);
    check(nodes_of({.batches = 3, .heads = 2, .queries = 15, .keys = 3}), tuning);
  }
  check(nodes_of({.queries = 70, .keys = 66, .causal = true, .special_share = 0.005}), with_tile(64));
}

TEST_F(Attention, NeedsMemoryLinearInTheContext) {
  const auto bytes_for = [&](std::int64_t context) {
    cuda::Tuning tuning;
    tuning.most_scores = 1 << 12;
    return launches_of(nodes_of({.queries = context, .keys = context}), tuning).workspace_bytes;
  };
  EXPECT_LE(bytes_for(1024), 4 * bytes_for(256));
}

TEST_F(Attention, TakesNoKeys) { check(nodes_of({.keys = 0})); }

}  // namespace
}  // namespace samebits::testing
