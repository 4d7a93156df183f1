#include "samebits/ops/nn/resampling.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/internal/slabs.h"
#include "samebits/ops/nn/pooling.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"

namespace samebits {

using internal::ResizeFilter;

Tensor internal::cubic_weight(const Tensor& distance, double a) {
  const Tensor d = abs(distance);
  return where(d < 1, ((a + 2) * d - (a + 3)) * d * d + 1, where(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0));
}

namespace {

// What each output along one dimension reads. Without weights, that is one position.
struct ResizeTaps {
  Tensor places;
  Tensor weights;
};

// The resizing of one dimension. Positions are worked out in the images' dtype, as PyTorch does.
struct ResizedAxis {
  std::int64_t size;
  std::int64_t count;  // of outputs
  double step;         // between two outputs, in inputs
  DType dtype;
  bool aligned;

  Tensor rounded_step() const { return full({}, step, dtype); }
  Tensor inside(const Tensor& position) const { return clamp(to(position, DType::Int64), 0, size - 1); }
  Tensor centres() const {
    const Tensor outputs = arange(count, dtype);
    return aligned ? outputs * rounded_step() : (outputs + 0.5) * rounded_step() - 0.5;
  }

  ResizeTaps nearest() const { return {inside(arange(count) * rounded_step()), {}}; }
  ResizeTaps nearest_exact() const {
    return {inside(to((arange(count, DType::Float64) + 0.5) * to(rounded_step(), DType::Float64), dtype)), {}};
  }

  ResizeTaps linear() const {
    if (count == size) return {arange(count), {}};
    const Tensor centre = maximum(centres(), 0);
    const Tensor first = inside(centre);
    const Tensor share = clamp(centre - first, 0, 1);
    return {stack({first, inside(first + 1)}, 1), stack({1 - share, share}, 1)};
  }

  ResizeTaps cubic() const {
    const Tensor centre = unsqueeze(centres(), 1);
    const Tensor places = floor(centre) + arange(-1, 3, 1);
    return {inside(places), internal::cubic_weight(places - centre, -0.75)};
  }

