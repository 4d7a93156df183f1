#include "samebits/backend/cpu/program/tile_body.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

namespace samebits::cpu {
namespace {

using OperationKind = TileProgram::Operation::Kind;

// Longer loops leave the decoded-instruction cache.
constexpr std::size_t kLongestRun = 32;

// The drafts that do the work of `draft`.
std::span<const Draft> parts_of(const Draft& draft) {
  return draft.parts.empty() ? std::span<const Draft>(&draft, 1) : draft.parts;
}

// By value, the index of the last draft that reads it, or -1.
std::vector<int> last_readers(const std::vector<Draft>& body, int value_count) {
  std::vector<int> last(value_count, -1);
  for (int index = 0; index < std::ssize(body); ++index) {
    for (const Draft& part : parts_of(body[index])) {
      for (const jit::Operand& operand : part.statement.operands) last[operand.value] = index;
    }
  }
  return last;
}

bool can_join_loop(const Draft& draft) {
  const jit::Statement& statement = draft.statement;
  return draft.operation.kind == OperationKind::Elements &&
         jit::can_compile(statement.op, statement.operands.back().dtype, statement.result.dtype) &&
         !(statement.operands[0].dtype == DType::Bool && statement.operands[0].is_uniform);
}

class RunCompiler {
 public:
  RunCompiler(std::vector<Draft> body, std::string_view isa, bool has_rows,
              std::vector<std::shared_ptr<const jit::Code>>& code)
      : source_(std::move(body)), isa_(isa), shortest_(has_rows && source_.size() == 1 ? 1 : 2), code_(code) {}

  std::vector<Draft> run(int value_count) {
    last_reader_ = last_readers(source_, value_count);
    std::vector<int> waiting;
    for (int index = 0; index < std::ssize(source_); ++index) {
      const Draft& draft = source_[index];
      // What reads no tile and writes only its own scratch memory can go before the run.
      const bool can_overtake = draft.operation.kind == OperationKind::Uniform ||
                                (draft.operation.kind != OperationKind::Elements && !draft.is_placed);
      if (can_join_loop(draft)) {
        waiting.push_back(index);
        if (waiting.size() == kLongestRun) add_run(std::exchange(waiting, {}));
        continue;
      }
      if (!can_overtake) add_run(std::exchange(waiting, {}));
      result_.push_back(draft);
    }
    add_run(waiting);
    return std::move(result_);
  }

 private:
  void add_run(std::span<const int> run) {
    if (run.size() < shortest_) {
      for (const int index : run) result_.push_back(source_[index]);
      return;
    }
    Draft loop{{.kind = OperationKind::Compiled}, {}};
    std::vector<jit::Statement> statements;
    for (const int index : run) {
      Draft& part = loop.parts.emplace_back(source_[index]);
      part.statement.is_stored = part.is_placed || last_reader_[part.statement.result.value] > run.back();
      statements.push_back(part.statement);
    }
    if (auto code = jit::compile(statements, isa_)) {
      loop.operation.loop = code_.emplace_back(std::move(code))->loop;
      result_.push_back(std::move(loop));
    } else if (run.size() == 1) {
      result_.push_back(source_[run[0]]);
    } else {
      add_run(run.first(run.size() / 2));
      add_run(run.subspan(run.size() / 2));
    }
  }

  std::vector<Draft> source_;
  std::string_view isa_;
  std::size_t shortest_;
  std::vector<std::shared_ptr<const jit::Code>>& code_;
  std::vector<int> last_reader_;
  std::vector<Draft> result_;
};

// Tile registers, as offsets in bytes per position. Each keeps its width, so a result that takes over an operand's
// register overlaps it exactly.
class Registers {
 public:
  explicit Registers(int value_count) : lanes_(value_count, -1) {}

  int take(const jit::Operand& value) {
    auto& free = free_.at(std::countr_zero(size_of(value.dtype)));
    if (free.empty()) free.push_back(std::exchange(total_, total_ + static_cast<int>(size_of(value.dtype))));
    lanes_[value.value] = free.back();
    free.pop_back();
    return lanes_[value.value];
  }
  void give_back(const jit::Operand& value) {
    const int lane = std::exchange(lanes_[value.value], -1);
    if (lane >= 0) free_.at(std::countr_zero(size_of(value.dtype))).push_back(lane);
  }
  int total() const { return total_; }

 private:
  std::vector<int> lanes_;  // by value, while it has one
  std::array<InlineVector<int, 8>, 4> free_;
  int total_ = 0;
};

}  // namespace

std::vector<Draft> compile_runs(std::vector<Draft> body, int value_count, std::string_view isa, bool has_rows,
                                std::vector<std::shared_ptr<const jit::Code>>& code) {
  return RunCompiler(std::move(body), isa, has_rows, code).run(value_count);
}

int assign_tile_registers(const std::vector<Draft>& body, int value_count,
                          std::vector<TileProgram::Temporary>& temporaries) {
  const std::vector<int> last_reader = last_readers(body, value_count);
  Registers registers(value_count);
  for (int index = 0; index < std::ssize(body); ++index) {
    const Draft& draft = body[index];
    if (draft.operation.kind == OperationKind::Uniform) continue;
    const auto free_dead_operands = [&] {
      for (const Draft& part : parts_of(draft)) {
        for (const jit::Operand& operand : part.statement.operands) {
          if (last_reader[operand.value] == index) registers.give_back(operand);
        }
      }
    };
    // A loop may store one result before it has read the operands of the next.
    const bool is_loop = !draft.parts.empty();
    if (!is_loop) free_dead_operands();
    for (const Draft& part : parts_of(draft)) {
      if (part.is_placed || (is_loop && !part.statement.is_stored)) continue;
      const jit::Operand& result = part.statement.result;
      temporaries.push_back({result.value, static_cast<std::size_t>(registers.take(result))});
      if (last_reader[result.value] < 0) registers.give_back(result);
    }
    if (is_loop) free_dead_operands();
  }
  return registers.total();
}

}  // namespace samebits::cpu
