#pragma once

// Makes nodes. Users' mistakes are caught earlier, by the ops; what fails here is a fault in samebits.

#include <vector>

#include "samebits/core/scalar.h"
#include "samebits/graph/node.h"

namespace samebits::graph {

// A node whose dtype and shape follow from the table's rule.
//
//   elementwise          operands of one dtype (Where's first is bool) that broadcast
//   reductions           attrs: the axes, ascending; they stay, with size 1. ArgMax and ArgMin count the reduced
//                        elements in row-major order. Only Sum and Prod may reduce no elements
//   Matmul               a [batch..., M, K], b [batch..., K, N]
//   MaskedChain          a, b as for Matmul, and `keep` of bool in a's shape: fma chains from +0 over the k that are
//                        kept, added in order to +0. attrs: how many nonzero elements of `a` end a chain, which is
//                        kChainChunk or kUnchunked
//   Concat               attrs: the axis
//   Gather               x, index; attrs: the axis. Elsewhere their sizes agree. Indices are int64 and in range
//   Scatter, ScatterAdd  base, index, source in index's shape; otherwise as Gather
//   ScatterReduce        as Scatter; attrs: the axis, and Mul, Maximum or Minimum, which is applied in index order
//   Cumsum               attrs: the axis. Float32 is summed in float64
//   ArgSort              attrs: the axis, and 1 for descending. Stable, in the order of ordered_before
//   Softmax, LogSoftmax  x, over the last axis. Their gradients take (gradient, result)
//   Normalize            x, epsilon [], over the last axis; attrs: 1 to subtract the mean, 0 for RMS norm.
//                        Its gradient takes (gradient, x, epsilon)
//   Fft                  pairs [..., 2], the table that FftMatrix describes, scale []; attrs: the axis, whose length
//                        has_small_factors, and 1 for the inverse
NodePtr make(Op op, std::vector<NodePtr> operands, Attrs attrs = {});

// A node whose result is declared. `attrs` is a Window or AttentionOptions.
//
//   TopK               x -> the first indices of ArgSort, with its attrs, but with the two zeros equal
//   MatmulSum          a [T, M, K], b [T, K, N], with T > 0 and K <= kMatmulChunk -> the T products, added in order
//   Conv               x [N, C, H, W], weight [O, C / groups, KH, KW] -> [N, O, OH, OW]
//   ConvInputGrad      gradient, weight -> x's shape
//   ConvWeightGrad     gradient, x -> weight's shape
//   MaxPool            x [N, C, H, W] -> [N, C, OH, OW]. Windows may hang over the edge, but each holds an element
//   MaxPoolIndex       x -> int64 positions within H * W of each window's first maximum
//   MaxPoolGrad        gradient, x -> x's shape
//   BatchMoments       x [N, C, H, W], not empty -> [2, C] of float64: each channel's mean, and its sum of squared
//                      deviations
//   NormReluPool       x, mean, scale, bias, the last three [1, C, 1, 1] -> the 2 x 2 MaxPool of stride 2 of
//                      maximum((x - mean) * scale + bias, 0)
//   BatchNormGrad      gradient, x, and mean, scale, 1 / deviation [1, C, 1, 1] -> x's gradient in training, and then
//                      for each channel the bias's, the weight's and the sum of x's, end to end in one dimension.
//                      attrs: an AfterNorm (composite.h), N, C. Unless the first is Nothing, the ReLU's mean, scale
//                      and bias follow, as for NormReluPool
//   FftFold            pairs [..., m, 2], a factor for each bin -> [..., m + 1, 2]: the transform of 2m reals, from
//   that
//                      of the same numbers as m pairs. From m + 1 to m, the reverse
//   Attention          -> [B, H, L, Dv]
//   AttentionGrad      -> the gradients of query, key and value, each row-major, end to end in one dimension
//   AttentionMaskGrad  -> [B, H, L, S]
NodePtr make(Op op, DType dtype, Shape shape, std::vector<NodePtr> operands, Attrs attrs = {}, Args args = {});

// An evaluated node that owns `buffer`.
NodePtr input(DType dtype, Shape shape, BufferPtr buffer);
NodePtr scalar(Scalar value, DType dtype);
NodePtr full(const Shape& shape, Scalar value, DType dtype);
// Each element's row-major position, as int64.
NodePtr iota(const Shape& shape);
// Philox words: element i takes word i as int32, or words 2i (low) and 2i + 1 (high) as int64.
NodePtr random_bits(const Shape& shape, DType dtype, std::uint64_t key, std::uint64_t draw);
// From complex to real it takes the real part, but to bool it tests both.
NodePtr cast(NodePtr x, DType dtype);

// Of two parts that broadcast.
NodePtr complex_of(NodePtr real, NodePtr imaginary);
// 0 is the real part, and 1 the imaginary one.
NodePtr part_of(NodePtr z, std::int64_t part);
// The same bytes with a last dimension of 2, and the reverse.
NodePtr as_pairs(NodePtr z);
NodePtr as_complex(NodePtr pairs);

// Reads x's row-major elements at `offset + position . strides`. The offset is a run-time argument.
NodePtr view(NodePtr x, Shape shape, Shape strides, std::int64_t offset = 0);
// `base`, with `source` written where view(base, source.shape, strides, offset) reads. No two elements may overlap.
NodePtr update(NodePtr base, NodePtr source, Shape strides, std::int64_t offset);

NodePtr reshape(NodePtr x, const Shape& shape);
NodePtr permute(NodePtr x, const Shape& order);
NodePtr broadcast_to(NodePtr x, const Shape& shape);

}  // namespace samebits::graph
