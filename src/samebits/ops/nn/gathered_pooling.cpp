// The pools that have no kernel of their own, and gather each window's elements.

#include <algorithm>
#include <vector>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/nn/pooling.h"
#include "samebits/ops/random/random.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

// Along one dimension, the positions that a window covers.
struct WindowSpan {
  std::int64_t first;
  std::int64_t count;
  std::int64_t padded_count;  // with those that lie in the padding
};

struct WindowRow {
  std::vector<WindowSpan> spans;
  std::int64_t step = 1;
};
using Windows = std::vector<WindowRow>;  // for each spatial dimension

void check_pool_input(std::string_view op, const Tensor& x, std::int64_t rank) {
  const bool has_rank = x.dim() == rank + 1 || x.dim() == rank + 2;
  SAMEBITS_CHECK(has_rank && numel(ShapeView(x.shape()).last(rank + 1)) > 0,
                 "{}: expected an input of {} or {} dimensions with elements, got shape {}", op, rank + 1, rank + 2,
                 to_string(x.shape()));
}

Windows sliding_windows(std::string_view op, const Tensor& x, std::int64_t rank, const Shape& kernel_size,
                        const MaxPoolOptions& options) {
  check_pool_input(op, x, rank);
  const Shape kernel = internal::per_dimension(op, "a kernel size", kernel_size, rank, 1);
  const Shape stride =
      internal::per_dimension(op, "a stride", options.stride.empty() ? kernel : options.stride, rank, 1);
  const Shape padding = internal::per_dimension(op, "a padding", options.padding, rank, 0);
  const Shape dilation = internal::per_dimension(op, "a dilation", options.dilation, rank, 1);
  Windows windows;
  for (std::int64_t d = 0; d < rank; ++d) {
    SAMEBITS_CHECK(padding[d] <= kernel[d] / 2, "{}: expected a padding of at most half the kernel size {}, got {}", op,
                   to_string(kernel), to_string(padding));
    const internal::Sliding line{{{1, kernel[d]}, {1, stride[d]}, {0, padding[d]}, {1, dilation[d]}}, 1};
    const std::int64_t size = x.size(d - rank);
    const std::int64_t outputs = slid_shape(op, {1, size}, line, options.ceil_mode).back();
    check_fits_memory(op, DType::Int64, {outputs, 4});
    WindowRow& row = windows.emplace_back(WindowRow{{}, dilation[d]});
    for (std::int64_t i = 0; i < outputs; ++i) {
      const std::int64_t start = i * stride[d] - padding[d];
      const std::int64_t first = start >= 0 ? start : start + round_up(-start, dilation[d]);
      const std::int64_t end = std::min(start + line.window.extent(1), size);
      SAMEBITS_CHECK(first < end, "{}: a window holds no element of an input of shape {}", op, to_string(x.shape()));
      row.spans.push_back({first, ceil_div(end - first, dilation[d]), std::min(kernel[d], size + padding[d] - start)});
    }
  }
  return windows;
}

Windows adaptive_windows(std::string_view op, const Tensor& x, std::int64_t rank, const Shape& output_size) {
  check_pool_input(op, x, rank);
  const Shape counts = internal::per_dimension(op, "an output size", output_size, rank, 0);
  Windows windows(static_cast<std::size_t>(rank));
  for (std::int64_t d = 0; d < rank; ++d) {
    const std::int64_t size = x.size(d - rank);
    check_shape(op, Shape{counts[d], size});
    check_fits_memory(op, DType::Int64, {counts[d], 4});
    for (std::int64_t i = 0; i < counts[d]; ++i) {
      const std::int64_t first = i * size / counts[d];
      const std::int64_t count = ceil_div((i + 1) * size, counts[d]) - first;
      windows[d].spans.push_back({first, count, count});
    }
  }
  return windows;
}

