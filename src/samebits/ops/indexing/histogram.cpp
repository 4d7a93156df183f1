// Histograms with given edges, in any number of dimensions. A bin holds its lower edge, and the last also its upper
// one.

#include <algorithm>
#include <cmath>
#include <vector>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/host_loops.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"

namespace samebits::table {
namespace {

using Tensors = std::vector<Tensor>;
using Range = const std::optional<std::vector<double>>&;

// [points, dimensions]
Tensor as_points(T input, std::size_t dimensions) {
  internal::check_floating("histogram", input);
  SAMEBITS_CHECK(input.dim() >= 2 && dimensions > 0 && input.size(-1) == static_cast<std::int64_t>(dimensions),
                 "histogramdd: expected points of {} coordinates, one for each entry of bins, got shape {}", dimensions,
                 to_string(input.shape()));
  return flatten(input.detach(), 0, -2);
}

Tensors even_edges(T input, const Shape& bins, Range range) {
  const Tensor points = as_points(input, bins.size());
  SAMEBITS_CHECK(!range || range->size() == 2 * bins.size(), "histogram: expected a range of {} numbers, got {}",
                 2 * bins.size(), range->size());
  Tensors edges;
  for (std::size_t d = 0; d < bins.size(); ++d) {
    SAMEBITS_CHECK(bins[d] > 0, "histogram: expected at least one bin, got {}", bins[d]);
    check_fits_memory("histogram", input.dtype(), {bins[d]});
    double low = range ? (*range)[2 * d] : 0;
    double high = range ? (*range)[2 * d + 1] : 1;
    if (!range && points.numel() > 0) {
      const Tensor coordinates = select(points, 1, static_cast<std::int64_t>(d));
      low = tracing::unrecorded_item(min(coordinates)).to_double();
      high = tracing::unrecorded_item(max(coordinates)).to_double();
    }
    SAMEBITS_CHECK(std::isfinite(low) && std::isfinite(high) && low <= high,
                   "histogram: expected a finite range that does not fall, got {} to {}", low, high);
    edges.push_back(in_default_float_environment([&] {
      const double margin = low == high ? 0.5 : 0;
      return linspace(low - margin, high + margin, bins[d] + 1, input.dtype(), input.device());
    }));
  }
  return edges;
}

// Each coordinate's bin, or -1.
template <class Element>
Tensor find_bins(T coordinates, T edges) {
  const std::vector<Element> bounds = edges.to_vector<Element>();
  const internal::HostArray values(coordinates);
  const internal::HostArray bins(coordinates.shape(), DType::Int64);
  internal::for_each_range(coordinates.numel(), 1 << 12, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const Element x = values.data<Element>()[i];
      // A bisection of our own, since the standard leaves open what its own do with edges that are not sorted.
      std::size_t bin = 0;
      for (std::size_t count = bounds.size() - 1; count > 1; count -= count / 2) {
        bin += bounds[bin + count / 2] <= x ? count / 2 : 0;
      }
      bins.data<std::int64_t>()[i] = x >= bounds.front() && x <= bounds.back() ? static_cast<std::int64_t>(bin) : -1;
    }
  });
  return bins.as_tensor();
}

Tensor count_between(T input, const Tensors& edges, const OptionalTensor& weight, bool density) {
  const Tensor points = as_points(input, edges.size());
  internal::check_same_dtype("histogram", "weights", weight, input);
  SAMEBITS_CHECK(!weight.defined() || weight.numel() == points.size(0),
                 "histogram: expected a weight for each of the {} points, got {}", points.size(0), weight.numel());
  const DeviceGuard placed(input.device());
  Shape shape;
  for (T each : edges) {
    internal::check_same_dtype("histogram", "edges", each, input);
    SAMEBITS_CHECK(each.dim() == 1 && each.numel() > 1, "histogram: expected a vector of at least 2 edges, got {}",
                   to_string(each.shape()));
    shape.push_back(each.numel() - 1);
  }
  check_fits_memory("histogram", DType::Float64, shape);
  Tensor place = full({}, 0);
  Tensor volume = ones({}, DType::Float64);
  for (std::int64_t d = 0; d < std::ssize(edges); ++d) {
    const Tensor coordinates = select(points, 1, d);
    const Tensor bounds = edges[d].detach();
    const Tensor bins = run_op("histogram_bins", {coordinates, bounds}, [&] {
      return (bounds.dtype() == DType::Float64 ? find_bins<double> : find_bins<float>)(coordinates, bounds);
    });
    place = where((place < 0) | (bins < 0), -1, place * shape[d] + bins);
    const Tensor wide = to(bounds, DType::Float64);
    volume = unsqueeze(volume, -1) * (narrow(wide, 0, 1, shape[d]) - narrow(wide, 0, 0, shape[d]));
  }
  const Tensor weights =
      weight.defined() ? to(flatten(weight.detach()), DType::Float64) : expand(ones({}, DType::Float64), place.shape());
  // The first total takes the points outside.
  const Tensor totals = internal::put(zeros({numel(shape) + 1}, DType::Float64), 0, place + 1, weights, true);
  const Tensor counts = view(narrow(totals, 0, 1, numel(shape)), shape);
  return to(density ? counts / sum(counts) / volume : counts, input.dtype());
}

Tensors with_edges(T input, const Tensors& edges, const OptionalTensor& weight, bool density) {
  Tensors results{count_between(input, edges, weight, density)};
  for (T each : edges) results.push_back(clone(each.detach()));
  return results;
}

Tensors in_even_bins(T input, const Shape& bins, Range range, const OptionalTensor& weight, bool density) {
  return with_edges(input, even_edges(input, bins, range), weight, density);
}

Tensor as_column(T input) { return reshape(input, {input.numel(), 1}); }

Tensors line_in_even_bins(T input, std::int64_t bins, Range range, const OptionalTensor& weight, bool density) {
  return in_even_bins(as_column(input), {bins}, range, weight, density);
}

Tensors line_between(T input, T edges, const OptionalTensor& weight, bool density) {
  return with_edges(as_column(input), {edges}, weight, density);
}

}  // namespace

void declare_histograms(Table& ops) {
  ops.add(kFunction, "histogram(input, bins=100, *, range=None, weight=None, density=False)", line_in_even_bins)
      .define(kFunction, "histogram(input, bins, *, weight=None, density=False)", line_between)
      .doc("The counts or total weights in each bin, and the edges, as a plain tuple. `bins` is a count or the edges.",
           "even edges are `linspace`'s, and weights are added in float64 in index order")
      .aten("histogram.bin_ct", kPlain)
      .aten("histogram.bins_tensor", kPlain, line_between);
  ops.add(kFunction, "histogramdd(input, bins, *, range=None, weight=None, density=False)", in_even_bins)
      .define(kFunction, "histogramdd(input, bins, *, weight=None, density=False)", with_edges)
      .doc("`histogram` of points, whose coordinates are the last dimension. The edges of each follow the counts.")
      .aten("_histogramdd_bin_edges", kPlain, even_edges)
      .aten("_histogramdd_from_bin_tensors", kPlain, count_between)
      .aten("_histogramdd_from_bin_cts", kPlain,
            [](T input, const Shape& bins, Range range, const OptionalTensor& weight, bool density) {
              return in_even_bins(input, bins, range, weight, density)[0];
            });
  ops.add("histogram_bins").traced("input edges");
}

}  // namespace samebits::table
