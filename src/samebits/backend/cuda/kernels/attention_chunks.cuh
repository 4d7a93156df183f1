// Attention for a few queries, as in decoding. Each query's keys are shared out among blocks:
// 1. score_keys takes kScoreTile keys to a block.
// 2. weigh_keys takes a query to a block. It finds where the chunks end, which depends on all of the query's scores.
// 3. sum_chunk takes kValueStrip columns of one chunk to a block.
// 4. add_chunks adds the chunks in order, and ends in DivideRows.
// Between them, `weights` has one number for each query and key. No hidden key or value is read.
#pragma once

#include "samebits/backend/cuda/kernels/attention.cuh"

namespace samebits::cuda::device {

// The whole block fetches the keys, a square at a time, and then one thread multiplies each.
template <class P>
__forceinline__ void score_keys(const P& p) {
  using T = typename P::T;
  static_assert(graph::kMatmulChunk % kScoreTile == 0);
  __shared__ T keys[kScoreTile][kScoreTile + 1];
  __shared__ T query[kScoreTile];
  __shared__ int is_visible[kScoreTile];
  Index row = block(p);
  const Index first_key = p.key_tiles.take(row) * kScoreTile;
  Index head = row;
  const Index i = p.queries.take(head);
  const Scores<P> scores(p, head);

  const Index j = first_key + thread();
  const bool has_key = thread() < kScoreTile && j < p.columns;
  const bool visible = has_key && scores.is_visible(i, j);
  if (thread() < kScoreTile) is_visible[thread()] = visible;
  const Index depth = __syncthreads_or(visible) != 0 ? p.depth : 0;
  T total = 0;
  T chain = 0;
#pragma unroll 1
  for (Index first = 0; first < depth; first += kScoreTile) {
    const Index steps = lesser(depth - first, Index{kScoreTile});
    if (const int step = thread() % kScoreTile; step < steps) {
      if (thread() == step) query[step] = scores.element(p.a, i, first + step);
      batched<kScoreTile * kScoreTile / kBlockThreads>(
          thread() / kScoreTile, kBlockThreads / kScoreTile, kScoreTile,
          [&](Index n) { return is_visible[n] != 0 ? scores.element(p.b, first_key + n, first + step) : T{0}; },
          [&](Index n, T element) { keys[n][step] = element; });
    }
    __syncthreads();
    if (visible) {
#pragma unroll 8
      for (Index step = 0; step < steps; ++step) chain = math::fma(query[step], keys[thread()][step], chain);
    }
    __syncthreads();
    if ((first + steps) % graph::kMatmulChunk != 0 && first + steps < depth) continue;
    total = total + chain;
    chain = 0;
  }
  if (has_key) p.weights[row * p.columns + j] = marked(visible, visible ? scores.score(i, j, total) : T{0});
}

// Every thread gets the largest of the block's values.
template <class T>
__forceinline__ T largest_in_block(T value) {
  __shared__ T by_warp[kBlockWarps];
  value = fold_warp<Op::Maximum>(value);
  if (lane() == 0) by_warp[warp()] = value;
  __syncthreads();
#pragma unroll
  for (int n = 0; n < kBlockWarps; ++n) value = apply<Op::Maximum>(value, by_warp[n]);
  return value;
}

// Replaces a query's scores by its weights, and sets its total. Chunk n then has the keys from bounds[n] up to
// bounds[n + 1], which leave out long hidden stretches at both ends.
template <class P>
__forceinline__ void weigh_keys(const P& p) {
  using T = typename P::T;
  __shared__ double terms[kBlockThreads];
  __shared__ int counts[kBlockWarps];
  const Index row = block(p);
  Index head = row;
  const Index i = p.queries.take(head);
  const Scores<P> scores(p, head);
  T* const weights = p.weights + row * p.columns;
  std::int64_t* const bounds = p.bounds + row * (p.chunks + 1);

  T largest = -math::kInfinity<T>;
#pragma unroll 4
  for (Index j = thread(); j < p.columns; j += kBlockThreads) {
    if (!is_hidden(weights[j])) largest = apply<Op::Maximum>(largest, weights[j]);
  }
  largest = largest_in_block(largest);

  double total = 0;  // in the first thread
  Index nonzero = 0;
  Index begin = 0;
  Index end = 0;
#pragma unroll 1
  for (Index first = 0; first < p.columns; first += kBlockThreads) {
    const Index j = first + thread();
    const bool visible = j < p.columns && !is_hidden(weights[j]);
    if (__syncthreads_or(visible) == 0) continue;
    if (end == 0) begin = first;
    end = lesser(first + kBlockThreads, p.columns);
    const T term = visible ? math::exp(weights[j] - largest) : T{0};
    const T weight = visible ? scores.dropped(i, j, term) : T{0};
    if (visible) weights[j] = marked(true, weight);
    terms[thread()] = term;
    const unsigned votes = __ballot_sync(kWholeWarp, weight != T{0});
    if (lane() == 0) counts[warp()] = __popc(votes);
    __syncthreads();

    Index place = nonzero + __popc(votes << (kWarpThreads - 1 - lane()));  // among the nonzero weights, from 1
#pragma unroll
    for (int n = 0; n < kBlockWarps; ++n) {
      place += n < warp() ? counts[n] : 0;
      nonzero += counts[n];
    }
    if (weight != T{0} && place % kWeightsPerChunk == 0) bounds[place / kWeightsPerChunk] = j + 1;
    if (thread() != 0) continue;
#pragma unroll 16
    for (int n = 0; n < kBlockThreads; ++n) total = total + terms[n];
  }
  for (Index n = nonzero / kWeightsPerChunk + 1 + thread(); n <= p.chunks; n += kBlockThreads) bounds[n] = end;
  if (thread() != 0) return;
  bounds[0] = begin;
  p.totals[row] = static_cast<T>(total);
}

// The whole block fetches the values, kBlockThreads keys at a time, and then one thread extends each column's chain.
template <class P>
__forceinline__ void sum_chunk(const P& p) {
  using T = typename P::T;
  __shared__ T weights[kBlockThreads];
  __shared__ T values[kBlockThreads][kValueStrip];
  Index row = block(p);
  const int own = thread() % kValueStrip;
  const Index column = p.strips.take(row) * kValueStrip + own;
  const Index chunk = p.chunks.take(row);
  const Index head = p.queries.quotient(row);
  const std::int64_t* const bounds = p.bounds + (row * (p.chunks.value + 1) + chunk);
  const auto end = static_cast<Index>(bounds[1]);
  const bool has_chain = thread() == own && column < p.width;

  T chain = 0;
#pragma unroll 1
  for (auto first = static_cast<Index>(bounds[0]); first < end; first += kBlockThreads) {
    const Index count = lesser(end - first, Index{kBlockThreads});
    const T weight = thread() < count ? p.weights[row * p.keys + first + thread()] : marked(false, T{0});
    if (__syncthreads_or(!is_hidden(weight)) == 0) continue;
    weights[thread()] = weight;
    __syncthreads();
    const auto fetch = [&](Index n) {
      return is_hidden(weights[n]) ? T{0} : p.values.at(p.values.row(head, first + n), p.values.step(column));
    };
    batched<kValueStrip>(thread() / kValueStrip, kBlockThreads / kValueStrip, column < p.width ? count : 0, fetch,
                         [&](Index n, T value) { values[n][own] = value; });
    __syncthreads();
    if (!has_chain) continue;
#pragma unroll 8
    for (Index n = 0; n < count; ++n) {
      if (!is_hidden(weights[n])) chain = math::fma(weights[n], values[n][own], chain);
    }
  }
  if (has_chain) p.sums[chunk * p.size + row * p.width + column] = chain;
}

}  // namespace samebits::cuda::device
