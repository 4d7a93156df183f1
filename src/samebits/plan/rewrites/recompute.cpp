// A training step keeps the input of each layer for that layer's weight gradient. Where the input is an activation or a
// norm of something that is kept too, computing it again takes a small fraction of the product's time, leaves it in
// cache for the product, and frees its memory in between. The same ops on the same values give the same bits.

#include <algorithm>
#include <utility>

#include "samebits/plan/passes.h"

namespace samebits::plan {
namespace {

using graph::Graph;
using graph::Kind;
using graph::Op;
using graph::Value;

constexpr std::size_t kSmallestRecomputed = std::size_t{256} << 10;
// The fmas that a product must spend on each element of the operand.
constexpr std::int64_t kLeastReuse = 128;
// How many times its own size the kernels in between must produce, for a value to be worth dropping.
constexpr double kLeastWait = 4;
constexpr int kMostOps = 12;

class Recomputer {
 public:
  explicit Recomputer(Graph graph) : source_(std::move(graph)), uses_(source_.values.size()) {}

  Graph run() {
    find_uses();
    bool any = false;
    for (int index = 0; index < std::ssize(uses_); ++index) any |= uses_[index].dropped = is_worth_dropping(index);
    return any ? rewritten() : std::move(source_);
  }

 private:
  static constexpr int kNone = -1;

  // The late uses are the last run of products that read a value, with no long wait among them.
  struct Uses {
    int last = kNone;
    int first_late = kNone;
    bool dropped = false;
    int copy = kNone;
  };

  bool reuses(const Value& user, std::size_t operand) const {
    return user.op == Op::Matmul && user.shape.size() >= 2 &&
           user.shape[user.shape.size() - 1 - operand] >= kLeastReuse;
  }

  void find_uses() {
    std::vector<double> produced(uses_.size() + 1, 0);  // before each value
    for (int index = 0; index < std::ssize(uses_); ++index) {
      const Value& user = source_.values[index];
      const Kind kind = info(user.op).kind;
      const bool is_kernel = kind == Kind::Kernel || kind == Kind::Composite;
      produced[index + 1] = produced[index] + (is_kernel ? static_cast<double>(user.bytes()) : 0);
      if (kind == Kind::View) continue;
      for (std::size_t i = 0; i < user.operands.size(); ++i) {
        const int holder = holder_of(source_, user.operands[i]);
        Uses& uses = uses_[holder];
        if (!reuses(user, i)) {
          uses.first_late = kNone;
        } else if (uses.last != kNone && produced[index] - produced[uses.last + 1] >=
                                             kLeastWait * static_cast<double>(source_.values[holder].bytes())) {
          uses.first_late = index;
        }
        uses.last = index;
      }
    }
    for (const int output : source_.outputs) uses_[output] = {.last = static_cast<int>(uses_.size())};
  }

  // Whether reading `holder` for the late uses of `value` costs no memory worth speaking of.
  bool is_at_hand(int holder, int value) const {
    const Value& read = source_.values[holder];
    if (info(read.op).kind == Kind::Leaf) return true;
    if (holder == value || uses_[holder].dropped) return false;
    return uses_[holder].last >= uses_[value].first_late || 16 * read.bytes() <= source_.values[value].bytes();
  }

  // Takes the ops that `index` needs from `budget`.
  bool can_compute(int index, int value, int& budget) const {
    const int holder = holder_of(source_, index);
    if (is_at_hand(holder, value)) return true;
    const Value& needed = source_.values[holder];
    const bool is_cheap = info(needed.op).kind == Kind::Elementwise || needed.op == Op::Normalize;
    if (!is_cheap || needed.bytes() > source_.values[value].bytes() || --budget < 0) return false;
    return std::all_of(needed.operands.begin(), needed.operands.end(),
                       [&](int operand) { return can_compute(operand, value, budget); });
  }

  bool is_worth_dropping(int value) const {
    int budget = kMostOps;
    return uses_[value].first_late != kNone && source_.values[value].bytes() >= kSmallestRecomputed &&
           can_compute(value, value, budget);
  }

  int append(Value value) {
    result_.values.push_back(std::move(value));
    return static_cast<int>(result_.values.size()) - 1;
  }

  // The recursion is at most 2 * kMostOps deep.
  int copy_of(int index, int value, std::vector<std::pair<int, int>>& copies) {
    if (is_at_hand(holder_of(source_, index), value)) return new_index_[index];
    for (const auto& [original, copy] : copies) {
      if (original == index) return copy;
    }
    Value copy = source_.values[index];
    for (int& operand : copy.operands) operand = copy_of(operand, value, copies);
    return copies.emplace_back(index, append(std::move(copy))).second;
  }

  int operand_for(int user, int operand) {
    const int holder = holder_of(source_, operand);
    Uses& uses = uses_[holder];
    if (!uses.dropped || user < uses.first_late) return new_index_[operand];
    if (uses.copy == kNone) {
      std::vector<std::pair<int, int>> copies;
      uses.copy = copy_of(holder, holder, copies);
    }
    if (operand == holder) return uses.copy;
    Value view = source_.values[operand];
    view.operands[0] = uses.copy;
    return append(std::move(view));
  }

  Graph rewritten() {
    result_.values.reserve(source_.values.size() + source_.values.size() / 8);
    new_index_.reserve(source_.values.size());
    for (int index = 0; index < std::ssize(uses_); ++index) {
      Value value = source_.values[index];
      for (int& operand : value.operands) {
        operand = value.op == Op::View ? new_index_[operand] : operand_for(index, operand);
      }
      new_index_.push_back(append(std::move(value)));
    }
    for (const int output : source_.outputs) result_.outputs.push_back(new_index_[output]);
    return std::move(result_);
  }

  Graph source_;
  std::vector<Uses> uses_;
  Graph result_;
  std::vector<int> new_index_;
};

}  // namespace

Graph recompute_operands(Graph graph) { return Recomputer(std::move(graph)).run(); }

}  // namespace samebits::plan
