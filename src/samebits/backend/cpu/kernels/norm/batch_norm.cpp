// BatchMoments and BatchNormGrad. The portable target leaves them to their decompositions.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "samebits/backend/cpu/kernels/norm/batch_norm_columns.h"
#include "samebits/backend/cpu/kernels/norm/driver/channel_driver.h"
#include "samebits/backend/cpu/kernels/pool/pool_rows.h"
#include "samebits/backend/cpu/kernels/reduce/running_sums.h"
#include "samebits/backend/cpu/simd/widening.h"
#include "samebits/graph/composite.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
#if SAMEBITS_HIGHWAY
namespace {

using graph::AfterNorm;
using graph::kSumBlock;
using graph::Op;

// The elements [begin, begin + length) of one plane.
struct Piece {
  std::int64_t plane;
  std::int64_t begin;
  std::int64_t length;
  std::int64_t offset;  // of the first in the whole array
};

// The planes of a channel lie too far apart for the processor to foresee the next, so each read asks for a later one.
template <class T>
std::int64_t distance_ahead(std::int64_t channels, std::int64_t area) {
  constexpr std::int64_t kAhead = 3072 / sizeof(T);
  return area > 4 * kAhead ? kAhead : ceil_div(kAhead, area) * channels * area;
}

template <class T>
SAMEBITS_INLINE void ask_for(const T* array, std::int64_t index) {
  // Through an integer, as the address may lie beyond the array.
  const auto address = reinterpret_cast<std::uintptr_t>(array) + static_cast<std::uintptr_t>(index) * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 3);
}

// One channel of images of T, whose sums and results are of the type Sum.
template <class T, class Sum = T>
struct Channel {
  Channel(const ChannelWork& work, std::size_t operand)
      : work(work),
        shape(work.call->inputs[operand].shape),
        x(reinterpret_cast<const T*>(work.images[operand])),
        out(work.call->output.as<Sum>()),
        area(shape[2] * shape[3]),
        ahead(distance_ahead<T>(shape[1], area)) {}

  // Calls `visit(piece, sums)` on the pieces of the work's blocks, and keeps each block's totals.
  template <int kSums, class Visit>
  SAMEBITS_INLINE void add_up(const Visit& visit) const {
    std::int64_t plane = work.first_block * kSumBlock / area * shape[1] + work.channel;
    std::int64_t begin = work.first_block * kSumBlock % area;
    for (std::int64_t block = work.first_block; block < work.end_block; ++block) {
      RunningSums<Sum, kSums> sums;
      for (std::int64_t left = std::min(kSumBlock, shape[0] * area - block * kSumBlock); left > 0;) {
        const std::int64_t length = std::min(left, area - begin);
        visit(Piece{plane, begin, length, plane * area + begin}, sums);
        left -= length;
        begin += length;
        if (begin == area) {
          begin = 0;
          plane += shape[1];
        }
      }
#pragma GCC unroll 2
      for (int sum = 0; sum < kSums; ++sum) totals(sum)[block] = sums.total(sum);
    }
  }

  Sum* totals(int sum) const { return reinterpret_cast<Sum*>(work.totals) + sum * work.blocks; }
  Sum total(int sum) const { return sum_of_block_totals(totals(sum), work.blocks); }
  Sum count() const { return static_cast<Sum>(shape[0] * area); }
  Sum parameter(std::size_t operand) const { return channel_value<Sum>(work.call->inputs[operand], work.channel); }
  // This channel's element of one of the vectors that end the result.
  Sum& statistic(std::int64_t from_the_end) const {
    return out[numel(work.call->output.shape) - from_the_end * shape[1] + work.channel];
  }

  const ChannelWork& work;
  ShapeView shape;
  const T* x;
  Sum* out;
  std::int64_t area;
  std::int64_t ahead;
};

template <class T>
struct Moments : Channel<T, double> {
  explicit Moments(const ChannelWork& work) : Channel<T, double>(work, 0) {}

  double& mean() const { return this->statistic(2); }
  double& squares() const { return this->statistic(1); }

