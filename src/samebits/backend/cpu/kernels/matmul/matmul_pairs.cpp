#include "samebits/backend/cpu/kernels/matmul/matmul_pairs.h"

#include <algorithm>
#include <array>
#include <utility>

#include "samebits/backend/cpu/kernels/matmul/matmul_block.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_tile_loop.h"
#include "samebits/backend/cpu/simd/pair_step.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

#if defined(SAMEBITS_ISA_AVX512)
namespace {

constexpr std::int64_t kPairLanes = kVectorWidth<float>;
using PairWords = Vec<std::uint32_t>;

// See simd/pair_step.h. The exponents are biased.
bool are_pairs_exact(int least_of_left, int least_of_right) {
  constexpr int kLeastBiasedSum = 2 * 127 - 112;
  return least_of_left > 0 && least_of_right > 0 && least_of_left + least_of_right >= kLeastBiasedSum;
}

// Finds the least biased exponent among the nonzero halves of some lanes.
class LeastExponent {
 public:
  SAMEBITS_INLINE LeastExponent() : least_(hn::Set(Halves(), UINT16_MAX)) {}

  // Doubling drops the sign, and the subtraction makes a zero the greatest.
  SAMEBITS_INLINE Vec<float> note(PairWords lanes) {
    const auto halves = hn::BitCast(Halves(), lanes.raw);
    least_ = hn::Min(least_, hn::Sub(hn::Add(halves, halves), hn::Set(Halves(), 1)));
    return from_bits(lanes);
  }

  int found() const {
    std::uint16_t lanes[2 * kPairLanes];
    hn::StoreU(least_, Halves(), lanes);
    int least = UINT16_MAX;
    for (const std::uint16_t lane : lanes) least = std::min<int>(least, lane);
    return (least + 1) >> 8;
  }

 private:
  using Halves = hn::ScalableTag<std::uint16_t>;
  hn::Vec<Halves> least_;
};

// 32 consecutive steps as 16 lanes. Unless kIsWhole, only `count` are there, and +0 stands for the rest.
template <bool kIsWhole>
SAMEBITS_INLINE PairWords pairs_along(const BFloat16* run, std::int64_t count = 0) {
  const __mmask32 present = kIsWhole || count >= 2 * kPairLanes ? ~0U : (1U << count) - 1;
  return PairWords::Raw{_mm512_maskz_rol_epi32(0xFFFF, _mm512_maskz_loadu_epi16(present, run), 16)};
}

// The same for 16 elements of one step, each in the lower half of its lane.
template <bool kIsWhole>
SAMEBITS_INLINE PairWords step_across(const BFloat16* run, std::int64_t count = 0) {
  const auto present = static_cast<__mmask16>(kIsWhole || count >= kPairLanes ? 0xFFFF : (1U << count) - 1);
  return PairWords::Raw{_mm512_maskz_cvtepu16_epi32(0xFFFF, _mm256_maskz_loadu_epi16(present, run))};
}

// Where packed lanes go: a row for each pair of steps, in panels.
struct PairTarget {
  float* at(std::int64_t pair, std::int64_t column) const {
    const auto place = static_cast<std::uint64_t>(column);
    return data + pair * row_stride + place / kPanelWidth<float> * panel_stride + place % kPanelWidth<float>;
  }

