#include "samebits/backend/cpu/kernels/matmul/matmul_pairs.h"

#include <algorithm>

#include "samebits/backend/cpu/kernels/matmul/matmul_block.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_tile_loop.h"

#if defined(SAMEBITS_ISA_AVX512)
#include <cpuid.h>
#endif

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

#if defined(SAMEBITS_ISA_AVX512)
namespace {

constexpr std::int64_t kPairLanes = kVectorWidth<float>;
using PairWords = Vec<std::uint32_t>;

// In assembly, since the compiler may not use the extension anywhere else in these kernels.
struct PairStep {
  static SAMEBITS_INLINE Vec<float> take(Vec<float> a, Vec<float> b, Vec<float> sum) {
    __m512 total = sum.raw.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(total) : "v"(a.raw.raw), "v"(b.raw.raw));
    return Vec<float>::Raw{total};
  }
};

// 1 + 2^-24 rounds to 1, and so 1 + 2^-24 - 1 is 0 only if the upper halves come first and each step is rounded.
bool adds_in_order() {
  constexpr std::uint32_t kTinyThenMinusOne = 0x3380bf80;
  constexpr std::uint32_t kOnes = 0x3f803f80;
  return all(PairStep::take(from_bits(splat(kTinyThenMinusOne)), from_bits(splat(kOnes)), splat(1.0F)) == 0.0F);
}

// Intel's processors issue it no more than half as often as an fma, which gains nothing.
bool gains_from_pairs() {
  constexpr unsigned kAvx512Bf16 = 1U << 5;
  unsigned eax = 0;
  unsigned unused = 0;
  const bool has_it = __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & kAvx512Bf16) != 0;
  return has_it && __builtin_cpu_is("amd") != 0 && adds_in_order();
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

// Up to 32 consecutive steps as 16 lanes, with +0 for those that are missing.
SAMEBITS_INLINE PairWords pairs_along(const BFloat16* run, std::int64_t count) {
  const __mmask32 present = count >= 2 * kPairLanes ? ~0U : (1U << count) - 1;
  return PairWords::Raw{_mm512_maskz_rol_epi32(0xFFFF, _mm512_maskz_loadu_epi16(present, run), 16)};
}

// Up to 16 elements of one step, each in the lower half of its lane.
SAMEBITS_INLINE PairWords step_across(const BFloat16* run, __mmask16 present) {
  return PairWords::Raw{_mm512_maskz_cvtepu16_epi32(0xFFFF, _mm256_maskz_loadu_epi16(present, run))};
}

// For a matrix with a row for each step, whose rows are runs. `place(pair, column)` is where a vector goes.
template <class Place>
SAMEBITS_INLINE int pack_across(Matrix<BFloat16> from, std::int64_t depth, std::int64_t columns, const Place& place) {
  LeastExponent least;
  for (std::int64_t k = 0; k < depth; k += 2) {
    const BFloat16* first = from.at(k, 0);
    const BFloat16* second = k + 1 < depth ? from.at(k + 1, 0) : first;
    for (std::int64_t c = 0; c < columns; c += kPairLanes) {
      const auto present = static_cast<__mmask16>(columns - c >= kPairLanes ? 0xFFFF : (1U << (columns - c)) - 1);
      const PairWords upper = shift_left<16>(step_across(first + c, present));
      store(least.note(upper | step_across(second + c, k + 1 < depth ? present : 0)), place(k / 2, c));
    }
  }
  return least.found();
}

// The same for one whose columns are runs.
template <class Place>
SAMEBITS_INLINE int pack_along(Matrix<BFloat16> from, std::int64_t depth, std::int64_t columns, const Place& place) {
  LeastExponent least;
  for (std::int64_t c = 0; c < columns; c += kPairLanes) {
    for (std::int64_t k = 0; k < depth; k += 2 * kPairLanes) {
      Vec<float> square[kPairLanes];
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < kPairLanes; ++i) {
        const bool exists = c + i < columns;
        square[i] = least.note(pairs_along(from.at(k, exists ? c + i : c), exists ? depth - k : 0));
      }
      transpose(square);
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < kPairLanes; ++i) {
        if (k + 2 * i < depth) store(square[i], place(k / 2 + i, c));
      }
    }
  }
  return least.found();
}

int pack_rows_along(Matrix<BFloat16> a, std::int64_t rows, std::int64_t depth, Rows<float> to) {
  LeastExponent least;
  for (std::int64_t r = 0; r < rows; ++r) {
    for (std::int64_t k = 0; k < depth; k += 2 * kPairLanes) {
      store(least.note(pairs_along(a.at(r, k), depth - k)), to.at(r, k / 2));
    }
  }
  return least.found();
}

}  // namespace

bool PairProduct::suits(Matrix<BFloat16> a, Matrix<BFloat16> b) {
  static const bool gains = gains_from_pairs();
  return gains && (a.row_stride == 1 || a.column_stride == 1) && (b.row_stride == 1 || b.column_stride == 1);
}

PairProduct::PairProduct(Matrix<BFloat16> b, std::int64_t depth, std::int64_t columns, float* memory)
    : depth_(depth), columns_(columns) {
  constexpr std::int64_t kPanel = kPanelWidth<float>;
  const std::int64_t width = std::min(kPanel, round_up(columns, kPairLanes));
  panels_ = {memory, width, ceil_div(depth, 2) * width};
  const auto place = [&](std::int64_t pair, std::int64_t column) {
    return memory + column / kPanel * panels_.panel_stride + pair * width + column % kPanel;
  };
  least_exponent_ = b.column_stride == 1 ? pack_across(b, depth, columns, place) : pack_along(b, depth, columns, place);
}

bool PairProduct::try_band(Matrix<BFloat16> a, std::int64_t rows, float* band, Join join, Rows<float> result,
                           std::span<Lookahead> ahead) const {
  constexpr int kLeastBiasedSum = 2 * 127 - 112;
  if (least_exponent_ == 0) return false;
  const std::int64_t pairs = ceil_div(depth_, 2);
  const bool is_along = a.column_stride == 1;
  const Rows<float> packed{band, is_along ? round_up(pairs, kPairLanes) : kBandRows};
  const auto place = [&](std::int64_t pair, std::int64_t row) { return packed.at(pair, row); };
  const int least =
      is_along ? pack_rows_along(a, rows, depth_, packed) : pack_across(a.transposed(), depth_, rows, place);
  if (least == 0 || least + least_exponent_ < kLeastBiasedSum) return false;
  const Matrix<float> left = is_along ? packed.matrix() : packed.matrix().transposed();
  run_tiles<PairStep>(left, panels_, TileStretches(join, pairs, left.column_stride).span(), {rows, columns_, pairs},
                      join, result, ahead);
  return true;
}

#else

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
