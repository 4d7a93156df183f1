// Transforms in a buffer whose lanes are independent lines, and the moves between such a buffer and arrays.
//
// A point of the buffer is a vector of real parts and then one of imaginary parts. So no butterfly needs a shuffle, and
// the width of a vector changes no bit.
#pragma once

#include <algorithm>
#include <cstdint>

#include "samebits/backend/cpu/simd/pairs.h"
#include "samebits/graph/fft_factors.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

template <class T>
inline constexpr std::int64_t kWidth = kLanes<T>;
template <class T>
inline constexpr std::int64_t kPoint = 2 * kWidth<T>;

template <class T>
SAMEBITS_INLINE ComplexVec<T> load_point(const T* point) {
  return {load(point), load(point + kWidth<T>)};
}
template <class T>
SAMEBITS_INLINE void store_point(const ComplexVec<T>& z, T* point) {
  store(z.re, point);
  store(z.im, point + kWidth<T>);
}
template <class T>
SAMEBITS_INLINE ComplexVec<T> splat_pair(const T* pair) {
  return {splat(pair[0]), splat(pair[1])};
}

// The buffer as [count, length, inner] points, to be transformed along the middle dimension.
template <class T>
struct FftStage {
  T* points;
  std::int64_t count;
  std::int64_t length;
  std::int64_t inner;
  const T* roots;  // root k of `length` is at k * root_step
  std::int64_t root_step;
};

template <int kMost, class T>
SAMEBITS_NOINLINE void run_stage(const FftStage<T> stage, int given_radix) {
  const int radix = kMost == graph::kLargestRadix ? given_radix : kMost;
  const std::int64_t rest = stage.length / radix;
  const std::int64_t apart = rest * stage.inner * kPoint<T>;
  ComplexVec<T> roots[kMost];
  for (int k = 0; k < radix; ++k) roots[k] = splat_pair(stage.roots + k * rest * stage.root_step);
  for (std::int64_t block = 0; block < stage.count; ++block) {
    T* at = stage.points + block * radix * apart;
    for (std::int64_t j = 0; j < rest; ++j) {
      for (std::int64_t i = 0; i < stage.inner; ++i, at += kPoint<T>) {
        ComplexVec<T> x[kMost];
#pragma GCC unroll 8
        for (int t = 0; t < radix; ++t) x[t] = load_point(at + t * apart);
        math::butterfly<kMost>(x, radix, roots);
        if (rest > 1) {
#pragma GCC unroll 8
          for (int q = 1; q < radix; ++q)
            x[q] = math::twiddled(x[q], splat_pair(stage.roots + q * j * stage.root_step));
        }
#pragma GCC unroll 8
        for (int q = 0; q < radix; ++q) store_point(x[q], at + q * apart);
      }
    }
  }
}

// In place, by decimation in frequency, which leaves the bins where find_places says.
template <class T>
void transform_points(FftStage<T> stage) {
  constexpr std::int64_t kCachedPoints = (24 << 10) / (kPoint<T> * sizeof(T));
  while (stage.length > 1) {
    const std::int64_t block = stage.length * stage.inner;
    if (stage.count > 1 && stage.count * block > kCachedPoints) {
      // Each part is finished while it is in cache.
      const std::int64_t together = std::max<std::int64_t>(kCachedPoints / block, 1);
      for (std::int64_t first = 0; first < stage.count; first += together) {
        transform_points<T>({stage.points + first * block * kPoint<T>, std::min(together, stage.count - first),
                             stage.length, stage.inner, stage.roots, stage.root_step});
      }
      return;
    }
    const int radix = graph::first_radix(stage.length);
    switch (radix) {
      case 2:
        run_stage<2>(stage, radix);
        break;
      case 3:
        run_stage<3>(stage, radix);
        break;
      case 4:
        run_stage<4>(stage, radix);
        break;
      case 5:
        run_stage<5>(stage, radix);
        break;
      case 8:
        run_stage<8>(stage, radix);
        break;
      default:
        run_stage<graph::kLargestRadix>(stage, radix);
    }
    stage.count *= radix;
    stage.length /= radix;
    stage.root_step *= radix;
  }
}

// Sets places[k] to the point at which transform_points leaves bin k.
inline void find_places(std::int64_t length, std::int32_t* places) {
  places[0] = 0;
  for (std::int64_t known = 1; length > 1;) {
    const int radix = graph::first_radix(length);
    length /= radix;
    for (std::int64_t q = 1; q < radix; ++q) {
      for (std::int64_t k = 0; k < known; ++k)
        places[q * known + k] = static_cast<std::int32_t>(places[k] + q * length);
    }
    known *= radix;
  }
}

