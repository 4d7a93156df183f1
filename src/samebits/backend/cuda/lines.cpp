// Scan, sort and scatter. Each first moves its axis to the end.

#include <algorithm>
#include <bit>

#include "samebits/backend/cuda/steps.h"

namespace samebits::cuda {
namespace {

Array along_axis(const Builder& builder, const Array& x) {
  return x.with_last(static_cast<std::size_t>(builder.call().attrs[0]));
}

std::int64_t line_count(const Array& x) { return x.leading(x.rank() - 1).size(); }

// Writes the stable order of each line of `x` to `order`, and returns the sorted values.
Array sort_lines(Builder& builder, const Array& x, bool descending, const Array& order) {
  const auto all_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(x.shape.back() - 1)));
  const int passes = std::max(all_bits - kSortRunBits, 0) + 1;
  std::vector<Array> value_memory;
  std::vector<Array> index_memory;
  for (int i = 0; i < std::min(passes, 2); ++i) value_memory.push_back(builder.temporary(x.dtype(), x.shape));
  for (int i = 0; i < std::min(passes - 1, 2); ++i) index_memory.push_back(builder.temporary(DType::Int64, x.shape));

  Array values = x;
  Address indices = null_address(DType::Int64);
  for (int pass = 0; pass < passes; ++pass) {
    const Array& sorted_values = value_memory[pass % 2];
    const Array& sorted_indices = pass + 1 < passes ? index_memory[pass % 2] : order;
    Fields fields;
    fields.type("T", x.dtype()).index("size", x.size()).divisor("length", x.shape.back());
    fields.flag("descending", descending).index("run_bits", kSortRunBits + pass);
    fields.lines("values", values).pointer("indices", indices);
    fields.pointer("sorted_values", sorted_values.address).lines("sorted_indices", sorted_indices);
    builder.launch({"lines", "sort_runs"}, fields, x.size());
    values = sorted_values;
    indices = sorted_indices.address;
  }
  return values;
}

// Adds the members `index` and `order` of scatter_sorted. Lines that share their indices, as the columns of an
// embedding do, share the sort.
void sort_destinations(Builder& builder, const Array& index, Fields& fields) {
  Array distinct = index;
  for (std::size_t d = 0; d + 1 < index.rank(); ++d) {
    if (index.strides[d] == 0) distinct.shape[d] = 1;
  }
  const auto for_every_line = [&](const Array& x) {
    return Array{x.address, index.shape, broadcast_strides(x.shape, x.strides, index.shape)};
  };
  const Array order = builder.temporary(DType::Int64, distinct.shape);
  fields.lines("index", for_every_line(sort_lines(builder, distinct, false, order)));
  fields.lines("order", for_every_line(order));
}

}  // namespace

void add_cumsum(Builder& builder) {
  const Array x = along_axis(builder, builder.input(0));
  const Array output = along_axis(builder, builder.output());
  const std::int64_t lines = line_count(x);
  const std::int64_t parts = ceil_div(x.shape.back(), graph::kScanBlock);
  const auto scan_blocks = [&](const Address& totals, const Address& carries) {
    Fields fields;
    fields.type("T", x.dtype()).index("tasks", parts * lines).divisor("lines", lines).index("length", x.shape.back());
    fields.lines("x", x).lines("output", output).pointer("totals", totals).pointer("carries", carries);
    builder.launch({"lines", "scan_blocks"}, fields, parts * lines);
  };
  const DType carried = x.dtype() == DType::Float32 ? DType::Float64 : x.dtype();
  const Address none = null_address(carried);
  if (parts == 1) return scan_blocks(none, none);

  const Address totals = builder.temporary(carried, {parts, lines}).address;
  scan_blocks(totals, none);
  Fields fields;
  fields.type("T", carried).index("lines", lines).index("parts", parts).pointer("totals", totals);
  builder.launch({"lines", "scan_totals"}, fields, lines);
  scan_blocks(none, totals);
}

void add_argsort(Builder& builder) {
  sort_lines(builder, along_axis(builder, builder.input(0)), builder.call().attrs[1] != 0,
             along_axis(builder, builder.output()));
}

void add_scatter(Builder& builder) {
  constexpr std::int64_t kLongestUnsorted = 32;
  start_overwrite(builder);
  const Array index = along_axis(builder, builder.input(1));
  const std::int64_t lines = line_count(index);
  if (index.size() == 0) return;
  Fields fields;
  fields.constant("kCombiner", graph::scatter_combiner(builder.call().op, builder.call().attrs));
  fields.divisor("lines", lines).index("length", index.shape.back());
  fields.lines("source", along_axis(builder, builder.input(2))).lines("output", along_axis(builder, builder.output()));
  if (index.shape.back() <= kLongestUnsorted) {
    builder.launch({"lines", "scatter_lines"}, fields.lines("index", index), lines);
  } else {
    sort_destinations(builder, index, fields);
    builder.launch({"lines", "scatter_sorted"}, fields, index.size());
  }
}

}  // namespace samebits::cuda
