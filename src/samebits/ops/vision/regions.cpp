// Ops on boxes. Their geometry is worked out on the host in the boxes' own precision, as torchvision's is, so that both
// make the same choices at a threshold.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/ordering.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/sparse/products.h"
#include "samebits/ops/table/table.h"
#include "samebits/ops/vision/detection.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

// Along one axis, the weights with which a bin averages the pixels from `first` on.
struct BinWeights {
  std::int64_t first = 0;
  std::vector<double> weights;

  // Pixels come in rising order.
  void add(std::int64_t pixel, double weight) {
    if (weights.empty()) first = pixel;
    weights.resize(std::max<std::size_t>(weights.size(), pixel - first + 1));
    weights[pixel - first] += weight;
  }
};

template <class Real>
std::vector<BinWeights> weights_along(Real low, Real high, std::int64_t bins, std::int64_t size,
                                      const internal::RoiOptions& options) {
  constexpr Real kMostSamples = 1 << 20;
  const Real shift = options.aligned ? 0.5 : 0;
  const Real start = low * static_cast<Real>(options.scale) - shift;
  const Real extent = high * static_cast<Real>(options.scale) - shift - start;
  const Real step = (options.aligned ? extent : std::max<Real>(extent, 1)) / static_cast<Real>(bins);
  const Real count = options.samples > 0 ? static_cast<Real>(options.samples) : std::ceil(step);
  SAMEBITS_CHECK(std::isfinite(extent) && count <= kMostSamples,
                 "roi_align: expected finite boxes with at most {} samples along a bin, got one from {} to {}",
                 kMostSamples, low, high);
  std::vector<BinWeights> found(bins);
  for (std::int64_t bin = 0; bin < bins; ++bin) {
    for (std::int64_t i = 0; i < static_cast<std::int64_t>(std::max<Real>(count, 0)); ++i) {
      const Real sample = step < 0 ? count - 1 - static_cast<Real>(i) : static_cast<Real>(i);
      const Real place = start + static_cast<Real>(bin) * step + (sample + Real{0.5}) * step / count;
      if (place > static_cast<Real>(size)) break;
      if (place < -1) continue;
      const double inside = std::clamp<double>(place, 0, static_cast<double>(size - 1));
      const auto pixel = static_cast<std::int64_t>(inside);
      const double fraction = inside - static_cast<double>(pixel);
      found[bin].add(pixel, (1 - fraction) / count);
      if (fraction > 0) found[bin].add(pixel + 1, fraction / count);
    }
  }
  return found;
}

// The sparse matrix that takes the pixels of all images to the bins of all regions, as its indices and values.
template <class Real>
std::pair<Tensor, Tensor> averaging_matrix(const Tensor& rois, const Shape& images,
                                           const internal::RoiOptions& options) {
  const std::vector<Real> boxes = rois.to_vector<Real>();
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> columns;
  std::vector<Real> values;
  std::int64_t bin = 0;
  const auto add_bin = [&](std::int64_t image, const BinWeights& down, const BinWeights& across) {
    for (std::int64_t y = 0; y < std::ssize(down.weights); ++y) {
      for (std::int64_t x = 0; x < std::ssize(across.weights) && down.weights[y] > 0; ++x) {
        if (across.weights[x] == 0) continue;
        rows.push_back(bin);
        columns.push_back((image * images[2] + down.first + y) * images[3] + across.first + x);
        values.push_back(static_cast<Real>(down.weights[y] * across.weights[x]));
      }
    }
    ++bin;
  };
  for (const Real* box = boxes.data(); box != boxes.data() + boxes.size(); box += 5) {
    SAMEBITS_CHECK_AS(IndexError, box[0] >= 0 && box[0] < static_cast<Real>(images[0]),
                      "roi_align: a box names image {} of {}", box[0], images[0]);
    const std::vector<BinWeights> all_across = weights_along(box[1], box[3], options.width, images[3], options);
    for (const BinWeights& down : weights_along(box[2], box[4], options.height, images[2], options)) {
      for (const BinWeights& across : all_across) add_bin(static_cast<std::int64_t>(box[0]), down, across);
    }
  }
  rows.insert(rows.end(), columns.begin(), columns.end());
  return {tensor(rows, {2, std::ssize(values)}), tensor(values)};
}

