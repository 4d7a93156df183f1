#include "samebits/backend/cuda/draws.h"

#include <algorithm>

#include "samebits/backend/cuda/steps.h"

namespace samebits::cuda {
namespace {

// What a value of a program follows from. An instruction has the last of its operands' origins.
enum class Origin : std::uint8_t { Scalars, Draws, Memory };

std::vector<Origin> find_origins(const Builder& builder, const plan::Program& program) {
  std::vector<Origin> origins;
  origins.reserve(program.loads.size() + program.code.size());
  for (const plan::Access& load : program.loads) {
    origins.push_back(builder.slot(load.slot).home == plan::Slot::Home::Scalar ? Origin::Scalars : Origin::Memory);
  }
  for (const plan::Instruction& instruction : program.code) {
    Origin origin = instruction.op == graph::Op::RandomBits ? Origin::Draws : Origin::Scalars;
    for (const int operand : instruction.operands) origin = std::max(origin, origins[operand]);
    origins.push_back(origin);
  }
  return origins;
}

// The values that are stored, and `result` unless it is null, with all that they need. Updates `result`.
plan::Program without_unused(const plan::Program& program, int* result) {
  const std::size_t loads = program.loads.size();
  std::vector<bool> is_used(loads + program.code.size(), false);
  if (result != nullptr) is_used[*result] = true;
  for (std::size_t i = program.code.size(); i-- > 0;) {
    if (program.code[i].store < 0 && !is_used[loads + i]) continue;
    is_used[loads + i] = true;
    for (const int operand : program.code[i].operands) is_used[operand] = true;
  }

  plan::Program kept{program.size, {}, {}};
  std::vector<int> numbers(is_used.size());
  for (std::size_t value = 0; value < is_used.size(); ++value) {
    if (!is_used[value]) continue;
    numbers[value] = static_cast<int>(kept.loads.size() + kept.code.size());
    if (value < loads) {
      kept.loads.push_back(program.loads[value]);
    } else {
      for (int& operand : kept.code.emplace_back(program.code[value - loads]).operands) operand = numbers[operand];
    }
  }
  if (result != nullptr) *result = numbers[*result];
  return kept;
}

}  // namespace

bool has_draws(const plan::Program& program) {
  return std::any_of(program.code.begin(), program.code.end(),
                     [](const plan::Instruction& each) { return each.op == graph::Op::RandomBits; });
}

plan::Program launch_draws(Builder& builder, const plan::Program& program, int* result) {
  if (!has_draws(program)) return program;
  const std::vector<Origin> origins = find_origins(builder, program);
  const auto loads = static_cast<int>(program.loads.size());
  const auto length = static_cast<int>(program.code.size());
  std::vector<bool> is_needed_later(origins.size(), false);
  if (result != nullptr) is_needed_later[*result] = true;
  for (int i = 0; i < length; ++i) {
    // Stores stay where they are, since they may replace what the program loads.
    if (program.code[i].store >= 0) is_needed_later[loads + i] = true;
    if (origins[loads + i] != Origin::Memory) continue;
    for (const int operand : program.code[i].operands) is_needed_later[operand] = true;
  }

  // The later program gets one more load for each instruction, and keeps those that it uses.
  plan::Program earlier = program;
  plan::Program later = program;
  later.loads.resize(origins.size());
  const auto renumber = [&](int& value) { value += value < loads ? 0 : length; };
  for (int i = 0; i < length; ++i) {
    plan::Instruction& instruction = later.code[i];
    std::for_each(instruction.operands.begin(), instruction.operands.end(), renumber);
    earlier.code[i].store = -1;
    if (origins[loads + i] != Origin::Draws || !is_needed_later[loads + i]) continue;
    const Array drawn = builder.temporary(instruction.dtype, {program.size});
    earlier.code[i].store = drawn.address.slot;
    later.loads[loads + i] = {drawn.address.slot, instruction.dtype, drawn.shape, drawn.strides, {}};
    instruction = {graph::Op::Cast, instruction.dtype, {loads + i}, {}, instruction.store};
  }
  if (result != nullptr) renumber(*result);
  add_program(builder, without_unused(earlier, nullptr));
  return without_unused(later, result);
}

}  // namespace samebits::cuda