  float* data;
  std::int64_t row_stride;
  std::int64_t panel_stride;
};

// For a matrix with a row for each step, whose rows are runs.
int pack_across(Matrix<BFloat16> from, std::int64_t depth, std::int64_t columns, PairTarget to) {
  LeastExponent least;
  for (std::int64_t k = 0; k < depth; k += 2) {
    const bool has_second = k + 1 < depth;
    const BFloat16* first = from.at(k, 0);
    const BFloat16* second = has_second ? from.at(k + 1, 0) : first;
    std::int64_t c = 0;
    for (; has_second && c + kPairLanes <= columns; c += kPairLanes) {
      store(least.note(shift_left<16>(step_across<true>(first + c)) | step_across<true>(second + c)), to.at(k / 2, c));
    }
    for (; c < columns; c += kPairLanes) {
      const PairWords upper = shift_left<16>(step_across<false>(first + c, columns - c));
      store(least.note(upper | step_across<false>(second + c, has_second ? columns - c : 0)), to.at(k / 2, c));
    }
  }
  return least.found();
}

// Transposes 32 steps of 16 columns, or the `depth` and `columns` that are left.
template <bool kIsWhole>
SAMEBITS_INLINE void pack_square(Matrix<BFloat16> from, std::int64_t depth, std::int64_t columns, Rows<float> to,
                                 LeastExponent& least) {
  Vec<float> square[kPairLanes];
  const BFloat16* run = from.data;
#pragma GCC unroll 16
  for (std::int64_t i = 0; i < kPairLanes; ++i) {
    asm("" : "+r"(run));  // or the compiler keeps an address for each run, and spills them
    square[i] = least.note(pairs_along<kIsWhole>(run, i < columns ? depth : 0));
    if (kIsWhole || i + 1 < columns) run += from.column_stride;
  }
  transpose(square);
#pragma GCC unroll 16
  for (std::int64_t i = 0; i < kPairLanes; ++i, to.data += to.stride) {
    asm("" : "+r"(to.data));
    if (kIsWhole || 2 * i < depth) store(square[i], to.data);
  }
}

// As pack_across, for a matrix whose columns are runs.
int pack_along(Matrix<BFloat16> from, std::int64_t depth, std::int64_t columns, PairTarget to) {
  LeastExponent least;
  for (std::int64_t c = 0; c < columns; c += kPairLanes) {
    std::int64_t k = 0;
    for (; c + kPairLanes <= columns && k + 2 * kPairLanes <= depth; k += 2 * kPairLanes) {
      pack_square<true>(from.from(k, c), 0, 0, {to.at(k / 2, c), to.row_stride}, least);
    }
    for (; k < depth; k += 2 * kPairLanes) {
      pack_square<false>(from.from(k, c), depth - k, columns - c, {to.at(k / 2, c), to.row_stride}, least);
    }
  }
  return least.found();
}

int pack_rows_along(Matrix<BFloat16> a, std::int64_t rows, std::int64_t depth, Rows<float> to) {
  LeastExponent least;
  for (std::int64_t r = 0; r < rows; ++r) {
    const BFloat16* run = a.at(r, 0);
    float* target = to.at(r);
    std::int64_t left = depth;
    for (; left >= 2 * kPairLanes; left -= 2 * kPairLanes, run += 2 * kPairLanes, target += kPairLanes) {
      store(least.note(pairs_along<true>(run)), target);
    }
    if (left > 0) store(least.note(pairs_along<false>(run, left)), target);
  }
  return least.found();
}

// Multiplies PairRows by whole vectors of columns, and returns the least exponent among those. While it reads a
// vector's worth of columns, it asks for the next as one run.
template <int kRows>
int multiply_pair_rows(const float* a, const BFloat16* b, std::int64_t depth, std::int64_t columns, Rows<float> result,
                       Reuse reuse) {
  constexpr std::int64_t kSteps = 2 * kPairLanes;
  LeastExponent least;
  for (std::int64_t c = 0; c < columns; c += kPairLanes, b += kPairLanes * depth) {
    const float* factors = a;
    for (std::int64_t first = 0; first < depth; first += graph::kMatmulChunk) {
      const Join join = first == 0 ? Join::Fresh : Join::Add;
      Chains<float, kRows, 1, PairStep> chains(join, result);
      const std::int64_t end = std::min(depth, first + graph::kMatmulChunk);
      for (std::int64_t k = first; k < end; k += kSteps, factors += kRows * kPairLanes) {
        Vec<float> square[kPairLanes];
        const BFloat16* run = b + k;
#pragma GCC unroll 16
        for (std::int64_t i = 0; i < kPairLanes; ++i, run += depth) {
          asm("" : "+r"(run));  // or the compiler keeps an address for each run, and spills them
          square[i] = least.note(pairs_along<true>(run));
          prefetch(b, kPairLanes * (depth + k) + i * kSteps, reuse);
        }
        transpose(square);
#pragma GCC unroll 16
        for (std::int64_t i = 0; i < kPairLanes; ++i) chains.step(factors + i, kPairLanes, square + i);
      }
      chains.finish(join, result.from(0, c));
    }
  }
  return least.found();
}

template <int... kIndex>
constexpr auto pair_rows_table(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&multiply_pair_rows<kIndex + 2>...};
}

}  // namespace

