#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "samebits/graph/graph.h"
#include "samebits/graph/node.h"

namespace samebits::graph {

// The complete, canonical encoding of a graph: each node in post-order with its op, dtype, shape, attributes, the
// index of each operand and whether it may be overwritten, then the outputs in order.
//
// Plans are compiled from decode(key), never from nodes, so a plan cannot depend on anything that its key lacks.
struct Key {
  std::vector<std::int64_t> words;
  bool operator==(const Key&) const = default;
};

// Value i of the result reads its run-time words and its buffer from argument i.
Graph decode(const Key& key);

// Where `now` first differs from `earlier`, in words for people.
std::string first_difference(const Key& now, const Key& earlier);

// The work that stands between some nodes and their values.
struct Capture {
  // In post-order, ending at evaluated nodes. Those are the inputs: one buffer is one node, so aliasing shows in the
  // operand indices.
  std::vector<NodePtr> nodes;
  // The roots, and every other pending node that something outside this graph still holds.
  std::vector<int> outputs;
  Key key;

  // Takes the place of what it held. `released` lists references that the caller will drop once the run succeeds, so
  // they do not protect an input from being overwritten. No other thread may capture or resolve the same nodes
  // meanwhile.
  void take(std::span<const NodePtr> roots, std::span<const NodePtr> released);
  // The outputs are exactly `roots`, which must be distinct and pending, and only `expendable` may be overwritten.
  void take_exactly(std::span<const NodePtr> roots, std::span<const NodePtr> expendable);
  // Keeps its memory, so that capturing a graph of the same size again allocates nothing.
  void clear();

  // The nodes' indices in order of creation: a schedule that needs no more memory than the program's own order.
  std::vector<int> creation_order() const;

 private:
  class Walk;
  // What a walk knows about a node that it has listed, and where it stands in one that it has not.
  struct Listed {
    std::size_t header;  // its first word in the key
    long references;     // from within the capture
  };
  struct Place {
    const NodePtr* node;
    std::size_t next_operand;
  };

  std::vector<Listed> listed_;
  std::vector<Place> path_;
};

inline Capture capture(std::span<const NodePtr> roots, std::span<const NodePtr> released = {}) {
  Capture result;
  result.take(roots, released);
  return result;
}

}  // namespace samebits::graph
