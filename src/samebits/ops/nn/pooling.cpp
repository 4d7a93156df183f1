#include "samebits/ops/nn/pooling.h"

#include <algorithm>
#include <array>
#include <vector>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

using graph::Op;
using internal::Sliding;
using internal::spatial_pair;

struct Pool {
  Sliding sliding;
  Shape shape;  // of the result
};

Pool plan_pool(std::string_view op, std::int64_t spatial_dims, const Tensor& input, const Shape& kernel_size,
               const MaxPoolOptions& options) {
  internal::check_floating(op, input);
  const graph::Window window{
      spatial_pair(op, "a kernel size", kernel_size, spatial_dims, 1),
      spatial_pair(op, "a stride", options.stride.empty() ? kernel_size : options.stride, spatial_dims, 1),
      spatial_pair(op, "a padding", options.padding, spatial_dims, 0),
      spatial_pair(op, "a dilation", options.dilation, spatial_dims, 1)};
  SAMEBITS_CHECK(window.padding[0] <= window.size[0] / 2 && window.padding[1] <= window.size[1] / 2,
                 "{}: expected a padding of at most half the kernel size {}, got {}", op, to_string(kernel_size),
                 to_string(options.padding));
  const Sliding sliding{window, spatial_dims};
  Pool pool{sliding, slid_shape(op, input.shape(), sliding, options.ceil_mode)};
  check_fits_memory(op, input.dtype(), pool.shape);
  return pool;
}

Pool plan_max_pool(std::string_view op, std::int64_t spatial_dims, const Tensor& input, const Shape& kernel_size,
                   const MaxPoolOptions& options) {
  Pool pool = plan_pool(op, spatial_dims, input, kernel_size, options);
  // With dilation, a window that starts in the padding may step over the whole input.
  const graph::Window& window = pool.sliding.window;
  const Shape image = pool.sliding.image_shape(input.shape());
  const Shape result = pool.sliding.image_shape(pool.shape);
  for (std::size_t axis = 0; axis < 2; ++axis) {
    for (std::int64_t i = 0; i < result[2 + axis] && i * window.stride[axis] < window.padding[axis]; ++i) {
      const std::int64_t behind = window.padding[axis] - i * window.stride[axis];
      SAMEBITS_CHECK(round_up(behind, window.dilation[axis]) - behind < image[2 + axis],
                     "{}: with dilation {} a window holds no element of an input of shape {}", op,
                     to_string(options.dilation), to_string(input.shape()));
    }
  }
  return pool;
}

Tensor max_pool(const Tensor& input, const Pool& pool) { return pool.sliding.apply(Op::MaxPool, {input}, pool.shape); }

ValuesAndIndices max_pool_with_indices(const Tensor& input, const Pool& pool) {
  return {max_pool(input, pool), pool.sliding.apply(Op::MaxPoolIndex, {input}, pool.shape)};
}

// One window along one axis: the elements [begin, end), and what it contributes to the divisor.
struct Span {
  std::int64_t begin;
  std::int64_t end;
  std::int64_t weight;
};
using Spans = std::array<std::vector<Span>, 2>;

bool tile_exactly(const std::vector<Span>& spans, std::int64_t size) {
  const std::int64_t length = spans[0].end - spans[0].begin;
  std::int64_t next = 0;
  for (const Span& span : spans) {
    if (span.begin != next || span.end != next + length) return false;
    next = span.end;
  }
  return next == size;
}

// [N, C, windows]: each window's elements summed in row-major order.
Tensor window_sums(std::string_view op, const Tensor& images, const Spans& spans) {
  const std::int64_t n = images.size(0);
  const std::int64_t c = images.size(1);
  const std::int64_t height = images.size(2);
  const std::int64_t width = images.size(3);
  const auto rows = static_cast<std::int64_t>(spans[0].size());
  const auto columns = static_cast<std::int64_t>(spans[1].size());
  if (tile_exactly(spans[0], height) && tile_exactly(spans[1], width)) {
    return flatten(sum(reshape(images, {n, c, rows, height / rows, columns, width / columns}), {3, 5}), 2);
  }
  // Short windows are filled up with a zero that is appended to each plane, which changes no sum.
  std::array<std::int64_t, 2> longest{};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    for (const Span& span : spans[axis]) longest[axis] = std::max(longest[axis], span.end - span.begin);
  }
  check_fits_memory(op, DType::Int64, {rows, columns, longest[0], longest[1]});
  const std::int64_t taps = longest[0] * longest[1];
  std::vector<std::int64_t> positions;
  for (const Span& row : spans[0]) {
    for (const Span& column : spans[1]) {
      const std::size_t filled = positions.size() + static_cast<std::size_t>(taps);
      for (std::int64_t y = row.begin; y < row.end; ++y) {
        for (std::int64_t x = column.begin; x < column.end; ++x) positions.push_back(y * width + x);
      }
      positions.resize(filled, height * width);
    }
  }
  const Tensor elements =
      internal::take_slices(pad(flatten(images, 2), {0, 1}), 2, tracing::derived("positions", {}, tensor(positions)));
  return sum(reshape(elements, {n, c, rows * columns, taps}), {3});
}

