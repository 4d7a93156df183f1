#include "samebits/trace/values/blame.h"

#include <algorithm>

#include "samebits/trace/values/family.h"
#include "samebits/trace/values/layout.h"
#include "samebits/trace/values/tensors.h"

namespace samebits::trace {
namespace {

constexpr std::size_t kOpsCompared = 6;  // computing ops of each path
constexpr std::size_t kLongestChain = 32;
constexpr std::size_t kMostOperands = 8;

using Standing = Front::Standing;
using Reason = Blame::Reason;

std::vector<Index> first_computing_ops(const Run& run, const Front& front) {
  std::vector<Index> ops;
  for (const Index op : front.path()) {
    if (run.nodes[op].role != Role::Move && ops.size() < kOpsCompared) ops.push_back(op);
  }
  return ops;
}

class Blamer {
 public:
  Blamer(Agreement& agreement, Front& own, Front& others, double limit)
      : agreement_(agreement),
        runs_(agreement.runs()),
        own_(own),
        others_(others),
        side_(own.side()),
        limit_(limit),
        ours_(first_computing_ops(runs_[side_], own)),
        theirs_(first_computing_ops(runs_[other(side_)], others)) {}

  Blame find() {
    const Index root = own_.root();
    const Index main = theirs_.empty() ? kNone : operand_they_work_on(root);
    if (main == kNone) return {root};
    if (lacks_a_bias(main))
      return check_weights(computing_maker(main)).value_or(Blame{computing_maker(main), Reason::Omission});
    if (node(root).role == Role::Move) return {root};
    if (const auto blame = check_astray_operands(root)) return *blame;
    if (const auto blame = check_polarity(root)) return *blame;
    if (lacks_a_step(root, main)) return blame_omission(root, main);
    if (const auto blame = check_order(root, main)) return *blame;
    if (const auto blame = check_selection(root, main)) return *blame;
    if (const auto blame = check_weights(root)) return *blame;
    if (const auto blame = check_layouts(root)) return *blame;
    return {root};
  }

 private:
  const Node& node(Index op) const { return runs_[side_].nodes[op]; }
  Index maker_of(Index value) const { return runs_[side_].values[value].producer; }
  Family family(Index op) const { return family_of_op(runs_, side_, op); }
  Family their_family(Index op) const { return family_of_op(runs_, other(side_), op); }
  std::span<const Index> operands(Side side, Index op) const {
    return runs_[side].operands(op).first(std::min(runs_[side].operands(op).size(), kMostOperands));
  }

  Index computing_maker(Index value) const {
    Index op = maker_of(value);
    for (std::size_t i = 0; i < kLongestChain && node(op).role == Role::Move && node(op).operand_count > 0; ++i) {
      op = maker_of(own_.main_operand(op));
    }
    return op;
  }

  // The ops that only moved the value on its way to `user`, latest first. Left out are those on the user's own line,
  // and on the line that read it from a file.
  std::vector<Index> moves_behind(Index value, Index user) const {
    const Index first = computing_maker(value);
    std::vector<Index> moves;
    for (Index op = maker_of(value); op != first; op = maker_of(own_.main_operand(op))) {
      const bool is_reading = node(first).is_source() && node(op).site == node(first).site;
      if (node(op).site != node(user).site && !is_reading) moves.push_back(op);
    }
    return moves;
  }

  // The operand that the other run's first op takes as its main one, or else the op's own main one.
  Index operand_they_work_on(Index op) {
    const Index theirs = others_.main_operand(theirs_[0]);
    for (const Index operand : operands(side_, op)) {
      if (theirs != kNone && agreement_.depth(side_, operand) > 0 && are_alike(operand, theirs)) return operand;
    }
    return own_.main_operand(op);
  }

  // Whether the value is a product that the other run has only before it adds a bias.
  bool lacks_a_bias(Index value) {
    return own_.standing(value) == Standing::Inner && their_family(theirs_[0]) == Family::Product &&
           family(computing_maker(value)) == Family::Product;
  }