  // `window` is 0 beyond `reach`. In shrinking it is stretched over the inputs that an output stands for.
  ResizeTaps antialiased(Tensor (*window)(const Tensor&), int reach) const {
    const Tensor stretch = maximum(rounded_step(), 1);
    const Tensor centre = unsqueeze((arange(count, dtype) + 0.5) * rounded_step(), 1);
    const Tensor first = maximum(to(centre - stretch * reach + 0.5, DType::Int64), 0);
    const double widest = std::max(dtype == DType::Float32 ? static_cast<float>(step) : step, 1.0) * reach;
    const Tensor places = first + arange(Scalar(2 * std::ceil(widest) + 1).to_int());
    const Tensor is_used = places < minimum(to(centre + stretch * reach + 0.5, DType::Int64), size);
    const Tensor weights = where(is_used, window((places - centre + 0.5) / stretch), 0);
    const Tensor total = sum(weights, {1}, true);
    return {where(is_used, places, inside(first)), weights / where(eq(total, 0), 1, total)};
  }
};

Tensor lanczos_weight(const Tensor& distance) {
  const Tensor angle = distance * std::numbers::pi;
  return where(eq(distance, 0), 1, where(abs(distance) < 3, sin(angle) * sin(angle / 3) * 3 / square(angle), 0));
}

ResizeTaps resize_taps(ResizeFilter filter, const ResizedAxis& axis) {
  switch (filter) {
    case ResizeFilter::Nearest:
      return axis.nearest();
    case ResizeFilter::NearestExact:
      return axis.nearest_exact();
    case ResizeFilter::Linear:
      return axis.linear();
    case ResizeFilter::Cubic:
      return axis.cubic();
    case ResizeFilter::LinearAntialiased:
      return axis.antialiased([](const Tensor& distance) { return maximum(1 - abs(distance), 0); }, 1);
    case ResizeFilter::CubicAntialiased:
      return axis.antialiased([](const Tensor& distance) { return internal::cubic_weight(distance, -0.5); }, 2);
    case ResizeFilter::Lanczos:
      break;
  }
  return axis.antialiased(lanczos_weight, 3);
}

double resize_step(std::int64_t size, std::int64_t count, bool aligned, std::optional<double> scale) {
  if (aligned) return count > 1 ? static_cast<double>(size - 1) / static_cast<double>(count - 1) : 0;
  return scale > 0 ? 1 / *scale : static_cast<double>(size) / static_cast<double>(count);
}

// From the last dimension to the first.
Tensor resized_images(ResizeFilter filter, const Tensor& x, const Shape& counts, bool aligned,
                      const internal::ResizeScales& scales) {
  // For small images alone, PyTorch's nearest kernel ignores a factor that keeps or doubles the size.
  const bool rounds_factors = filter == ResizeFilter::Nearest && counts.size() == 2 && counts[0] + counts[1] <= 128;
  Tensor result = x;
  for (std::int64_t dim = x.dim() - 1; dim >= 2; --dim) {
    const std::int64_t size = x.size(dim);
    const std::int64_t count = counts[dim - 2];
    const bool ignores_factor = rounds_factors && (count == size || count == 2 * size);
    const double step = resize_step(size, count, aligned, ignores_factor ? std::nullopt : scales[dim - 2]);
    const auto [places, weights] = resize_taps(filter, {size, count, step, internal::float_type(x.dtype()), aligned});
    result = internal::take_slices(result, dim, places);
    if (!weights.defined()) continue;
    Shape spread = weights.shape();
    spread.resize(static_cast<std::size_t>(x.dim() - dim + 1), 1);
    result = sum(unflatten(result, dim, places.shape()) * reshape(weights, spread), {dim + 1});
    if (!x.is_floating_point()) result = to(round(result), x.dtype());
  }
  return result;
}

}  // namespace

Tensor internal::resize(ResizeFilter filter, const Tensor& input, const Shape& size, bool align_corners,
                        const ResizeScales& scales) {
  SAMEBITS_CHECK(input.dim() == std::ssize(size) + 2 && !size.empty() && size.size() <= 3 &&
                     numel(ShapeView(input.shape()).subspan(1)) > 0 && *std::min_element(size.begin(), size.end()) > 0,
                 "interpolate: expected [N, C] and {} sizes above 0, got shape {} and sizes {}", size.size(),
                 to_string(input.shape()), to_string(size));
  SAMEBITS_CHECK(input.is_floating_point() || input.dtype() == DType::UInt8 || filter <= ResizeFilter::NearestExact,
                 "interpolate: expected floats or uint8, got {}", to_string(input.dtype()));
  Shape shape{input.size(0), input.size(1)};
  shape.append(size.begin(), size.end());
  check_fits_memory("interpolate", input.dtype(), shape);
  // Each output reads several inputs, which are gathered before they are added.
  const int taps = filter <= ResizeFilter::NearestExact ? 0 : (filter == ResizeFilter::Linear ? 2 : 4);
  const double gathered = static_cast<double>(std::max(numel(shape), input.numel())) * taps;
  return run_composite("interpolate", {input}, [=](Inputs in) {
    return in_slabs({in[0]}, shape[0] >= shape[1] ? 0 : 1, gathered, [&](const std::vector<Tensor>& slab) {
      return resized_images(filter, slab[0], size, align_corners, scales);
    });
  });
}

}  // namespace samebits