  template <class Term>
  SAMEBITS_INLINE void add_up_terms(const Term& term) const {
    const std::int64_t ahead = this->ahead;
    this->template add_up<1>([&](const Piece& piece, auto& sums) {
      const T* run = this->x + piece.offset;
      sums.add_run(piece.length, [=](auto at, Vec<double>* terms) {
        ask_for(run, at.index + ahead);
        terms[0] = term(read_widened(at, run));
      });
    });
  }

  void add_up_values() const {
    add_up_terms([](Vec<double> value) { return value; });
  }
  void conclude_mean() const { mean() = this->total(0) / this->count(); }

  void add_up_deviations() const {
    add_up_terms([center = mean()](Vec<double> value) { return value - center; });
  }
  void correct_mean() const { mean() += this->total(0) / this->count(); }

  void add_up_squares() const {
    add_up_terms([center = mean()](Vec<double> value) { return (value - center) * (value - center); });
  }
  void conclude_squares() const { squares() = this->total(0); }
};

// The gradient of BatchNorm's result for a piece, from that of the pooled result. It is worked out for whole pairs of
// rows, in the scratch memory.
template <class T>
SAMEBITS_INLINE const T* spread_gradient(const Channel<T>& channel, const Rectifier<T>& rectifier, const Piece& piece,
                                         std::int64_t pooled_ahead) {
  using Int = math::IntOf<T>;
  constexpr std::int64_t kStep = kLanes<T>;
  const std::int64_t width = channel.shape[3];
  const std::int64_t pairs = channel.shape[2] / 2;
  const std::int64_t columns = width / 2;
  const std::int64_t planes = channel.shape[0] * channel.shape[1];
  const std::int64_t first_pair = piece.begin == 0 ? 0 : piece.begin / (2 * width);
  const T* gradient = reinterpret_cast<const T*>(channel.work.images[0]);
  const T* const gradient_end = gradient + planes * pairs * columns;
  gradient += (piece.plane * pairs + first_pair) * columns;
  const T* const x_end = channel.x + planes * channel.area;
  const T* const plane = channel.x + piece.plane * channel.area;
  const T* const stop = plane + std::min(piece.begin + piece.length, 2 * pairs * width);
  T* const scratch = reinterpret_cast<T*>(channel.work.scratch);

  const Vec<Int> lane = iota(Int{0});
  const Vec<Int> is_left = (lane & Int{1}) ^ Int { 1 };
  const auto each_twice = hn::IndicesFromVec(Tag<T>(), shift_right<1>(lane).raw);
  const std::int64_t ahead = channel.ahead;
  const std::int64_t last = round_up(width, kStep) - kStep;
  T* out = scratch;
  for (const T* x = plane + 2 * first_pair * width; x < stop; x += 2 * width, out += 2 * width, gradient += columns) {
    // From right to left, so that the top row spills into the bottom one before that is written.
    for (std::int64_t j = last; j >= 0; j -= kStep) {
      ask_for(x, j + ahead);
      ask_for(x, width + j + ahead);
      ask_for(gradient, (j >> 1) + pooled_ahead);
      const Vec<Int> top = rectifier.result_bits(load_before(x + j, x_end));
      const Vec<Int> bottom = rectifier.result_bits(load_before(x + width + j, x_end));
      const Vec<Int> beside_top = hn::Reverse2(Tag<Int>(), top.raw);
      const Vec<Int> beside_bottom = hn::Reverse2(Tag<Int>(), bottom.raw);
      const Vec<T> amount =
          zero<T>() + Vec<T>(hn::TableLookupLanes(load_before(gradient + (j >> 1), gradient_end).raw, each_twice));
      // The winner exceeds 0 and what comes before it in the window, and exceeds what comes after it less 1.
      const Vec<Int> below = greater(greater(bottom, beside_bottom), Int{1}) - Int{1};
      store(select(top > greater(beside_top - is_left, below), amount, zero<T>()), out + j);
      store(select(bottom > greater(beside_bottom - is_left, greater(top, beside_top)), amount, zero<T>()),
            out + width + j);
    }
    if (width % 2 == 1) out[width - 1] = out[2 * width - 1] = T{0};
  }
  if (piece.begin + piece.length > 2 * pairs * width) std::fill_n(out, width, T{0});
  return scratch + (piece.begin - 2 * first_pair * width);
}

