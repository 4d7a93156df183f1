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
  std::string module_class = {};
  // The innermost line of a library that the user's line called, other than the framework itself.
  std::string library_file = {};
  std::uint64_t library_line = 0;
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
  std::string seed = {};        // of the generator that a draw uses, or that a batch depends on; empty if unknown
  std::uint64_t generator = 0;  // for a draw, a hash of that generator's state before it; 0 if unknown
};

// The name of a Variable that is a parameter or a buffer.
inline constexpr const char* kWeightsName = "weights";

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

// What a checkpoint has to restore, so that a resumed run can be matched with the original. A hash is 0 if unknown.
struct TrainingState {
  // Of the stepping optimizer, before the step.
  std::uint64_t parameters = 0;
  std::uint64_t optimizer = 0;
  std::uint64_t generator = 0;  // the default generator's state when the step ends
  std::string schedule;         // the step's hyper-parameters: "lr=0.01, momentum=0.9"
};

struct Gradient {
  std::string label;  // its parameter's
  Hash hash;          // of a value that an op of the step made
};
inline constexpr std::size_t kMostGradients = std::size_t{1} << 16;

struct StepEnd {
  Hash state;
  Site site;
  TrainingState training = {};
  std::vector<Gradient> gradients = {};  // those that the optimizer was given, in a step with detail
};

struct RunEnd {
  std::uint64_t status = 0;  // other than 0 if the program failed
};

using Record = std::variant<Header, Environment, Op, Note, StepEnd, RunEnd>;

}  // namespace samebits::trace
