#include "samebits/trace/excerpt.h"

#include <algorithm>

#include "samebits/core/check.h"

namespace samebits::trace {
namespace {

constexpr std::size_t kOpsBefore = 8;
constexpr std::size_t kOpsAfter = 4;

// Breadth first from `node`, which is not among the results.
template <class Neighbours>
std::vector<Index> nearest_ops(Index node, std::size_t limit, Neighbours neighbours) {
  std::vector<Index> found{node};
  for (std::size_t next = 0; next < found.size() && found.size() <= limit; ++next) {
    for (const Index neighbour : neighbours(found[next])) {
      if (found.size() > limit) break;
      if (std::find(found.begin(), found.end(), neighbour) == found.end()) found.push_back(neighbour);
    }
  }
  found.erase(found.begin());
  return found;
}

}  // namespace

void Excerpt::want(Index node) { ops_.try_emplace(node); }

void Excerpt::want_with_operands(Index node) {
  want(node);
  for (const Index operand : run_.operands(node)) want_value(operand);
}

void Excerpt::read() {
  if (ops_.empty()) return;
  Reader reader(run_.source);
  Index index = 0;
  for (auto wanted = ops_.begin(); wanted != ops_.end();) {
    const Record* record = reader.next();
    SAMEBITS_CHECK(record != nullptr, "{} changed while it was being read", run_.overview.path);
    const Op* op = std::get_if<Op>(record);
    if (op == nullptr || index++ != wanted->first) continue;
    SAMEBITS_CHECK(op->outputs.size() == run_.nodes[wanted->first].output_count, "{} changed while it was being read",
                   run_.overview.path);
    (wanted++)->second = *op;
  }
}

const Summary& Excerpt::summary(Index value) const {
  const Index producer = run_.values[value].producer;
  return op(producer).outputs[value - run_.nodes[producer].first_output];
}

std::vector<Index> ops_around(const Run& run, Index node) {
  std::vector<Index> ops = nearest_ops(node, kOpsBefore, [&](Index op) {
    std::vector<Index> producers;
    for (const Index operand : run.operands(op)) producers.push_back(run.values[operand].producer);
    return producers;
  });
  ops.push_back(node);
  for (const Index later : nearest_ops(node, kOpsAfter, [&](Index op) { return run.users(op); })) ops.push_back(later);
  std::sort(ops.begin(), ops.end());
  return ops;
}

}  // namespace samebits::trace