// One row's chain would wait longer for each pair than for two fmas.
bool PairRows::suits(Matrix<BFloat16> a, Matrix<BFloat16> b, ProductSize size) {
  constexpr std::int64_t kDeepest = 8192;  // for what is asked for ahead to stay in the cache
  return gains_from_pairs() && size.rows > 1 && size.rows <= kMostTransposingRows && a.column_stride == 1 &&
         b.row_stride == 1 && b.column_stride == size.depth && size.depth % (2 * kPairLanes) == 0 &&
         size.depth <= kDeepest;
}

PairRows::PairRows(Matrix<BFloat16> a, std::int64_t rows, std::int64_t depth, float* memory)
    : rows_(rows), depth_(depth), pairs_(memory) {
  LeastExponent least;
  for (std::int64_t k = 0; k < depth; k += 2 * kPairLanes) {
    for (std::int64_t r = 0; r < rows; ++r, memory += kPairLanes)
      store(least.note(pairs_along<true>(a.at(r, k))), memory);
  }
  least_exponent_ = least.found();
}

bool PairRows::try_columns(const BFloat16* b, std::int64_t columns, Rows<float> result, Reuse reuse) const {
  static constexpr auto kByRows = pair_rows_table(std::make_integer_sequence<int, kMostTransposingRows - 1>());
  if (least_exponent_ == 0 || columns % kPairLanes != 0) return false;
  return are_pairs_exact(least_exponent_, kByRows[rows_ - 2](pairs_, b, depth_, columns, result, reuse));
}

bool PairProduct::suits(Matrix<BFloat16> a, Matrix<BFloat16> b) {
  return gains_from_pairs() && (a.row_stride == 1 || a.column_stride == 1) &&
         (b.row_stride == 1 || b.column_stride == 1);
}

PairProduct::PairProduct(Matrix<BFloat16> b, std::int64_t depth, std::int64_t columns, float* memory)
    : depth_(depth), columns_(columns) {
  const std::int64_t width = std::min(kPanelWidth<float>, round_up(columns, kPairLanes));
  panels_ = {memory, width, ceil_div(depth, 2) * width};
  const auto pack = b.column_stride == 1 ? pack_across : pack_along;
  least_exponent_ = pack(b, depth, columns, {memory, width, panels_.panel_stride});
}

bool PairProduct::try_band(Matrix<BFloat16> a, std::int64_t rows, float* band, Join join, Rows<float> result,
                           std::span<Lookahead> ahead) const {
  if (least_exponent_ == 0) return false;
  const std::int64_t pairs = ceil_div(depth_, 2);
  const bool is_along = a.column_stride == 1;
  const Rows<float> packed{band, is_along ? round_up(pairs, kPairLanes) : kBandRows};
  static_assert(kBandRows <= kPanelWidth<float>, "a band is one panel");
  const int least = is_along ? pack_rows_along(a, rows, depth_, packed)
                             : pack_across(a.transposed(), depth_, rows, {band, kBandRows, 0});
  if (!are_pairs_exact(least, least_exponent_)) return false;
  const Matrix<float> left = is_along ? packed.matrix() : packed.matrix().transposed();
  run_tiles<PairStep>(left, panels_, TileStretches(join, pairs, left.column_stride).span(), {rows, columns_, pairs},
                      join, result, ahead);
  return true;
}

#else

bool PairRows::suits(Matrix<BFloat16> /*a*/, Matrix<BFloat16> /*b*/, ProductSize /*size*/) { return false; }

PairRows::PairRows(Matrix<BFloat16> /*a*/, std::int64_t rows, std::int64_t depth, float* memory)
    : rows_(rows), depth_(depth), pairs_(memory) {}

bool PairRows::try_columns(const BFloat16* /*b*/, std::int64_t /*columns*/, Rows<float> /*result*/,
                           Reuse /*reuse*/) const {
  return false;
}

bool PairProduct::suits(Matrix<BFloat16> /*a*/, Matrix<BFloat16> /*b*/) { return false; }

PairProduct::PairProduct(Matrix<BFloat16> /*b*/, std::int64_t depth, std::int64_t columns, float* memory)
    : depth_(depth), columns_(columns), panels_{memory, 0} {}

bool PairProduct::try_band(Matrix<BFloat16> /*a*/, std::int64_t /*rows*/, float* /*band*/, Join /*join*/,
                           Rows<float> /*result*/, std::span<Lookahead> /*ahead*/) const {
  return false;
}

#endif

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
