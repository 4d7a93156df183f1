#include "samebits/ops/nn/embedding_bag.h"

#include <algorithm>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/reduction/ordering.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

using internal::BagMode;
using internal::Bags;

// Each index's row of the result. What belongs to no bag goes to an extra row at the end.
Tensor bag_rows(const Bags& bags, std::int64_t count) {
  return where(eq(bags.indices, bags.padding_row) | (bags.owners < 0), count, bags.owners);
}

// Of equal maxima the first wins.
Tensor winning_rows(const Tensor& table, const Bags& bags, std::int64_t count) {
  const Tensor rows = widened(internal::take_slices(table.detach(), 0, bags.indices));
  const Shape shape{count + 1, table.size(1)};
  const Tensor owner = internal::spread_index(bag_rows(bags, count), shape, 0);
  const Tensor largest =
      internal::put(full(shape, -internal::kInfinity, rows.dtype()), 0, owner, rows, graph::Op::Maximum);
  const Tensor claims = where(eq(rows, internal::take(largest, 0, owner)) | isnan(rows), owner, count);
  const Tensor candidates = internal::spread_index(bags.indices, shape, 0);
  return narrow(internal::put(full(shape, -1), 0, flip(claims, {0}), flip(candidates, {0}), false), 0, 0, count);
}

}  // namespace

Bags internal::find_bags(const Tensor& table, const Tensor& indices, const Tensor& offsets, BagMode mode,
                         bool has_last_offset, std::int64_t padding_row) {
  check_floating("embedding_bag", table);
  SAMEBITS_CHECK(table.dim() == 2 && indices.dim() == 1 && offsets.dim() == 1,
                 "embedding_bag: expected a matrix, and vectors of indices and offsets, got {}, {} and {}",
                 to_string(table.shape()), to_string(indices.shape()), to_string(offsets.shape()));
  const std::vector<std::int64_t> starts = read_integers("embedding_bag", offsets);
  SAMEBITS_CHECK(starts.empty() || (starts[0] == 0 && std::is_sorted(starts.begin(), starts.end()) &&
                                    starts.back() <= indices.numel()),
                 "embedding_bag: expected offsets that rise from 0 to at most {}", indices.numel());
  const DeviceGuard placed(table.device());
  const std::int64_t count = std::max<std::int64_t>(offsets.numel() - (has_last_offset ? 1 : 0), 0);
  const Tensor first = to(offsets, DType::Int64);
  const Tensor marks = put(zeros({indices.numel() + 1}, DType::Int64), 0, first, ones_like(first), true);
  Bags bags{checked_indices("embedding_bag", "index", indices, table.size(0)),
            narrow(cumsum(marks, 0), 0, 0, indices.numel()) - 1,
            {},
            {},
            mode,
            padding_row};
  const Tensor rows = bag_rows(bags, count);
  bags.sizes = narrow(put(zeros({count + 1}, DType::Int64), 0, rows, ones_like(rows), true), 0, 0, count);
  if (mode == BagMode::Max) bags.winners = winning_rows(table, bags, count);
  return bags;
}

Tensor internal::reduce_bags(const Tensor& table, const Bags& bags, const Tensor& weights) {
  check_same_dtype("embedding_bag", "weights", weights, table);
  SAMEBITS_CHECK(!weights.defined() || (bags.mode == BagMode::Sum && weights.shape() == bags.indices.shape()),
                 "embedding_bag: per_sample_weights need the mode 'sum', and the shape of the indices");
  const DeviceGuard placed(table.device());
  const std::int64_t count = bags.sizes.numel();
  const Shape shape{count + 1, table.size(1)};
  if (bags.mode == BagMode::Max) {
    if (table.size(0) == 0) return zeros(bags.winners.shape(), table.dtype());
    return where(bags.winners < 0, 0, take(table, 0, maximum(bags.winners, 0)));
  }
  Tensor rows = widened(take_slices(table, 0, bags.indices));
  if (weights.defined()) rows = rows * unsqueeze(widened(weights), 1);
  const Tensor totals = narrow(
      put(zeros(shape, rows.dtype()), 0, spread_index(bag_rows(bags, count), shape, 0), rows, true), 0, 0, count);
  return to(bags.mode == BagMode::Mean ? totals / unsqueeze(maximum(bags.sizes, 1), 1) : totals, table.dtype());
}

}  // namespace samebits

namespace samebits::table {
namespace {

Tensor bagged_embeddings(T input, T weight, const OptionalTensor& offsets, std::string_view mode_name,
                         const OptionalTensor& per_sample_weights, bool include_last_offset,
                         std::optional<std::int64_t> padding_idx) {
  const auto mode = choose<BagMode, ValueError>("mode", mode_name, {"sum", "mean", "max"});
  SAMEBITS_CHECK_AS(ValueError, input.dim() == (offsets.defined() ? 1 : 2),
                    "embedding_bag: expected a vector of indices with offsets, or a matrix without, got shape {}",
                    to_string(input.shape()));
  const std::int64_t rows = weight.dim() > 0 ? weight.size(0) : 0;
  SAMEBITS_CHECK_AS(IndexError, !padding_idx || (*padding_idx >= -rows && *padding_idx < rows),
                    "embedding_bag: padding_idx {} is out of range for {} rows", *padding_idx, rows);
  const Tensor starts = offsets.defined() ? Tensor(offsets) : arange(input.size(0), {}, input.device()) * input.size(1);
  const Bags bags = internal::find_bags(weight, flatten(input), starts, mode, offsets.defined() && include_last_offset,
                                        padding_idx ? (*padding_idx + rows) % rows : -1);
  return internal::reduce_bags(weight, bags, per_sample_weights.defined() ? flatten(per_sample_weights) : Tensor());
}

}  // namespace

void declare_embedding_bag(Table& ops) {
  ops.add(kFunctional,
          "embedding_bag(input, weight, offsets=None, *, mode='mean', per_sample_weights=None, "
          "include_last_offset=False, padding_idx=None)",
          bagged_embeddings)
      .doc("The `'sum'`, `'mean'` or `'max'` of the rows that each bag of indices looks up.",
           "a bag's rows are added to zeros in index order");
}

}  // namespace samebits::table
