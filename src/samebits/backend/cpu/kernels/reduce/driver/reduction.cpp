#include "samebits/backend/cpu/kernels/reduce/driver/reduction.h"

#include <algorithm>

#include "samebits/backend/cpu/execution/parallel.h"
#include "samebits/backend/cpu/execution/strided.h"
#include "samebits/backend/cpu/program/interpreter.h"

namespace samebits::cpu {
namespace {

DType dtype_of_value(const plan::Program& program, std::size_t value) {
  const std::size_t loads = program.loads.size();
  return value < loads ? program.loads[value].dtype : program.code[value - loads].dtype;
}

}  // namespace

Reducer::Reducer(const plan::Reduction& reduction, const TileProgram& program, const InstructionSet& isa)
    : reduction_(&reduction), dtype_(dtype_of_value(*program.program, reduction.value)) {
  if (program.program->size == 0) return;
  const ReductionFunctions functions(reduction.op, dtype_, isa);
  const bool is_stored = program.program->code.empty() && program.result_is_stream;
  passes_.emplace_back(functions, dtype_, reduction.shape, reduction.axes, program.cost, is_stored);
  while (!passes_.back().is_last()) {
    const Shape totals = passes_.back().output_shape();
    passes_.emplace_back(functions, dtype_, totals, Shape{1}, kMemoryCost, true);
  }
}

std::size_t Reducer::totals_bytes(const ReductionPass& pass) const {
  return pass.is_last() ? 0 : numel(pass.output_shape()) * size_of(dtype_);
}

std::size_t Reducer::workspace_bytes(const TileProgram& program, int threads) const {
  if (passes_.empty()) return 0;
  WorkspaceLayout layout;
  layout.add(Interpreter::workspace_bytes(program, passes_[0].workers(threads)));
  for (const ReductionPass& pass : passes_) {
    layout.add(totals_bytes(pass));
    layout.add(pass.workspace_bytes(threads));
  }
  return layout.bytes();
}

void Reducer::fill_with_identity(std::byte* out) const {
  LocalShape kept(reduction_->shape);
  for (const std::int64_t axis : reduction_->axes) kept[axis] = 1;
  visit_dtype(dtype_, [&]<class T>(T) {
    std::fill_n(reinterpret_cast<T*>(out), numel(kept.view()), reduction_->op == graph::Op::Sum ? T{0} : T{1});
  });
}

void Reducer::run(const TileProgram& program, const Memory& memory, std::byte* workspace, int threads) const {
  std::byte* result = memory.slots[reduction_->output];
  if (passes_.empty()) return fill_with_identity(result);

  WorkspaceLayout layout;
  const int workers = passes_[0].workers(threads);
  const Interpreter interpreter(program, memory, workspace + layout.add(Interpreter::workspace_bytes(program, workers)),
                                workers);
  const std::byte* totals = nullptr;
  const auto input = [&](const Span& span, int worker, std::byte* spare) {
    return totals != nullptr ? totals + span.begin * width_of(dtype_) : interpreter.run(span, worker, spare);
  };
  for (const ReductionPass& pass : passes_) {
    std::byte* out = pass.is_last() ? result : workspace + layout.add(totals_bytes(pass));
    pass.run(input, out, workspace + layout.add(pass.workspace_bytes(threads)), threads);
    totals = out;
  }
}

}  // namespace samebits::cpu
