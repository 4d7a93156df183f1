// Groups values into steps, in one pass.
//
// A group stays open until something outside it needs one of its values. So an open group depends only on closed ones,
// merging open groups can never make a cycle, and running groups in the order of their last values is valid.

#include <limits>
#include <numeric>

#include "samebits/plan/passes.h"

namespace samebits::plan {
namespace {

using graph::Graph;
using graph::Kind;
using graph::Value;

// A step runs where its last value stands, and keeps all it reads alive until then. So a group stops growing at this
// many large temporaries: a long sum of them must not need them all at once.
constexpr int kMostHeldTemporaries = 8;
constexpr std::size_t kLargeBytes = std::size_t{16} << 10;

constexpr int kAfterTheRun = std::numeric_limits<int>::max();

// By value, the last that reads its memory.
std::vector<int> find_last_users(const Graph& graph) {
  std::vector<int> last(graph.values.size(), kAfterTheRun);
  for (int index = 0; index < std::ssize(graph.values); ++index) {
    if (graph.values[index].op == graph::Op::View) continue;
    for (const int operand : graph.values[index].operands) last[holder_of(graph, operand)] = index;
  }
  for (const int output : graph.outputs) last[output] = kAfterTheRun;
  return last;
}

// A union-find over values, in which a group's representative is its last value.
class Fuser {
 public:
  Fuser(const Graph& graph, const Target& target)
      : graph_(graph),
        target_(target),
        parent_(graph.values.size(), -1),
        open_(graph.values.size(), false),
        held_(graph.values.size(), 0),
        length_(graph.values.size(), 1),
        last_reader_(graph.values.size(), -1),
        last_user_(find_last_users(graph)) {}

  Schedule run() {
    const int count = static_cast<int>(graph_.values.size());
    for (int index = 0; index < count; ++index) add(index);

    Schedule schedule{{}, std::vector<int>(count, -1)};
    int steps = 0;
    for (int index = 0; index < count; ++index) {
      if (parent_[index] == index) schedule.step_of[index] = steps++;
    }
    schedule.steps.resize(steps);
    for (int index = 0; index < count; ++index) {
      if (parent_[index] < 0) continue;
      schedule.step_of[index] = schedule.step_of[group_of(index)];
      schedule.steps[schedule.step_of[index]].push_back(index);
    }
    return schedule;
  }

 private:
  void add(int index) {
    const Value& value = graph_.values[index];
    const Kind kind = info(value.op).kind;
    if (kind == Kind::Leaf || kind == Kind::View || numel(value.shape) == 0) return;
    parent_[index] = index;
    if (kind == Kind::Elementwise || kind == Kind::Source) {
      add_elementwise(index);
    } else if (kind == Kind::Reduction) {
      add_reduction(index);
    } else {
      add_call(index);
    }
  }

  void add_elementwise(int index) {
    const Value& value = graph_.values[index];
    for (const int operand : value.operands) {
      const bool in_step = is_whole(graph_, operand) && numel(graph_.values[operand].shape) == numel(value.shape);
      if (!in_step || is_better_reduced_apart(index, operand)) close(operand);
    }
    for (const int operand : value.operands) absorb(operand, index);
    for (const int operand : value.operands) note_read(holder_of(graph_, operand), index);
    const bool is_full = target_.longest_program > 0 && length_[index] >= target_.longest_program;
    open_[index] = held_[index] < kMostHeldTemporaries && !is_full;
  }

  // In an epilogue, a value that is to be reduced must be stored. That is a waste if its operand is stored anyway.
  bool is_better_reduced_apart(int index, int operand) {
    const int user = last_user_[index];
    const int holder = holder_of(graph_, operand);
    return user != kAfterTheRun && info(graph_.values[user].op).kind == Kind::Reduction && last_user_[holder] > index &&
           is_in_open_call(holder);
  }

  bool is_in_open_call(int holder) { return open_call_ >= 0 && group_of(holder) == group_of(open_call_); }

  void note_read(int holder, int group) {
    if (parent_[holder] < 0 || group_of(holder) == group || graph_.values[holder].bytes() < kLargeBytes) return;
    if (last_reader_[holder] < 0 || group_of(last_reader_[holder]) != group) ++held_[group];
    last_reader_[holder] = group;
  }

  void add_reduction(int index) {
    const int operand = graph_.values[index].operands[0];
    // A kernel finishes its result in an order of its own, which a sum cannot follow.
    if (is_in_open_call(holder_of(graph_, operand)) || !is_whole(graph_, operand)) close(operand);
    absorb(operand, index);
  }

  void add_call(int index) {
    const Value& value = graph_.values[index];
    for (const int operand : value.operands) close(operand);
    // Only the latest call may take an epilogue: putting off an earlier one would keep its inputs alive.
    if (open_call_ >= 0) close(open_call_);
    open_[index] = target_.has_epilogue(value.op, graph_.values[value.operands[0]].dtype);
    open_call_ = index;
  }

  int group_of(int index) {
    if (parent_[index] < 0) return -1;
    while (parent_[index] != index) {
      parent_[index] = parent_[parent_[index]];
      index = parent_[index];
    }
    return index;
  }

  void close(int operand) {
    if (const int group = group_of(holder_of(graph_, operand)); group >= 0) open_[group] = false;
  }

  void absorb(int operand, int into) {
    const int group = group_of(holder_of(graph_, operand));
    if (group < 0 || !open_[group]) return;
    if (group != into) length_[into] += length_[group];
    parent_[group] = into;
    held_[into] += held_[group];
  }

  const Graph& graph_;
  const Target& target_;
  std::vector<int> parent_;  // -1 for a value in no group
  std::vector<bool> open_;   // by representative
  std::vector<int> held_;    // by representative: the large temporaries that the group reads
  std::vector<int> length_;  // by representative: the values in the group
  std::vector<int> last_reader_;
  std::vector<int> last_user_;
  int open_call_ = -1;
};

}  // namespace

Schedule fuse(const Graph& graph, const Target& target) { return Fuser(graph, target).run(); }

}  // namespace samebits::plan