  // An op such as an activation is missing between the line that computes `value` and the line of `op`, which uses it.
  // Porters mostly leave it off the end of the first.
  Blame blame_omission(Index op, Index value) {
    const Index maker = computing_maker(value);
    const std::vector<Index> moves = moves_behind(value, op);
    const Index giver = moves.empty() ? maker : moves.front();
    // A residual is added where the branch's result is used, unless the giver is adding things up already.
    const bool is_residual = their_family(theirs_[0]) == Family::Sum && family(maker) != Family::Sum;
    const bool is_own_line = node(giver).site == node(op).site;
    return is_own_line || is_residual || serves_others(giver, op) ? Blame{op} : Blame{giver, Reason::Omission};
  }

  // Whether the op's line has handed a result to another line than the user's before. It is then in a helper that
  // cannot be what lacks a step.
  bool serves_others(Index op, Index user) const {
    const Run& run = runs_[side_];
    const std::uint64_t site = node(op).site;
    for (Index earlier = run.begin_of(node(op).step); earlier < op; ++earlier) {
      if (node(earlier).site != site || node(earlier).kind != node(op).kind || node(earlier).role == Role::Move)
        continue;
      const auto is_elsewhere = [&](Index next) {
        return node(next).phase == Phase::Forward && node(next).site != site && node(next).site != node(user).site;
      };
      if (std::any_of(run.users(earlier).begin(), run.users(earlier).end(), is_elsewhere)) return true;
    }
    return false;
  }

  bool is_shuffled(Index value) {
    const std::optional<Match> match = agreement_.find(side_, value, limit_);
    return match && match->is_shuffled;
  }

  // Whether the other run's op takes the same elements in the same shape, with two axes of one size swapped.
  bool is_transposed(Index op, Index value) {
    const Index theirs = others_.main_operand(theirs_[0]);
    if (theirs == kNone || (family(op) != Family::Sum && family(op) != Family::Softmax)) return false;
    const std::optional<Grid> x = agreement_.load(side_, value), y = agreement_.load(other(side_), theirs);
    if (!x || !y || x->shape != y->shape ||
        std::count(x->shape.begin(), x->shape.end(), x->shape.empty() ? 0 : x->shape.back()) != 2)
      return false;
    return distance_in_order(*x, *y, limit_) > limit_ && distance_by_axes(*x, *y, limit_) <= limit_;
  }

  // Elements that got out of order some ops ago, and went on agreeing until their order mattered.
  std::optional<Blame> check_order(Index op, Index main) {
    const bool is_turned = is_transposed(op, main);
    if (!is_turned && !is_shuffled(main)) return std::nullopt;
    op = computing_maker(main);
    for (std::size_t i = 0; i < kLongestChain && node(op).operand_count > 0; ++i) {
      main = own_.main_operand(op);
      if (is_turned ? family(op) == Family::Product : !is_shuffled(main)) {
        const std::vector<Index> moves = moves_behind(main, op);
        return Blame{moves.empty() || node(moves.front()).passes_on != kNone ? op : moves.front(), Reason::Layout};
      }
      op = computing_maker(main);
    }
    return std::nullopt;
  }

  // Finds a wrong slice, such as rows[:3] for rows[::10]: it is a part of a value that agrees, but not the right part.
  std::optional<Blame> check_selection(Index user, Index main) {
    const auto takes_as_much = [&](Index their) {
      const Index value = others_.main_operand(their);
      return value != kNone && their_family(their) == family(user) && !are_alike(main, value) &&
             runs_[side_].values[main].count == runs_[other(side_)].values[value].count;
    };
    if (own_.standing(main) != Standing::Part ||
        std::none_of(theirs_.begin(), theirs_.begin() + std::min<std::ptrdiff_t>(2, std::ssize(theirs_)),
                     takes_as_much))
      return std::nullopt;
    for (std::size_t i = 0; i < kLongestChain && main != kNone; ++i) {
      const Index op = maker_of(main);
      main = own_.main_operand(op);
      if (main != kNone && own_.standing(main) == Standing::Whole) {
        return node(op).role == Role::Move ? std::optional(Blame{op, Reason::Operand}) : std::nullopt;
      }
    }
    return std::nullopt;
  }

  // A weight or a mask that the other run does not have at all.
  std::optional<Blame> check_astray_operands(Index op) {
    for (const Index operand : operands(side_, op)) {
      const Index astray = own_.first_astray(operand);
      if (astray == kNone) continue;
      if (node(astray).site != node(op).site) return Blame{astray, Reason::Operand};
      if (const auto blame = check_polarity(astray)) return blame;
    }
    return std::nullopt;
  }