template <class Real>
Tensor suppress_overlaps(const Tensor& boxes, const Tensor& scores, double threshold) {
  const std::vector<Real> corners = boxes.to_vector<Real>();
  std::vector<std::int64_t> order = argsort(scores, 0, true).to_vector<std::int64_t>();
  const auto area = [](const Real* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  auto end = order.end();
  for (auto best = order.begin(); best != end; ++best) {
    const Real* kept = &corners[*best * 4];
    end = std::remove_if(best + 1, end, [&](std::int64_t other) {
      const Real* box = &corners[other * 4];
      const Real width = std::max<Real>(0, std::min(kept[2], box[2]) - std::max(kept[0], box[0]));
      const Real height = std::max<Real>(0, std::min(kept[3], box[3]) - std::max(kept[1], box[1]));
      return width * height / (area(kept) + area(box) - width * height) > threshold;
    });
  }
  order.erase(end, order.end());
  return tensor(order);
}

}  // namespace

Tensor internal::align_regions(const Tensor& images, const Tensor& rois, const RoiOptions& options) {
  check_floating("roi_align", images);
  check_same_dtype("roi_align", "boxes", rois, images);
  SAMEBITS_CHECK(images.dim() == 4 && images.size(2) > 0 && images.size(3) > 0 && rois.dim() == 2 && rois.size(1) == 5,
                 "roi_align: expected images of [N, C, H, W] and boxes of [K, 5], got {} and {}",
                 to_string(images.shape()), to_string(rois.shape()));
  SAMEBITS_CHECK(options.height > 0 && options.width > 0, "roi_align: expected an output size above 0, got {} by {}",
                 options.height, options.width);
  const Shape shape{rois.size(0), options.height, options.width, images.size(1)};
  check_fits_memory("roi_align", images.dtype(), shape);
  const DeviceGuard placed(images.device());
  const Tensor boxes = widened(rois.detach());
  const auto [indices, values] = in_default_float_environment([&] {
    const tracing::Pause own_work;
    const auto find = boxes.dtype() == DType::Float64 ? averaging_matrix<double> : averaging_matrix<float>;
    return find(boxes, images.shape(), options);
  });
  const Tensor bins =
      sparse_product(tracing::derived("roi_pixels", {boxes}, indices), tracing::derived("roi_weights", {boxes}, values),
                     shape[0] * shape[1] * shape[2], flatten(permute(widened(images), {0, 2, 3, 1}), 0, 2));
  return contiguous(to(permute(view(bins, shape), {0, 3, 1, 2}), images.dtype()));
}

}  // namespace samebits

namespace samebits::table {
namespace {

Tensor kept_boxes(T boxes, T scores, double threshold) {
  internal::check_floating("nms", boxes);
  internal::check_same_dtype("nms", "scores", scores, boxes);
  SAMEBITS_CHECK(boxes.dim() == 2 && boxes.size(1) == 4 && scores.shape() == Shape{boxes.size(0)},
                 "nms: expected boxes of [N, 4] and scores of [N], got {} and {}", to_string(boxes.shape()),
                 to_string(scores.shape()));
  return run_op("nms", {boxes, scores}, internal::NamedNumber{"iou_threshold", threshold}, [&] {
    const auto suppress = boxes.dtype() == DType::Float64 ? suppress_overlaps<double> : suppress_overlaps<float>;
    return in_default_float_environment([&] { return suppress(boxes, scores, threshold); });
  });
}

Tensor aligned_regions(T input, T boxes, const Shape& size, double scale, std::int64_t samples, bool aligned) {
  SAMEBITS_CHECK(size.size() == 1 || size.size() == 2, "roi_align: expected an output size of 1 or 2 numbers, got {}",
                 to_string(size));
  return internal::align_regions(input, boxes, {scale, size[0], size.back(), samples, aligned});
}

}  // namespace

void declare_regions(Table& ops) {
  ops.add(kFunction, "nms(boxes, scores, iou_threshold)", kept_boxes)
      .doc(
          "torchvision's non-maximum suppression: the indices of the boxes kept, best first, with ties in index order.")
      .traced("boxes scores")
      .aten("torchvision::nms", kPlain);
  ops.add(kFunction, "roi_align(input, boxes, output_size, spatial_scale=1.0, sampling_ratio=-1, aligned=False)",
          aligned_regions)
      .doc("torchvision's averages of bilinear samples in the bins of each box. `boxes` has the shape (K, 5).",
           "`sparse_mm` of each bin's weights, which are found in float64, and the pixels in row-major order");
}

}  // namespace samebits::table