// One member of each span, in the shape that puts it along dimension `d` of `rank`.
Tensor span_column(const WindowRow& row, std::int64_t WindowSpan::*member, std::size_t d, std::size_t rank) {
  std::vector<std::int64_t> values;
  values.reserve(row.spans.size());
  for (const WindowSpan& span : row.spans) values.push_back(span.*member);
  Shape shape(rank, 1);
  shape[d] = std::ssize(values);
  return tracing::derived("positions", {}, tensor(values, shape));
}

// Each is [windows..., taps]. A short window is filled up with its first element, which is then not `inside`.
struct Taps {
  Tensor places;  // in a flattened image
  Tensor inside;
};

Taps taps_of(const Tensor& x, const Windows& windows) {
  const std::size_t rank = windows.size();
  Taps taps{full({}, 0), full({}, true)};
  for (std::size_t d = 0; d < rank; ++d) {
    Shape along(2 * rank, 1);
    for (const WindowSpan& span : windows[d].spans) along[rank + d] = std::max(along[rank + d], span.count);
    const Tensor offsets = reshape(arange(along[rank + d]), along);
    const Tensor inside = offsets < span_column(windows[d], &WindowSpan::count, d, 2 * rank);
    const Tensor places =
        span_column(windows[d], &WindowSpan::first, d, 2 * rank) + where(inside, offsets, 0) * windows[d].step;
    taps = {taps.places * x.shape()[x.dim() - rank + d] + places, taps.inside & inside};
  }
  return {flatten(taps.places, std::ssize(windows)), flatten(taps.inside, std::ssize(windows))};
}

// `places` is [windows..., taps], perhaps after the leading dimensions of `x`. So is the result, always.
Tensor elements_at(const Tensor& x, std::int64_t rank, const Tensor& places) {
  const Tensor images = flatten(x, -rank);
  Shape shape(x.shape().begin(), x.shape().end() - rank);
  shape.append(places.shape().end() - rank - 1, places.shape().end());
  check_fits_memory("pooling", x.dtype(), shape);
  const Tensor index = flatten(places, -rank - 1);
  Shape lines = images.shape();
  lines.back() = index.size(-1);
  return reshape(internal::take(images, images.dim() - 1, expand(index, lines)), shape);
}

ValuesAndIndices largest_at(const Tensor& x, std::int64_t rank, const Tensor& places) {
  const Tensor elements = elements_at(x.detach(), rank, places);
  const Tensor indices =
      internal::take(expand(places, elements.shape()), elements.dim() - 1, argmax(elements, -1, true));
  return {squeeze(elements_at(x, rank, indices), {-1}), squeeze(indices, {-1})};
}

ValuesAndIndices largest_in(const Tensor& x, const Windows& windows) {
  const DeviceGuard placed(x.device());
  return largest_at(x, std::ssize(windows), taps_of(x, windows).places);
}

Tensor average_in(const Tensor& x, const Windows& windows, bool counts_padding, std::optional<std::int64_t> divisor) {
  const DeviceGuard placed(x.device());
  const Taps taps = taps_of(x, windows);
  Tensor counts = full({}, 1);
  for (std::size_t d = 0; d < windows.size(); ++d) {
    counts = counts * span_column(windows[d], counts_padding ? &WindowSpan::padded_count : &WindowSpan::count, d,
                                  windows.size());
  }
  const Tensor sums = sum(where(taps.inside, elements_at(widened(x), std::ssize(windows), taps.places), 0), {-1});
  return to(sums / (divisor ? Operand(*divisor) : Operand(counts)), x.dtype());
}

}  // namespace

Tensor adaptive_avg_pool3d(const Tensor& input, const Shape& output_size) {
  internal::check_floating("adaptive_avg_pool3d", input);
  return average_in(input, adaptive_windows("adaptive_avg_pool3d", input, 3, output_size), false, {});
}

}  // namespace samebits

