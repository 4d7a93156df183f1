#include "samebits/ops/reduction/ordering.h"

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/internal/slabs.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace {

// A tensor without dimensions counts as a line of one element.
graph::NodePtr lines_of(const Tensor& input) {
  return input.dim() == 0 ? graph::reshape(node_of(input), {1}) : node_of(input);
}

struct SortOrder {
  std::int64_t dim;
  bool descending;

  std::string text(const Tensor& /*result*/) const {
    return tracing::format_arguments("dim={}, descending={}", dim, descending);
  }
  graph::Attrs attrs() const { return {dim, descending ? 1 : 0}; }
};

}  // namespace

Tensor argsort(const Tensor& input, std::int64_t dim, bool descending) {
  const SortOrder order{wrap_dim("sort", dim, input.dim()), descending};
  return run_op("argsort", {input}, order, [&] {
    return wrap(graph::make(graph::Op::ArgSort, {internal::as_sort_keys(lines_of(input))}, order.attrs()),
                Layout::contiguous(input.shape()));
  });
}

ValuesAndIndices sort(const Tensor& input, std::int64_t dim, bool descending) {
  const Tensor indices = argsort(input, dim, descending);
  if (input.dim() == 0) return {clone(input), indices};
  return {internal::take(input, wrap_dim("sort", dim, input.dim()), indices), indices};
}

ValuesAndIndices topk(const Tensor& input, std::int64_t k, std::int64_t dim, bool largest) {
  const std::int64_t axis = wrap_dim("topk", dim, input.dim());
  const std::int64_t size = input.dim() == 0 ? 1 : input.size(axis);
  SAMEBITS_CHECK(k >= 0 && k <= size, "topk: expected k from 0 to {}, the size of dimension {}, got {}", size, axis, k);
  if (input.dim() == 0) return sort(input);
  Shape shape = input.shape();
  shape[axis] = k;
  tracing::arguments("k={}, dim={}, largest={}", k, axis, largest);
  const Tensor indices = run_op("topk", {input}, [&] {
    return wrap(graph::make(graph::Op::TopK, DType::Int64, shape, {node_of(input)}, SortOrder{axis, largest}.attrs()));
  });
  return {internal::take(input, axis, indices), indices};
}

}  // namespace samebits

