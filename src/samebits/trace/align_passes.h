#pragma once

// The passes of align(), in the order in which each step goes through them. Each pairs only ops that are still alone.

#include "samebits/trace/pairing.h"
#include "samebits/trace/surroundings.h"

namespace samebits::trace {

// The nodes of one step, from `begin` up to `end`.
struct StepNodes {
  Pair begin;
  Pair end;
};

// Ops of equal kind, attributes, operands and outputs.
void pair_equal_ops(Pairing& pairing, const Surroundings& surroundings, const StepNodes& step);

// From operands to results: ops whose operands correspond, and where those run out, the most alike.
void pair_forwards(Pairing& pairing, const Surroundings& surroundings, const StepNodes& step);

// From results to operands: the ops that made a pair's operands, where those do not correspond.
void pair_backwards(Pairing& pairing, const StepNodes& step);

// Ops of equal kind, attributes and outputs, in which a difference of the operands has faded. Returns whether it paired
// any.
bool pair_equal_results(Pairing& pairing, const StepNodes& step);

// Outputs, state and variables that no dataflow led to. Returns whether it paired any.
bool pair_leftover_sinks(Pairing& pairing, const Surroundings& surroundings, const StepNodes& step);

// Sources are alike across kinds, since one program may draw or load what the other spells differently.
inline std::uint64_t family_of(const Node& node) {
  if (!node.is_source()) return mix(node.kind, static_cast<std::uint64_t>(node.phase));
  return static_cast<std::uint64_t>(node.role == Role::Weights ? Role::Data : node.role);
}

// The kind, the attributes and `key` of each operand, whose order counts only if it matters to the op.
template <class Key>
std::uint64_t signature_of(const Run& run, Index index, Key key) {
  const Node& node = run.nodes[index];
  std::uint64_t operands = 0;
  for (const Index operand : run.operands(index)) {
    operands =
        node.commutes() && node.operand_count == 2 ? operands + mix(0, key(operand)) : mix(operands, key(operand));
  }
  return mix(mix(mix(node.kind, is_sink(node.role) ? static_cast<std::uint64_t>(node.role) : 0), node.attributes),
             operands);
}

}  // namespace samebits::trace