namespace samebits::table {
namespace {

Value values_or_both(const ValuesAndIndices& both, bool return_indices) {
  return return_indices ? Value(both) : Value(both.values);
}

template <std::int64_t kRank>
ValuesAndIndices sliding_maxima(T x, const Shape& kernel, const Dims& stride, const Shape& padding,
                                const Shape& dilation, bool ceil_mode) {
  const MaxPoolOptions options{stride, padding, dilation, ceil_mode};
  if (kRank == 2 && x.is_floating_point()) return max_pool2d_with_indices(x, kernel, options);
  return largest_in(x, sliding_windows(kRank == 2 ? "max_pool2d" : "max_pool3d", x, kRank, kernel, options));
}

template <std::int64_t kRank>
ValuesAndIndices adaptive_maxima(T x, const Shape& output_size) {
  return largest_in(x, adaptive_windows("adaptive_max_pool", x, kRank, output_size));
}

// `samples` holds, for each image and spatial dimension, a number from 0 up to 1 that shifts the windows.
template <std::int64_t kRank>
ValuesAndIndices fractional_maxima(T x, const Shape& kernel_size, const Shape& output_size, T samples) {
  constexpr std::string_view kName = "fractional_max_pool";
  internal::check_floating(kName, x);
  check_pool_input(kName, x, kRank);
  const Shape kernel = internal::per_dimension(kName, "a kernel size", kernel_size, kRank, 1);
  const Shape counts = internal::per_dimension(kName, "an output size", output_size, kRank, 1);
  const std::int64_t batch = x.dim() == kRank + 2 ? x.size(0) : 1;
  SAMEBITS_CHECK(samples.dim() == 3 && samples.size(0) >= batch && samples.size(1) == x.size(-kRank - 1) &&
                     samples.size(2) == kRank,
                 "{}: expected samples of [N, C, {}], got shape {}", kName, kRank, to_string(samples.shape()));
  const DeviceGuard placed(x.device());
  const Tensor used = widened(x.dim() == kRank + 2 ? narrow(samples, 0, 0, batch) : select(samples, 0, 0)).detach();
  Tensor places = full({}, 0);
  for (std::int64_t d = 0; d < kRank; ++d) {
    const std::int64_t size = x.size(d - kRank);
    const std::int64_t last_start = size - kernel[d];
    SAMEBITS_CHECK(counts[d] <= last_start + 1, "{}: {} windows of {} do not fit in {} elements", kName, counts[d],
                   kernel[d], size);
    const Tensor sample = narrow(used, -1, kRank == 2 ? 1 - d : d, 1);  // PyTorch's order
    const Tensor spacing = full({}, last_start, compute_type(x.dtype())) / std::max<std::int64_t>(counts[d] - 1, 1);
    const Tensor steps = arange(counts[d]);
    const Tensor spread = to((steps + sample) * spacing, DType::Int64) - to(sample * spacing, DType::Int64);
    const Tensor starts = where(eq(steps, counts[d] - 1), last_start, clamp(spread, 0, last_start));
    Shape shape(x.shape().begin(), x.shape().end() - kRank);
    const std::size_t lead = shape.size();
    shape.resize(lead + 2 * kRank, 1);
    shape[lead + d] = counts[d];
    shape[lead + kRank + d] = kernel[d];
    places = places * size + reshape(unsqueeze(starts, -1) + arange(kernel[d]), shape);
  }
  return largest_at(x, kRank, flatten(places, -kRank));
}

template <std::int64_t kRank>
Tensor scattered_to_maxima(T g, T x, T indices) {
  const Tensor planes = flatten(zeros(x.shape(), g.dtype()), -kRank);
  return reshape(scatter_add(planes, -1, flatten(indices, -kRank), flatten(g, -kRank)), x.shape());
}

Tensor averaged_volumes(T x, const Shape& kernel, const Dims& stride, const Shape& padding, bool ceil_mode,
                        bool counts_padding, std::optional<std::int64_t> divisor) {
  internal::check_floating("avg_pool3d", x);
  SAMEBITS_CHECK(divisor != 0, "avg_pool3d: expected a divisor_override other than 0");
  return average_in(x, sliding_windows("avg_pool3d", x, 3, kernel, {stride, padding, {1}, ceil_mode}), counts_padding,
                    divisor);
}

// PyTorch also allows an output without elements.
Tensor averaged_to_size(T x, const Shape& output_size) {
  if (std::find(output_size.begin(), output_size.end(), 0) == output_size.end())
    return adaptive_avg_pool2d(x, output_size);
  return average_in(x, adaptive_windows("adaptive_avg_pool2d", x, 2, output_size), false, {});
}

template <std::int64_t kRank>
Op& declare_adaptive_max_pool(Table& ops) {
  return ops
      .add(kFunctional, fmt::format("adaptive_max_pool{}d(input, output_size, return_indices=False)", kRank),
           [](T x, const Shape& output_size, bool return_indices) {
             return values_or_both(adaptive_maxima<kRank>(x, output_size), return_indices);
           })
      .doc("Max pooling with windows that give a chosen size.");
}

// What PyTorch has for both images and volumes.
template <std::int64_t kRank>
void declare_maxima(Table& ops) {
  const std::string pool = fmt::format("max_pool{}d", kRank);
  ops.add(pool + "_with_indices")
      .aten(pool + "_with_indices", like_images(kRank + 2), sliding_maxima<kRank>)
      .aten(pool + "_with_indices_backward", like_saved_images(kRank + 2),
            [](T g, T x, Ignored, Ignored, Ignored, Ignored, Ignored, T indices) {
              return scattered_to_maxima<kRank>(g, x, indices);
            });
  declare_adaptive_max_pool<kRank>(ops)
      .aten("adaptive_" + pool, kRank == 2 ? like_images(4) : kPlain, adaptive_maxima<kRank>)
      .aten("adaptive_" + pool + "_backward", kRank == 2 ? like_saved_images(4) : kPlain, scattered_to_maxima<kRank>);
  ops.add(kFunctional,
          "fractional_" + pool + "(input, kernel_size, output_size, *, return_indices=False, _random_samples=None)",
          [](T x, const Shape& kernel, const Shape& output_size, bool return_indices, const OptionalTensor& given) {
            check_pool_input("fractional_max_pool", x, kRank);
            const Shape shape{x.dim() == kRank + 2 ? x.size(0) : 1, x.size(-kRank - 1), kRank};
            const Tensor samples =
                given.defined() ? Tensor(given) : rand(shape, x.dtype(), default_generator(), x.device());
            return values_or_both(fractional_maxima<kRank>(x, kernel, output_size, samples), return_indices);
          })
      .doc("Max pooling with randomly shifted windows, as Graham describes it.")
      .aten("fractional_" + pool, kPlain, fractional_maxima<kRank>)
      .aten("fractional_" + pool + "_backward", kPlain,
            [](T g, T x, Ignored, Ignored, T indices) { return scattered_to_maxima<kRank>(g, x, indices); });
}

}  // namespace

void declare_gathered_pooling(Table& ops) {
  ops.add(kFunctional,
          "max_pool3d(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False)",
          [](T x, const Shape& kernel, const Dims& stride, const Shape& padding, const Shape& dilation, bool ceil_mode,
             bool return_indices) {
            return values_or_both(sliding_maxima<3>(x, kernel, stride, padding, dilation, ceil_mode), return_indices);
          })
      .doc("`max_pool2d` for volumes.");
  declare_adaptive_max_pool<1>(ops);
  declare_maxima<2>(ops);
  declare_maxima<3>(ops);
  ops.add(kFunctional,
          "avg_pool3d(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, "
          "divisor_override=None)",
          averaged_volumes)
      .doc("Each window's mean.",
           "the `sum` over a box as large as the largest window, with zeros beyond this one, over its count")
      .aten("avg_pool3d", kPlain)
      .aten_backward("avg_pool3d_backward", kPlain);
  ops.add(kFunctional, "adaptive_avg_pool3d(input, output_size)", adaptive_avg_pool3d)
      .doc("`avg_pool3d` with windows that give a chosen size.")
      .aten("_adaptive_avg_pool3d adaptive_avg_pool3d.out", kPlain);
  ops.add("adaptive_avg_pool2d_of_any_size")
      .aten("_adaptive_avg_pool2d adaptive_avg_pool2d.out", like_images(4), averaged_to_size);
}

}  // namespace samebits::table
