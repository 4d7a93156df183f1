#include "samebits/backend/cpu/kernels/images/image_copy.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <type_traits>
#include <utility>

#include "samebits/backend/cpu/simd/stored.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

struct CopyAxis {
  std::int64_t count = 1;
  std::int64_t from = 0;
  std::int64_t to = 0;
};

// The axes of a copy, with those merged that step as one on both sides. The last two are for the inner loops.
struct CopyAxes {
  CopyAxes(const PerAxis& shape, const PerAxis& from, const PerAxis& to) {
    for (std::size_t d = 0; d < 4; ++d) {
      if (shape[d] != 1) axes[d] = {shape[d], from[d], to[d]};
    }
    for (std::size_t round = 0; round < 2; ++round) {
      for (std::size_t inner = 4; inner-- > 0;) {
        for (std::size_t outer = 4; outer-- > 0;) merge(axes[outer], axes[inner]);
      }
    }
    for (std::size_t d = 0; d < 4; ++d) {
      if (axes[d].count == 1) std::rotate(axes.begin(), axes.begin() + d, axes.begin() + d + 1);
    }
  }

  static void merge(CopyAxis& outer, CopyAxis& inner) {
    if (&outer == &inner || outer.count == 1 || inner.count == 1) return;
    if (outer.from != inner.count * inner.from || outer.to != inner.count * inner.to) return;
    inner.count *= std::exchange(outer, {}).count;
  }

  // Moves an axis that has this stride on one side to `place`, from before it. False if there is none.
  bool bring_to(std::size_t place, std::int64_t CopyAxis::*side, std::int64_t stride) {
    for (std::size_t d = place + 1; d-- > 0;) {
      if (axes[d].*side != stride) continue;
      std::rotate(axes.begin() + d, axes.begin() + d + 1, axes.begin() + place + 1);
      return true;
    }
    return false;
  }

  std::array<CopyAxis, 4> axes;
};

// A reader makes a vector of the elements that lie kStep apart from a place on.
template <class S>
struct ElementReader {
  using Stored = S;
  static constexpr std::int64_t kStep = 1;

  SAMEBITS_INLINE auto whole(const S* from) const { return load_stored(from); }
  SAMEBITS_INLINE auto partial(const S* from, std::size_t n) const { return load_stored(from, n); }
  ComputedAs<S> one(const S* from) const {
    if constexpr (std::is_same_v<S, BFloat16>) {
      return half::widen(*from);
    } else {
      return *from;
    }
  }
};

float word_of(BFloat16 first, BFloat16 second) {
  return std::bit_cast<float>(std::uint32_t{first.bits} << 16 | second.bits);
}

// Pairs each element with the one `distance` further on.
struct FarPairReader {
  using Stored = BFloat16;
  static constexpr std::int64_t kStep = 1;

  static SAMEBITS_INLINE Vec<float> join(Vec<float> first, Vec<float> second) {
    return from_bits(to_bits(first) | shift_right<16>(to_bits(second)));
  }
  SAMEBITS_INLINE Vec<float> whole(const BFloat16* from) const {
    return join(load_stored(from), load_stored(from + distance));
  }
  SAMEBITS_INLINE Vec<float> partial(const BFloat16* from, std::size_t n) const {
    return join(load_stored(from, n), load_stored(from + distance, n));
  }
  float one(const BFloat16* from) const { return word_of(from[0], from[distance]); }

  std::int64_t distance;
};

#if defined(SAMEBITS_ISA_AVX512)
// Pairs that are neighbours in memory only need their halves swapped.
struct NearPairReader {
  using Stored = BFloat16;
  static constexpr std::int64_t kStep = 2;
  using Halves = Tag<std::uint16_t>;

  static SAMEBITS_INLINE Vec<float> swapped(hn::Vec<Halves> halves) {
    return hn::BitCast(Tag<float>(), hn::RotateRight<16>(hn::BitCast(Tag<std::uint32_t>(), halves)));
  }
  SAMEBITS_INLINE Vec<float> whole(const BFloat16* from) const { return swapped(hn::LoadU(Halves(), &from->bits)); }
  SAMEBITS_INLINE Vec<float> partial(const BFloat16* from, std::size_t n) const {
    return swapped(hn::MaskedLoad(hn::FirstN(Halves(), 2 * n), Halves(), &from->bits));
  }
  float one(const BFloat16* from) const { return word_of(from[0], from[1]); }
};
#endif