namespace samebits::table {
namespace {

using Scale = std::optional<double>;

enum class ResizeMode : std::uint8_t { Nearest, NearestExact, Area, Linear, Bilinear, Trilinear, Bicubic, Lanczos };

ResizeFilter filter_for(ResizeMode mode, std::int64_t rank, bool has_corners, bool antialias) {
  const bool interpolates = mode >= ResizeMode::Linear;
  SAMEBITS_CHECK_AS(ValueError, interpolates || !has_corners,
                    "interpolate: only the modes that interpolate take align_corners");
  const std::int64_t needed = mode == ResizeMode::Linear ? 1 : (mode == ResizeMode::Trilinear ? 3 : 2);
  SAMEBITS_CHECK_AS(NotImplementedError, rank >= 1 && rank <= 3 && (!interpolates || rank == needed),
                    "interpolate: this mode does not suit {} spatial dimensions", rank);
  SAMEBITS_CHECK_AS(ValueError, antialias ? interpolates && rank == 2 : mode != ResizeMode::Lanczos,
                    "interpolate: antialias is for 'bilinear' and 'bicubic', and 'lanczos' needs it");
  if (!interpolates) return mode == ResizeMode::NearestExact ? ResizeFilter::NearestExact : ResizeFilter::Nearest;
  if (mode == ResizeMode::Lanczos) return ResizeFilter::Lanczos;
  if (mode == ResizeMode::Bicubic) return antialias ? ResizeFilter::CubicAntialiased : ResizeFilter::Cubic;
  return antialias ? ResizeFilter::LinearAntialiased : ResizeFilter::Linear;
}

Tensor interpolated(T input, const std::optional<Shape>& size, const std::optional<std::vector<double>>& scale_factor,
                    std::string_view mode_name, std::optional<bool> align_corners,
                    std::optional<bool> recompute_scale_factor, bool antialias) {
  const auto mode = choose<ResizeMode, NotImplementedError>(
      "mode", mode_name, {"nearest", "nearest-exact", "area", "linear", "bilinear", "trilinear", "bicubic", "lanczos"});
  const std::int64_t rank = input.dim() - 2;
  const ResizeFilter filter = filter_for(mode, rank, align_corners.has_value(), antialias);
  SAMEBITS_CHECK_AS(ValueError, size.has_value() != scale_factor.has_value(),
                    "interpolate: expected either size or scale_factor");
  const auto given = static_cast<std::int64_t>(size ? size->size() : scale_factor->size());
  SAMEBITS_CHECK_AS(ValueError, given == 1 || given == rank, "interpolate: expected one size or factor, or {}, got {}",
                    rank, given);
  Shape counts;
  internal::ResizeScales scales;
  for (std::int64_t d = 0; d < rank; ++d) {
    if (size) {
      counts.push_back((*size)[d % given]);
      continue;
    }
    const double factor = (*scale_factor)[d % given];
    counts.push_back(
        Scalar(in_default_float_environment([&] { return static_cast<double>(input.size(d + 2)) * factor; })).to_int());
    if (recompute_scale_factor != true) scales[d] = factor;
  }
  if (mode != ResizeMode::Area) return internal::resize(filter, input, counts, align_corners == true, scales);
  return (rank == 1 ? adaptive_avg_pool1d : (rank == 2 ? adaptive_avg_pool2d : adaptive_avg_pool3d))(input, counts);
}

template <ResizeFilter kFilter>
Tensor resized_by(T x, const Shape& size, bool align_corners, Scale first, Scale second, Scale third) {
  return internal::resize(kFilter, x, size, align_corners, {first, second, third});
}

template <ResizeFilter kFilter>
Tensor picked_by(T x, const Shape& size, Scale first, Scale second, Scale third) {
  return resized_by<kFilter>(x, size, false, first, second, third);
}

}  // namespace

void declare_resampling(Table& ops) {
  ops.add(kFunctional,
          "interpolate(input, size=None, scale_factor=None, mode='nearest', align_corners=None, "
          "recompute_scale_factor=None, antialias=False)",
          interpolated)
      .doc(
          "Resizes signals, images or volumes, in the mode `'nearest'`, `'nearest-exact'`, `'area'`, `'linear'`, "
          "`'bilinear'`, `'trilinear'`, `'bicubic'` or `'lanczos'`.",
          "one dimension at a time from the last, each the `sum` of its inputs times their weights")
      .aten("upsample_nearest1d upsample_nearest2d upsample_nearest3d", like_images(), picked_by<ResizeFilter::Nearest>)
      .aten("_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d", like_images(),
            picked_by<ResizeFilter::NearestExact>)
      .aten("upsample_linear1d upsample_bilinear2d upsample_trilinear3d", like_images(),
            resized_by<ResizeFilter::Linear>)
      .aten("upsample_bicubic2d", like_images(), resized_by<ResizeFilter::Cubic>)
      .aten("_upsample_bilinear2d_aa", like_images(), resized_by<ResizeFilter::LinearAntialiased>)
      .aten("_upsample_bicubic2d_aa", like_images(), resized_by<ResizeFilter::CubicAntialiased>)
      .aten("_upsample_lanczos2d_aa", like_images(), resized_by<ResizeFilter::Lanczos>);
}

}  // namespace samebits::table
