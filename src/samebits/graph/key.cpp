#include "samebits/graph/key.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "samebits/core/check.h"

namespace samebits::graph {
namespace {

// The first word of a node. Its sizes, attributes and operands follow.
struct Header {
  Op op;
  std::uint8_t dtype_and_flag;
  std::uint8_t rank;
  std::uint8_t attr_count;
  std::uint32_t operand_count;
};
constexpr std::uint8_t kOverwritable = 0x80;

// Lists nodes in post-order and counts the references to each from within the graph.
class Walk {
 public:
  explicit Walk(std::vector<NodePtr>& nodes) : nodes_(nodes) {}
  Walk(const Walk&) = delete;
  Walk& operator=(const Walk&) = delete;
  ~Walk() {
    for (const NodePtr& node : nodes_) node->walk_index = -1;
  }

  void visit(const NodePtr& root) {
    if (root->walk_index >= 0) return;
    path_.emplace_back(&root, 0);
    while (!path_.empty()) {
      auto& [node, next] = path_.back();
      const std::vector<NodePtr>& operands = (*node)->operands();
      if (next < operands.size()) {
        const NodePtr& operand = operands[next++];
        if (operand->walk_index < 0) path_.emplace_back(&operand, 0);
        continue;
      }
      for (const NodePtr& operand : operands) count_reference(operand);
      references_.push_back(1);  // the one in nodes_
      nodes_.push_back(*node);
      (*node)->walk_index = static_cast<std::int32_t>(nodes_.size()) - 1;
      path_.pop_back();
    }
  }

  void count_reference(const NodePtr& node) {
    if (node->walk_index >= 0) ++references_[node->walk_index];
  }
  bool is_held_outside(const NodePtr& node) const { return node.use_count() > references_[node->walk_index]; }

 private:
  std::vector<NodePtr>& nodes_;
  std::vector<long> references_;
  std::vector<std::pair<const NodePtr*, std::size_t>> path_;
};

void encode(const Node& node, bool overwritable, std::vector<std::int64_t>& words) {
  const bool is_input = node.is_evaluated() && node.op != Op::Scalar;
  const ShapeView attrs = is_input ? ShapeView{} : ShapeView{node.attrs};
  words.push_back(std::bit_cast<std::int64_t>(
      Header{is_input ? Op::Input : node.op,
             static_cast<std::uint8_t>(static_cast<std::uint8_t>(node.dtype) | (overwritable ? kOverwritable : 0)),
             static_cast<std::uint8_t>(node.shape.size()), static_cast<std::uint8_t>(attrs.size()),
             static_cast<std::uint32_t>(node.operands().size())}));
  for (const std::int64_t size : node.shape) words.push_back(size);
  for (const std::int64_t attr : attrs) words.push_back(attr);
  for (const NodePtr& operand : node.operands()) words.push_back(operand->walk_index);
}

}  // namespace

Capture capture(std::span<const NodePtr> roots, std::span<const NodePtr> released) {
  Capture result;
  {
    Walk walk(result.nodes);
    // A root is an output because the caller's reference to it goes uncounted.
    for (const NodePtr& root : roots) {
      if (!root->is_evaluated()) walk.visit(root);
    }
    for (const NodePtr& node : released) walk.count_reference(node);

    std::vector<std::int64_t>& words = result.key.words;
    words.reserve(8 * result.nodes.size() + 1);
    words.push_back(static_cast<std::int64_t>(result.nodes.size()));
    for (const NodePtr& node : result.nodes) {
      const bool held = walk.is_held_outside(node);
      if (held && !node->is_evaluated()) result.outputs.push_back(node->walk_index);
      encode(*node, !held && node->buffer().use_count() == 1 && !node->buffer()->is_borrowed(), words);
    }
    words.insert(words.end(), result.outputs.begin(), result.outputs.end());
  }
  // Pairs with the release by which another thread dropped its last reference to an input that will be overwritten.
  std::atomic_thread_fence(std::memory_order_acquire);
  return result;
}

Capture capture_exactly(std::span<const NodePtr> roots, std::span<const NodePtr> expendable) {
  Capture result;
  {
    Walk walk(result.nodes);
    for (const NodePtr& root : roots) {
      walk.visit(root);
      result.outputs.push_back(root->walk_index);
    }
    std::vector<bool> overwritable(result.nodes.size());
    for (const NodePtr& node : expendable) {
      if (node->walk_index >= 0) overwritable[node->walk_index] = true;
    }
    std::vector<std::int64_t>& words = result.key.words;
    words.reserve(8 * result.nodes.size() + 1);
    words.push_back(static_cast<std::int64_t>(result.nodes.size()));
    for (const NodePtr& node : result.nodes) encode(*node, overwritable[node->walk_index], words);
    words.insert(words.end(), result.outputs.begin(), result.outputs.end());
  }
  return result;
}

std::vector<int> Capture::creation_order() const {
  std::vector<std::pair<std::uint64_t, int>> by_sequence;
  by_sequence.reserve(nodes.size());
  for (const NodePtr& node : nodes) by_sequence.emplace_back(node->sequence, static_cast<int>(by_sequence.size()));
  std::sort(by_sequence.begin(), by_sequence.end());
  std::vector<int> order;
  order.reserve(nodes.size());
  for (const auto& entry : by_sequence) order.push_back(entry.second);
  return order;
}

Graph decode(const Key& key) {
  const std::int64_t* word = key.words.data();
  const auto read = [&word](auto& list, std::size_t count) {
    list.append(word, word + count);
    word += count;
  };
  Graph graph;
  graph.values.resize(static_cast<std::size_t>(*word++));
  int index = 0;
  for (Value& value : graph.values) {
    const auto header = std::bit_cast<Header>(*word++);
    value.op = header.op;
    value.dtype = static_cast<DType>(header.dtype_and_flag & ~kOverwritable);
    value.overwritable = (header.dtype_and_flag & kOverwritable) != 0;
    value.args.source = value.cause = index++;
    read(value.shape, header.rank);
    read(value.attrs, header.attr_count);
    read(value.operands, header.operand_count);
  }
  for (; word != key.words.data() + key.words.size(); ++word) graph.outputs.push_back(static_cast<int>(*word));
  return graph;
}

std::string first_difference(const Key& now, const Key& earlier) {
  const Graph a = decode(now);
  const Graph b = decode(earlier);
  for (std::size_t i = 0; i < std::min(a.values.size(), b.values.size()); ++i) {
    const Value& x = a.values[i];
    const Value& y = b.values[i];
    const char* what = x.op != y.op                       ? "op"
                       : x.operands != y.operands         ? "operands"
                       : x.dtype != y.dtype               ? "dtype"
                       : x.shape != y.shape               ? "shape"
                       : x.attrs != y.attrs               ? "attributes"
                       : x.overwritable != y.overwritable ? "right to be overwritten"
                                                          : nullptr;
    if (what != nullptr)
      return fmt::format("node %{} differs in its {}: {}, was {}", i, what, to_string(x), to_string(y));
  }
  if (a.values.size() != b.values.size()) {
    return fmt::format("it has {} nodes, was {}", a.values.size(), b.values.size());
  }
  if (a.outputs == b.outputs) return "the graphs are equal";
  return fmt::format("the outputs are nodes {}, were {}",
                     samebits::to_string(Shape(a.outputs.begin(), a.outputs.end())),
                     samebits::to_string(Shape(b.outputs.begin(), b.outputs.end())));
}

}  // namespace samebits::graph
