#include <algorithm>
#include <utility>

#include "samebits/plan/passes.h"
#include "samebits/plan/slots.h"

namespace samebits::plan {
namespace {

using graph::Graph;
using graph::Kind;
using graph::Value;

class Lowering {
 public:
  Lowering(const Graph& graph, const Schedule& schedule)
      : graph_(graph), schedule_(schedule), slots_(graph, schedule, plan_), marks_(graph.values.size()) {}

  Plan run() {
    plan_.steps.resize(schedule_.steps.size());
    for (step_ = 0; step_ < static_cast<int>(plan_.steps.size()); ++step_) lower_step(plan_.steps[step_]);
    for (const int output : graph_.outputs) plan_.outputs.push_back(slots_.slot_of(output));
    return std::move(plan_);
  }

 private:
  // What the current step knows about a value.
  struct Mark {
    int step = -1;
    int load = -1;         // the load that reads all of it in order
    int instruction = -1;  // the instruction that computes it
    bool pinned = false;   // also read in another order, so it cannot be overwritten as the step goes
  };
  // For each load of the current program.
  struct LoadUse {
    int whole_value;  // or -1 for a strided or broadcast load
    int last_instruction;
  };

  Mark& mark(int value) {
    if (marks_[value].step != step_) marks_[value] = {step_};
    return marks_[value];
  }

  void lower_step(Step& step) {
    computed_.clear();
    int reduction = -1;
    for (const int index : schedule_.steps[step_]) {
      const Kind kind = info(graph_.values[index].op).kind;
      if (kind == Kind::Elementwise || kind == Kind::Source) {
        computed_.push_back(index);
      } else if (kind == Kind::Reduction) {
        reduction = index;
      } else {
        step.call = lower_call(index);
        step.cause = graph_.values[index].cause;
      }
      if (!step.call) step.cause = graph_.values[index].cause;
    }
    if (!computed_.empty() || reduction >= 0) lower_program(step, reduction);
  }

  Access access(int index) {
    const Value& value = graph_.values[index];
    const int slot = slots_.slot_of(holder_of(graph_, index));
    if (is_whole(graph_, index)) return {slot, value.dtype, value.shape, contiguous_strides(value.shape), {}};
    return {slot, value.dtype, value.shape, value.attrs, value.args};
  }

  Call lower_call(int index) {
    const Value& value = graph_.values[index];
    Call call{value.op, value.attrs, value.args, {}, {}};
    call.inputs.reserve(value.operands.size());
    const int base = holder_of(graph_, value.operands[0]);
    int reads_of_base = 0;
    for (const int operand : value.operands) {
      call.inputs.push_back(access(operand));
      mark(holder_of(graph_, operand)).pinned = true;
      reads_of_base += holder_of(graph_, operand) == base ? 1 : 0;
    }
    if (info(value.op).kind == Kind::Overwrite && reads_of_base == 1 && is_whole(graph_, value.operands[0]) &&
        slots_.may_overwrite(base, step_)) {
      slots_.hand_over(base, index, step_);
    }
    call.output = access(index);
    return call;
  }

  // The program's value for `operand` broadcast to `shape`: a load's number, or ~number for an instruction's, as the
  // number of loads is not known yet.
  int read(Program& program, int operand, const Shape& shape) {
    const int holder = holder_of(graph_, operand);
    Mark& known = mark(holder);
    if (known.instruction >= 0) return ~known.instruction;

    const bool whole = is_whole(graph_, operand) && numel(graph_.values[operand].shape) == program.size;
    int load = whole ? known.load : -1;
    if (load < 0) {
      load = static_cast<int>(program.loads.size());
      Access& source = program.loads.emplace_back(access(operand));
      source.strides = broadcast_strides(source.shape, source.strides, shape);
      source.shape = shape;
      collapse_dims(source.shape, source.strides);
      load_uses_.push_back({whole ? holder : -1, 0});
      if (whole) known.load = load;
      known.pinned = known.pinned || !whole;
    }
    load_uses_[load].last_instruction = static_cast<int>(program.code.size());
    return load;
  }

  void lower_program(Step& step, int reduction) {
    Program& program = step.program.emplace();
    const int first = computed_.empty() ? graph_.values[reduction].operands[0] : computed_[0];
    program.size = numel(graph_.values[first].shape);
    program.code.reserve(computed_.size());
    program.loads.reserve(computed_.size() + 1);
    load_uses_.clear();

    for (const int index : computed_) {
      const Value& value = graph_.values[index];
      Instruction instruction{value.op, value.dtype, {}, value.args};
      for (const int operand : value.operands) instruction.operands.push_back(read(program, operand, value.shape));
      mark(index).instruction = static_cast<int>(program.code.size());
      program.code.push_back(std::move(instruction));
    }
    if (reduction >= 0) {
      const Value& value = graph_.values[reduction];
      const Shape& shape = graph_.values[value.operands[0]].shape;
      step.reduction = {value.op, read(program, value.operands[0], shape), shape, value.attrs,
                        slots_.slot_of(reduction)};
    }
    assign_stores(program);

    const auto renumber = [&](int& number) {
      if (number < 0) number = static_cast<int>(program.loads.size()) + ~number;
    };
    for (Instruction& instruction : program.code)
      std::for_each(instruction.operands.begin(), instruction.operands.end(), renumber);
    if (step.reduction) renumber(step.reduction->value);
  }

  // Stores the values that outlive the step, over loads that have been read for the last time where it can.
  void assign_stores(Program& program) {
    dead_.clear();
    for (int position = 0; position < static_cast<int>(program.code.size()); ++position) {
      Instruction& instruction = program.code[position];
      for (const int load : instruction.operands) {
        if (load < 0 || load_uses_[load].last_instruction != position) continue;
        const int value = std::exchange(load_uses_[load].whole_value, -1);
        if (value >= 0 && !mark(value).pinned && slots_.may_overwrite(value, step_)) dead_.push_back(value);
      }
      const int index = computed_[position];
      if (!slots_.outlives(index, step_)) continue;
      const int dead = take_dead_value(index);
      instruction.store = dead >= 0 ? slots_.hand_over(dead, index, step_) : slots_.slot_of(index);
    }
  }

  // An input's buffer goes to an output, which would otherwise need a new one, and never to a temporary.
  int take_dead_value(int index) {
    constexpr std::size_t kLookBack = 8;  // keeps long programs linear
    std::size_t best = dead_.size();
    for (std::size_t i = dead_.size(); i-- > 0 && dead_.size() - i <= kLookBack;) {
      if (size_of(graph_.values[dead_[i]].dtype) != size_of(graph_.values[index].dtype)) continue;
      if (!slots_.lives_in_input(dead_[i])) {
        if (best == dead_.size()) best = i;
      } else if (slots_.is_output(index)) {
        best = i;
        break;
      }
    }
    if (best == dead_.size()) return -1;
    const int value = dead_[best];
    dead_.erase(dead_.begin() + static_cast<std::ptrdiff_t>(best));
    return value;
  }

  const Graph& graph_;
  const Schedule& schedule_;
  Plan plan_;
  SlotTable slots_;
  std::vector<Mark> marks_;
  int step_ = 0;
  std::vector<int> computed_;  // the current step's elementwise values
  std::vector<LoadUse> load_uses_;
  std::vector<int> dead_;
};

}  // namespace

Plan lower(const Graph& graph, const Schedule& schedule) { return Lowering(graph, schedule).run(); }

}  // namespace samebits::plan
