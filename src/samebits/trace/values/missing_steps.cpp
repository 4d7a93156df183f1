// Slips that leave a step out. The op that shows them is the next one, which is often on the next line.

#include <algorithm>

#include "samebits/trace/values/scene.h"
#include "samebits/trace/values/tensors.h"

namespace samebits::trace {
namespace {

// The value that both runs have last, and the other run's ops from the one that takes it.
struct Gap {
  Index value;
  std::span<const Index> theirs;
};

// The other run's path may begin in a branch that this run lacks, such as the positions that it adds to the tokens.
Gap gap_before(const Scene& scene, Index op) {
  const std::span<const Index> theirs = scene.their_ops;
  const Index main = scene.own.main_operand(op), their_main = scene.others.main_operand(theirs[0]);
  for (const Index operand : scene.operands(op)) {
    if (their_main != kNone && scene.agreement.depth(scene.side, operand) > 0 && scene.are_alike(operand, their_main))
      return {operand, theirs};
  }
  const auto is_main = [&](Index their) { return scene.are_alike(main, their); };
  for (std::size_t i = 0; i < theirs.size() && scene.their_family(theirs[i]) > Family::Softmax; ++i) {
    if (std::ranges::any_of(scene.their_operands(theirs[i]), is_main)) return {main, theirs.subspan(i)};
  }
  return {main, theirs};
}

// Whether the other run comes to an op like this one only after others, which this run leaves out.
bool lacks_a_step(const Scene& scene, Index op, const Gap& gap) {
  const Family first = scene.their_family(gap.theirs[0]);
  const Index theirs = scene.others.main_operand(gap.theirs[0]);
  // A whole product is not forgotten. It is rather this op that is extra.
  if (theirs == kNone || !is_floating(scene.runs[other(scene.side)].values[theirs]) || first <= Family::Attention)
    return false;
  const auto agrees = [&](Index their) { return scene.others.agrees(their); };
  if (std::ranges::none_of(scene.their_operands(gap.theirs[0]), [&](Index their) {
        return agrees(their) && scene.runs[other(scene.side)].values[their].count >= scene.slot(gap.value).count;
      }))
    return false;
  // Or it has the place of the other run's op, whose operands it takes.
  const auto is_theirs = [&](Index value) {
    return std::ranges::any_of(scene.their_operands(gap.theirs[0]),
                               [&](Index their) { return scene.are_alike(value, their); });
  };
  if (scene.node(op).operand_count > 1 && std::ranges::all_of(scene.operands(op), is_theirs)) return false;
  // Padding is part of the op that follows.
  const bool pads = scene.family(op) == Family::Other && scene.our_ops.size() > 1 &&
                    scene.slot(gap.value).count < scene.slot(scene.node(op).first_output).count;
  const Family own = scene.family(pads ? scene.our_ops[1] : op);
  // A fused op omits nothing if the other run is merely part of the way through its written-out form.
  if (scene.others.standing(theirs) == Front::Standing::Inner && own >= Family::Attention && own <= Family::Softmax)
    return false;
  const auto counterpart =
      std::ranges::find_if(gap.theirs, [&](Index their) { return can_stand_for(own, scene.their_family(their)); });
  if (counterpart == gap.theirs.begin() || counterpart == gap.theirs.end()) return false;
  // This op may begin the written-out form of the other's.
  const bool is_small = own == Family::Sum || own == Family::Scale || own == Family::Reduction || own == Family::Other;
  const auto depth = [&](Index value) { return scene.agreement.depth(scene.side, value); };
  const bool is_unary = std::ranges::all_of(scene.operands(op), [&](Index x) { return depth(x) == depth(gap.value); });
  const bool joins_branches = std::ranges::any_of(scene.operands(op), [&](Index value) {
    return value != gap.value && 2 * depth(value) > depth(gap.value) &&
           scene.slot(value).count == scene.slot(gap.value).count &&
           scene.own.standing(value) == Front::Standing::Whole;
  });
  if (is_small && !joins_branches && (first == Family::Norm || first == Family::Softmax)) return false;
  if (is_small && own != Family::Reduction && is_unary) return false;
  // Or the two ops may have changed places.
  return first != Family::Activation || scene.our_ops.size() < 2 || scene.family(scene.our_ops[1]) != first;
}

// Whether the other run's op adds an activation that this run has too.
bool adds_a_residual(const Scene& scene, Index their_op) {
  const auto is_activation = [&](Index theirs) {
    return scene.agreement.depth(other(scene.side), theirs) > 0 && scene.others.agrees(theirs);
  };
  return scene.their_family(their_op) == Family::Sum &&
         std::ranges::all_of(scene.their_operands(their_op), is_activation);
}

// Whether the op's line has handed a result to another line than the user's before. It is then in a helper that cannot
// be what lacks a step.
bool serves_others(const Scene& scene, Index op, Index user) {
  const Run& run = scene.runs[scene.side];
  const Node& giver = scene.node(op);
  const auto is_elsewhere = [&](Index next) {
    const Node& node = scene.node(next);
    return node.phase == Phase::Forward && node.site != giver.site && node.site != scene.node(user).site;
  };
  for (Index earlier = run.begin_of(giver.step); earlier < op; ++earlier) {
    const Node& node = scene.node(earlier);
    if (node.site == giver.site && node.kind == giver.kind && node.role != Role::Move &&
        std::ranges::any_of(run.users(earlier), is_elsewhere))
      return true;
  }
  return false;
}

// If the run enters the op's line from several lines, as it does a helper's: the op that it came from this time, which
// made the helper's argument. Otherwise kNone.
Index caller_of(const Scene& scene, Index op) {
  const Node& inner = scene.node(op);
  const auto before_line = [&](Index earlier) {
    for (std::size_t i = 0; i < Scene::kLongestChain && scene.node(earlier).site == inner.site && earlier > 0; ++i)
      --earlier;
    return earlier;
  };
  const Run& run = scene.runs[scene.side];
  const Index caller = before_line(op);
  for (Index like = run.begin_of(inner.step), end = run.begin_of(inner.step + 1); like < end; ++like) {
    const Node& node = scene.node(like);
    if (node.site == inner.site && node.phase == Phase::Forward && node.kind == inner.kind &&
        scene.node(before_line(like)).site != scene.node(caller).site)
      return caller;
  }
  return kNone;
}

// Such as x.clone() or x * 1.
bool is_all_of_an_idle_line(const Scene& scene, Index op) {
  const Node& node = scene.node(op);
  if (node.operand_count != 1 || node.passes_on != scene.operands(op)[0] || !is_floating(scene.slot(node.passes_on)))
    return false;
  const Index before = scene.maker_of(node.passes_on);
  // A copy of a transposed tensor has a purpose.
  const bool is_copy = scene.runs.text(node.kind) == "clone" && !scene.reorders(before);
  return (is_copy || node.algebra != Algebra::None) && scene.node(before).site != node.site;
}

}  // namespace

std::optional<Blame> find_missing_bias(const Scene& scene, Index op) {
  if (scene.their_family(scene.their_ops[0]) != Family::Product) return std::nullopt;
  for (const Index operand : scene.operands(op)) {
    const Index product = scene.computing_maker(operand);
    if (scene.own.standing(operand) != Front::Standing::Inner || scene.family(product) != Family::Product) continue;
    // Attention has products within it, too.
    if (operand != scene.own.main_operand(op) && scene.node(product).operand_count < 3) continue;
    for (const auto find : {find_astray_operand, find_misplaced_operand, find_wrong_join, find_reinterpretation}) {
      if (const auto blame = find(scene, product)) return blame;
    }
    // The product's own line may go on to add a wrong bias.
    return scene.node(product).site == scene.node(op).site ? Blame{op} : Blame{product, Blame::Reason::Omission};
  }
  return std::nullopt;
}

std::optional<Blame> find_idle_line(const Scene& scene, Index op) {
  const Index theirs = scene.others.main_operand(scene.their_ops[0]);
  if (theirs == kNone || !scene.others.agrees(theirs)) return std::nullopt;
  const bool does_the_same = can_stand_for(scene.family(op), scene.their_family(scene.their_ops[0]));
  for (const Index operand : scene.operands(op)) {
    if (does_the_same && operand == scene.own.main_operand(op)) continue;
    std::vector<Index> givers = scene.moves_behind(operand, op);
    givers.push_back(scene.computing_maker(operand));
    const auto found = std::ranges::find_if(givers, [&](Index giver) { return is_all_of_an_idle_line(scene, giver); });
    if (found != givers.end() && scene.node(*found).site != scene.node(op).site)
      return Blame{*found, Blame::Reason::Omission};
  }
  return std::nullopt;
}

// The step is missing between the line that gives a value and the line that uses it. Porters mostly leave it off the
// end of the first.
std::optional<Blame> find_missing_step(const Scene& scene, Index op) {
  const Gap gap = gap_before(scene, op);
  if (!lacks_a_step(scene, op, gap)) return std::nullopt;
  const Index maker = scene.computing_maker(gap.value), giver = scene.giver_of(gap.value, op);
  const Family missing = scene.their_family(gap.theirs[0]);
  // The step is there, and an operand such as a factor of 1 makes it idle.
  if (scene.node(maker).passes_on != kNone && scene.family(maker) == missing) {
    for (const Index operand : scene.operands(maker)) {
      if (operand != scene.node(maker).passes_on) return Blame{scene.computing_maker(operand), Blame::Reason::Operand};
    }
  }
  // A residual is added where the branch's result is used, unless the giver is adding things up already.
  const bool is_residual = adds_a_residual(scene, gap.theirs[0]) && scene.family(maker) != Family::Sum;
  // An activation is written around the step before it.
  const bool is_wrapped =
      scene.family(op) == Family::Activation && scene.own.standing(gap.value) == Front::Standing::Whole;
  if (scene.node(giver).site == scene.node(op).site || is_residual || is_wrapped) return Blame{op};
  const Index caller = missing == Family::Activation && giver == maker ? caller_of(scene, giver) : kNone;
  if (caller != kNone) return Blame{caller, Blame::Reason::Omission};
  return serves_others(scene, giver, op) ? Blame{op} : Blame{giver, Blame::Reason::Omission};
}

}  // namespace samebits::trace
