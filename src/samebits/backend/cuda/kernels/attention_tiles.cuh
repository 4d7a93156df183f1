// Attention and its gradient, without storing the scores. A block takes kScoreTile rows of a head's scores, and goes
// through their columns a tile at a time, once for each sum that needs the one before. It computes each tile anew, and
// skips those that are wholly hidden.
#pragma once

#include "samebits/backend/cuda/kernels/attention.cuh"
#include "samebits/backend/cuda/kernels/tile.cuh"

namespace samebits::cuda::device {

static_assert(kScoreTile == kStripe);
inline constexpr int kTilePitch = kPitch<kScoreTile>;
inline constexpr int kSlicePacks = kSliceDepth * kTilePitch;

template <class T>
using Tile = Sums<T, kScoreTile>;

// Whatever writes it first waits at a barrier for its last readers.
template <class T>
union TileMemory {
  Pack<T> slices[2][kSlicePacks];
  struct {
    Pack<T> weights[kScoreTile * kTilePitch];
    Pack<T> slice[kSlicePacks];
  } chains;
  double terms[kScoreTile][kScoreTile + 1];  // by column and row
};

// The block's way along its rows. A thread has the elements (i, j) of each tile, for i and j below kPackElements.
// All threads must make each call together.
template <class P>
class Sweep {
  using T = typename P::T;

 public:
  // `number` counts tiles of rows over all heads.
  __forceinline__ Sweep(const P& p, Index number, TileMemory<T>& shared)
      : head(p.row_tiles.quotient(number)), scores(p, head), memory(shared), p_(p) {
    // Under a causal mask, the tiles with the most work then start first.
    const Index tile = number - head * p.row_tiles.value;
    first_row = (p.by_key ? tile : p.row_tiles.value - 1 - tile) * kScoreTile;
  }

  __forceinline__ Index row(int i) const { return first_row + Tile<T>::spread(place_row(), i); }
  __forceinline__ Index column(int j) const { return first_column + Tile<T>::spread(place_column(), j); }
  __forceinline__ bool is_visible(int i, int j) const { return (visible_ >> (i * kPackElements + j) & 1) != 0; }

  // Calls `visit` at each tile with a visible element, with the scores before they are scaled.
  template <class Visit>
  __forceinline__ void for_each_tile(const Visit& visit) {
    const Index end = p_.causal && !p_.by_key ? lesser(p_.columns, first_row + kScoreTile) : p_.columns;
#pragma unroll 1
    for (first_column = p_.causal && p_.by_key ? first_row : 0; first_column < end; first_column += kScoreTile) {
      visible_ = 0;
#pragma unroll 4
      for (int n = 0; n < kPackElements * kPackElements; ++n) {
        if (scores.is_visible(row(n / kPackElements), column(n % kPackElements))) visible_ |= 1U << n;
      }
      if (__syncthreads_or(visible_ != 0) != 0) visit(multiply(p_.a, p_.b, p_.depth));
    }
  }

  // The present tile of the products of a's rows and b's.
  template <class Operand, class Other>
  __forceinline__ Tile<T> multiply(const Operand& a, const Other& b, Index depth) const {
    SliceLoader<T, kScoreTile, Operand> a_loader(a, head, first_row, p_.rows);
    SliceLoader<T, kScoreTile, Other> b_loader(b, head, first_column, p_.columns);
    Tile<T> chains;
    Tile<T> totals;
#pragma unroll 1
    for (Index k = 0; k < depth; k += kSliceDepth) {
      a_loader.fetch(k, depth);
      b_loader.fetch(k, depth);
      __syncthreads();
      a_loader.store(memory.slices[0]);
      b_loader.store(memory.slices[1]);
      __syncthreads();
#pragma unroll 4
      for (int step = 0; step < kSlicePacks; step += kTilePitch) {
        Fragment<T, kScoreTile> fragment;
        fragment.read(memory.slices[0] + step + place_row(), memory.slices[1] + step + place_column());
        chains.add_products(fragment);
      }
      if ((k + kSliceDepth) % graph::kMatmulChunk == 0 || k + kSliceDepth >= depth) totals.absorb(chains);
    }
    return totals;
  }

  // Keeps in `largest` the largest score that this thread has met in each of its rows.
  __forceinline__ void raise(Pack<T>& largest, const Tile<T>& products) const {
    Tile<T>::for_each([&](int i, int j) {
      if (!is_visible(i, j)) return;
      largest.at[i] = apply<Op::Maximum>(largest.at[i], scores.score(row(i), column(j), products.at[i][j]));
    });
  }

  // The largest of what the threads of each row hold.
  __forceinline__ void share_largest(Pack<T>& largest) const {
    Pack<T>* const by_place = memory.slices[0] + place_row();
    __syncthreads();
    by_place[place_column() * kTilePitch] = largest;
    __syncthreads();
#pragma unroll 1
    for (int place = 0; place < kSideThreads; ++place) {
      const Pack<T> other = by_place[place * kTilePitch];
#pragma unroll
      for (int i = 0; i < kPackElements; ++i) largest.at[i] = apply<Op::Maximum>(largest.at[i], other.at[i]);
    }
  }

