// Reductions, and the composites that reduce each row.

#include <algorithm>
#include <bit>

#include "samebits/backend/cuda/draws.h"
#include "samebits/backend/cuda/program.h"
#include "samebits/backend/cuda/steps.h"

namespace samebits::cuda {
namespace {

using graph::Op;

// What one launch reduces. The arrays hold positions of the program, not addresses.
struct Level {
  Fields program;
  int batch = 1;
  Array kept;
  Array reduced;
  Address found = null_address(DType::Int64);  // for a search, the indices that the level before found
};

// A lane waits for memory once for each batch, so a long block needs large ones. Short blocks would fill them with
// idle loads, which matters only if there are many: a few take the long blocks' kernel, and can share their launch.
int most_batch_for(std::int64_t outputs, std::int64_t count) {
  constexpr std::int64_t kFewOutputs = 1024;
  return count > (outputs <= kFewOutputs ? 1 : 8) * graph::kSumLanes ? 16 : 1;
}

Level first_level(Builder& builder, const plan::Program& whole, const plan::Reduction& reduction) {
  Level level;
  const Shape strides = contiguous_strides(reduction.shape);
  for (std::size_t d = 0; d < strides.size(); ++d) {
    const bool is_reduced = std::count(reduction.axes.begin(), reduction.axes.end(), static_cast<std::int64_t>(d)) > 0;
    Array& part = is_reduced ? level.reduced : level.kept;
    part.shape.push_back(reduction.shape[d]);
    part.strides.push_back(strides[d]);
  }
  collapse_dims(level.kept.shape, level.kept.strides);
  int value = reduction.value;
  const plan::Program program = launch_draws(builder, whole, &value);
  level.program = reduced_program(builder, program, value);
  level.batch = batch_for(builder, program, most_batch_for(level.kept.size(), level.reduced.size()));
  return level;
}

void launch_level(Builder& builder, Op op, const Level& level, const Address& values, const Address& indices) {
  const std::int64_t count = level.reduced.size();
  const std::int64_t parts = std::max<std::int64_t>(ceil_div(count, graph::kSumBlock), 1);
  const std::int64_t tasks = level.kept.size() * parts;
  const auto lanes = static_cast<unsigned>(std::clamp<std::int64_t>(count, 1, graph::kSumLanes));
  const auto lane_bits = static_cast<int>(std::bit_width(lanes - 1));
  Fields fields;
  fields.type("T", values.dtype).constant("kOp", op).constant("kBatch", level.batch).nest("program", level.program);
  fields.index("tasks", tasks).divisor("outputs", level.kept.size()).index("parts", parts).index("count", count);
  fields.index("lane_bits", lane_bits).flag("across", level.kept.rank() > 0 && level.kept.strides.back() == 1);
  fields.layout("kept", level.kept, 1).layout("reduced", level.reduced, 1);
  fields.pointer("found", level.found).pointer("values", values).pointer("indices", indices);
  builder.launch({"reduction", "reduce"}, fields, tasks, kBlockThreads >> lane_bits);
}

}  // namespace

void add_reduction(Builder& builder, const plan::Program& program, const plan::Reduction& reduction) {
  const DType dtype = dtype_of_value(program, reduction.value);
  const bool searches = info(reduction.op).result == graph::Result::ReduceToIndex;
  const Address output = builder.address(reduction.output, searches ? DType::Int64 : dtype);
  Level level = first_level(builder, program, reduction);
  while (level.reduced.size() > graph::kSumBlock) {
    const Shape shape{level.kept.size(), ceil_div(level.reduced.size(), graph::kSumBlock)};
    const Address values = builder.temporary(dtype, shape).address;
    const Address indices = searches ? builder.temporary(DType::Int64, shape).address : null_address(DType::Int64);
    launch_level(builder, reduction.op, level, values, indices);
    level = {read_program(values),
             most_batch_for(shape[0], shape[1]),
             {{}, {shape[0]}, {shape[1]}},
             {{}, {shape[1]}, {1}},
             indices};
  }
  launch_level(builder, reduction.op, level, searches ? null_address(dtype) : output,
               searches ? output : null_address(DType::Int64));
}

void add_rows(Builder& builder) {
  const plan::Call& call = builder.call();
  const bool normalizes = call.op == Op::Normalize || call.op == Op::NormalizeGrad;
  const std::size_t x_at = call.inputs.size() - (normalizes ? 2 : 1);
  const Array x = builder.input(x_at);
  const std::int64_t rows = x.size() / x.shape.back();
  Fields fields;
  fields.type("T", x.dtype()).constant("kOp", call.op).index("rows", rows).index("width", x.shape.back()).lines("x", x);
  if (x_at > 0) fields.lines("gradient", builder.input(0));
  if (normalizes) fields.flag("centered", call.attrs[0] != 0).pointer("epsilon", builder.input(x_at + 1).address);
  builder.launch({"rows", "transform_rows", 2}, fields.nest("program", epilogue(builder, 4)), rows, kBlockWarps);
}

}  // namespace samebits::cuda
