// The elementwise part of attention, as graph/composite_attention.cpp defines it.
#pragma once

#include "samebits/backend/cuda/kernels/operands.cuh"

namespace samebits::cuda::device {

inline constexpr int kWeightsPerChunk = static_cast<int>(graph::kChainChunk);

// One head's scores, of which row i and column j are a query and a key, or with `by_key` a key and a query.
template <class P>
class Scores {
  using T = typename P::T;

 public:
  __forceinline__ Scores(const P& p, Index head) : p_(p), head_(head), scale_(*p.scale) {}

  // False beyond the edges too. The other functions take only visible places.
  __forceinline__ bool is_visible(Index i, Index j) const {
    if (i >= p_.rows || j >= p_.columns || (p_.causal && (p_.by_key ? j < i : i < j))) return false;
    if constexpr (P::kHasMask) {
      if constexpr (P::kMaskIsBool) return element(p_.mask, i, j);
      if constexpr (!P::kMaskIsBool) return element(p_.mask, i, j) != -math::kInfinity<T>;
    }
    return true;
  }

  __forceinline__ T score([[maybe_unused]] Index i, [[maybe_unused]] Index j, T product) const {
    if constexpr (P::kHasMask && !P::kMaskIsBool) return product * scale_ + element(p_.mask, i, j);
    return product * scale_;
  }

  __forceinline__ T dropped([[maybe_unused]] Index i, [[maybe_unused]] Index j, T x) const {
    if constexpr (P::kHasDropout) return element(p_.kept, i, j) ? x * *p_.kept_scale : T{0};
    return x;
  }

  template <class Operand>
  __forceinline__ auto element(const Operand& x, Index i, Index j) const {
    return x.at(x.row(head_, i), x.step(j));
  }

 private:
  const P& p_;
  Index head_;
  T scale_;
};

}  // namespace samebits::cuda::device
