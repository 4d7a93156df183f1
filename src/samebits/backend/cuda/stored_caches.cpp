#include "samebits/backend/cuda/stored_caches.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "samebits/plan/passes.h"

namespace samebits::cuda {
namespace {

using graph::AttentionOptions;
using graph::Graph;
using graph::Op;
using graph::Value;

// Whether a view of `count` elements only reorders and repeats them. It then starts at the first, which the plan does
// not otherwise know: offsets are read at run time.
bool reads_every_element(const Value& view, std::int64_t count) {
  std::vector<std::pair<std::int64_t, std::int64_t>> dimensions;
  for (std::size_t d = 0; d < view.shape.size(); ++d) {
    if (view.shape[d] > 1 && view.attrs[d] != 0) dimensions.emplace_back(view.attrs[d], view.shape[d]);
  }
  std::sort(dimensions.begin(), dimensions.end());
  std::int64_t covered = 1;
  for (const auto& [stride, size] : dimensions) {
    if (stride != covered) return false;
    covered *= size;
  }
  return covered == count;
}

// `outer`, which is a view of the view `inner`, as one view of what `inner` reads. A dimension that runs along several
// of `inner` is split. There is no such view if that would split the rows or columns, or if sizes do not divide.
std::optional<Value> compose_views(const Value& outer, Value inner) {
  if (!reads_every_element(outer, numel(inner.shape))) return std::nullopt;
  collapse_dims(inner.shape, inner.attrs);
  const Shape positions = contiguous_strides(inner.shape);
  Value result{Op::View, inner.dtype, false, {}, {}, inner.operands, inner.args, outer.cause};
  const auto prepend = [&](std::int64_t size, std::int64_t stride) {
    result.shape.insert_at(0, size);
    result.attrs.insert_at(0, stride);
  };
  for (std::size_t d = outer.shape.size(); d-- > 0;) {
    std::int64_t size = outer.shape[d];
    std::int64_t step = outer.attrs[d];
    if (size == 1 || step == 0) {
      prepend(size, 0);
      continue;
    }
    while (size > 1) {
      std::size_t along = 0;
      while (positions[along] > step) ++along;
      const std::int64_t span = positions[along] * inner.shape[along];
      const std::int64_t taken = std::min(size, span / step);
      if (step % positions[along] != 0 || span % (step * taken) != 0 || size % taken != 0) return std::nullopt;
      if (taken < size && d + 2 >= outer.shape.size()) return std::nullopt;
      prepend(taken, step / positions[along] * inner.attrs[along]);
      size /= taken;
      step *= taken;
    }
  }
  return result;
}

bool is_widening(const Graph& graph, const Value& value) {
  if (value.op != Op::Cast || value.dtype != DType::Float32) return false;
  const Value& source = graph.values[value.operands[0]];
  return is_half(source.dtype) && source.shape == value.shape;
}

// The same numbers as `index`, as a view that goes back through as many views and widenings as it can.
Value stored_view(const Graph& graph, int index) {
  const Value& given = graph.values[index];
  Value view{Op::View, given.dtype, false, given.shape, contiguous_strides(given.shape), {index}, {}, given.cause};
  for (;;) {
    const Value& read = graph.values[view.operands[0]];
    if (is_widening(graph, read) || (read.op == Op::View && plan::is_whole(graph, view.operands[0]))) {
      view.operands[0] = read.operands[0];
      view.dtype = graph.values[view.operands[0]].dtype;
    } else if (std::optional<Value> composed = read.op == Op::View ? compose_views(view, read) : std::nullopt) {
      view = std::move(*composed);
    } else {
      return view;
    }
  }
}

}  // namespace

Graph read_caches_as_stored(Graph graph) {
  const int count = static_cast<int>(graph.values.size());
  std::vector<int> order;
  order.reserve(count);
  for (int index = 0; index < count; ++index) {
    if (graph.values[index].op == Op::Attention) {
      for (const std::size_t place : {AttentionOptions::kKey, AttentionOptions::kValue}) {
        order.push_back(static_cast<int>(graph.values.size()));
        graph.values.push_back(stored_view(graph, graph.values[index].operands[place]));
        graph.values[index].operands[place] = order.back();
      }
    }
    order.push_back(index);
  }
  if (std::ssize(order) == count) return graph;
  return plan::without_unused_values(reorder(std::move(graph), order));
}

}  // namespace samebits::cuda