// The inner loops of a copy, over its last two axes.
template <class Reader, class To>
struct Copier {
  using From = typename Reader::Stored;
  using T = ComputedAs<To>;
  using Loops = void (*)(Reader, const From*, To*, CopyAxis, CopyAxis);
  static constexpr std::int64_t kWidth = kLanes<T>;

  static void by_elements(Reader reader, const From* from, To* to, CopyAxis outer, CopyAxis inner) {
    for (std::int64_t i = 0; i < outer.count; ++i, from += outer.from, to += outer.to) {
      for (std::int64_t j = 0; j < inner.count; ++j) {
        const T value = reader.one(from + j * inner.from);
        if constexpr (std::is_same_v<To, BFloat16>) {
          to[j * inner.to] = half::narrow<BFloat16>(value);
        } else {
          to[j * inner.to] = value;
        }
      }
    }
  }

  // A run's last vector steps back over the one before, rather than being partial.
  static void by_runs(Reader reader, const From* from, To* to, CopyAxis outer, CopyAxis run) {
    const std::int64_t last = run.count - kWidth;
    const auto count = static_cast<std::size_t>(run.count);
    for (std::int64_t i = 0; i < outer.count; ++i, from += outer.from, to += outer.to) {
      if (last < 0) {
        store_as<To>(reader.partial(from, count), to, count);
        continue;
      }
      for (std::int64_t j = 0; j < last; j += kWidth) store_as<To>(reader.whole(from + j * Reader::kStep), to + j);
      store_as<To>(reader.whole(from + last * Reader::kStep), to + last);
    }
  }

  // Runs are read along `read` and written along `written`. Either may be shorter than a vector.
  template <bool kReadsWhole, bool kWritesWhole>
  static SAMEBITS_INLINE void move_square(Reader reader, const From* from, To* to, CopyAxis written, CopyAxis read) {
    Vec<T> square[kWidth];
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < kWidth; ++i) {
      square[i] = kReadsWhole ? reader.whole(from) : reader.partial(from, static_cast<std::size_t>(read.count));
      if (kWritesWhole || i + 1 < written.count) from += written.from;
      asm("" : "+r"(from));  // one pointer that moves on, and not one for each run
    }
    transpose(square);
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < kWidth; ++i, to += read.to) {
      asm("" : "+r"(to));
      if (!kReadsWhole && i == read.count) break;
      kWritesWhole ? store_as<To>(square[i], to) : store_as<To>(square[i], to, static_cast<std::size_t>(written.count));
    }
  }

  template <bool kReadsWhole, bool kWritesWhole>
  static void by_squares(Reader reader, const From* from, To* to, CopyAxis written, CopyAxis read) {
    // The side whose runs lie further apart is the images', which the processor can prefetch only along the runs.
    const bool follows_reads = std::abs(written.from) >= std::abs(read.to);
    const CopyAxis outer = follows_reads ? written : read;
    const CopyAxis inner = follows_reads ? read : written;
    const std::int64_t last_outer = std::max<std::int64_t>(outer.count - kWidth, 0);
    const std::int64_t last_inner = std::max<std::int64_t>(inner.count - kWidth, 0);
    for (std::int64_t next_i = 0; next_i < outer.count; next_i += kWidth) {
      const std::int64_t i = std::min(next_i, last_outer);
      for (std::int64_t next_j = 0; next_j < inner.count; next_j += kWidth) {
        const std::int64_t j = std::min(next_j, last_inner);
        move_square<kReadsWhole, kWritesWhole>(reader, from + i * outer.from + j * inner.from,
                                               to + i * outer.to + j * inner.to, written, read);
      }
    }
  }

  // Puts the axes in the order that the loops need.
  static Loops choose_loops(CopyAxes& copy) {
    if constexpr (kWidth > 1) {
      if (!copy.bring_to(3, &CopyAxis::from, Reader::kStep)) return by_elements;
      if (copy.axes[3].to == 1) return by_runs;
      if (!copy.bring_to(2, &CopyAxis::to, 1)) return by_elements;
      const bool writes_whole = copy.axes[2].count >= kWidth;
      if (copy.axes[3].count >= kWidth) return writes_whole ? by_squares<true, true> : by_squares<true, false>;
      return writes_whole ? by_squares<false, true> : by_squares<false, false>;
    }
    return by_elements;
  }

  static void run(Reader reader, const From* from, To* to, CopyAxes copy) {
    const Loops loops = choose_loops(copy);
    const auto [first, second, third, fourth] = copy.axes;
    if (third.count == 0 || fourth.count == 0) return;
    for (std::int64_t i = 0; i < first.count; ++i) {
      for (std::int64_t j = 0; j < second.count; ++j) {
        loops(reader, from + i * first.from + j * second.from, to + i * first.to + j * second.to, third, fourth);
      }
    }
  }
};

