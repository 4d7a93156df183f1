// The inner loops of MaxPool, MaxPoolGrad and NormReluPool that have a plane's windows in their lanes.

#include <algorithm>
#include <limits>
#include <utility>

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/kernels/pool/driver/pool_driver.h"
#include "samebits/backend/cpu/kernels/pool/pool_lanes.h"
#include "samebits/backend/cpu/kernels/pool/pool_rows.h"
#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// Two vectors: consecutive ones, or the even and the odd elements of those.
template <class T>
struct Two {
  Vec<T> first;
  Vec<T> second;
};

template <class T>
SAMEBITS_INLINE Two<T> unzip(Two<T> v) {
#if SAMEBITS_HIGHWAY
  return {hn::ConcatEven(Tag<T>(), v.second.raw, v.first.raw), hn::ConcatOdd(Tag<T>(), v.second.raw, v.first.raw)};
#else
  return v;
#endif
}

// As load_before. What a store spills is overwritten by the rows that follow.
template <class T>
SAMEBITS_INLINE void store_before(Vec<T> v, T* to, const T* end) {
  const std::ptrdiff_t room = end - to;
  if (room >= std::ptrdiff_t{kLanes<T>}) [[likely]] {
    store(v, to);
  } else if (room > 0) {
    store_partial(v, to, static_cast<std::size_t>(room));
  }
}

template <class T>
SAMEBITS_INLINE Two<T> load_two(const T* from, const T* end) {
  return {load_before(from, end), load_before(from + kLanes<T>, end)};
}

template <class T>
SAMEBITS_INLINE void store_zipped(Vec<T> even, Vec<T> odd, T* to, const T* end) {
#if SAMEBITS_HIGHWAY
  constexpr std::ptrdiff_t kCount = 2 * kLanes<T>;
  if (end - to >= kCount) [[likely]] {
    hn::StoreInterleaved2(even.raw, odd.raw, Tag<T>(), to);
  } else {
    T zipped[kCount];
    hn::StoreInterleaved2(even.raw, odd.raw, Tag<T>(), zipped);
    store_before(load(zipped), to, end);
    store_before(load(zipped + kLanes<T>), to + kLanes<T>, end);
  }
#else
  store_before<T>(even, to, end);
  store_before<T>(odd, to + 1, end);
#endif
}

template <class T>
SAMEBITS_INLINE Vec<T> window_maxima(Two<T> top, Two<T> bottom) {
  const Two<T> sides = unzip<T>({maximum(top.first, bottom.first), maximum(top.second, bottom.second)});
  return maximum(sides.first, sides.second);
}

template <class T>
SAMEBITS_INLINE Vec<T> window_maxima(Two<T> top, Two<T> bottom, const Rectifier<T>& rectifier) {
  using Int = math::IntOf<T>;
  const Two<Int> sides = unzip<Int>({greater(rectifier.result_bits(top.first), rectifier.result_bits(bottom.first)),
                                     greater(rectifier.result_bits(top.second), rectifier.result_bits(bottom.second))});
  return bit_cast<T>(greater(sides.first, sides.second));
}

template <class T, bool kRectifies>
void halve(const PoolBatch& batch) {
  const auto [height, width] = std::pair(batch.height, batch.width);
  const std::int64_t columns = width / 2;
  const T* x = static_cast<const T*>(batch.x);
  const T* x_end = x + batch.planes * height * width;
  T* out = static_cast<T*>(batch.out);
  const T* out_end = out + batch.planes * (height / 2) * columns;
  for (std::int64_t plane = batch.first_plane; x < x_end; x += height % 2 * width, ++plane) {
    const Rectifier<T> rectifier = kRectifies ? Rectifier<T>(batch.norm, plane % batch.norm->shape[1]) : Rectifier<T>();
    for (std::int64_t row = 0; row < height / 2; ++row, x += 2 * width, out += columns) {
      for (std::int64_t j = 0; j < columns; j += kLanes<T>) {
        const Two<T> top = load_two(x + 2 * j, x_end);
        const Two<T> bottom = load_two(x + width + 2 * j, x_end);
        store_before<T>(kRectifies ? window_maxima(top, bottom, rectifier) : window_maxima(top, bottom), out + j,
                        out_end);
      }
    }
  }
}

