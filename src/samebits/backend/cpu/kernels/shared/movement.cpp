// Concat, Update, Gather and the scatters.

#include <cstring>

#include "samebits/backend/cpu/execution/parallel.h"
#include "samebits/backend/cpu/execution/strided.h"
#include "samebits/backend/cpu/kernels/shared/shared_kernels.h"
#include "samebits/graph/elementwise.h"

namespace samebits::cpu {
namespace {

using graph::Op;

// Gives the output the first operand's values, unless it is that operand.
void start_from_base(const KernelCall& call, int threads) {
  const ArrayRef& base = call.inputs[0];
  if (base.data != call.output.data) copy_array(base, call.output.data, call.output.strides, threads);
}

// An index that is broadcast along the last dimension picks whole rows.
std::int64_t indexing_cost(const ArrayRef& index) {
  return index.strides.back() == 0 && index.shape.back() > 1 ? 2 * kMemoryCost : kScalarCost;
}

// The block's arrays are the source, with its indexed axis held still, and the index.
template <class T>
void gather_block(const Block<2>& block, const T* source, std::int64_t axis_stride, const std::int64_t* index, T* out) {
  const auto [source_step, index_step] = block.column_stride;
  const std::int64_t columns = block.columns;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const T* from = source + block.offset[0] + row * block.row_stride[0];
    const std::int64_t* picks = index + block.offset[1] + row * block.row_stride[1];
    T* to = out + block.position + row * columns;
    if (index_step == 0 && source_step == 1) {
      std::memcpy(to, from + *picks * axis_stride, columns * sizeof(T));
    } else {
      for (std::int64_t i = 0; i < columns; ++i) to[i] = from[i * source_step + picks[i * index_step] * axis_stride];
    }
  }
}

// The block's arrays are the output, with its indexed axis held still, the index and the source.
template <Op kCombiner, class T>
void scatter_block(const Block<3>& block, std::byte* out, std::int64_t axis_stride, const std::int64_t* index,
                   const std::byte* source) {
  const auto write = [](T& to, T value) {
    if constexpr (kCombiner != Op::Scatter) value = graph::apply<kCombiner>(to, value);
    to = value;
  };
  const auto [out_step, index_step, source_step] = block.column_stride;
  const std::int64_t columns = block.columns;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    T* to = reinterpret_cast<T*>(out) + block.offset[0] + row * block.row_stride[0];
    const std::int64_t* picks = index + block.offset[1] + row * block.row_stride[1];
    const T* from = reinterpret_cast<const T*>(source) + block.offset[2] + row * block.row_stride[2];
    if (index_step == 0 && out_step == 1 && source_step == 1) {
      to += *picks * axis_stride;
      for (std::int64_t i = 0; i < columns; ++i) write(to[i], from[i]);
    } else {
      for (std::int64_t i = 0; i < columns; ++i) {
        write(to[i * out_step + picks[i * index_step] * axis_stride], from[i * source_step]);
      }
    }
  }
}

using ScatterBlock = decltype(&scatter_block<Op::Scatter, std::uint8_t>);

ScatterBlock scatter_function(Op combiner, DType dtype) {
  ScatterBlock function = nullptr;
  if (combiner == Op::Scatter) {
    visit_width(dtype, [&]<class T>(T) { function = scatter_block<Op::Scatter, T>; });
    return function;
  }
  visit_dtype(dtype, [&]<class T>(T) {
    if constexpr (graph::accepts(Op::ScatterAdd, dtype_of<T>())) {
      if (combiner == Op::Add) function = scatter_block<Op::Add, T>;
      if (combiner == Op::Mul) function = scatter_block<Op::Mul, T>;
      if (combiner == Op::Maximum) function = scatter_block<Op::Maximum, T>;
      if (combiner == Op::Minimum) function = scatter_block<Op::Minimum, T>;
    }
  });
  return function;
}

// Slices along any dimension but the indexed one write to different elements. A slice of the last dimension is a few
// cache lines wide at least.
struct Slicing {
  std::size_t dim = 0;
  std::int64_t count = 1;
};

Slicing slice_for_threads(ShapeView shape, std::size_t axis, int threads) {
  constexpr std::int64_t kNarrowest = 64;
  Slicing best;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const std::int64_t count =
        std::min<std::int64_t>(d + 1 == shape.size() ? shape[d] / kNarrowest : shape[d], threads);
    if (d != axis && count > best.count) best = {d, count};
  }
  return best;
}

}  // namespace

void run_concat(const KernelCall& call, const Launch& launch) {
  const auto axis = static_cast<std::size_t>(call.attrs[0]);
  const std::int64_t step = numel(call.output.shape.subspan(axis + 1)) * width_of(call.output.dtype);
  std::byte* to = call.output.data;
  for (const ArrayRef& part : call.inputs) {
    copy_array(part, to, call.output.strides, launch.threads);
    to += part.shape[axis] * step;
  }
}

void run_update(const KernelCall& call, const Launch& launch) {
  start_from_base(call, launch.threads);
  const auto offset = static_cast<std::int64_t>(call.args[0]);
  copy_array(call.inputs[1], call.output.data + offset * width_of(call.output.dtype), call.attrs, launch.threads);
}

void run_gather(const KernelCall& call, const Launch& launch) {
  const ArrayRef& source = call.inputs[0];
  const ArrayRef& index = call.inputs[1];
  const auto axis = static_cast<std::size_t>(call.attrs[0]);
  LocalShape strides(source.strides);
  strides[axis] = 0;
  const Walk<2> walk(index.shape, {strides.view(), index.strides});
  const auto gather_range = [&](std::int64_t begin, std::int64_t end, int /*worker*/) {
    visit_width(source.dtype, [&]<class T>(T) {
      walk.for_each_block(begin, end, [&](const Block<2>& block) {
        gather_block(block, source.as<T>(), source.strides[axis], index.as<std::int64_t>(), call.output.as<T>());
      });
    });
  };
  for_each_range(numel(index.shape), grain_for(indexing_cost(index)), launch.threads, gather_range);
}

void run_scatter(const KernelCall& call, const Launch& launch) {
  start_from_base(call, launch.threads);
  const ArrayRef& out = call.output;
  const ArrayRef& index = call.inputs[1];
  const ArrayRef& source = call.inputs[2];
  const auto axis = static_cast<std::size_t>(call.attrs[0]);
  LocalShape strides(out.strides);
  strides[axis] = 0;
  const ScatterBlock scatter = scatter_function(graph::scatter_combiner(call.op, call.attrs), out.dtype);
  const std::int64_t width = width_of(out.dtype);

  const int threads = threads_for(numel(index.shape), grain_for(indexing_cost(index)), launch.threads);
  const Slicing slicing = slice_for_threads(index.shape, axis, threads);
  run_tasks(threads, slicing.count, [&](std::int64_t slice, int /*worker*/) {
    const std::size_t d = slicing.dim;
    const std::int64_t first = index.shape[d] * slice / slicing.count;
    LocalShape shape(index.shape);
    shape[d] = index.shape[d] * (slice + 1) / slicing.count - first;
    const Walk<3> walk(shape.view(), {strides.view(), index.strides, source.strides});
    walk.for_each_block(0, numel(shape.view()), [&](const Block<3>& block) {
      scatter(block, out.data + first * out.strides[d] * width, out.strides[axis],
              index.as<std::int64_t>() + first * index.strides[d], source.data + first * source.strides[d] * width);
    });
  });
}

}  // namespace samebits::cpu
