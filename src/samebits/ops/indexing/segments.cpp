// Reductions over consecutive runs of elements, as graph networks use them for sorted edges.

#include "samebits/ops/indexing/segments.h"

#include <algorithm>
#include <vector>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

// For each of a line's `size` elements its segment, or `count` if it has none.
std::vector<std::int64_t> segment_of_each(const Tensor& bounds, bool are_offsets, std::int64_t count,
                                          std::int64_t size) {
  const std::vector<std::int64_t> given = internal::read_integers("segment_reduce", bounds);
  const std::int64_t lines = numel(ShapeView(bounds.shape()).first(bounds.dim() - 1));
  std::vector<std::int64_t> owners(lines * size, count);
  for (std::int64_t line = 0; line < lines; ++line) {
    const std::int64_t* own = given.data() + line * bounds.size(-1);
    std::int64_t start = are_offsets ? own[0] : 0;
    for (std::int64_t segment = 0; segment < count; ++segment) {
      const std::int64_t end =
          are_offsets ? own[segment + 1] : start + std::clamp<std::int64_t>(own[segment], -1, size + 1);
      SAMEBITS_CHECK(0 <= start && start <= end && end <= size,
                     "segment_reduce: segment {} has a negative length, or lies outside the {} elements", segment,
                     size);
      std::fill_n(owners.begin() + line * size + start, end - start, segment);
      start = end;
    }
  }
  return owners;
}

}  // namespace

Tensor internal::reduce_segments(const Tensor& data, std::string_view reduce, const Tensor& lengths,
                                 const Tensor& offsets, std::int64_t axis, std::optional<Scalar> initial) {
  enum class Reduce : std::uint8_t { Sum, Mean, Prod, Max, Min, Amax, Amin };
  const auto how = table::choose<Reduce>("reduce", reduce, {"sum", "mean", "prod", "max", "min", "amax", "amin"});
  check_floating("segment_reduce", data);
  SAMEBITS_CHECK(lengths.defined() || offsets.defined(), "segment_reduce: expected lengths or offsets");
  const Tensor& bounds = offsets.defined() ? offsets : lengths;
  axis = wrap_dim("segment_reduce", axis, data.dim());
  SAMEBITS_CHECK(bounds.dim() == axis + 1 && data.dim() > axis && (!offsets.defined() || bounds.size(-1) > 0) &&
                     std::equal(bounds.shape().begin(), bounds.shape().end() - 1, data.shape().begin()),
                 "segment_reduce: lengths or offsets of shape {} do not suit axis {} of data of shape {}",
                 to_string(bounds.shape()), axis, to_string(data.shape()));
  const DeviceGuard placed(data.device());
  const std::int64_t count = bounds.size(-1) - (offsets.defined() ? 1 : 0);
  Shape lines(data.shape().begin(), data.shape().begin() + axis + 1);
  lines.resize(data.shape().size(), 1);
  const Tensor owners = tracing::derived(
      "segments", {bounds}, tensor(segment_of_each(bounds, offsets.defined(), count, data.size(axis)), lines));

  const Tensor x = widened(data);
  const auto combined = [&](const Tensor& values, Scalar start, graph::Op combiner) {
    Shape shape = values.shape();
    shape[axis] = count + 1;
    const Tensor base = full(shape, start, values.dtype());
    return narrow(scatter_into("segment_reduce", base, axis, expand(owners, values.shape()), values, combiner), axis, 0,
                  count);
  };
  Tensor result;
  if (how == Reduce::Sum || how == Reduce::Mean) {
    result = combined(x, initial.value_or(0), graph::Op::Add);
  } else if (how == Reduce::Prod) {
    result = combined(x, initial.value_or(1), graph::Op::Mul);
  } else if (how == Reduce::Max || how == Reduce::Amax) {
    result = maximum(combined(x, -kInfinity, graph::Op::Maximum), initial.value_or(-kInfinity));
  } else {
    result = minimum(combined(x, kInfinity, graph::Op::Minimum), initial.value_or(kInfinity));
  }
  if (how == Reduce::Mean) {
    const Tensor sizes = combined(ones_like(owners), 0, graph::Op::Add);
    result = where(eq(sizes, 0), initial.value_or(kNan), result / maximum(sizes, 1));
  }
  return to(result, data.dtype());
}

}  // namespace samebits

namespace samebits::table {
namespace {

Tensor segment_reduced(T data, std::string_view reduce, const OptionalTensor& lengths, const OptionalTensor& indices,
                       const OptionalTensor& offsets, std::int64_t axis, bool unsafe, std::optional<Scalar> initial) {
  SAMEBITS_CHECK(!indices.defined(), "segment_reduce: expected lengths or offsets, not indices");
  Tensor result = internal::reduce_segments(data, reduce, lengths, offsets, axis, initial);
  SAMEBITS_CHECK(unsafe || offsets.defined() ||
                     tracing::unrecorded_item(all(eq(sum(lengths, {-1}), data.size(axis)))).to_int() != 0,
                 "segment_reduce: expected lengths that add up to {}", data.size(axis));
  return result;
}

}  // namespace

void declare_segments(Table& ops) {
  ops.add(kFunction,
          "segment_reduce(data, reduce, *, lengths=None, indices=None, offsets=None, axis=0, unsafe=False, "
          "initial=None)",
          segment_reduced)
      .doc("The `'sum'`, `'mean'`, `'prod'`, `'max'` or `'min'` of each run of elements along `axis`.",
           "as `scatter_reduce`, in index order")
      .aten("segment_reduce", kPlain);
}

}  // namespace samebits::table