// Where a ReLU is involved, the first pass leaves the gradient of BatchNorm's result in the place of x's.
template <class T>
struct Gradients : Channel<T> {
  explicit Gradients(const ChannelWork& work)
      : Channel<T>(work, 1),
        after(static_cast<AfterNorm>(work.call->attrs[0])),
        given(reinterpret_cast<const T*>(work.images[0])) {}

  T& of_bias() const { return this->statistic(3); }
  T& of_weight() const { return this->statistic(2); }
  T& total_of_x() const { return this->statistic(1); }
  T inverse_deviation() const { return this->parameter(4); }

  template <AfterNorm kAfter>
  SAMEBITS_INLINE void add_up_gradients() const {
    const ShapeView given_shape = this->work.call->inputs[0].shape;
    const std::int64_t ahead = this->ahead;
    const std::int64_t pooled_ahead =
        ahead < this->area ? ahead / 4 : ahead / this->area * given_shape[2] * given_shape[3];
    const Rectifier<T> rectifier =
        kAfter == AfterNorm::Nothing ? Rectifier<T>() : Rectifier<T>(&this->work.call->inputs[5], this->work.channel);
    const T mean = this->parameter(2);
    this->template add_up<2>([&](const Piece& piece, auto& sums) {
      const T* x = this->x + piece.offset;
      T* kept = this->out + piece.offset;
      const T* gradient = kAfter == AfterNorm::ReluAndPool ? spread_gradient(*this, rectifier, piece, pooled_ahead)
                                                           : given + piece.offset;
      sums.add_run(piece.length, [=](auto at, Vec<T>* terms) {
        const Vec<T> value = at.read(x);
        terms[0] = at.read(gradient);
        if constexpr (kAfter != AfterNorm::ReluAndPool) {
          ask_for(x, at.index + ahead);
          ask_for(gradient, at.index + ahead);
        }
        if constexpr (kAfter == AfterNorm::Relu)
          terms[0] = select(rectifier.normalized(value) <= T{0}, zero<T>(), terms[0]);
        if constexpr (kAfter != AfterNorm::Nothing) {
          ask_for(kept, at.index + ahead);
          at.write(terms[0], kept);
        }
        terms[1] = terms[0] * (value - mean);
      });
    });
  }

  void add_up_first() const {
    if (after == AfterNorm::Nothing) return add_up_gradients<AfterNorm::Nothing>();
    after == AfterNorm::Relu ? add_up_gradients<AfterNorm::Relu>() : add_up_gradients<AfterNorm::ReluAndPool>();
  }
  void conclude_first() const {
    of_bias() = this->total(0);
    of_weight() = this->total(1) * inverse_deviation();
  }

  void add_up_second() const {
    const T mean = this->parameter(2);
    const T scale = this->parameter(3);
    const T shift = of_bias() / this->count();
    const T slope = of_weight() * inverse_deviation() / this->count();
    const std::int64_t ahead = this->ahead;
    this->template add_up<1>([&](const Piece& piece, auto& sums) {
      const T* x = this->x + piece.offset;
      T* result = this->out + piece.offset;
      const T* gradient = after == AfterNorm::Nothing ? given + piece.offset : result;
      sums.add_run(piece.length, [=](auto at, Vec<T>* terms) {
        ask_for(x, at.index + ahead);
        ask_for(result, at.index + ahead);
        terms[0] = (at.read(gradient) - shift - (at.read(x) - mean) * slope) * scale;
        at.write(terms[0], result);
      });
    });
  }
  void conclude_second() const { total_of_x() = this->total(0); }

  AfterNorm after;
  const T* given;
};

