#include "samebits/backend/cpu/execution/step.h"

#include <algorithm>
#include <array>
#include <new>

#include "samebits/backend/cpu/execution/parallel.h"
#include "samebits/backend/cpu/program/interpreter.h"
#include "samebits/core/check.h"

namespace samebits::cpu {
namespace {

ArrayRef array_at(std::byte* data, const plan::Access& access) {
  return {data, access.dtype, access.shape, access.strides};
}

int workers_for(const TileProgram& program, int threads) {
  return threads_for(program.program->size, program.grain, threads);
}

constexpr std::size_t kMostHintedStreams = 4;

// Fills the start of `room` with the program's distinct streams other than `result`.
std::span<const Epilogue::Stream> find_streams(const TileProgram& program, const Memory& memory,
                                               const std::byte* result, std::span<Epilogue::Stream> room) {
  std::size_t count = 0;
  for (const TileProgram::Stream& stream : program.streams) {
    const std::byte* data =
        stream.store >= 0 ? memory.slots[stream.store] : memory.address(program.program->loads[stream.value]);
    const auto is_same = [data](const Epilogue::Stream& known) { return known.data == data; };
    if (data == result || std::any_of(room.data(), room.data() + count, is_same)) continue;
    room[count] = {data, stream.width};
    if (++count == room.size()) break;
  }
  return room.first(count);
}

}  // namespace

BoundStep::BoundStep(const plan::Step& step, const InstructionSet& isa, const std::vector<bool>& shared) {
  if (step.call) {
    call_ = &*step.call;
    const DType dtype = call_->inputs[0].dtype;
    kernel_ = find_kernel(isa, call_->op, dtype);
    SAMEBITS_CHECK(kernel_.run != nullptr, "{}: no {} kernel for {}", graph::info(call_->op).name, isa.name,
                   to_string(dtype));
    inputs_.reserve(call_->inputs.size());
    for (const plan::Access& input : call_->inputs) inputs_.push_back(array_at(nullptr, input));
  }
  if (!step.program) return;
  const TileProgram& program =
      program_.emplace(*step.program, step.reduction ? step.reduction->value : -1, isa, shared);
  if (step.reduction) reducer_.emplace(*step.reduction, program, isa);
}

BoundStep::CallLayout BoundStep::call_layout(int threads) const {
  WorkspaceLayout layout;
  const std::size_t inputs = layout.add(sizeof(ArrayRef) * inputs_.size());
  const std::size_t epilogue = layout.add(program_ ? Interpreter::workspace_bytes(*program_, threads) : 0);
  return {inputs, epilogue, layout.bytes()};
}

std::size_t BoundStep::workspace_bytes(std::span<const backend::Argument> arguments, int threads) const {
  if (call_ != nullptr) {
    const KernelCall call{call_->op, call_->attrs, backend::resolve(call_->args, arguments), inputs_,
                          array_at(nullptr, call_->output)};
    const std::size_t own = kernel_.workspace_bytes != nullptr ? kernel_.workspace_bytes(call, threads) : 0;
    return call_layout(threads).kernel + own;
  }
  if (!program_) return 0;
  if (reducer_) return reducer_->workspace_bytes(*program_, threads);
  return Interpreter::workspace_bytes(*program_, workers_for(*program_, threads));
}

void BoundStep::run_call(const Memory& memory, std::byte* workspace, int threads) const {
  const CallLayout layout = call_layout(threads);
  auto* inputs = reinterpret_cast<ArrayRef*>(workspace + layout.inputs);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    new (inputs + i) ArrayRef(array_at(memory.address(call_->inputs[i]), call_->inputs[i]));
  }
  const KernelCall call{call_->op, call_->attrs, memory.args(call_->args), std::span(inputs, inputs_.size()),
                        array_at(memory.address(call_->output), call_->output)};
  if (!program_) return kernel_.run(call, {threads, workspace + layout.kernel, nullptr});

  const Interpreter interpreter(*program_, memory, workspace + layout.epilogue, threads);
  const auto finish = [&](const Region& region, int worker) { interpreter.run(region, worker); };
  std::array<Epilogue::Stream, kMostHintedStreams> streams{};
  const Epilogue epilogue{finish, find_streams(*program_, memory, call.output.data, streams)};
  kernel_.run(call, {threads, workspace + layout.kernel, &epilogue});
}

void BoundStep::run(const Memory& memory, std::byte* workspace, int threads) const {
  if (call_ != nullptr) return run_call(memory, workspace, threads);
  if (!program_) return;
  const TileProgram& program = *program_;
  if (reducer_) return reducer_->run(program, memory, workspace, threads);
  const Interpreter interpreter(program, memory, workspace, workers_for(program, threads));
  for_each_range(program.program->size, program.grain, threads, [&](std::int64_t begin, std::int64_t end, int worker) {
    interpreter.run(Span{begin, end}, worker);
  });
}

std::size_t BoundStep::footprint() const {
  return heap_bytes(inputs_) + (program_ ? program_->footprint() : 0) + (reducer_ ? reducer_->footprint() : 0);
}

}  // namespace samebits::cpu
