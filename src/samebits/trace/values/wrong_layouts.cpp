// Slips that hand an op the right elements in a wrong order.

#include <algorithm>
#include <set>
#include <unordered_map>

#include "samebits/trace/values/layout.h"
#include "samebits/trace/values/order.h"
#include "samebits/trace/values/scene.h"
#include "samebits/trace/values/tensors.h"

namespace samebits::trace {
namespace {

constexpr std::size_t kLongestTwist = 96;  // values

Blame layout(Index op) { return {op, Blame::Reason::Layout}; }

// Follows a twisted value back to the op that twisted it.
class TwistFinder {
 public:
  explicit TwistFinder(const Scene& scene) : scene_(scene) {}

  std::optional<Blame> find(Index op) {
    for (const Index operand : ordered_operands(op)) {
      const std::vector<Index> line = line_behind(operand);
      const auto is_twisted = [&](Index value) { return order(value) == Order::Twisted; };
      const auto earliest = std::find_if(line.rbegin(), line.rend(), is_twisted);
      const Index twister = earliest != line.rend() ? twister_among({earliest.base() - 1, line.end()}) : kNone;
      if (twister != kNone) return layout(twister);
    }
    return labels_left_behind(op);
  }

 private:
  Order order(Index value) {
    const auto [entry, is_new] = orders_.try_emplace(value);
    if (is_new) entry->second = order_of(scene_.agreement, scene_.side, value, scene_.limit);
    return entry->second;
  }

  // Without the weights among a product's factors, which programs store either way round.
  std::vector<Index> ordered_operands(Index op) const {
    std::vector<Index> operands = scene_.terms_of(op);
    for (const std::size_t position : factors_of(scene_.runs, scene_.side, op)) {
      const Index factor = scene_.operands(op)[position];
      if (factor != scene_.own.main_operand(op) && scene_.agreement.depth(scene_.side, factor) == 0)
        std::erase(operands, factor);
    }
    return operands;
  }

  // From the value back to the last one that is known to be in order, by twisted operands or else by main ones.
  std::vector<Index> line_behind(Index value) {
    std::vector<Index> line;
    while (value != kNone && order(value) != Order::Same && line.size() < kLongestTwist) {
      const Index op = scene_.maker_of(value);
      if (order(value) == Order::Turned && scene_.node(op).role != Role::Move) break;
      line.push_back(value);
      const std::vector<Index> operands = ordered_operands(op);
      const auto twisted = std::ranges::find_if(operands, [&](Index x) { return order(x) == Order::Twisted; });
      value = twisted != operands.end() ? *twisted : scene_.own.main_operand(op);
    }
    return line;
  }

  // `line` begins with the earliest value that is known to be twisted. kNone if no op on it changes an order.
  Index twister_among(std::span<const Index> line) {
    const Index maker = scene_.maker_of(line.front());
    const bool joins = scene_.joins(maker);
    for (const Index value : line) {
      const Index op = scene_.maker_of(value);
      if (joins && (scene_.node(op).role != Role::Move || order(value) == Order::Turned)) break;
      if (scene_.reorders(op) || reinterprets(scene_.runs, scene_.side, op)) return op;
    }
    if (joins || (scene_.node(maker).role == Role::Move && scene_.node(maker).output_count > 1)) return maker;
    if (scene_.family(maker) != Family::Product) return kNone;
    // The factors have changed places. If one op gave both, and the program takes the second first, its results were
    // likely named in a wrong order.
    const std::vector<std::size_t> factors = factors_of(scene_.runs, scene_.side, maker);
    if (factors.size() != 2) return kNone;
    const auto given = [&](std::size_t i) {
      return scene_.agreement.before_rearranging(scene_.side, scene_.operands(maker)[factors[i]]);
    };
    const Index giver = scene_.maker_of(given(0));
    if (giver != scene_.maker_of(given(1))) return maker;
    const Index first_taken = scene_.runs[scene_.side].users(giver).front();
    const Index first_given = std::min(given(0), given(1));
    return scene_.operands(first_taken)[0] == first_given ? maker : giver;
  }

  // The rows of a matrix follow the port's own order of axes, and their labels still have the other run's.
  std::optional<Blame> labels_left_behind(Index op) {
    const Index rows = scene_.own.main_operand(op);
    const Shape& shape = scene_.runs.shape(scene_.side, rows);
    if (shape.size() != 2) return std::nullopt;
    for (const Index labels : scene_.operands(op)) {
      if (is_floating(scene_.slot(labels)) || scene_.slot(labels).count != shape[0]) continue;
      const std::vector<Index> moves = scene_.moves_behind(labels, op);
      if (!moves.empty() && order(labels) == Order::Same && order(rows) >= Order::Turned) return layout(moves.front());
    }
    return std::nullopt;
  }