// The gradients of the bias and the weight alone.
template <class Stored>
struct GradientSums : Channel<Stored, ComputedAs<Stored>> {
  using T = ComputedAs<Stored>;

  explicit GradientSums(const ChannelWork& work) : Channel<Stored, T>(work, 1) {}

  void add_up_terms() const {
    const std::int64_t ahead = this->ahead;
    const T mean = this->parameter(2);
    this->template add_up<2>([&](const Piece& piece, auto& sums) {
      const Stored* x = this->x + piece.offset;
      const Stored* gradient = reinterpret_cast<const Stored*>(this->work.images[0]) + piece.offset;
      sums.add_run(piece.length, [=](auto at, Vec<T>* terms) {
        ask_for(x, at.index + ahead);
        ask_for(gradient, at.index + ahead);
        terms[0] = read_stored(at, gradient);
        terms[1] = terms[0] * (read_stored(at, x) - mean);
      });
    });
  }
  void conclude() const {
    this->statistic(2) = this->total(0);
    this->statistic(1) = this->total(1) * this->parameter(4);
  }
};

template <class Job, void (Job::*kStep)() const>
[[gnu::flatten]] void take_step(const ChannelWork& work) {
  (Job(work).*kStep)();
}

template <class Job, void (Job::*kAddUp)() const, void (Job::*kConclude)() const>
constexpr ChannelPass kPass{take_step<Job, kAddUp>, take_step<Job, kConclude>};

template <class T>
void run_moments(const KernelCall& call, const Launch& launch) {
  using Job = Moments<T>;
  constexpr ChannelPass kMean = kPass<Job, &Job::add_up_values, &Job::conclude_mean>;
  constexpr ChannelPass kSquares = kPass<Job, &Job::add_up_squares, &Job::conclude_squares>;
  if constexpr (std::is_same_v<T, double>) {
    run_channel_passes(call, launch, {kMean, kPass<Job, &Job::add_up_deviations, &Job::correct_mean>, kSquares});
  } else {
    run_channel_passes(call, launch, {kMean, kSquares});
  }
}

template <class T>
void run_gradients(const KernelCall& call, const Launch& launch) {
  using Job = Gradients<T>;
  run_channel_passes(
      call, launch,
      {kPass<Job, &Job::add_up_first, &Job::conclude_first>, kPass<Job, &Job::add_up_second, &Job::conclude_second>});
}

template <class Stored>
void run_gradient_sums(const KernelCall& call, const Launch& launch) {
  using Job = GradientSums<Stored>;
  run_channel_passes(call, launch, {kPass<Job, &Job::add_up_terms, &Job::conclude>});
}

template <class Stored>
Kernel batch_norm_kernel_by_planes(const KernelCall& call) {
  if (call.op == Op::BatchMoments) return {channel_workspace_bytes, run_moments<Stored>};
  if (graph::is_only_sums(call.output.shape, call.attrs)) return {channel_workspace_bytes, run_gradient_sums<Stored>};
  return {channel_workspace_bytes, run_gradients<ComputedAs<Stored>>};
}

Kernel choose_batch_norm_kernel(const KernelCall& call) {
  if (const Kernel kernel = batch_norm_kernel_by_columns(call); kernel.run != nullptr) return kernel;
  const DType dtype = call.inputs[0].dtype;
  if (dtype == DType::BFloat16) return batch_norm_kernel_by_planes<BFloat16>(call);
  return dtype == DType::Float32 ? batch_norm_kernel_by_planes<float>(call) : batch_norm_kernel_by_planes<double>(call);
}

}  // namespace

Kernel norm_kernel(Op op, DType dtype) {
  if (!is_floating(dtype) || (op != Op::BatchMoments && op != Op::BatchNormGrad)) return {};
  return {
      [](const KernelCall& call, int threads) { return choose_batch_norm_kernel(call).workspace_bytes(call, threads); },
      [](const KernelCall& call, const Launch& launch) { choose_batch_norm_kernel(call).run(call, launch); }};
}
#else
Kernel norm_kernel(graph::Op /*op*/, DType /*dtype*/) { return {}; }
#endif

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
