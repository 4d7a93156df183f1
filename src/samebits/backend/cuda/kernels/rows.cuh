// Softmax, normalisation and their gradients, as graph/composite_rows.cpp defines them, with a warp for each row of at
// most kSumBlock elements. Later passes find the row in the cache.
#pragma once

#include "samebits/backend/cuda/kernels/program.cuh"

namespace samebits::cuda::device {

template <Op kCombine, class T, class Term>
__forceinline__ T fold_row(Index width, T identity, const Term& term) {
  T partial = identity;
#pragma unroll 4
  for (Index j = lane(); j < width; j += kWarpThreads) partial = apply<kCombine>(partial, term(j));
  return fold_warp<kCombine>(partial);
}

template <class P, class Element>
__forceinline__ void finish_row(const P& p, Index row, const Element& element) {
  constexpr int kBatch = decltype(p.program)::kBatch;
  struct Loaded {
    decltype(p.program.load(0)) operands;
    typename P::T given;
  };
#pragma unroll 1
  for (Index first = lane(); first < p.width; first += kWarpThreads * kBatch) {
    batched<kBatch>(
        first, kWarpThreads, p.width,
        [&](Index j) {
          return Loaded{p.program.load(row * p.width + j), element(j)};
        },
        [&](Index, const Loaded& loaded) { p.program.finish(loaded.operands, loaded.given); });
  }
}

// For the softmax gradients, `x` is the forward result.
template <class P>
__forceinline__ void transform_rows(const P& p) {
  using T = typename P::T;
  const Index row = grid_warp(p);
  if (row >= p.rows) return;
  const Line<T> x = p.x[row];
  const auto sum = [&](const auto& term) { return fold_row<Op::Add>(p.width, T{0}, term); };

  if constexpr (P::kOp == Op::Softmax || P::kOp == Op::LogSoftmax) {
    const T largest = fold_row<Op::Maximum>(p.width, -math::kInfinity<T>, [&](Index j) { return x[j]; });
    const T total = sum([&](Index j) { return math::exp(x[j] - largest); });
    if constexpr (P::kOp == Op::Softmax) {
      finish_row(p, row, [&](Index j) { return math::exp(x[j] - largest) / total; });
    } else {
      const T logarithm = math::log(total);
      finish_row(p, row, [&](Index j) { return (x[j] - largest) - logarithm; });
    }
  } else if constexpr (P::kOp == Op::SoftmaxGrad) {
    const Line<T> gradient = p.gradient[row];
    const T total = sum([&](Index j) { return gradient[j] * x[j]; });
    finish_row(p, row, [&](Index j) { return x[j] * (gradient[j] - total); });
  } else if constexpr (P::kOp == Op::LogSoftmaxGrad) {
    const Line<T> gradient = p.gradient[row];
    const T total = sum([&](Index j) { return gradient[j]; });
    finish_row(p, row, [&](Index j) { return gradient[j] - math::exp(x[j]) * total; });
  } else {
    const auto mean = [&](const auto& term) { return sum(term) / static_cast<T>(p.width); };
    // Without centring these are +0, and subtracting that changes no bit.
    const auto center_of = [&](const auto& term) { return p.centered ? mean(term) : T{0}; };
    const T share = T{1} / static_cast<T>(p.width);
    const T estimate = p.centered ? sum([&](Index j) { return x[j] * share; }) : T{0};
    const T correction = center_of([&](Index j) { return x[j] - estimate; });
    const auto deviation = [&](Index j) { return (x[j] - estimate) - correction; };
    const T scale = T{1} / math::sqrt(mean([&](Index j) { return deviation(j) * deviation(j); }) + *p.epsilon);
    const auto normalized = [&](Index j) { return deviation(j) * scale; };
    if constexpr (P::kOp == Op::Normalize) {
      finish_row(p, row, normalized);
    } else {
      const Line<T> gradient = p.gradient[row];
      const T gradient_center = center_of([&](Index j) { return gradient[j]; });
      const T along = mean([&](Index j) { return gradient[j] * normalized(j); });
      finish_row(p, row, [&](Index j) { return ((gradient[j] - gradient_center) - normalized(j) * along) * scale; });
    }
  }
}

}  // namespace samebits::cuda::device
