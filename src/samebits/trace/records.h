#pragma once

// The contents of a trace. docs/reference/trace.md has their meaning and encoding; the enumerators' numbers are part of
// that.

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "samebits/trace/summary.h"

namespace samebits::trace {

// Values are numbered from 1 in the order of the ops' outputs.
using ValueId = std::uint64_t;

enum class Role : std::uint8_t {
  Compute,   // calculates its outputs from its operands and attributes
  Move,      // only selects, repeats or rearranges elements: a view, a copy, a concatenation
  Constant,  // made from its attributes, or a small literal of the program
  Data,      // came from outside: a batch, an array, a file
  Weights,   // a parameter or buffer that came from outside
  Random,    // a draw
  Carried,   // was computed in a step without detail
  Opaque,    // stands for work that the recorder cannot see into
  // The rest have one operand and no output.
  Output,    // the program read the value
  State,     // a parameter, buffer or optimizer state after a step
  Variable,  // the program still held the value at the end
};
constexpr bool is_sink(Role role) { return role >= Role::Output; }

enum class Phase : std::uint8_t { Forward, Backward, Update };

// For people only: it never decides which ops correspond.
struct Site {
  std::string file;
  std::uint64_t line = 0;
  std::string module;  // such as "blocks.2.qkv"
};

struct Op {
  Role role = Role::Compute;
  Phase phase = Phase::Forward;
  std::string kind;        // what is compared: "add" for every form of it
  std::string attributes;  // compared as text: "dim=1, keepdim=True"
  std::string name;        // the framework's own, such as "aten.add_.Tensor"; empty if that is the kind
  std::string replay;      // whatever the recorder needs to write a reproducer; not compared
  Site site;               // for a backward op, the forward op's
  std::vector<ValueId> operands;
  std::vector<Summary> outputs;
};

// The steps whose ops are recorded: from `first` up to, but not including, `end`.
struct StepRange {
  std::uint64_t first = 0;
  std::uint64_t end = std::numeric_limits<std::uint64_t>::max();

  bool contains(std::uint64_t step) const { return first <= step && step < end; }
};

struct Header {
  std::uint64_t rank = 0;
  StepRange detail;
};

// Versions, threads, instruction set and flags. A later entry replaces an earlier one of its name.
struct Environment {
  std::map<std::string, std::string> entries;
};

// Says what the recorder could not see.
struct Note {
  std::string text;
  Site site;
};

struct StepEnd {
  Hash state;
  Site site;
};

struct RunEnd {
  std::uint64_t status = 0;  // other than 0 if the program failed
};

using Record = std::variant<Header, Environment, Op, Note, StepEnd, RunEnd>;

}  // namespace samebits::trace
