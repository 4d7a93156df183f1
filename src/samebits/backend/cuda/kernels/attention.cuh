// What attention does between its products, as graph/composite_attention.cpp defines it, with a warp for each query.
#pragma once

#include "samebits/backend/cuda/kernels/operands.cuh"

namespace samebits::cuda::device {

// One query's row of scores. The whole warp must make it together.
template <class P>
class Query {
  using T = typename P::T;

 public:
  __forceinline__ Query(const P& p, Index row) : p_(p), row_(row), scale_(*p.scale) {
    const Index query = p.first_query + p.queries.take(row);
    reach = p.causal ? lesser(p.keys, query + 1) : p.keys;
    if constexpr (P::kGradient) {
      T size = 0;
      for (Index j = lane(); j < p.width; j += kWarpThreads) size = size + math::abs(p.gradient[row_][j]);
      if (fold_warp<Op::Add>(size) == T{0}) reach = 0;
    }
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

// The sum of `term(j)` over the keys that the query sees, in their order and in float64. Every lane gets the result.
template <class P, class Term>
__forceinline__ double sum_over_keys(const Query<P>& query, const Term& term) {
  __shared__ double terms[kBlockWarps][kWarpThreads];
  double sum = 0;
  for (Index j = lane(); j - lane() < query.reach; j += kWarpThreads) {
    terms[warp()][lane()] = query.sees(j) ? term(j) : 0.0;
    __syncwarp();
#pragma unroll
    for (int n = 0; n < kWarpThreads; ++n) sum = sum + terms[warp()][n];
    __syncwarp();
  }
  return sum;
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

  const double wide_total = sum_over_keys(query, [&](Index j) {
    const T weight = math::exp(query.score(j, weights[j]) - largest);
    weights[j] = P::kGradient ? weight : marked(true, query.dropped(j, weight));
    return static_cast<double>(weight);
  });
  const auto total = static_cast<T>(wide_total);

  if constexpr (P::kGradient) {
    T* const grads = p.grads + row * p.pitch;
    const auto mean_less = [&](T shift) {
      const auto term = [&](Index j) {
        return static_cast<double>(weights[j]) * static_cast<double>(query.dropped(j, grads[j]) - shift);
      };
      return sum_over_keys(query, term) / wide_total;
    };
    const double wide_mean = mean_less(T{0});
    const auto mean = static_cast<T>(wide_mean);
    const auto rest = static_cast<T>(std::is_same_v<T, double> ? mean_less(mean) : wide_mean - mean);
    for (Index j = lane(); j < p.keys; j += kWarpThreads) {
      const bool visible = query.sees(j);
      const T probability = visible ? weights[j] / total : T{0};
      grads[j] = marked(visible, visible ? probability * (query.dropped(j, grads[j]) - mean - rest) : T{0});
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
