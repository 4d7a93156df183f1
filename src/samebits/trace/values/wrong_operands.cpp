// Slips that hand an op other elements than the other run's op takes.

#include <algorithm>

#include "samebits/trace/values/scene.h"
#include "samebits/trace/values/tensors.h"

namespace samebits::trace {
namespace {

constexpr Index kFarthestPassedOver = 256;  // ops before the one that should have taken the value

// In the chain of ops that makes a mask from an input: one that shifts or mirrors it, or else the first that computes.
// For a mask that is made of constants, the last that computes.
Index op_that_decides(const Scene& scene, Index mask) {
  const auto size = [&](Index value) { return scene.slot(value).count; };
  Index op = scene.maker_of(mask), first = scene.computing_maker(mask);
  for (std::size_t i = 0; i < Scene::kLongestChain && scene.node(op).operand_count > 0; ++i) {
    const Index operand = *std::ranges::max_element(scene.operands(op), {}, size);
    const std::string_view kind = scene.runs.text(scene.node(op).kind);
    if (kind == "flip" || kind == "roll") return op;
    if (scene.node(op).role == Role::Compute) first = op;
    op = scene.maker_of(operand);
  }
  return scene.node(op).role == Role::Constant ? scene.computing_maker(mask) : first;
}

// A boolean mask agrees with its inverse, since programs differ in what true means. So a wrong polarity shows only when
// `op` turns the mask into 0 and -inf, and the op that computed the boolean mask is blamed.
std::optional<Blame> find_wrong_polarity(const Scene& scene, Index op) {
  std::optional<Blame> blame;
  for (const Index operand : scene.operands(op)) {
    const Index maker = scene.computing_maker(operand);
    const bool is_mask = scene.slot(operand).type == ElementType::Bool;
    if (!is_mask && scene.agreement.depth(scene.side, operand) > 0) return std::nullopt;
    if (is_mask && scene.node(maker).role == Role::Compute && scene.node(maker).site != scene.node(op).site)
      blame = {op_that_decides(scene, operand), Blame::Reason::Operand};
  }
  return blame;
}

// A module's initial weights need not agree. If a weight that does is mixed into them, the op that does so is at fault.
Index first_astray(const Scene& scene, Index value) {
  const std::vector<Index> path = scene.own.walk_from(value);
  if (scene.node(path.front()).role != Role::Random && scene.node(path.front()).role != Role::Constant)
    return path.front();
  const auto is_loaded = [&](Index operand) {
    const Role role = scene.node(scene.computing_maker(operand)).role;
    return (role == Role::Data || role == Role::Weights) && scene.own.agrees(operand);
  };
  const bool mixes_in = path.size() > 1 && scene.family(path[1]) == Family::Sum &&
                        std::ranges::any_of(scene.operands(path[1]), is_loaded);
  return path[mixes_in ? 1 : 0];
}

// Whether this run has taken the other's weight anywhere, as into a module, and has not overwritten it unused.
bool is_taken_up(const Scene& scene, Index theirs) {
  const std::optional<Match> match = scene.agreement.find(other(scene.side), theirs, scene.limit);
  if (!match) return false;
  const Index op = scene.maker_of(match->value), first = scene.computing_maker(match->value);
  const std::span<const Index> users = scene.runs[scene.side].users(op);
  if (scene.node(op).site != scene.node(first).site) return !users.empty();
  return std::ranges::any_of(users, [&](Index user) { return !is_sink(scene.node(user).role); });
}

// Of the other run's ops that do the work of `op`.
std::vector<Index> operands_of_counterparts(const Scene& scene) {
  std::vector<Index> values;
  for (const Index their : scene.others.nearby()) {
    if (their > scene.their_ops[std::min<std::size_t>(1, scene.their_ops.size() - 1)]) continue;
    values.insert(values.end(), scene.their_operands(their).begin(), scene.their_operands(their).end());
  }
  return values;
}

// The op that cut the value out of a whole that agrees, or kNone.
Index slice_behind(const Scene& scene, Index value) {
  for (std::size_t i = 0; i < Scene::kLongestChain && value != kNone; ++i) {
    const Index op = scene.maker_of(value), operand = scene.own.main_operand(op);
    if (operand != kNone && scene.own.standing(operand) == Front::Standing::Whole) {
      const bool cuts = scene.node(op).role == Role::Move && scene.slot(value).count < scene.slot(operand).count;
      return cuts ? op : kNone;
    }
    value = operand;
  }
  return kNone;
}

}  // namespace

std::optional<Blame> find_astray_operand(const Scene& scene, Index op) {
  for (const Index operand : scene.terms_of(op)) {
    if (scene.own.agrees(operand)) continue;
    const Index astray = first_astray(scene, operand);
    if (scene.looks_up(scene.side, astray)) {
      for (const auto find : {find_wrong_order, find_misplaced_operand}) {
        if (const auto blame = find(scene, astray)) return blame;
      }
    }
    // Weights that agree may be joined where the other run keeps them apart.
    const auto is_whole = [&](Index value) { return scene.own.standing(value) == Front::Standing::Whole; };
    if (scene.family(op) == Family::Product && scene.joins(astray) &&
        std::ranges::all_of(scene.operands(astray), is_whole))
      continue;
    if (scene.node(astray).site != scene.node(op).site) return Blame{astray, Blame::Reason::Operand};
    if (const auto blame = find_wrong_polarity(scene, astray)) return blame;
  }
  return find_wrong_polarity(scene, op);
}

std::optional<Blame> find_misplaced_operand(const Scene& scene, Index op) {
  const Run& other_run = scene.runs[other(scene.side)];
  const std::span<const Index> ours = scene.operands(op), twins = scene.their_operands(scene.their_ops[0]);
  const bool has_twin = other_run.nodes[scene.their_ops[0]].kind == scene.node(op).kind && twins.size() == ours.size();
  const std::vector<Index> theirs =
      has_twin ? std::vector(twins.begin(), twins.end()) : operands_of_counterparts(scene);
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const Index operand = ours[i], maker = scene.computing_maker(operand);
    const auto is_as_large = [&](Index their) { return other_run.values[their].count == scene.slot(operand).count; };
    const bool is_by_position = has_twin && !scene.node(op).commutes() && is_as_large(twins[i]);
    // Any other op may take one head's part of a weight, or a mask in another form.
    const bool must_be_theirs = is_by_position && scene.looks_up(scene.side, op);
    if (!must_be_theirs && (!scene.node(maker).is_source() || scene.own.standing(operand) != Front::Standing::Whole))
      continue;
    const std::span<const Index> places = is_by_position ? twins.subspan(i, 1) : theirs;
    if (std::ranges::any_of(places, [&](Index their) { return scene.are_alike(operand, their); })) continue;
    std::vector<Index> right_ones;
    std::ranges::copy_if(places, std::back_inserter(right_ones), [&](Index their) {
      return is_as_large(their) &&
             (is_by_position || std::ranges::none_of(ours, [&](Index own) { return scene.are_alike(own, their); }));
    });
    if (right_ones.empty()) continue;
    if (!scene.node(maker).is_source()) return Blame{maker, Blame::Reason::Operand};
    // If the right one was loaded too, this op was given the wrong one of the two.
    if (std::ranges::any_of(right_ones, [&](Index their) { return is_taken_up(scene, their); })) continue;
    if (scene.node(maker).role == Role::Constant) return Blame{maker, Blame::Reason::Operand};
    const std::vector<Index> moves = scene.moves_behind(operand, op);
    if (!moves.empty()) return Blame{moves.front(), Blame::Reason::Operand};
  }
  return std::nullopt;
}

