#pragma once

// Recognises two sums, or two products, of the same terms.

#include <optional>
#include <string>
#include <vector>

#include "samebits/trace/pairing.h"

namespace samebits::trace {

enum class Tree : std::uint8_t { Sum, Product };
std::optional<Tree> tree_of(const Node& node);

class Terms {
 public:
  explicit Terms(const Pairing& pairing);

  // The kind of tree in which the values are made of the same terms, if any. It looks only at their makers' operands.
  std::optional<Tree> common_tree(Pair values) const;

  struct Spelling {
    std::array<std::string, 2> text;            // such as "(t1 * #) * t2"
    std::array<std::vector<Index>, 2> terms;    // the values t1, t2...
    std::array<std::vector<Index>, 2> scalars;  // for each #, the op whose attribute it is
  };
  // Both groupings, down to the largest parts that they share. Nothing for a tree too large to read.
  std::optional<Spelling> spell(Pair values, Tree tree) const;

 private:
  std::uint64_t key(Tree tree, Side side, Index value) const;
  std::uint64_t sum_of_terms(Tree tree, Side side, Index op) const;
  void compute_keys(Tree tree, Side side);

  const Pairing& pairing_;
  // For each kind of tree and each content, the signed sum of a hash of each term, which no order changes.
  std::array<std::vector<std::uint64_t>, 2> keys_;
};

}  // namespace samebits::trace