  // A boolean mask agrees with its inverse, since programs differ in what true means. So a wrong polarity shows only
  // when `op` turns the mask into 0 and -inf, and the op that computed the boolean mask is blamed.
  std::optional<Blame> check_polarity(Index op) {
    std::optional<Blame> blame;
    for (const Index operand : operands(side_, op)) {
      const Index maker = computing_maker(operand);
      const bool is_mask = runs_[side_].values[operand].type == ElementType::Bool;
      if (!is_mask && agreement_.depth(side_, operand) > 0) return std::nullopt;
      if (is_mask && node(maker).role == Role::Compute && node(maker).site != node(op).site)
        blame = {maker, Reason::Operand};
    }
    return blame;
  }

  // Whether the other run comes to an op like this one only after others, which this run leaves out.
  bool lacks_a_step(Index op, Index main) {
    const Family first = their_family(theirs_[0]), own = family(op);
    const Index theirs = others_.main_operand(theirs_[0]);
    if (theirs == kNone || !is_floating(runs_[other(side_)].values[theirs])) return false;
    // A fused op omits nothing if the other run is merely part of the way through its written-out form.
    if (others_.standing(theirs) == Standing::Inner && own >= Family::Attention && own <= Family::Softmax) return false;
    const auto counterpart = std::find_if(theirs_.begin(), theirs_.end(),
                                          [&](Index their) { return can_stand_for(own, their_family(their)); });
    if (counterpart == theirs_.begin() || counterpart == theirs_.end()) return false;
    // This op may begin the written-out form of the other's.
    const bool is_small =
        own == Family::Sum || own == Family::Scale || own == Family::Reduction || own == Family::Other;
    const auto is_as_deep = [&](Index value) {
      return agreement_.depth(side_, value) == agreement_.depth(side_, main);
    };
    const bool is_unary = std::all_of(operands(side_, op).begin(), operands(side_, op).end(), is_as_deep);
    const auto is_activation = [&](Index value) {
      return value != main && 2 * agreement_.depth(side_, value) > agreement_.depth(side_, main) &&
             own_.standing(value) == Standing::Whole;
    };
    const bool joins_branches = std::any_of(operands(side_, op).begin(), operands(side_, op).end(), is_activation);
    if (is_small && !joins_branches &&
        (first == Family::Norm || first == Family::Softmax || first == Family::Attention))
      return false;
    if (is_small && own != Family::Reduction && is_unary) return false;
    // Or the two ops may have changed places.
    return first != Family::Activation || ours_.size() < 2 || family(ours_[1]) != first;
  }

  bool are_alike(Index value, Index theirs) {
    if (runs_[side_].values[value].count != runs_[other(side_)].values[theirs].count) return false;
    const Pair values = pair_of(side_, agreement_.before_rearranging(side_, value),
                                agreement_.before_rearranging(other(side_), theirs));
    if (runs_.equal(values)) return true;
    const std::optional<Grid> a = agreement_.load(kA, values[kA]), b = agreement_.load(kB, values[kB]);
    return a && b && distance_as_sets(*a, *b, limit_) <= limit_;
  }

  // Whether this run has taken the other's weight anywhere, as into a module.
  bool is_taken_up(Index theirs) {
    const std::optional<Match> match = agreement_.find(other(side_), theirs, limit_);
    if (!match) return false;
    const Index op = maker_of(match->value), first = computing_maker(match->value);
    const std::span<const Index> users = runs_[side_].users(op);
    return node(op).site != node(first).site ||
           std::any_of(users.begin(), users.end(), [&](Index user) { return !is_sink(node(user).role); });
  }

