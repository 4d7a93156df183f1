// What attention does between its products, as graph/composite_attention.cpp defines it, with a warp for each query.
#pragma once

#include "samebits/backend/cuda/kernels/operands.cuh"

namespace samebits::cuda::device {

// One query's row of scores.
template <class P>
class Query {
  using T = typename P::T;

 public:
  __forceinline__ Query(const P& p, Index row) : p_(p), row_(row), scale_(*p.scale) {
    const Index query = p.first_query + p.queries.take(row);
    reach = p.causal ? lesser(p.keys, query + 1) : p.keys;
  }

  __forceinline__ bool sees(Index j) const {
    if (j >= reach) return false;
    if constexpr (P::kHasMask) {
      if constexpr (P::kMaskIsBool) return p_.mask[row_][j];
      if constexpr (!P::kMaskIsBool) return p_.mask[row_][j] != -math::kInfinity<T>;
    }
    return true;
  }

  __forceinline__ T score(Index j, T product) const {
    if constexpr (P::kHasMask && !P::kMaskIsBool) return product * scale_ + p_.mask[row_][j];
    return product * scale_;
  }

  __forceinline__ T dropped([[maybe_unused]] Index j, T x) const {
    if constexpr (P::kHasDropout) return p_.kept[row_][j] ? x * *p_.kept_scale : T{0};
    return x;
  }

  Index reach;  // it sees no key from here on

 private:
  const P& p_;
  Index row_;
  T scale_;
};

// Continues a chain with the products of the 32 lanes in order, or with kProducts off, with their `x`. Every lane gets
// the result.
template <bool kProducts, class T>
__forceinline__ T extend_chain(T chain, T x, [[maybe_unused]] T y) {
  constexpr int kPacks = kWarpThreads / kPackElements;
  __shared__ Pack<T> xs[kBlockWarps][kPacks];
  __shared__ Pack<T> ys[kBlockWarps][kPacks];
  xs[warp()][lane() / kPackElements].at[lane() % kPackElements] = x;
  if constexpr (kProducts) ys[warp()][lane() / kPackElements].at[lane() % kPackElements] = y;
  __syncwarp();
#pragma unroll
  for (int n = 0; n < kPacks; ++n) {
    const Pack<T> left = xs[warp()][n];
    const Pack<T> right = kProducts ? ys[warp()][n] : left;
#pragma unroll
    for (int e = 0; e < kPackElements; ++e) {
      chain = kProducts ? math::fma(left.at[e], right.at[e], chain) : chain + left.at[e];
    }
  }
  __syncwarp();
  return chain;
}

// Replaces `weights`, the products of queries and keys, by the first operand of the product with the values, and sets
// the row's total. With kGradient they become the probabilities, and `grads`, the products of gradients and values,
// become the gradients of the scores.
template <class P>
__forceinline__ void weigh_keys(const P& p) {
  using T = typename P::T;
  const Index row = grid_warp();
  if (row >= p.rows) return;
  const Query<P> query(p, row);
  T* const weights = p.weights + row * p.pitch;

  T largest = -math::kInfinity<T>;
#pragma unroll 4
  for (Index j = lane(); j < query.reach; j += kWarpThreads) {
    if (query.sees(j)) largest = apply<Op::Maximum>(largest, query.score(j, weights[j]));
  }
  largest = fold_warp<Op::Maximum>(largest);

  T total = 0;
  for (Index j = lane(); j - lane() < query.reach; j += kWarpThreads) {
    T weight = 0;
    if (query.sees(j)) {
      weight = math::exp(query.score(j, weights[j]) - largest);
      weights[j] = P::kGradient ? weight : marked(true, query.dropped(j, weight));
    }
    total = extend_chain<false>(total, weight, weight);
  }

  if constexpr (P::kGradient) {
    T* const grads = p.grads + row * p.pitch;
    T expected = 0;
    for (Index j = lane(); j - lane() < query.reach; j += kWarpThreads) {
      const bool visible = query.sees(j);
      const T probability = visible ? weights[j] / total : T{0};
      const T grad = visible ? query.dropped(j, grads[j]) : T{0};
      if (visible) weights[j] = probability;
      expected = extend_chain<true>(expected, probability, grad);
    }
    expected = expected + T{0};
    for (Index j = lane(); j < p.keys; j += kWarpThreads) {
      const bool visible = query.sees(j);
      const T probability = visible ? weights[j] : T{0};
      grads[j] = marked(visible, visible ? probability * (query.dropped(j, grads[j]) - expected) : T{0});
      weights[j] = marked(visible, query.dropped(j, probability));
    }
  } else {
    for (Index j = lane(); j < p.keys; j += kWarpThreads) {
      if (!query.sees(j)) weights[j] = marked(false, T{0});
    }
    if (lane() == 0) p.totals[row] = total;
  }
}

}  // namespace samebits::cuda::device