Tensor average(std::string_view op, const Tensor& input, const Pool& pool, const Spans& spans,
               std::optional<std::int64_t> divisor) {
  const DeviceGuard placed(input.device());
  std::vector<std::int64_t> divisors;
  for (const Span& row : spans[0]) {
    for (const Span& column : spans[1]) divisors.push_back(divisor.value_or(row.weight * column.weight));
  }
  const bool uniform = std::equal(divisors.begin() + 1, divisors.end(), divisors.begin());
  const Tensor sums = window_sums(op, reshape(widened(input), pool.sliding.image_shape(input.shape())), spans);
  return reshape(
      to(sums / (uniform ? Operand(divisors[0]) : Operand(tracing::derived("divisors", {}, tensor(divisors)))),
         input.dtype()),
      pool.shape);
}

// An empty batch may have images of any size, whose windows must not be listed.
Tensor without_windows(const Tensor& input, const Pool& pool) { return reshape(clone(input), pool.shape); }

Tensor avg_pool(std::string_view op, std::int64_t spatial_dims, const Tensor& input, const Shape& kernel_size,
                const AvgPoolOptions& options) {
  SAMEBITS_CHECK(options.divisor_override != 0, "{}: expected a divisor_override other than 0", op);
  const Pool pool =
      plan_pool(op, spatial_dims, input, kernel_size, {options.stride, options.padding, {1}, options.ceil_mode});
  if (input.numel() == 0) return without_windows(input, pool);
  const graph::Window& window = pool.sliding.window;
  const Shape image = pool.sliding.image_shape(input.shape());
  const Shape result = pool.sliding.image_shape(pool.shape);
  Spans spans;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    for (std::int64_t i = 0; i < result[2 + axis]; ++i) {
      const std::int64_t start = i * window.stride[axis] - window.padding[axis];
      const std::int64_t stop = std::min(start + window.size[axis], image[2 + axis] + window.padding[axis]);
      const std::int64_t begin = std::max<std::int64_t>(start, 0);
      const std::int64_t end = std::min(stop, image[2 + axis]);
      spans[axis].push_back({begin, end, options.count_include_pad ? stop - start : end - begin});
    }
  }
  return average(op, input, pool, spans, options.divisor_override);
}

Tensor adaptive_avg_pool(std::string_view op, std::int64_t spatial_dims, const Tensor& input,
                         const Shape& output_size) {
  const graph::Window::Pair counts = spatial_pair(op, "an output size", output_size, spatial_dims, 1);
  Pool pool = plan_pool(op, spatial_dims, input, {1}, {});
  std::copy(counts.end() - spatial_dims, counts.end(), pool.shape.end() - spatial_dims);
  check_fits_memory(op, input.dtype(), pool.shape);
  if (input.numel() == 0) return without_windows(input, pool);
  check_fits_memory(op, DType::Int64, {counts[0], counts[1], 4});
  const Shape image = pool.sliding.image_shape(input.shape());
  Spans spans;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    for (std::int64_t i = 0; i < counts[axis]; ++i) {
      const std::int64_t begin = i * image[2 + axis] / counts[axis];
      const std::int64_t end = ceil_div((i + 1) * image[2 + axis], counts[axis]);
      spans[axis].push_back({begin, end, end - begin});
    }
  }
  return average(op, input, pool, spans, {});
}

}  // namespace

Tensor max_pool1d(const Tensor& input, const Shape& kernel_size, const MaxPoolOptions& options) {
  return max_pool(input, plan_max_pool("max_pool1d", 1, input, kernel_size, options));
}
Tensor max_pool2d(const Tensor& input, const Shape& kernel_size, const MaxPoolOptions& options) {
  return max_pool(input, plan_max_pool("max_pool2d", 2, input, kernel_size, options));
}
ValuesAndIndices max_pool1d_with_indices(const Tensor& input, const Shape& kernel_size, const MaxPoolOptions& options) {
  return max_pool_with_indices(input, plan_max_pool("max_pool1d", 1, input, kernel_size, options));
}
ValuesAndIndices max_pool2d_with_indices(const Tensor& input, const Shape& kernel_size, const MaxPoolOptions& options) {
  return max_pool_with_indices(input, plan_max_pool("max_pool2d", 2, input, kernel_size, options));
}
Tensor avg_pool1d(const Tensor& input, const Shape& kernel_size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool1d", 1, input, kernel_size, options);
}
Tensor avg_pool2d(const Tensor& input, const Shape& kernel_size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool2d", 2, input, kernel_size, options);
}
Tensor adaptive_avg_pool1d(const Tensor& input, const Shape& output_size) {
  return adaptive_avg_pool("adaptive_avg_pool1d", 1, input, output_size);
}
Tensor adaptive_avg_pool2d(const Tensor& input, const Shape& output_size) {
  return adaptive_avg_pool("adaptive_avg_pool2d", 2, input, output_size);
}

}  // namespace samebits