template <class T>
void halve_gradient(const PoolBatch& batch) {
  constexpr std::int64_t kStep = kLanes<T>;
  const auto [height, width] = std::pair(batch.height, batch.width);
  const std::int64_t columns = width / 2;
  const T* x = static_cast<const T*>(batch.x);
  const T* x_end = x + batch.planes * height * width;
  const T* gradient = static_cast<const T*>(batch.gradient);
  const T* gradient_end = gradient + batch.planes * (height / 2) * columns;
  T* out = static_cast<T*>(batch.out);
  const T* out_end = out + batch.planes * height * width;
  const Vec<T> none = zero<T>();
  while (x < x_end) {
    for (std::int64_t row = 0; row < height / 2; ++row, x += 2 * width, out += 2 * width, gradient += columns) {
      // From right to left, so that the top row spills into the bottom one before that is written.
      for (std::int64_t j = round_up(columns, kStep) - kStep; j >= 0; j -= kStep) {
        const Two<T> top = unzip(load_two(x + 2 * j, x_end));
        const Two<T> bottom = unzip(load_two(x + width + 2 * j, x_end));
        const auto a = order_of<T>(top.first);
        const auto b = order_of<T>(top.second);
        const auto c = order_of<T>(bottom.first);
        const auto d = order_of<T>(bottom.second);
        const Vec<T> amount = none + load_before(gradient + j, gradient_end);
        const Mask<T> below = greater(c, d) > greater(a, b);
        const Vec<T> upper = select(below, none, amount);
        const Vec<T> lower = select(below, amount, none);
        store_zipped<T>(select(b > a, none, upper), select(b > a, upper, none), out + 2 * j, out_end);
        store_zipped<T>(select(d > c, none, lower), select(d > c, lower, none), out + width + 2 * j, out_end);
      }
      if (width % 2 == 1) out[width - 1] = out[2 * width - 1] = T{0};
    }
    if (height % 2 == 1) {
      out = std::fill_n(out, width, T{0});
      x += width;
    }
  }
}

template <class T>
SAMEBITS_INLINE Vec<T> gather(const T* from, Vec<math::IntOf<T>> index) {
#if SAMEBITS_HIGHWAY
  return hn::GatherIndex(Tag<T>(), from, index.raw);
#else
  return from[index];
#endif
}

// One window a lane.
template <class T>
void find_maxima(const WindowRun& run, std::int64_t* positions) {
  using Int = math::IntOf<T>;
  constexpr Int kOutside = std::numeric_limits<Int>::min();
  const T* x = static_cast<const T*>(run.plane);
  Int starts[WindowRun::kMostWindows];
  for (Int i = 0; i < WindowRun::kMostWindows; ++i)
    starts[i] = static_cast<Int>(run.left) + i * static_cast<Int>(run.stride);
  for (std::int64_t i = 0; i < run.windows; i += kLanes<T>) {
    const Vec<Int> start = load(starts + i);
    Vec<Int> best = splat(kOutside);
    Vec<Int> where = zero<Int>();
    for (std::int64_t row = run.top; row < run.bottom; row += run.row_step) {
      for (std::int64_t tap = 0; tap < run.extent; tap += run.dilation) {
        const Vec<Int> column = start + static_cast<Int>(tap);
        const Mask<T> inside = column > Int{-1} && column < static_cast<Int>(run.width);
        const Vec<Int> at = select(inside, column, Int{0}) + static_cast<Int>(row);
        const Vec<Int> order = select(inside, order_of<T>(gather<T>(x, at)), kOutside);
        where = select(order > best, at, where);
        best = greater(order, best);
      }
    }
    store(where, starts + i);
  }
  for (std::int64_t i = 0; i < WindowRun::kMostWindows; ++i) positions[i] = starts[i];
}

template <class T>
void run(const KernelCall& call, const Launch& launch) {
  const auto forward = call.op == graph::Op::MaxPool ? halve<T, false> : halve<T, true>;
  run_pool(call, launch, {call.op == graph::Op::MaxPoolGrad ? halve_gradient<T> : forward, find_maxima<T>});
}

Kernel choose_pool_kernel(const KernelCall& call) {
  const DType dtype = compute_type(call.inputs[0].dtype);
  if (wants_channel_lanes(call)) return pool_kernel_with_channel_lanes(dtype);
  return {pool_workspace_bytes, dtype == DType::Float32 ? run<float> : run<double>};
}

}  // namespace

Kernel pool_kernel(graph::Op op, DType dtype) {
  if (!is_floating(dtype) ||
      (op != graph::Op::MaxPool && op != graph::Op::MaxPoolGrad && op != graph::Op::NormReluPool))
    return {};
  return {[](const KernelCall& call, int threads) { return choose_pool_kernel(call).workspace_bytes(call, threads); },
          [](const KernelCall& call, const Launch& launch) { choose_pool_kernel(call).run(call, launch); }, true};
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