namespace samebits::table {
namespace {

// The element of each line along `dim` whose rank `rank_in` picks from the sorted lines. It gets them along the last
// dimension, and gives a number or keeps that dimension.
ValuesAndIndices ranked(std::string_view op, T input, std::int64_t dim, bool keepdim, FunctionRef<Tensor(T)> rank_in) {
  const std::int64_t axis = wrap_dim(op, dim, input.dim());
  const Tensor whole = input.dim() == 0 ? unsqueeze(input, 0) : input;
  SAMEBITS_CHECK_AS(IndexError, whole.size(axis) > 0, "{}: expected elements in dimension {}, got shape {}", op, dim,
                    to_string(input.shape()));
  const DeviceGuard placed(input.device());
  const auto pick = [&](const std::vector<Tensor>& lines) {
    const auto [sorted, order] = sort(lines[0]);
    Shape one_each = order.shape();
    one_each.back() = 1;
    return internal::take(order, order.dim() - 1, expand(rank_in(sorted), one_each));
  };
  const Tensor lines = movedim(whole.detach(), {axis}, {-1});
  const double sorted_elements = lines.dim() > 1 ? 4 * static_cast<double>(lines.numel()) : 0;
  const Tensor indices = movedim(internal::in_slabs({lines}, 0, sorted_elements, pick), {-1}, {axis});
  const Tensor values = internal::take(whole, axis, indices);
  if (keepdim && input.dim() > 0) return {values, contiguous(indices)};
  return {squeeze(values, {axis}), squeeze(indices, {axis})};
}

ValuesAndIndices kth_smallest(T input, std::int64_t k, std::int64_t dim, bool keepdim) {
  return ranked("kthvalue", input, dim, keepdim, [&](T sorted) {
    SAMEBITS_CHECK(k >= 1 && k <= sorted.size(-1), "kthvalue: expected a k from 1 to {}, got {}", sorted.size(-1), k);
    return full({}, k - 1);
  });
}

template <bool kSkipsNan>
ValuesAndIndices median_along(T input, std::int64_t dim, bool keepdim) {
  return ranked("median", input, dim, keepdim, [](T sorted) {
    const Tensor numbers = sum(~isnan(sorted), {-1}, true);  // NaNs sort last
    const Tensor lower = bitwise_right_shift(maximum(numbers - 1, 0), 1);
    return kSkipsNan ? lower : where(numbers < sorted.size(-1), numbers, lower);
  });
}

template <bool kSkipsNan>
Tensor median_overall(T input) {
  if (input.numel() == 0) return to(sum(internal::as_floating(input)) * internal::kNan, input.dtype());
  return median_along<kSkipsNan>(flatten(input), 0, false).values;
}

ValuesAndIndices most_frequent(T input, std::int64_t dim, bool keepdim) {
  return ranked("mode", input, dim, keepdim, [](T sorted) {
    const Tensor places = arange(sorted.size(-1));
    const Tensor run_starts = where(ne(sorted, roll(sorted, {1}, {-1})), places, 0);
    const Tensor latest_start = internal::scan([](T a, T b) { return maximum(a, b); }, run_starts, -1);
    return argmax(places - latest_start, -1, true);  // the end of the longest run
  });
}

template <bool kSkipsNan>
Op& declare_median(Table& ops, const std::string& name) {
  return ops.add(kFunctionAndMethod, name + "(input)", median_overall<kSkipsNan>)
      .define(kFunctionAndMethod, name + "(input, dim: int, keepdim=False)", median_along<kSkipsNan>)
      .aten(name, kPlain)
      .aten(name + ".dim", kPlain, median_along<kSkipsNan>);
}

}  // namespace

// A stable, sorted result is also what `stable=False` and `sorted=False` allow.
void declare_ordering(Table& ops) {
  ops.add(kFunctionAndMethod, "sort(input, dim=-1, descending=False, *, stable=False)",
          [](T input, std::int64_t dim, bool descending, bool /*stable*/) { return sort(input, dim, descending); })
      .doc("Sorts each line along `dim`, always stably. The two zeros are equal, and NaN is above everything.")
      .aten("sort.stable", kPointwise, [](T input, Ignored /*stable*/, std::int64_t dim, bool descending) {
        return sort(input, dim, descending);
      });
  ops.add(kFunctionAndMethod, "argsort(input, dim=-1, descending=False, *, stable=False)",
          [](T input, std::int64_t dim, bool descending, bool /*stable*/) { return argsort(input, dim, descending); })
      .doc("The indices that `sort` gives.")
      .traced();
  ops.add(kFunctionAndMethod, "topk(input, k, dim=-1, largest=True, sorted=True)",
          [](T input, std::int64_t k, std::int64_t dim, bool largest, bool /*sorted*/) {
            return topk(input, k, dim, largest);
          })
      .doc("The first `k` of what `sort` would give, in that order.")
      .aten("topk", kPlain);
  ops.add(kFunctionAndMethod, "kthvalue(input, k, dim=-1, keepdim=False)", kth_smallest)
      .doc("The `k`th smallest element, counted from 1, and its index.")
      .aten("kthvalue", kPlain);
  declare_median<false>(ops, "median").doc("The lower middle element, or NaN if there is one.");
  declare_median<true>(ops, "nanmedian").doc("The lower middle of the elements that are not NaN.");
  ops.add(kFunctionAndMethod, "mode(input, dim=-1, keepdim=False)", most_frequent)
      .doc("The smallest of the most frequent elements, and its last index.")
      .aten("mode", kPlain);
}

}  // namespace samebits::table