std::optional<Blame> find_lost_weight(const Scene& scene) {
  for (const Index theirs : scene.their_operands(scene.their_ops[0])) {
    if (scene.agreement.depth(other(scene.side), theirs) > 0) continue;
    const Index stored = scene.agreement.before_rearranging(other(scene.side), theirs);
    const Index value = scene.runs.value_with(scene.side, scene.runs.content(other(scene.side), stored));
    const Index op = value != kNone ? scene.maker_of(value) : kNone;
    if (op != kNone && scene.runs.text(scene.node(op).kind) == "copy" && scene.runs[scene.side].users(op).empty())
      return Blame{op, Blame::Reason::Lost};
  }
  return std::nullopt;
}

std::optional<Blame> find_wrong_slice(const Scene& scene, Index op) {
  const Index main = scene.own.main_operand(op);
  const auto blame_slice = [&] {
    const Index slice = slice_behind(scene, main);
    return slice != kNone ? std::optional(Blame{slice, Blame::Reason::Operand}) : std::nullopt;
  };
  if (scene.own.standing(main) != Front::Standing::Part) return std::nullopt;
  // A table and its index must be cut alike.
  if (scene.looks_up(scene.side, op)) return scene.own.agrees(scene.operands(op).back()) ? blame_slice() : std::nullopt;
  const auto takes_as_much = [&](Index their) {
    const Index value = scene.others.main_operand(their);
    return value != kNone && scene.their_family(their) == scene.family(op) && !scene.are_alike(main, value) &&
           scene.slot(main).count == scene.runs[other(scene.side)].values[value].count;
  };
  const std::span<const Index> counterparts(scene.their_ops.data(), std::min<std::size_t>(2, scene.their_ops.size()));
  return std::ranges::any_of(counterparts, takes_as_much) ? blame_slice() : std::nullopt;
}