  // exp(score - largest) where it is visible.
  __forceinline__ Tile<T> weigh(Tile<T> products, const Pack<T>& largest) const {
    Tile<T>::for_each([&](int i, int j) {
      T& x = products.at[i][j];
      x = math::exp((is_visible(i, j) ? scores.score(row(i), column(j), x) : T{0}) - largest.at[i]);
    });
    return products;
  }

  // Adds the tile's visible terms of row n, in order, to the `total` of thread n.
  template <class Term>
  __forceinline__ void add_terms(double& total, const Term& term) const {
    __syncthreads();
    Tile<T>::for_each([&](int i, int j) {
      memory.terms[column(j) - first_column][row(i) - first_row] = is_visible(i, j) ? term(i, j) : 0.0;
    });
    __syncthreads();
    if (thread() >= kScoreTile) return;
#pragma unroll 8
    for (int n = 0; n < kScoreTile; ++n) total = total + memory.terms[n][thread()];
  }

  // For each of this thread's rows n, the `value` of thread n.
  __forceinline__ Pack<T> from_row_threads(T value) const {
    __syncthreads();
    if (thread() < kScoreTile) memory.slices[0][thread() / kPackElements].at[thread() % kPackElements] = value;
    __syncthreads();
    return memory.slices[0][place_row()];
  }

  const Index head;
  const Scores<P> scores;
  TileMemory<T>& memory;
  Index first_row = 0;
  Index first_column = 0;

 private:
  const P& p_;
  unsigned visible_ = 0;
};

// For each row of a sweep, the chunked sum of its weights times the rows of `summed`, over kStripes tiles of the width.
template <class P>
class RowSums {
  using T = typename P::T;

 public:
  __forceinline__ RowSums(const P& p, const Sweep<P>& sweep, Index slab)
      : p_(p), sweep_(sweep), first_(slab * (P::kStripes * kScoreTile)) {}

  // `weight(i, j)` gives the present tile's, marked.
  template <class Weight>
  __forceinline__ void add(const Weight& weight) {
    auto& memory = sweep_.memory.chains;
    __syncthreads();
    Tile<T>::for_each([&](int i, int j) {
      memory.weights[(sweep_.column(j) - sweep_.first_column) * kTilePitch + place_row()].at[i] = weight(i, j);
    });
    const Index count = lesser(p_.columns - sweep_.first_column, Index{kScoreTile});
#pragma unroll
    for (int s = 0; s < P::kStripes; ++s) {
      if (first_ + s * kScoreTile >= p_.width) break;
      SliceLoader<T, kScoreTile, decltype(p_.summed)> loader(p_.summed, sweep_.head, first_ + s * kScoreTile, p_.width);
#pragma unroll 1
      for (Index k = 0; k < count; k += kSliceDepth) {
        loader.fetch(sweep_.first_column + k, p_.columns);
        __syncthreads();
        loader.store(memory.slice);
        __syncthreads();
#pragma unroll 2
        for (int step = 0; step < kSlicePacks; step += kTilePitch) {
          Fragment<T, kScoreTile> fragment;
          fragment.read(memory.weights + k * kTilePitch + step + place_row(), memory.slice + step + place_column());
          chains_[s].add_masked_products(fragment, kWeightsPerChunk, totals_[s]);
        }
      }
    }
  }

  // Stores `finish(i, sum)` for each sum of this thread's rows i.
  template <class Finish>
  __forceinline__ void store(const Finish& finish) {
#pragma unroll
    for (int s = 0; s < P::kStripes; ++s) {
      totals_[s].absorb(chains_[s]);
      Tile<T>::for_each([&](int i, int j) {
        const Index column = first_ + s * kScoreTile + Tile<T>::spread(place_column(), j);
        if (sweep_.row(i) >= p_.rows || column >= p_.width) return;
        p_.result[(sweep_.head * p_.rows + sweep_.row(i)) * p_.width + column] = finish(i, totals_[s].at[i][j]);
      });
    }
  }