template <class From, class To>
void copy_elements(const From* from, To* to, const CopyAxes& axes) {
  Copier<ElementReader<From>, To>::run({}, from, to, axes);
}

template <class S>
S* start_of(const Images& images, const Box& box) {
  return reinterpret_cast<S*>(images.data) + images.offset_of(box);
}

}  // namespace

template <class T>
void read_box(const Images& from, const Box& box, T* to, const PerAxis& to_strides) {
  const CopyAxes axes(box.shape(), from.strides, to_strides);
  if constexpr (std::is_same_v<T, float>) {
    if (from.dtype == DType::BFloat16) return copy_elements(start_of<BFloat16>(from, box), to, axes);
  }
  copy_elements(start_of<T>(from, box), to, axes);
}

template <class T>
void write_box(const T* from, const PerAxis& from_strides, const Images& to, const Box& box) {
  const CopyAxes axes(box.shape(), from_strides, to.strides);
  if constexpr (std::is_same_v<T, float>) {
    if (to.dtype == DType::BFloat16) return copy_elements(from, start_of<BFloat16>(to, box), axes);
  }
  copy_elements(from, start_of<T>(to, box), axes);
}

template <class T>
void read_inside(const Images& from, const Box& box, T* to, const PerAxis& to_strides) {
  const Box inside = from.inside(box);
  if (inside.rows.count == 0 || inside.columns.count == 0) return;
  to +=
      (inside.rows.first - box.rows.first) * to_strides[2] + (inside.columns.first - box.columns.first) * to_strides[3];
  read_box(from, inside, to, to_strides);
}

template <class T>
void read_padded_vectors(const Images& from, const Box& box, T* to, std::int64_t width) {
  constexpr std::int64_t kWidth = kLanes<T>;
  const auto clear = [](T* row, std::int64_t begin, std::int64_t end) {
    for (std::int64_t column = begin; column < end; ++column) {
      store(zero<T>(), row + column * kWidth);
      asm("");  // most stretches are too short to repay a call of memset
    }
  };
  const IndexRange rows = IndexRange{-box.rows.first, from.shape[2]}.within(box.rows.count);
  const IndexRange columns = IndexRange{-box.columns.first, from.shape[3]}.within(box.columns.count);
  for (std::int64_t row = 0; row < box.rows.count; ++row) {
    const bool is_filled = row >= rows.first && row < rows.end() && box.channels.count == kWidth;
    clear(to + row * width * kWidth, 0, is_filled ? columns.first : columns.end());
    clear(to + row * width * kWidth, columns.end(), box.columns.count);
  }
  read_inside(from, box, to, {0, 1, width * kWidth, kWidth});
}

void read_box_in_pairs(const Images& from, const Box& box, std::size_t axis, float* to, const PerAxis& to_strides) {
  const BFloat16* const start = start_of<BFloat16>(from, box);
  const std::int64_t distance = from.strides[axis];
  PerAxis shape = box.shape();
  PerAxis strides = from.strides;
  const std::int64_t pairs = shape[axis] / 2;
  if (shape[axis] % 2 == 1) {
    shape[axis] = 1;
    copy_elements(start + 2 * pairs * distance, to + pairs * to_strides[axis], {shape, strides, to_strides});
  }
  shape[axis] = pairs;
  strides[axis] *= 2;
#if defined(SAMEBITS_ISA_AVX512)
  if (distance == 1) return Copier<NearPairReader, float>::run({}, start, to, {shape, strides, to_strides});
#endif
  Copier<FarPairReader, float>::run({distance}, start, to, {shape, strides, to_strides});
}

#define SAMEBITS_INSTANTIATE(T)                                                 \
  template void read_box(const Images&, const Box&, T*, const PerAxis&);        \
  template void write_box(const T*, const PerAxis&, const Images&, const Box&); \
  template void read_inside(const Images&, const Box&, T*, const PerAxis&);     \
  template void read_padded_vectors(const Images&, const Box&, T*, std::int64_t);
SAMEBITS_INSTANTIATE(float)
SAMEBITS_INSTANTIATE(double)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
