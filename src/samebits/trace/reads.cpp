#include "samebits/trace/reads.h"

namespace samebits::trace {

std::map<std::uint64_t, std::array<std::vector<Index>, 2>> reads_on_shared_lines(const Runs& runs, std::uint64_t step) {
  std::map<std::uint64_t, std::array<std::vector<Index>, 2>> reads;
  for (const Side side : kSides) {
    for (Index op = runs[side].begin_of(step), end = runs[side].begin_of(step + 1); op < end; ++op) {
      const Node& node = runs[side].nodes[op];
      if (node.role == Role::Output && node.site != 0 && !node.is_in_library) reads[node.site][side].push_back(op);
    }
  }
  std::erase_if(reads, [](const auto& entry) { return entry.second[kA].empty() || entry.second[kB].empty(); });
  return reads;
}

}  // namespace samebits::trace