 private:
  const P& p_;
  const Sweep<P>& sweep_;
  Index first_;
  Tile<T> chains_[P::kStripes];
  Tile<T> totals_[P::kStripes];
};

template <class T>
__forceinline__ Pack<T> minus_infinities() {
  return {{-math::kInfinity<T>, -math::kInfinity<T>, -math::kInfinity<T>, -math::kInfinity<T>}};
}

// The passes are one loop, so that they share the code of the scores' product.
template <class P>
__forceinline__ void attend(const P& p) {
  using T = typename P::T;
  __shared__ TileMemory<T> memory;
  Index number = block(p);
  const Index slab = p.slabs.take(number);
  Sweep<P> sweep(p, number, memory);
  RowSums<P> sums(p, sweep, slab);
  Pack<T> largest = minus_infinities<T>();
  double total = 0;
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {
    sweep.for_each_tile([&](const Tile<T>& products) {
      if (pass == 0) return sweep.raise(largest, products);
      const Tile<T> weights = sweep.weigh(products, largest);
      sweep.add_terms(total, [&](int i, int j) { return static_cast<double>(weights.at[i][j]); });
      sums.add([&](int i, int j) {
        const bool visible = sweep.is_visible(i, j);
        return marked(visible, visible ? sweep.scores.dropped(sweep.row(i), sweep.column(j), weights.at[i][j]) : T{0});
      });
    });
    if (pass == 0) sweep.share_largest(largest);
  }
  const Pack<T> totals = sweep.from_row_threads(static_cast<T>(total));
  sums.store([&](int i, T sum) { return weighted_mean(sum, totals.at[i]); });
}

// What the gradient needs to know of one query. The weighted mean of its probabilities' gradients is `mean` + `rest`.
template <class T>
struct alignas(16) QuerySummary {
  T largest;
  T total;  // 0 if the query sees no key, or has no gradient
  T mean;
  T rest;
};

template <class P>
__forceinline__ void summarize_queries(const P& p) {
  using T = typename P::T;
  constexpr bool kIsDouble = std::is_same_v<T, double>;
  __shared__ TileMemory<T> memory;
  Sweep<P> sweep(p, block(p), memory);
  Pack<T> largest = minus_infinities<T>();
  Pack<T> shift = {};
  double total = 0;
  double mean = 0;
  double rest = 0;
#pragma unroll 1
  for (int pass = 0; pass < (kIsDouble ? 3 : 2); ++pass) {
    double sum = 0;
    sweep.for_each_tile([&](const Tile<T>& products) {
      if (pass == 0) return sweep.raise(largest, products);
      const Tile<T> weights = sweep.weigh(products, largest);
      if (pass == 1) sweep.add_terms(total, [&](int i, int j) { return static_cast<double>(weights.at[i][j]); });
      const Tile<T> grads = sweep.multiply(p.value_a, p.value_b, p.value_depth);
      sweep.add_terms(sum, [&](int i, int j) {
        const T grad = sweep.scores.dropped(sweep.row(i), sweep.column(j), grads.at[i][j]);
        return static_cast<double>(weights.at[i][j]) * static_cast<double>(grad - shift.at[i]);
      });
    });
    if (pass == 0) sweep.share_largest(largest);
    if (pass == 1) mean = sum / total;
    if (kIsDouble && pass == 1) shift = sweep.from_row_threads(static_cast<T>(mean));
    if (pass == 2) rest = sum / total;
  }
  if (!kIsDouble) rest = mean - static_cast<T>(mean);

  auto* const summaries = reinterpret_cast<QuerySummary<T>*>(p.summaries) + sweep.head * p.rows;
#pragma unroll
  for (int i = 0; i < kPackElements; ++i) {
    if (place_column() == 0 && sweep.row(i) < p.rows) summaries[sweep.row(i)].largest = largest.at[i];
  }
  const Index query = sweep.first_row + thread();
  if (thread() >= kScoreTile || query >= p.rows) return;
  Index zeros = 0;
  while (zeros < p.value_depth && sweep.scores.element(p.value_a, query, zeros) == T{0}) ++zeros;
  summaries[query].total = zeros < p.value_depth ? static_cast<T>(total) : T{0};
  summaries[query].mean = static_cast<T>(mean);
  summaries[query].rest = static_cast<T>(rest);
}

// The gradient of the queries, or with `by_key` that of the keys, or with `of_values` too that of the values.
template <class P>
__forceinline__ void sum_gradient(const P& p) {
  using T = typename P::T;
  __shared__ TileMemory<T> memory;
  Index number = block(p);
  const Index slab = p.slabs.take(number);
  Sweep<P> sweep(p, number, memory);
  RowSums<P> sums(p, sweep, slab);
  const auto* const summaries =
      reinterpret_cast<const QuerySummary<T>*>(p.summaries) + sweep.head * (p.by_key ? p.columns : p.rows);
  sweep.for_each_tile([&](const Tile<T>& products) {
    const Tile<T> grads = sweep.multiply(p.value_a, p.value_b, p.of_values ? 0 : p.value_depth);
    sums.add([&](int i, int j) {
      if (!sweep.is_visible(i, j)) return marked(false, T{0});
      const Index row = sweep.row(i);
      const Index column = sweep.column(j);
      const QuerySummary<T> query = summaries[p.by_key ? column : row];
      const T probability = math::exp(sweep.scores.score(row, column, products.at[i][j]) - query.largest) / query.total;
      const T dropped = sweep.scores.dropped(row, column, p.of_values ? probability : grads.at[i][j]);
      return marked(query.total != T{0}, p.of_values ? dropped : probability * (dropped - query.mean - query.rest));
    });
  });
  const T scale = p.of_values ? T{1} : *p.scale;
  sums.store([&](int, T sum) { return sum * scale; });
}

}  // namespace samebits::cuda::device