  const Scene& scene_;
  std::unordered_map<Index, Order> orders_;
};

// Whether the value has the operands of `join` one after another, in the order in which the other run uses them.
// Nothing if that run does not have them all.
std::optional<bool> is_joined_in_order(const Scene& scene, Index value, Index join) {
  std::optional<Grid> whole = scene.agreement.load(scene.side, value);
  if (!whole) return std::nullopt;
  whole->other_shapes.clear();
  std::vector<std::pair<Index, std::int64_t>> places;  // of each part: its first use in the other run, and here
  for (const Index part : scene.operands(join)) {
    const std::optional<Match> match = scene.agreement.find(scene.side, part, scene.limit);
    const std::optional<Grid> grid = match ? scene.agreement.load(scene.side, part) : std::nullopt;
    if (!grid) return std::nullopt;
    const Run& theirs = scene.runs[other(scene.side)];
    Index use = theirs.values[match->value].producer;
    for (std::size_t i = 0; i < Scene::kLongestChain && !theirs.users(use).empty(); ++i) {
      use = theirs.users(use).front();
      if (theirs.nodes[use].role != Role::Move) break;
    }
    const std::optional<Slice> slice = find_slice(*grid, grid->range().magnitude(), *whole, scene.limit);
    if (!slice) return false;
    places.emplace_back(use, slice->index);
  }
  std::ranges::sort(places);
  const auto are_out_of_order = [](const auto& x, const auto& y) { return x.second >= y.second; };
  return std::ranges::adjacent_find(places, are_out_of_order) == places.end();
}

// Whether a product at the other run's front takes the same elements, in any order.
bool is_their_factor(const Scene& scene, Index value) {
  return std::ranges::any_of(scene.others.nearby(), [&](Index their) {
    const auto is_alike = [&](Index operand) { return scene.are_alike(value, operand); };
    return scene.their_family(their) <= Family::Attention && std::ranges::any_of(scene.their_operands(their), is_alike);
  });
}

// The factors whose rows or columns, or else whose matrices, no factor of the other run's product has.
std::vector<Index> suspect_factors(const Scene& scene, Index op) {
  std::vector<Signatures> theirs;
  bool is_convolution = false;
  for (const Index their : scene.others.nearby()) {
    if (their > scene.their_ops[0] && scene.their_family(scene.their_ops[0]) <= Family::Attention) continue;
    for (const std::size_t position : factors_of(scene.runs, other(scene.side), their)) {
      theirs.push_back(signatures_of(scene.agreement, other(scene.side), their, position));
      is_convolution = is_convolution || theirs.back().lines.empty();
    }
  }
  if (theirs.empty()) return {};
  std::vector<Index> suspects;
  for (const std::size_t position : factors_of(scene.runs, scene.side, op)) {
    const Signatures ours = signatures_of(scene.agreement, scene.side, op, position);
    const auto is_shared = [&](const Signatures& their) { return are_laid_out_alike(ours, their, scene.limit); };
    if (!ours.lines.empty() && std::ranges::none_of(theirs, is_shared))
      suspects.push_back(scene.operands(op)[position]);
  }
  // A convolution's input has no such lines, so it is suspected only if the kernel is right.
  if (is_convolution && suspects.size() > 1) std::erase(suspects, scene.own.main_operand(op));
  return suspects;
}

// Whether the product's own line makes new rows or columns: it reorders axes that it then merges into the one that is
// summed over, or reshapes across axes.
bool composes_lines(const Scene& scene, Index factor, Index op) {
  const std::span<const Index> operands = scene.operands(op);
  const Shape& first = scene.runs.shape(scene.side, operands[factors_of(scene.runs, scene.side, op).front()]);
  if (first.empty() || scene.runs.text(scene.node(op).kind).starts_with("conv")) return false;
  for (Index move = scene.maker_of(factor);
       scene.node(move).role == Role::Move && scene.node(move).operand_count == 1 &&
       scene.node(move).site == scene.node(op).site;
       move = scene.maker_of(scene.operands(move)[0])) {
    const Shape& shape = scene.runs.shape(scene.side, scene.node(move).first_output);
    if ((scene.reorders(move) && std::ranges::find(shape, first.back()) == shape.end()) ||
        reinterprets(scene.runs, scene.side, move))
      return true;
  }
  return false;
}

// The moves on other lines that last gave the factor its layout. Ops on each element alone keep a layout.
std::vector<Index> moves_that_laid_out(const Scene& scene, Index factor, Index op) {
  for (std::size_t i = 0; i < Scene::kLongestChain; ++i) {
    std::vector<Index> moves = scene.moves_behind(factor, op);
    const Index maker = scene.computing_maker(factor);
    const Family family = scene.family(maker);
    const bool keeps_layout = (family == Family::Scale || family == Family::Activation) &&
                              scene.node(maker).operand_count == 1 &&
                              scene.slot(factor).content == scene.slot(scene.node(maker).first_output).content;
    if (!moves.empty() || !keeps_layout) return moves;
    factor = scene.operands(maker)[0];
  }
  return {};
}

}  // namespace

std::optional<Blame> find_wrong_order(const Scene& scene, Index op) { return TwistFinder(scene).find(op); }

std::optional<Blame> find_wrong_join(const Scene& scene, Index op) {
  std::vector<Index> wrong;
  for (const Index operand : scene.family(op) == Family::Product ? scene.operands(op) : std::span<const Index>()) {
    if (scene.agreement.depth(scene.side, operand) > 0) continue;
    const Index join = scene.maker_of(scene.agreement.before_rearranging(scene.side, operand));
    if (scene.joins(join) && is_joined_in_order(scene, operand, join) == false) wrong.push_back(join);
  }
  // If both are, the port has an order of its own.
  if (wrong.size() != 1) return std::nullopt;
  std::set<Index> weights;
  for (const Index part : scene.operands(wrong[0])) {
    if (scene.node(scene.computing_maker(part)).role != Role::Constant) weights.insert(scene.slot(part).content);
  }
  return weights.size() == scene.operands(wrong[0]).size() ? layout(wrong[0]) : Blame{wrong[0], Blame::Reason::Operand};
}

std::optional<Blame> find_reinterpretation(const Scene& scene, Index op) {
  std::vector<Index> behind{op};
  for (std::size_t next = 0; next < std::min(behind.size(), Scene::kLongestChain); ++next) {
    if (scene.node(behind[next]).site != scene.node(op).site && reinterprets(scene.runs, scene.side, behind[next]))
      return layout(behind[next]);
    for (const Index operand : scene.operands(behind[next])) {
      if (scene.node(scene.maker_of(operand)).role == Role::Move) behind.push_back(scene.maker_of(operand));
    }
  }
  return std::nullopt;
}

std::optional<Blame> find_weight_laid_out_unseen(const Scene& scene, Index op) {
  for (const std::size_t position : factors_of(scene.runs, scene.side, op)) {
    const Index factor = scene.operands(op)[position], source = scene.computing_maker(factor);
    if (factor == scene.own.main_operand(op) || !scene.node(source).is_source() || scene.node(source).site == 0)
      continue;
    Index weight = factor;  // as it leaves the line that loads it
    while (scene.node(scene.maker_of(weight)).site != scene.node(source).site)
      weight = scene.own.main_operand(scene.maker_of(weight));
    const std::optional<Match> match = scene.agreement.find(scene.side, weight, scene.limit);
    const std::optional<Grid> theirs = match ? scene.agreement.load(other(scene.side), match->value) : std::nullopt;
    const Shape shape = without_ones(scene.runs.shape(scene.side, weight));
    if (!theirs || shape == theirs->shape || std::ranges::count(theirs->other_shapes, shape) > 0 ||
        !is_their_factor(scene, factor))
      continue;
    const Order order = order_of(scene.agreement, scene.side, weight, scene.limit);
    if (order == Order::Twisted || (order == Order::Same && std::ranges::count(suspect_factors(scene, op), factor) > 0))
      return layout(source);
  }
  return std::nullopt;
}

std::optional<Blame> find_wrong_factor(const Scene& scene, Index op) {
  if (const auto blame = find_reinterpretation(scene, op)) return blame;
  for (const Index suspect : suspect_factors(scene, op)) {
    const bool is_theirs = is_their_factor(scene, suspect);
    if (composes_lines(scene, suspect, op)) return is_theirs ? layout(op) : Blame{op};
    const std::vector<Index> moves = moves_that_laid_out(scene, suspect, op);
    if (moves.empty() || (scene.own.standing(suspect) == Front::Standing::Whole && !is_theirs)) continue;
    const auto found = std::ranges::find_if(moves, [&](Index move) { return scene.node(move).passes_on == kNone; });
    return Blame{found != moves.end() ? *found : moves.front(),
                 is_theirs ? Blame::Reason::Layout : Blame::Reason::Operand};
  }
  return std::nullopt;
}

}  // namespace samebits::trace
