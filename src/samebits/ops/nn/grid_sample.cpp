#include <vector>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/internal/slabs.h"
#include "samebits/ops/nn/resampling.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace {

using internal::SampleMode;
using internal::SamplePadding;

// Along one dimension, a position that each point reads, and its weight unless it is the only one.
struct GridTap {
  Tensor position;
  Tensor weight;
};

struct GridSampler {
  SampleMode mode;
  SamplePadding padding;
  bool aligned;

  Tensor brought_inside(Tensor position, std::int64_t size) const {
    if (padding == SamplePadding::Reflection && (size > 1 || !aligned)) {
      const double low = aligned ? 0 : -0.5;
      const std::int64_t span = aligned ? size - 1 : size;
      const Tensor phase = fmod(abs(position - low), 2 * span);
      position = where(phase < span, phase, 2 * span - phase) + low;
    }
    return padding == SamplePadding::Zeros ? position : clamp(position, 0, size - 1);
  }

  std::vector<GridTap> taps(const Tensor& coordinate, std::int64_t size) const {
    const auto length = static_cast<double>(size);
    Tensor position = aligned ? (coordinate + 1) * ((length - 1) / 2) : (coordinate + 1) * (length / 2) - 0.5;
    if (mode == SampleMode::Bicubic) {
      std::vector<GridTap> four;
      for (int offset = -1; offset < 3; ++offset) {
        const Tensor place = floor(position.detach()) + offset;
        four.push_back({brought_inside(place, size), internal::cubic_weight(place - position, -0.75)});
      }
      return four;
    }
    position = brought_inside(position, size);
    if (mode == SampleMode::Nearest) return {{round(position.detach()), {}}};
    const Tensor first = floor(position.detach());
    return {{first, 1 - (position - first)}, {first + 1, position - first}};
  }

  // The corners around each point are added in row-major order.
  Tensor operator()(const Tensor& x, const Tensor& grid) const {
    const Shape sizes(x.shape().begin() + 2, x.shape().end());
    const Tensor points = unsqueeze(flatten(grid, 1, -2), 1);
    std::vector<std::vector<GridTap>> along;
    std::size_t corners = 1;
    for (std::int64_t d = 0; d < std::ssize(sizes); ++d) {
      corners *= along.emplace_back(taps(select(points, -1, -1 - d), sizes[d])).size();
    }
    const Tensor images = flatten(x, 2);
    Tensor total = zeros({}, x.dtype());
    for (std::size_t corner = 0; corner < corners; ++corner) {
      Tensor place = full({}, 0);
      Tensor inside = full({}, true);
      Tensor weight = ones({}, x.dtype());
      for (std::size_t d = 0, block = corners; d < sizes.size(); ++d) {
        block /= along[d].size();
        const GridTap& tap = along[d][corner / block % along[d].size()];
        inside = inside & (tap.position >= 0) & (tap.position < sizes[d]);
        place = place * sizes[d] + clamp(to(tap.position, DType::Int64), 0, sizes[d] - 1);
        if (tap.weight.defined()) weight = weight * tap.weight;
      }
      total = total + where(inside, internal::take(images, 2, expand(place, {-1, x.size(1), -1})), 0) * weight;
    }
    return unflatten(total, 2, Shape(grid.shape().begin() + 1, grid.shape().end() - 1));
  }
};

}  // namespace

Tensor internal::sample_grid(const Tensor& input, const Tensor& grid, SampleMode mode, SamplePadding padding,
                             bool align_corners) {
  check_floating("grid_sample", input);
  check_same_dtype("grid_sample", "a grid", grid, input);
  SAMEBITS_CHECK((input.dim() == 4 || input.dim() == 5) && grid.dim() == input.dim() && grid.size(0) == input.size(0) &&
                     grid.size(-1) == input.dim() - 2 && numel(ShapeView(input.shape()).subspan(2)) > 0,
                 "grid_sample: a grid of shape {} does not suit an input of {}", to_string(grid.shape()),
                 to_string(input.shape()));
  const GridSampler sampler{mode, padding, align_corners};
  const double gathered = 4 * static_cast<double>(grid.numel()) * static_cast<double>(input.size(1));
  return run_composite("grid_sample", {input, grid}, [sampler, gathered](Inputs in) {
    return in_slabs({in[0], in[1]}, 0, gathered,
                    [&](const std::vector<Tensor>& slab) { return sampler(slab[0], slab[1]); });
  });
}

}  // namespace samebits

namespace samebits::table {

void declare_grid_sample(Table& ops) {
  ops.add(kFunctional, "grid_sample(input, grid, mode='bilinear', padding_mode='zeros', align_corners=None)",
          [](T input, T grid, std::string_view mode, std::string_view padding, std::optional<bool> align_corners) {
            return internal::sample_grid(
                input, grid, choose<SampleMode, ValueError>("mode", mode, {"bilinear", "nearest", "bicubic"}),
                choose<SamplePadding, ValueError>("padding_mode", padding, {"zeros", "border", "reflection"}),
                align_corners == true);
          })
      .doc("Reads images or volumes at the points of a grid, whose coordinates run from -1 to 1.",
           "each corner's element times the product of its weights, added to 0 in row-major order");
}

}  // namespace samebits::table
