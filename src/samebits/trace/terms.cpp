#include "samebits/trace/terms.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "samebits/core/check.h"

namespace samebits::trace {
namespace {

constexpr std::size_t kMostSpelledOps = 64;

bool inverts(const Node& node) { return node.algebra == Algebra::Sub || node.algebra == Algebra::Div; }

// The operands of an op of a tree, with that of a square twice.
std::vector<Index> parts_of(const Run& run, Index node) {
  std::vector<Index> parts(run.operands(node).begin(), run.operands(node).end());
  if (run.nodes[node].algebra == Algebra::Square) parts.push_back(parts[0]);
  return parts;
}

std::string_view symbol_of(const Node& node) {
  if (tree_of(node) == Tree::Sum) return inverts(node) ? " - " : " + ";
  return inverts(node) ? " / " : " * ";
}

}  // namespace

std::optional<Tree> tree_of(const Node& node) {
  switch (node.algebra) {
    case Algebra::Add:
    case Algebra::Sub:
      return Tree::Sum;
    case Algebra::Mul:
    case Algebra::Div:
    case Algebra::Square:
      return Tree::Product;
    default:
      return std::nullopt;
  }
}

Terms::Terms(const Pairing& pairing) : pairing_(pairing) {
  for (const Tree tree : {Tree::Sum, Tree::Product}) {
    keys_[static_cast<int>(tree)].resize(pairing.runs().content_count());
    for (const Side side : kSides) compute_keys(tree, side);
  }
}

std::uint64_t Terms::key(Tree tree, Side side, Index value) const {
  return keys_[static_cast<int>(tree)][pairing_.runs().content(side, value)];
}

// A content keeps the key of its first maker, so that a part which both runs have is one thing however it was made.
void Terms::compute_keys(Tree tree, Side side) {
  const Run& run = pairing_.runs()[side];
  for (Index value = 0; value < run.values.size(); ++value) {
    std::uint64_t& total = keys_[static_cast<int>(tree)][run.values[value].content];
    if (total != 0) continue;
    const Index producer = run.values[value].producer;
    const Index name = pairing_.is_familiar(side, value) ? pairing_.label(side, value) : run.values[value].content;
    total = tree_of(run.nodes[producer]) == tree ? sum_of_terms(tree, side, producer) : mix(1, name);
  }
}

std::uint64_t Terms::sum_of_terms(Tree tree, Side side, Index op) const {
  const Run& run = pairing_.runs()[side];
  const Node& node = run.nodes[op];
  std::uint64_t sum = 0, sign = 1;
  const auto add_term = [&](std::uint64_t term) {
    sum += sign * term;
    if (inverts(node)) sign = ~std::uint64_t{0};
  };
  for (const Index operand : run.operands(op)) add_term(key(tree, side, operand));
  if (node.attributes != 0) add_term(node.attributes);
  return node.algebra == Algebra::Square ? 2 * sum : sum;
}

std::optional<Tree> Terms::common_tree(Pair values) const {
  const Runs& runs = pairing_.runs();
  const Pair nodes = runs.producers(values);
  const std::optional<Tree> tree = tree_of(runs[kA].nodes[nodes[kA]]);
  if (!tree || tree_of(runs[kB].nodes[nodes[kB]]) != tree) return std::nullopt;
  return sum_of_terms(*tree, kA, nodes[kA]) == sum_of_terms(*tree, kB, nodes[kB]) ? tree : std::nullopt;
}

std::optional<Terms::Spelling> Terms::spell(Pair values, Tree tree) const {
  const Runs& runs = pairing_.runs();
  std::array<std::set<Index>, 2> opened;  // values that are written out as their op
  std::array<std::vector<Index>, 2> leaves;
  const auto inner = [&](Side side, Index value) { return pairing_.before_idle_ops(side, value); };
  const auto open = [&](Side side, Index value) {
    opened[side].insert(value);
    const std::vector<Index> parts = parts_of(runs[side], runs[side].values[value].producer);
    for (std::size_t copies = std::erase(leaves[side], value); copies > 0; --copies) {
      for (const Index part : parts) leaves[side].push_back(inner(side, part));
    }
  };
  for (const Side side : kSides) {
    leaves[side] = {values[side]};
    open(side, values[side]);
  }
  // Open the latest leaf that the other side does not match, until there is none.
  for (bool has_opened = true; std::exchange(has_opened, false);) {
    if (leaves[kA].size() + leaves[kB].size() > kMostSpelledOps) return std::nullopt;
    if (opened[kA].size() + opened[kB].size() > kMostSpelledOps) return std::nullopt;
    // Inner ops may be paired, and so have one label, although their terms differ.
    const auto identity = [&](Side side, Index leaf) { return mix(key(tree, side, leaf), pairing_.label(side, leaf)); };
    std::map<std::uint64_t, int> surplus;
    for (const Side side : kSides) {
      for (const Index leaf : leaves[side]) surplus[identity(side, leaf)] += side == kA ? 1 : -1;
    }
    for (const Side side : kSides) {
      std::optional<Index> latest;
      for (const Index leaf : leaves[side]) {
        const bool is_tree = tree_of(runs[side].nodes[runs[side].values[leaf].producer]) == tree;
        if (!is_tree || surplus[identity(side, leaf)] * (side == kA ? 1 : -1) <= 0) continue;
        latest = std::max(latest.value_or(0), leaf);
      }
      if (latest) open(side, *latest);
      has_opened = has_opened || latest;
    }
  }

  Spelling spelling;
  std::map<std::uint64_t, std::size_t> numbers;
  for (const Side side : kSides) {
    std::string& text = spelling.text[side];
    // The depth is bounded by the number of opened values.
    const auto write = [&](const auto& self, Index value) -> void {
      if (!opened[side].contains(value)) {
        const std::size_t number = numbers.try_emplace(key(tree, side, value), numbers.size()).first->second;
        spelling.terms[side].resize(numbers.size(), kNone);
        spelling.terms[side][number] = value;
        text += fmt::format("t{}", number + 1);
        return;
      }
      const Index producer = runs[side].values[value].producer;
      const Node& node = runs[side].nodes[producer];
      if (value != values[side]) text += '(';
      std::string_view symbol;
      for (const Index part : parts_of(runs[side], producer)) {
        text += std::exchange(symbol, symbol_of(node));
        self(self, inner(side, part));
      }
      if (node.attributes != 0) {
        text += fmt::format("{}#", symbol);
        spelling.scalars[side].push_back(producer);
      }
      if (value != values[side]) text += ')';
    };
    write(write, values[side]);
  }
  const auto has_all = [&](const std::vector<Index>& terms) {
    return terms.size() == numbers.size() && std::find(terms.begin(), terms.end(), kNone) == terms.end();
  };
  if (!has_all(spelling.terms[kA]) || !has_all(spelling.terms[kB])) return std::nullopt;
  return spelling;
}

}  // namespace samebits::trace