namespace samebits::table {
namespace {

Tensor max_pool_gradient(C c) {
  return c.attributes<Sliding>().apply(graph::Op::MaxPoolGrad, {c.grad(), c.input(0)}, c.shape(0));
}

// The input is (gradient, x): reads the incoming gradient where each window's maximum lies.
Tensor pooled_gradient(C c) {
  const auto& sliding = c.attributes<Sliding>();
  const Tensor index = flatten(sliding.apply(graph::Op::MaxPoolIndex, {c.input(1)}, c.shape(0)), -sliding.spatial_dims);
  return reshape(internal::take(flatten(c.grad(), -sliding.spatial_dims), index.dim() - 1, index), c.shape(0));
}

template <Tensor (*kPool)(T, const Shape&, const MaxPoolOptions&)>
Tensor max_pooled(T input, const Shape& kernel, const Dims& stride, const Shape& padding, const Shape& dilation,
                  bool ceil_mode) {
  return kPool(input, kernel, {stride, padding, dilation, ceil_mode});
}

template <Tensor (*kPool)(T, const Shape&, const MaxPoolOptions&),
          ValuesAndIndices (*kPoolWithIndices)(T, const Shape&, const MaxPoolOptions&)>
Op& declare_max_pool(Table& ops, const std::string& name) {
  const std::string common = name + "(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False";
  return ops.add(kFunctional, common + ")", max_pooled<kPool>)
      .define(kFunctional, common + ", return_indices=False)",
              [](T input, const Shape& kernel, const Dims& stride, const Shape& padding, const Shape& dilation,
                 bool ceil_mode, bool return_indices) {
                const MaxPoolOptions options{stride, padding, dilation, ceil_mode};
                return return_indices ? Value(kPoolWithIndices(input, kernel, options))
                                      : Value(kPool(input, kernel, options));
              });
}

}  // namespace

void declare_pooling(Table& ops) {
  ops.add("max_pool").derivative({{{kFirst, max_pool_gradient}}}).traced();
  ops.add("max_pool_index").traced();
  ops.add("max_pool_grad").derivative({{{kSecond, pooled_gradient}, kFlat}}).traced();
  declare_max_pool<max_pool1d, max_pool1d_with_indices>(ops, "max_pool1d").doc("`max_pool2d` along one dimension.");
  declare_max_pool<max_pool2d, max_pool2d_with_indices>(ops, "max_pool2d")
      .doc("Each window's first maximum.", "", "a `scatter_add` in the order of the outputs")
      .aten("samebits::max_pool", like_images(4))
      .aten_backward("samebits::max_pool_backward", like_saved_images(4));
  ops.add(kFunctional,
          "avg_pool1d(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True)",
          [](T input, const Shape& kernel, const Dims& stride, const Shape& padding, bool ceil_mode, bool count_pad) {
            return avg_pool1d(input, kernel, {stride, padding, ceil_mode, count_pad});
          })
      .doc("`avg_pool2d` along one dimension.");
  ops.add(kFunctional,
          "avg_pool2d(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, "
          "divisor_override=None)",
          [](T input, const Shape& kernel, const Dims& stride, const Shape& padding, bool ceil_mode, bool count_pad,
             std::optional<std::int64_t> divisor) {
            return avg_pool2d(input, kernel, {stride, padding, ceil_mode, count_pad, divisor});
          })
      .doc("Each window's mean.", "the `sum` of its elements inside the input, in row-major order, over its count")
      .aten("avg_pool2d", like_images(4))
      .aten_backward("avg_pool2d_backward", like_saved_images(4));
  ops.add(kFunctional, "adaptive_avg_pool1d(input, output_size)", adaptive_avg_pool1d)
      .doc("`adaptive_avg_pool2d` along one dimension.");
  ops.add(kFunctional, "adaptive_avg_pool2d(input, output_size)", adaptive_avg_pool2d)
      .doc("`avg_pool2d` with windows that give a chosen size.");
}

}  // namespace samebits::table
