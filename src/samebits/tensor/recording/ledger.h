#pragma once

// Which recorded value a tensor is. Nodes are immutable, so a node and a layout name the same elements for ever.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "samebits/tensor/layout.h"
#include "samebits/tensor/tracing.h"
#include "samebits/trace/writer.h"

namespace samebits::tracing {

// Filled in when the op that makes the value is written.
struct Slot {
  trace::Value value;
};

struct Elements {
  graph::NodePtr node;
  Layout layout;

  static Elements of(const Tensor& tensor);
  bool is_whole_node() const { return numel(layout.shape) == numel(node->shape) && !layout.overlaps_itself(); }
};

// A layout without the strides and offsets that nothing depends on.
using Place = std::vector<std::int64_t>;
Place place_of(const Layout& layout);

// What is known of one node.
class Account {
 public:
  // A value that the node's elements came from, and where it lies among them.
  struct Part {
    Memo value;
    Layout layout;
  };

  // Null if there is none.
  Memo find(const Layout& layout) const;
  // A value with the same elements in the same order, in any shape.
  Memo find_reshaped(const Layout& layout) const;
  // An earlier value of this layout stays.
  void add(const Layout& layout, const Memo& value);
  void replace(const Layout& layout, const Memo& value);

  // The parts that the layout may read, oldest first.
  std::vector<Part> parts_under(const Layout& layout) const;
  // Notes a write. The parts that it hides are dropped.
  void cover(const Part& part, bool whole);

  std::vector<Part> parts;
  std::optional<trace::Site> site;  // of the write or the literal that made the node
  std::uint64_t first_node = 0;     // its sequence number, or that of the node that it is a copy of

 private:
  std::map<Place, Memo> values_;
  std::map<Place, Memo> sequences_;
};

// Keeps no node alive.
class Ledger {
 public:
  // Valid while the node lives.
  Account& of(const graph::NodePtr& node);
  // From now on the two have one account.
  void share(const graph::NodePtr& original, const graph::NodePtr& copy);
  Memo find(const Elements& elements) const;

 private:
  struct Entry {
    std::weak_ptr<graph::Node> node;
    std::shared_ptr<Account> account;
  };
  Entry& entry_of(const graph::NodePtr& node);

  std::unordered_map<std::uint64_t, Entry> entries_;  // by the node's sequence number
  std::size_t prune_at_ = 0;
};

}  // namespace samebits::tracing