std::optional<Blame> find_unfinished_operand(const Scene& scene, Index op) {
  for (const Index operand : scene.operands(op)) {
    const Index maker = scene.computing_maker(operand);
    if (scene.own.standing(operand) != Front::Standing::Inner || !is_floating(scene.slot(operand)) ||
        scene.node(maker).role != Role::Compute || scene.node(maker).site == scene.node(op).site)
      continue;
    const std::vector<Index> users = scene.computing_users(scene.agreement.before_rearranging(scene.side, operand));
    const auto fails_too = [&](Index user) {
      const auto agrees = [&](Index value) { return scene.own.agrees(value); };
      return scene.node(user).output_count > 0 && !agrees(scene.node(user).first_output) &&
             std::ranges::all_of(scene.operands(user), agrees);
    };
    const auto is_elsewhere = [&](Index user) { return scene.node(user).site != scene.node(op).site; };
    // No fused op looks anything up on its way.
    if (scene.looks_up(scene.side, op) ||
        (std::ranges::all_of(users, fails_too) && std::ranges::any_of(users, is_elsewhere)))
      return Blame{scene.giver_of(operand, op), Blame::Reason::Omission};
  }
  return std::nullopt;
}

bool passes_over_a_value(const Scene& scene, Index op) {
  const auto could_replace = [&](Index value, Index operand) {
    if (scene.slot(operand).size() != scene.slot(value).size()) return false;
    const Index depth = scene.agreement.depth(scene.side, operand);
    if (depth > 0) return scene.agreement.depth(scene.side, value) >= depth;
    const std::span<const Index> sources = scene.operands(scene.maker_of(value));
    return scene.agreement.depth(scene.side, value) > 0 && std::ranges::find(sources, operand) != sources.end();
  };
  for (Index earlier = op - std::min(op, kFarthestPassedOver); earlier < op; ++earlier) {
    const Node& node = scene.node(earlier);
    // A computing op's further outputs serve its derivative.
    const Index count = node.role == Role::Move ? node.output_count : std::min<Index>(node.output_count, 1);
    for (Index value = node.first_output; value < node.first_output + count; ++value) {
      const auto is_replaced = [&](Index operand) { return could_replace(value, operand); };
      if (node.passes_on == kNone && scene.slot(value).count > 1 &&
          std::ranges::any_of(scene.operands(op), is_replaced) && scene.computing_users(value).empty() &&
          scene.own.agrees(value))
        return true;
    }
  }
  return false;
}

}  // namespace samebits::trace