  // A weight that the other run has too, but uses elsewhere.
  std::optional<Blame> check_weights(Index op) {
    if (const auto blame = check_astray_operands(op)) return blame;
    std::vector<Index> their_operands;
    for (const Index their : others_.nearby()) {
      if (their > theirs_[std::min<std::size_t>(1, theirs_.size() - 1)]) continue;
      their_operands.insert(their_operands.end(), operands(other(side_), their).begin(),
                            operands(other(side_), their).end());
    }
    const Index main = own_.main_operand(op);
    for (const Index operand : operands(side_, op)) {
      const auto is_operand = [&](Index theirs) { return are_alike(operand, theirs); };
      if (operand == main || own_.standing(operand) != Standing::Whole ||
          std::any_of(their_operands.begin(), their_operands.end(), is_operand))
        continue;
      // If the right one was loaded too, this op was given the wrong one of the two.
      const bool has_right_one = std::any_of(their_operands.begin(), their_operands.end(), [&](Index theirs) {
        const auto is_ours = [&](Index own) { return are_alike(own, theirs); };
        return runs_[other(side_)].values[theirs].count == runs_[side_].values[operand].count &&
               std::none_of(operands(side_, op).begin(), operands(side_, op).end(), is_ours) && is_taken_up(theirs);
      });
      const std::vector<Index> moves = moves_behind(operand, op);
      const Index maker = computing_maker(operand);
      if (has_right_one) continue;
      if (node(maker).role == Role::Constant) return Blame{maker, Reason::Operand};
      if (!moves.empty() && node(maker).is_source()) return Blame{moves.front(), Reason::Operand};
    }
    return std::nullopt;
  }

  // A factor of a product whose elements agree, but whose rows or columns do not.
  std::optional<Blame> check_layouts(Index op) {
    std::vector<Index> behind{op};
    for (std::size_t next = 0; next < std::min(behind.size(), kLongestChain); ++next) {
      if (node(behind[next]).site != node(op).site && reinterprets(runs_, side_, behind[next]))
        return Blame{behind[next], Reason::Layout};
      for (const Index operand : operands(side_, behind[next])) {
        if (node(maker_of(operand)).role == Role::Move) behind.push_back(maker_of(operand));
      }
    }
    std::vector<std::vector<double>> their_lines;
    bool is_convolution = false;
    for (const Index their : others_.nearby()) {
      if (their > theirs_[0] && their_family(theirs_[0]) <= Family::Attention) continue;
      for (const std::size_t position : factors_of(runs_, other(side_), their)) {
        their_lines.push_back(line_signatures(agreement_, other(side_), their, position));
        is_convolution = is_convolution || their_lines.back().empty();
      }
    }
    if (their_lines.empty()) return std::nullopt;
    std::vector<Index> suspects;
    for (const std::size_t position : factors_of(runs_, side_, op)) {
      const std::vector<double> lines = line_signatures(agreement_, side_, op, position);
      const auto is_shared = [&](const std::vector<double>& theirs) { return share_lines(lines, theirs, limit_); };
      if (!lines.empty() && std::none_of(their_lines.begin(), their_lines.end(), is_shared))
        suspects.push_back(operands(side_, op)[position]);
    }
    // A convolution's input has no such lines, so it is suspected only if the kernel is right.
    if (is_convolution && suspects.size() > 1) std::erase(suspects, own_.main_operand(op));
    for (const Index suspect : suspects) {
      const std::vector<Index> moves = moves_behind(suspect, op);
      const auto is_taken_as_is = [&](Index their) {
        const std::span<const Index> theirs = operands(other(side_), their);
        return their_family(their) <= Family::Attention &&
               std::any_of(theirs.begin(), theirs.end(), [&](Index value) { return are_alike(suspect, value); });
      };
      const std::vector<Index> near = others_.nearby();
      if (moves.empty() ||
          (own_.standing(suspect) == Standing::Whole && std::none_of(near.begin(), near.end(), is_taken_as_is)))
        continue;
      const auto reorders = [&](Index move) { return node(move).passes_on == kNone; };
      const auto found = std::find_if(moves.begin(), moves.end(), reorders);
      return Blame{found != moves.end() ? *found : moves.front(), Reason::Layout};
    }
    return std::nullopt;
  }

  Agreement& agreement_;
  const Runs& runs_;
  Front &own_, &others_;
  Side side_;
  double limit_;
  std::vector<Index> ours_, theirs_;
};

}  // namespace

Blame find_blame(Agreement& agreement, Front& own, Front& others, double limit) {
  return Blamer(agreement, own, others, limit).find();
}

}  // namespace samebits::trace
