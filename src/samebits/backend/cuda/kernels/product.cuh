// Products in the contract's order: a chain of FMAs for each chunk of the depth, and the chunks added in order.
//
// The depth may be shared out in `parts` of one chunk each, whose results add_chunks then adds.
//
// A masked product counts only nonzero terms, so its chunks end at other steps in each row.
#pragma once

#include "samebits/backend/cuda/kernels/program.cuh"
#include "samebits/backend/cuda/kernels/tile.cuh"

namespace samebits::cuda::device {

inline constexpr auto kChunk = static_cast<Index>(graph::kMatmulChunk);

// The share of one block, or with kExtent = 1 of one thread.
template <class P>
struct ProductTask {
  Index batch, row, column;
  Index begin, end;  // along the depth
  Index base;        // the position of the matrix in the result

  __forceinline__ ProductTask(const P& p, Index number) {
    column = p.column_tiles.take(number) * P::kExtent;
    row = p.row_tiles.take(number) * P::kExtent;
    const Index part = p.parts.take(number);
    batch = number;
    begin = part * kChunk;
    end = p.parts.value == 1 ? p.depth : lesser(p.depth, begin + kChunk);
    base = part * p.part_stride + p.batch_positions.offset(batch);
  }

  __forceinline__ Index chain_end(Index first) const { return P::kMasked ? end : lesser(end, first + kChunk); }
  __forceinline__ Index position(const P& p, Index i, Index j) const {
    return base + i * p.row_stride + p.column_positions.offset(j);
  }
};

// A thread for each element, for matrices that would leave most of a tile empty.
template <class P>
__forceinline__ void multiply_directly(const P& p) {
  using T = typename P::T;
  if (grid_thread(p) >= p.tasks) return;
  const ProductTask<P> task(p, grid_thread(p));
  const Index position = task.position(p, task.row, task.column);
  const auto a_row = p.a.row(task.batch, task.row);
  const auto b_row = p.b.row(task.batch, task.column);
  T total = 0;
  T chain = 0;
  if constexpr (P::kMasked) {
    int count = 0;
#pragma unroll 4
    for (Index k = task.begin; k < task.end; ++k) {
      const T a = p.a.at(a_row, p.a.step(k));
      const T b = p.b.at(b_row, p.b.step(k));
      if (is_hidden(a)) continue;
      chain = math::fma(a, b, chain);
      if (!ends_chunk(a, p.chunk, count)) continue;
      total = total + chain;
      chain = 0;
    }
    total = total + chain;
  } else {
    for (Index k = task.begin; k < task.end; chain = 0) {
      const Index end = task.chain_end(k);
#pragma unroll 4
      for (; k < end; ++k) chain = multiply_add(p.a.at(a_row, p.a.step(k)), p.b.at(b_row, p.b.step(k)), chain);
      total = apply<Op::Add>(total, chain);
    }
  }
  p.program.finish(p.program.load(position), total);
}

// `shared` holds two slices of each operand: the next is fetched while the present one is multiplied. Likewise each
// step's fragment is read during the step before, also across the barrier.
template <class P, class T, int kExtent>
__forceinline__ void accumulate_tile(const P& p, const ProductTask<P>& task, Pack<T>* shared, Sums<T, kExtent>& chains,
                                     Sums<T, kExtent>& totals) {
  SliceLoader<T, kExtent, decltype(p.a)> a(p.a, task.batch, task.row, p.rows);
  SliceLoader<T, kExtent, decltype(p.b)> b(p.b, task.batch, task.column, p.columns);
  Fragment<T, kExtent> fragments[2];
  constexpr int kSlice = kSliceDepth * kPitch<kExtent>;
  const Pack<T>* const a_packs = shared + place_row();
  const Pack<T>* const b_packs = shared + kSlice + place_column();
  int present = 0;  // where a's slice starts; b's follows it
  const auto publish = [&] {
    present ^= 2 * kSlice;
    a.store(shared + present);
    b.store(shared + present + kSlice);
    __syncthreads();
  };
  const auto read = [&](int step) {
    fragments[step % 2].read(a_packs + present + step * kPitch<kExtent>, b_packs + present + step * kPitch<kExtent>);
  };

  a.fetch(task.begin, task.end);
  b.fetch(task.begin, task.end);
  publish();
  read(0);
  Index k = task.begin;
#pragma unroll 1
  do {
    const Index chain_end = task.chain_end(k);
#pragma unroll 1
    do {
      k += kSliceDepth;
      if (k < task.end) {
        a.fetch(k, task.end);
        b.fetch(k, task.end);
      }
#pragma unroll
      for (int step = 0; step < kSliceDepth; ++step) {
        if (step == kSliceDepth - 1) publish();
        read((step + 1) % kSliceDepth);
        if constexpr (P::kMasked) {
          chains.add_masked_products(fragments[step % 2], p.chunk, totals);
        } else {
          chains.add_products(fragments[step % 2]);
        }
      }
    } while (k < chain_end);
    if constexpr (!P::kMasked) totals.absorb(chains);
  } while (k < task.end);
}

// The totals pass through shared memory, a stripe of rows at a time. So neighbouring threads finish neighbouring
// elements, and the epilogue's code is not repeated for each register.
template <class P, class T, int kExtent>
__forceinline__ void finish_tile(const P& p, const ProductTask<P>& task, Pack<T>* shared,
                                 const Sums<T, kExtent>& totals) {
  constexpr int kBatch = decltype(p.program)::kBatch;
  constexpr int kRowStep = kBlockThreads / kExtent;
  const unsigned j = threadIdx.x % kExtent;
  const Index column = task.column + static_cast<Index>(j);
#pragma unroll 1
  for (int top = 0; top < kExtent; top += kStripe) {
    __syncthreads();
    if (top == 0) {
      totals.template store_stripe<0>(shared);
    } else {
      totals.template store_stripe<kExtent / kStripe - 1>(shared);
    }
    __syncthreads();
    const Index rows = column < p.columns ? lesser(p.rows - task.row - top, Index{kStripe}) : 0;
#pragma unroll 1
    for (Index first = thread() / kExtent; first < rows; first += kRowStep * kBatch) {
      batched<kBatch>(
          first, kRowStep, rows, [&](Index i) { return p.program.load(task.position(p, task.row + top + i, column)); },
          [&](Index i, const auto& loaded) {
            p.program.finish(loaded, shared[i * kPitch<kExtent> + j / kPackElements].at[j % kPackElements]);
          });
    }
  }
}

template <class P>
__forceinline__ void multiply_tiles(const P& p) {
  using T = typename P::T;
  using Part = Sums<T, P::kExtent>;
  static_assert(4 * kSliceDepth == kStripe);
  __shared__ Pack<T> shared[kStripe * kPitch<P::kExtent>];
  const ProductTask<P> task(p, block(p));

  Part chains;
  Part totals;
  if (task.begin < task.end) accumulate_tile<P, T, P::kExtent>(p, task, shared, chains, totals);
  if constexpr (P::kMasked) totals.absorb(chains);
  finish_tile<P, T, P::kExtent>(p, task, shared, totals);
}

template <class P>
__forceinline__ void add_chunks(const P& p) {
  const Index i = grid_thread(p);
  if (i >= p.size) return;
  const auto loaded = p.program.load(i);
  typename P::T total = 0;
#pragma unroll 8
  for (Index part = 0; part < p.parts; ++part) total = apply<Op::Add>(total, p.chunks[part * p.size + i]);
  p.program.finish(loaded, total);
}

// Makes the first operand of a masked product.
template <class P>
__forceinline__ void mark_terms(const P& p) {
  const Index i = grid_thread(p);
  if (i < p.size) p.marked[i] = marked(p.keep[p.keep_layout.offset(i)], p.terms[p.terms_layout.offset(i)]);
}

// The epilogue of attention's chunks, which stores each sum over its row's total.
template <class F>
struct DivideRows : F {
  __forceinline__ Index load(Index position) const { return position; }
  __forceinline__ void finish(Index position, typename F::T given) const {
    this->data[position] = weighted_mean(given, this->totals[this->width.quotient(position)]);
  }
};

}  // namespace samebits::cuda::device