// Up to a vector's width of lines in an array. Distances count real numbers.
template <class T>
struct LaneLines {
  T* starts[kLanes<T>];
  std::int64_t count;
  std::int64_t step;       // between a line's elements
  std::int64_t part_step;  // from a real part to its imaginary one

  bool are_side_by_side() const {
    for (std::int64_t lane = 1; lane < kWidth<T> && lane < count; ++lane) {
      if (starts[lane] != starts[0] + 2 * lane) return false;
    }
    return part_step == 1;
  }
  bool are_runs() const { return step == 2 && part_step == 1 && count > 1; }
};

// An inverse transform is a forward one that exchanges the parts on its way in and out. `swap` is 1 for that, or 0.
template <class T>
SAMEBITS_NOINLINE void load_lines(const LaneLines<T>& lines, std::int64_t length, std::int64_t swap, T* points) {
  constexpr std::int64_t kSide = kWidth<T>;
  const std::int64_t count = lines.count;
  const std::int64_t step = lines.step;
  if (lines.are_side_by_side()) {
    const T* from = lines.starts[0];
    for (std::int64_t k = 0; k < length; ++k) {
      const ComplexVec<T> z = load_pairs(from + k * step, count);
      store(z.re, points + (2 * k + swap) * kSide);
      store(z.im, points + (2 * k + 1 - swap) * kSide);
    }
  } else if (lines.are_runs()) {
    for (std::int64_t first = 0; first < 2 * length; first += kSide) {
      const std::int64_t taken = std::min(kSide, 2 * length - first);
      Vec<T> rows[kSide];
#pragma GCC unroll 16
      for (std::int64_t lane = 0; lane < kSide; ++lane) {
        const T* from = lines.starts[lane < count ? lane : 0] + first;
        rows[lane] = taken == kSide ? load(from) : load_partial(from, taken);
      }
      transpose<T>(rows);
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < kSide; ++i) {
        if (i < taken) store(rows[i], points + ((first + i) ^ swap) * kSide);
      }
    }
  } else {
    for (std::int64_t i = 0; i < 2 * length; ++i) {
      const std::int64_t offset = i / 2 * step + i % 2 * lines.part_step;
      for (std::int64_t lane = 0; lane < kSide; ++lane) {
        points[(i ^ swap) * kSide + lane] = lines.starts[lane < count ? lane : 0][offset];
      }
    }
  }
}

// Element k of each line is `scale` times the point at places[k].
template <class T>
SAMEBITS_NOINLINE void store_lines(const T* points, const std::int32_t* places, std::int64_t length, std::int64_t swap,
                                   T scale, const LaneLines<T>& lines) {
  constexpr std::int64_t kSide = kWidth<T>;
  const std::int64_t count = lines.count;
  const std::int64_t step = lines.step;
  if (lines.are_side_by_side()) {
    T* to = lines.starts[0];
    for (std::int64_t k = 0; k < length; ++k) {
      const T* point = points + places[k] * kPoint<T>;
      store_pairs<T>({load(point + swap * kSide) * scale, load(point + (1 - swap) * kSide) * scale}, to + k * step,
                     count);
    }
  } else if (lines.are_runs()) {
    for (std::int64_t first = 0; first < 2 * length; first += kSide) {
      const std::int64_t taken = std::min(kSide, 2 * length - first);
      Vec<T> rows[kSide];
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < kSide; ++i) {
        const T* point = points + places[first / 2 + (i < taken ? i / 2 : 0)] * kPoint<T>;
        rows[i] = load(point + (i % 2 ^ swap) * kSide) * scale;
      }
      transpose<T>(rows);
#pragma GCC unroll 16
      for (std::int64_t lane = 0; lane < kSide; ++lane) {
        if (lane >= count) continue;
        T* to = lines.starts[lane] + first;
        taken == kSide ? store(rows[lane], to) : store_partial(rows[lane], to, taken);
      }
    }
  } else {
    for (std::int64_t i = 0; i < 2 * length; ++i) {
      const T* part = points + places[i / 2] * kPoint<T> + (i % 2 ^ swap) * kSide;
      for (std::int64_t lane = 0; lane < count; ++lane) lines.starts[lane][i / 2 * step + i % 2] = part[lane] * scale;
    }
  }
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
