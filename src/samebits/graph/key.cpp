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

constexpr std::int64_t kOverwritableInWord = std::bit_cast<std::int64_t>(Header{Op{}, kOverwritable, 0, 0, 0});

void encode(const Node& node, std::vector<std::int64_t>& words) {
  const bool is_input = node.is_evaluated() && node.op != Op::Scalar;
  const ShapeView attrs = is_input ? ShapeView{} : ShapeView{node.attrs};
  words.push_back(std::bit_cast<std::int64_t>(
      Header{is_input ? Op::Input : node.op, static_cast<std::uint8_t>(node.dtype),
             static_cast<std::uint8_t>(node.shape.size()), static_cast<std::uint8_t>(attrs.size()),
             static_cast<std::uint32_t>(node.operands().size())}));
  for (const std::int64_t size : node.shape) words.push_back(size);
  for (const std::int64_t attr : attrs) words.push_back(attr);
  for (const NodePtr& operand : node.operands()) words.push_back(operand->walk_index);
}

}  // namespace

// Lists and encodes nodes in post-order, and counts the references to each from within the graph.
class Capture::Walk {
 public:
  explicit Walk(Capture& capture) : capture_(capture) {
    capture.clear();
    capture.key.words.push_back(0);
  }
  Walk(const Walk&) = delete;
  Walk& operator=(const Walk&) = delete;
  ~Walk() {
    for (const NodePtr& node : capture_.nodes) node->walk_index = -1;
  }

  void visit(const NodePtr& root) {
    if (root->walk_index >= 0) return;
    std::vector<Place>& path = capture_.path_;
    for (Place place{&root, 0};;) {
      const std::vector<NodePtr>& operands = (*place.node)->operands();
      if (place.next_operand == operands.size()) {
        list(*place.node);
        if (path.empty()) return;
        place = path.back();
        path.pop_back();
        continue;
      }
      const NodePtr& operand = operands[place.next_operand++];
      if (operand->walk_index >= 0) continue;
      if (operand->operands().empty()) {
        list(operand);
      } else {
        path.push_back(std::exchange(place, {&operand, 0}));
      }
    }
  }

  void count_reference(const NodePtr& node) {
    if (node->walk_index >= 0) ++capture_.listed_[node->walk_index].references;
  }
  bool is_held_outside(const NodePtr& node) const {
    return node.use_count() > capture_.listed_[node->walk_index].references;
  }
  void allow_overwriting(const NodePtr& node) {
    if (node->walk_index >= 0) capture_.key.words[capture_.listed_[node->walk_index].header] |= kOverwritableInWord;
  }

  void finish_key() {
    std::vector<std::int64_t>& words = capture_.key.words;
    words[0] = std::ssize(capture_.nodes);
    for (const int output : capture_.outputs) words.push_back(output);
  }

 private:
  void list(const NodePtr& node) {
    for (const NodePtr& operand : node->operands()) count_reference(operand);
    Listed& listed = capture_.listed_.emplace_back();
    listed.header = capture_.key.words.size();
    listed.references = 1;  // the one in `nodes`
    encode(*node, capture_.key.words);
    capture_.nodes.push_back(node);
    node->walk_index = static_cast<std::int32_t>(capture_.nodes.size()) - 1;
  }

  Capture& capture_;
};

void Capture::take(std::span<const NodePtr> roots, std::span<const NodePtr> released) {
  Walk walk(*this);
  // A root is an output because the caller's reference to it goes uncounted.
  for (const NodePtr& root : roots) {
    if (!root->is_evaluated()) walk.visit(root);
  }
  for (const NodePtr& node : released) walk.count_reference(node);
  for (const NodePtr& node : nodes) {
    if (walk.is_held_outside(node)) {
      if (!node->is_evaluated()) outputs.push_back(node->walk_index);
    } else if (node->buffer().use_count() == 1 && !node->buffer()->is_borrowed()) {
      walk.allow_overwriting(node);
    }
  }
  walk.finish_key();
  // Pairs with the release by which another thread dropped its last reference to an input that will be overwritten.
  std::atomic_thread_fence(std::memory_order_acquire);
}

void Capture::take_exactly(std::span<const NodePtr> roots, std::span<const NodePtr> expendable) {
  Walk walk(*this);
  for (const NodePtr& root : roots) {
    walk.visit(root);
    outputs.push_back(root->walk_index);
  }
  for (const NodePtr& node : expendable) walk.allow_overwriting(node);
  walk.finish_key();
}

void Capture::clear() {
  nodes.clear();
  outputs.clear();
  key.words.clear();
  listed_.clear();
  path_.clear();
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
