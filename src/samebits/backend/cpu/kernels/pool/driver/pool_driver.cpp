#include "samebits/backend/cpu/kernels/pool/driver/pool_driver.h"

#include <algorithm>
#include <array>

#include "samebits/backend/cpu/execution/batches.h"
#include "samebits/backend/cpu/execution/parallel.h"
#include "samebits/backend/cpu/execution/strided.h"
#include "samebits/backend/cpu/kernels/images/driver/images.h"
#include "samebits/graph/composite.h"
#include "samebits/graph/elementwise.h"
#include "samebits/plan/kernel_extras.h"

namespace samebits::cpu {
namespace {

using graph::Window;
using Pair = Window::Pair;

struct PoolLayout {
  explicit PoolLayout(const KernelCall& call)
      : window(call.op == graph::Op::NormReluPool ? graph::kHalvingWindow : Window::from(call.attrs)),
        forward(call.op != graph::Op::MaxPoolGrad) {
    const ArrayRef& x = call.inputs[forward ? 0 : 1];
    const ArrayRef& pooled = forward ? call.output : call.inputs[0];
    input = {x.shape[2], x.shape[3]};
    output = {pooled.shape[2], pooled.shape[3]};
    halves = window.size == Pair{2, 2} && window.stride == Pair{2, 2} && window.padding == Pair{0, 0} &&
             window.dilation == Pair{1, 1} && output == Pair{input[0] / 2, input[1] / 2};
  }

  Window window;
  bool forward;
  Pair input{};
  Pair output{};
  bool halves = false;
};

Batches planes_of(const KernelCall& call, const PoolLayout& layout) {
  const std::int64_t element_cost = layout.halves ? 2 * kMemoryCost : 2 * kScalarCost;
  return {call, layout.forward ? 1U : 2U, call.output.shape[0] * call.output.shape[1],
          numel(layout.input) * element_cost};
}

// The first of start, start + step, ... that is not negative.
std::int64_t first_inside(std::int64_t start, std::int64_t step) {
  return start < 0 ? start + round_up(-start, step) : start;
}

bool fits_32_bits(const PoolLayout& layout) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 29;
  const Window& window = layout.window;
  return numel(layout.input) < kLimit && window.stride[1] < kLimit / WindowRun::kMostWindows &&
         window.extent(1) < kLimit && window.padding[1] < kLimit;
}

template <class T>
void find_maxima_of_any_size(const WindowRun& run, std::int64_t* positions) {
  const T* x = static_cast<const T*>(run.plane);
  for (std::int64_t i = 0; i < run.windows; ++i) {
    const std::int64_t start = run.left + i * run.stride;
    const std::int64_t first = first_inside(start, run.dilation);
    const std::int64_t end = std::min(start + run.extent, run.width);
    positions[i] = run.top + first;
    for (std::int64_t row = run.top; row < run.bottom; row += run.row_step) {
      for (std::int64_t at = row + first; at < row + end; at += run.dilation) {
        if (graph::supersedes<true>(x[at], x[positions[i]])) positions[i] = at;
      }
    }
  }
}

// Calls `visit(window, position)` for each window in order, with the position of its first maximum.
template <class T, class Visit>
void for_each_maximum(const PoolLayout& layout, const PoolFunctions& functions, const T* x, const Visit& visit) {
  const auto find_maxima = fits_32_bits(layout) ? functions.find_maxima : find_maxima_of_any_size<T>;
  const Window& window = layout.window;
  const auto [height, width] = layout.input;
  WindowRun run{x,
                width,
                0,
                0,
                std::min(window.dilation[0], height) * width,
                0,
                window.stride[1],
                window.extent(1),
                window.dilation[1],
                0};
  std::array<std::int64_t, WindowRun::kMostWindows> positions{};
  for (std::int64_t i = 0; i < layout.output[0]; ++i) {
    const std::int64_t start = i * window.stride[0] - window.padding[0];
    run.top = first_inside(start, window.dilation[0]) * width;
    run.bottom = std::min(start + window.extent(0), height) * width;
    for (std::int64_t j = 0; j < layout.output[1]; j += WindowRun::kMostWindows) {
      run.left = j * window.stride[1] - window.padding[1];
      run.windows = std::min(WindowRun::kMostWindows, layout.output[1] - j);
      find_maxima(run, positions.data());
      for (std::int64_t k = 0; k < run.windows; ++k) visit(i * layout.output[1] + j + k, positions[k]);
    }
  }
}

template <class T>
void pool_any_window(const PoolLayout& layout, const PoolFunctions& functions, const PoolBatch& batch) {
  const std::int64_t input_area = layout.input[0] * layout.input[1];
  const std::int64_t output_area = layout.output[0] * layout.output[1];
  for (std::int64_t plane = 0; plane < batch.planes; ++plane) {
    const T* x = static_cast<const T*>(batch.x) + plane * input_area;
    if (batch.gradient == nullptr) {
      T* out = static_cast<T*>(batch.out) + plane * output_area;
      for_each_maximum(layout, functions, x, [&](std::int64_t window, std::int64_t where) { out[window] = x[where]; });
    } else {
      const T* gradient = static_cast<const T*>(batch.gradient) + plane * output_area;
      T* out = static_cast<T*>(batch.out) + plane * input_area;
      std::fill_n(out, input_area, T{0});
      for_each_maximum(layout, functions, x,
                       [&](std::int64_t window, std::int64_t where) { out[where] += gradient[window]; });
    }
  }
}

}  // namespace

bool wants_channel_lanes(const KernelCall& call) {
  if (call.op == graph::Op::NormReluPool || call.inputs[0].shape[1] < kFewestPooledLanes) return false;
  const bool is_plain = !is_half(call.inputs[0].dtype) && !is_half(call.output.dtype) &&
                        plan::channels_last_shape(call.attrs).empty() && !Images(call.inputs[0]).has_channels_last();
  return !is_plain || !PoolLayout(call).halves;
}

std::size_t pool_workspace_bytes(const KernelCall& call, int threads) {
  return planes_of(call, PoolLayout(call)).workspace_bytes(threads);
}

void run_pool(const KernelCall& call, const Launch& launch, const PoolFunctions& functions) {
  const PoolLayout layout(call);
  const bool forward = layout.forward;
  const std::int64_t plane_bytes = numel(call.output.shape.last(2)) * width_of(call.output.dtype);
  planes_of(call, layout).run(launch, [&](const Batch& batch) {
    const PoolBatch planes{batch.operands[forward ? 0 : 1],
                           forward ? nullptr : batch.operands[0],
                           batch.out,
                           batch.items,
                           layout.input[0],
                           layout.input[1],
                           call.inputs.data() + 1,
                           (batch.out - call.output.data) / plane_bytes};
    if (layout.halves) {
      functions.halve(planes);
    } else if (call.output.dtype == DType::Float32) {
      pool_any_window<float>(layout, functions, planes);
    } else {
      pool_any_window<double>(layout, functions, planes);
    }
  });
}

}  // namespace samebits::cpu
