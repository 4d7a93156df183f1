#include "samebits/backend/cpu/pool_driver.h"

#include <algorithm>

#include "samebits/backend/cpu/batches.h"
#include "samebits/backend/cpu/order_key.h"
#include "samebits/backend/cpu/parallel.h"

namespace samebits::cpu {
namespace {

using graph::Window;
using Pair = Window::Pair;

struct PoolLayout {
  explicit PoolLayout(const KernelCall& call) : window(Window::from(call.attrs)) {
    const ArrayRef& x = call.inputs.back();
    const ArrayRef& pooled = call.op == graph::Op::MaxPool ? call.output : call.inputs[0];
    input = {x.shape[2], x.shape[3]};
    output = {pooled.shape[2], pooled.shape[3]};
    halves = window.size == Pair{2, 2} && window.stride == Pair{2, 2} && window.padding == Pair{0, 0} &&
             window.dilation == Pair{1, 1} && output == Pair{input[0] / 2, input[1] / 2};
  }

  Window window;
  Pair input{};
  Pair output{};
  bool halves = false;
};

Batches planes_of(const KernelCall& call, const PoolLayout& layout) {
  const std::int64_t element_cost = layout.halves ? 2 * kMemoryCost : 2 * kScalarCost;
  return {call, call.inputs.size(), call.output.shape[0] * call.output.shape[1], numel(layout.input) * element_cost};
}

// The positions first, first + dilation, ... below `end` that a window reads along one axis.
struct Taps {
  std::int64_t first;
  std::int64_t end;
};

Taps taps_of(const PoolLayout& layout, std::size_t axis, std::int64_t index) {
  const Window& window = layout.window;
  const std::int64_t start = index * window.stride[axis] - window.padding[axis];
  return {start < 0 ? start + round_up(-start, window.dilation[axis]) : start,
          std::min(start + window.extent(axis), layout.input[axis])};
}

// Calls `visit(window, position)` for each window in order, with the position of its first maximum.
template <class T, class Visit>
void for_each_maximum(const PoolLayout& layout, const T* x, const Visit& visit) {
  const std::int64_t width = layout.input[1];
  const Pair dilation = layout.window.dilation;
  for (std::int64_t i = 0; i < layout.output[0]; ++i) {
    const Taps rows = taps_of(layout, 0, i);
    for (std::int64_t j = 0; j < layout.output[1]; ++j) {
      const Taps columns = taps_of(layout, 1, j);
      std::int64_t where = rows.first * width + columns.first;
      auto best = order_key(x[where]);
      for (std::int64_t row = rows.first; row < rows.end; row += dilation[0]) {
        for (std::int64_t at = row * width + columns.first; at < row * width + columns.end; at += dilation[1]) {
          const auto key = order_key(x[at]);
          where = key > best ? at : where;
          best = std::max(best, key);
        }
      }
      visit(i * layout.output[1] + j, where);
    }
  }
}

template <class T>
void pool_any_window(const PoolLayout& layout, const PoolBatch& batch) {
  const std::int64_t input_area = layout.input[0] * layout.input[1];
  const std::int64_t output_area = layout.output[0] * layout.output[1];
  for (std::int64_t plane = 0; plane < batch.planes; ++plane) {
    const T* x = static_cast<const T*>(batch.x) + plane * input_area;
    if (batch.gradient == nullptr) {
      T* out = static_cast<T*>(batch.out) + plane * output_area;
      for_each_maximum(layout, x, [&](std::int64_t window, std::int64_t where) { out[window] = x[where]; });
    } else {
      const T* gradient = static_cast<const T*>(batch.gradient) + plane * output_area;
      T* out = static_cast<T*>(batch.out) + plane * input_area;
      std::fill_n(out, input_area, T{0});
      for_each_maximum(layout, x, [&](std::int64_t window, std::int64_t where) { out[where] += gradient[window]; });
    }
  }
}

}  // namespace

std::size_t pool_workspace_bytes(const KernelCall& call, int threads) {
  return planes_of(call, PoolLayout(call)).workspace_bytes(threads);
}

void run_pool(const KernelCall& call, const Launch& launch, HalvingFunction halve) {
  const PoolLayout layout(call);
  const bool forward = call.op == graph::Op::MaxPool;
  planes_of(call, layout).run(launch, [&](const Batch& batch) {
    const PoolBatch planes{batch.operands[forward ? 0 : 1],
                           forward ? nullptr : batch.operands[0],
                           batch.out,
                           batch.items,
                           layout.input[0],
                           layout.input[1]};
    if (layout.halves) {
      halve(planes);
    } else if (call.output.dtype == DType::Float32) {
      pool_any_window<float>(layout, planes);
    } else {
      pool_any_window<double>(layout, planes);
    }
  });
}

}  // namespace samebits::cpu
