#pragma once

// How an op of the gate reads in a trace.

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "samebits/graph/node.h"
#include "samebits/tensor/gate.h"
#include "samebits/trace/records.h"

namespace samebits::tracing {

// What was seen of a call, besides the call itself.
struct Observed {
  std::optional<std::string> arguments;              // from tracing::arguments
  std::vector<std::string> constants;                // the numbers that it made, in order
  std::string inner;                                 // the ops that it is made of
  std::optional<std::array<std::uint64_t, 2>> draw;  // the generator's key and position at its first draw
};

// Makes the op a draw from this state of a generator.
void mark_draw(trace::Op& op, std::array<std::uint64_t, 2> state);

// Whether the call's own attributes say everything, so that its inside need not be watched.
bool is_described_by_attributes(const OpCall& call);

// The shortest text that gives a Scalar node's value back.
std::string number_text(const graph::Node& scalar);

// What an op within another adds to the outer one's description. It never depends on layouts.
std::string inner_text(const OpCall& call, const Observed& observed, Inputs outputs);

// Fills in role, kind, name, attributes and replay. The inputs marked in `is_number` become attributes.
trace::Op describe_op(const OpCall& call, const Observed& observed, const std::vector<bool>& is_number, Inputs outputs);

trace::Role role_of(std::string_view kind);
// Whether the op's result has its operand's elements in the same row-major order.
bool keeps_elements(std::string_view kind);

}  // namespace samebits::tracing
