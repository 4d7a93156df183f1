// A square tile of a product. The block moves slices of kSliceDepth steps of both operands through shared memory, and
// each thread keeps its part of the tile in registers.
#pragma once

#include "samebits/backend/cuda/kernels/operands.cuh"

namespace samebits::cuda::device {

inline constexpr int kSliceDepth = 16;
// The threads form a square. Each has a pack of rows and a pack of columns in every stripe of the tile.
inline constexpr int kSideThreads = 16;
inline constexpr int kStripe = kSideThreads * kPackElements;
static_assert(kSideThreads * kSideThreads == kBlockThreads && graph::kMatmulChunk % kSliceDepth == 0);

// The packs in a row of shared memory, which holds one step of a slice. The extra one keeps transposing stores in
// different banks.
template <int kExtent>
inline constexpr int kPitch = kExtent / kPackElements + 1;

// Carries one thread's share of an operand's slice from global to shared memory. A pack lies along whichever axis is
// adjacent in memory. Whatever is beyond the operand's edge is +0, and a term of 0 * 0 changes no result.
template <class T, int kExtent, class Operand>
class SliceLoader {
 public:
  __forceinline__ SliceLoader(const Operand& operand, Index batch, Index first_row, Index rows)
      : operand_(operand), rows_left_(rows - first_row - own_row()) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) rows_[r] = operand.row(batch, lesser(first_row + own_row() + r, rows - 1));
    if constexpr (Operand::kHasPacks) whole_ = operand.has_packs() && rows_left_ >= kRows;
  }

  __forceinline__ void fetch(Index first, Index end) {
    if constexpr (Operand::kHasPacks) {
      if (whole_ && first + kSliceDepth <= end) {
#pragma unroll
        for (int n = 0; n < kPacks; ++n) packs_[n] = operand_.pack_at(rows_[0], operand_.step(first + own_step(n)));
        return;
      }
    }
#pragma unroll
    for (int n = 0; n < kPacks; ++n) {
#pragma unroll
      for (int e = 0; e < kPackElements; ++e) {
        const Index k = first + own_step(n) + (kAlongDepth ? e : 0);
        const int r = kAlongDepth ? 0 : e;
        const auto step = operand_.step(lesser(k, end - 1));
        packs_[n].at[e] = k < end && r < rows_left_ ? operand_.at(rows_[r], step) : T{0};
      }
    }
  }

  __forceinline__ void store(Pack<T>* slice) const {
    Pack<T>* const first = slice + (own_step(0) * kPitch<kExtent> + own_row() / kPackElements);
#pragma unroll
    for (int n = 0; n < kPacks; ++n) {
      Pack<T>* const place = first + n * kPackDistance * kPitch<kExtent>;
      if constexpr (kAlongDepth) {
#pragma unroll
        for (int e = 0; e < kPackElements; ++e)
          place[e * kPitch<kExtent>].at[own_row() % kPackElements] = packs_[n].at[e];
      } else {
        *place = packs_[n];
      }
    }
  }

 private:
  static constexpr bool kAlongDepth = Operand::kAlongDepth;
  static constexpr int kPacks = kExtent / kStripe;
  static constexpr int kRows = kAlongDepth ? 1 : kPackElements;
  static constexpr int kPackDistance = kSliceDepth / 2;  // in steps
  static_assert(kPacks == 1 || kPacks == 2);

  // Along the depth, two neighbouring threads share a row, so together they read a whole sector of memory.
  static __forceinline__ int own_row() {
    return static_cast<int>((kAlongDepth ? threadIdx.x / 2 : threadIdx.x * kPackElements) % kExtent);
  }
  static __forceinline__ int own_step(int pack) {
    const unsigned t = threadIdx.x;
    const unsigned step = kAlongDepth ? (t % 2 + t / (2 * kExtent) * 2) * kPackElements : t * kPackElements / kExtent;
    return static_cast<int>(step) + pack * kPackDistance;
  }

  const Operand& operand_;
  Index rows_left_;
  bool whole_ = false;
  typename Operand::Row rows_[kRows];
  Pack<T> packs_[kPacks];
};

// A thread's place in the square. A warp covers 4 x 8 places, in the order that lets its lanes share the most reads.
__forceinline__ int place_row() { return warp() / 2 * 4 + lane() / 16 * 2 + lane() % 2; }
__forceinline__ int place_column() { return warp() % 2 * 8 + lane() / 2 % 8; }

// The elements of both operands that a thread needs for one step.
template <class T, int kExtent>
struct Fragment {
  static constexpr int kStripes = kExtent / kStripe;
  Pack<T> a[kStripes];
  Pack<T> b[kStripes];

  __forceinline__ void read(const Pack<T>* a_first, const Pack<T>* b_first) {
#pragma unroll
    for (int s = 0; s < kStripes; ++s) {
      a[s] = a_first[s * kSideThreads];
      b[s] = b_first[s * kSideThreads];
    }
  }
};

// A thread's part of the tile.
template <class T, int kExtent>
struct Sums {
  static constexpr int kSide = kExtent / kSideThreads;
  T at[kSide][kSide] = {};
  int counts[kSide] = {};  // in a masked product, of the nonzero terms in each row's chain

  // Where element n of a side lies in the tile.
  static __forceinline__ int spread(int place, int n) {
    return n / kPackElements * kStripe + place * kPackElements + n % kPackElements;
  }

  // Back and forth, so that each product has an operand in common with the last, which saves reading a register.
  template <class Visit>
  static __forceinline__ void for_each(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < kSide; ++i) {
#pragma unroll
      for (int j = 0; j < kSide; ++j) visit(i, i % 2 == 0 ? j : kSide - 1 - j);
    }
  }

  __forceinline__ void add_products(const Fragment<T, kExtent>& f) {
    for_each([&](int i, int j) {
      at[i][j] = multiply_add(f.a[i / kPackElements].at[i % kPackElements],
                              f.b[j / kPackElements].at[j % kPackElements], at[i][j]);
    });
  }

  // Each row ends its chunks at steps of its own, and then moves its chains to `totals`.
  __forceinline__ void add_masked_products(const Fragment<T, kExtent>& f, int chunk, Sums& totals) {
#pragma unroll
    for (int i = 0; i < kSide; ++i) {
      const T a = f.a[i / kPackElements].at[i % kPackElements];
      if (is_hidden(a)) continue;
#pragma unroll
      for (int j = 0; j < kSide; ++j) at[i][j] = math::fma(a, f.b[j / kPackElements].at[j % kPackElements], at[i][j]);
      if (!ends_chunk(a, chunk, counts[i])) continue;
#pragma unroll
      for (int j = 0; j < kSide; ++j) {
        totals.at[i][j] = totals.at[i][j] + at[i][j];
        at[i][j] = T{0};
      }
    }
  }

  __forceinline__ void absorb(Sums& chains) {
    for_each([&](int i, int j) {
      at[i][j] = apply<Op::Add>(at[i][j], chains.at[i][j]);
      chains.at[i][j] = T{0};
    });
  }

  template <int kWhich>
  __forceinline__ void store_stripe(Pack<T>* rows) const {
    Pack<T>* const first = rows + (spread(place_row(), 0) * kPitch<kExtent> + place_column());
#pragma unroll
    for (int i = 0; i < kPackElements; ++i) {
#pragma unroll
      for (int s = 0; s < kSide / kPackElements; ++s) {
        const T* four = at[kWhich * kPackElements + i] + s * kPackElements;
        first[i * kPitch<kExtent> + s * kSideThreads] = {{four[0], four[1], four[2], four[3]}};
      }
    }
  }
};

}  // namespace samebits::cuda::device
