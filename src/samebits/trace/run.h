#pragma once

// Two traces as compact dataflow graphs. Text is reduced to hashes here; a report reads the few records it shows again.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "samebits/trace/key_map.h"
#include "samebits/trace/reader.h"

namespace samebits::trace {

using Index = std::uint32_t;
inline constexpr Index kNone = ~Index{0};

enum Side : std::uint8_t { kA, kB };
inline constexpr std::array kSides = {kA, kB};
constexpr Side other(Side side) { return side == kA ? kB : kA; }

// An op or a value of each run.
using Pair = std::array<Index, 2>;
constexpr Pair pair_of(Side side, Index own, Index others) {
  return side == kA ? Pair{own, others} : Pair{others, own};
}

constexpr std::uint64_t mix(std::uint64_t seed, std::uint64_t value) {
  std::uint64_t x = (seed ^ (seed >> 29)) * 0xBF58476D1CE4E5B9U + value + 1;
  x = (x ^ (x >> 32)) * 0x94D049BB133111EBU;
  return x ^ (x >> 31);
}

// What an op is to a tree of sums or products. Fold is a reduction.
enum class Algebra : std::uint8_t { None, Add, Sub, Mul, Div, Square, Fold };

// A resumed run, and the step of the other that its first one repeats. Steps are then numbered as in the other.
struct Join {
  Side resumed = kB;
  std::uint64_t step = 0;
};

// A value that a run names: a state tensor, a variable or a gradient.
struct Named {
  Index value = kNone;
  Index label = 0;  // in Runs::labels
  Index step = 0;
  Index sink = kNone;  // a gradient has none
};

// A draw, or a batch that depends on draws.
struct Draw {
  Index op = kNone;
  std::uint64_t seed = 0;
  std::uint64_t generator = 0;
};

struct Node {
  std::uint64_t kind = 0;
  std::uint64_t attributes = 0;  // 0 for none
  std::uint64_t site = 0;        // the user's line and the library's; 0 if unknown
  Index step = 0;
  Index first_operand = 0;
  Index operand_count = 0;
  Index first_output = 0;
  Index output_count = 0;
  Index passes_on = kNone;  // the operand, or the value a few moves back, whose elements its only output repeats
  Role role = Role::Compute;
  Phase phase = Phase::Forward;
  Algebra algebra = Algebra::None;
  bool is_in_library = false;
  bool is_weight = false;  // a variable that is a parameter or a buffer

  bool is_source() const { return role >= Role::Constant && role <= Role::Carried; }
  bool commutes() const { return algebra == Algebra::Add || algebra == Algebra::Mul; }
};

struct Slot {
  std::uint64_t shape = 0;
  std::int64_t count = 0;
  Index content = 0;  // the same, in both runs, for equal elements
  Index producer = 0;
  ElementType type = ElementType::UInt8;

  std::uint64_t size() const { return mix(static_cast<std::uint64_t>(count), static_cast<std::uint64_t>(type)); }
};

// All of a trace but its ops.
struct Overview {
  std::string path;
  Header header;
  Environment environment;
  std::vector<std::pair<std::uint64_t, Note>> notes;  // with their steps
  std::uint64_t first_step = 0;                       // above 0 in a resumed run
  std::vector<StepEnd> steps;                         // those before `first_step` are the other run's
  std::uint64_t merged_steps = 0;                     // which are not in `steps`
  std::uint64_t ops = 0;                              // without sinks and carried values
  std::uint64_t status = 0;
  std::string problem;  // why the trace is not that of a whole, successful run

  Overview(std::string file, const Reader& reader) : path(std::move(file)), header(reader.header()) {}
  void add(const Record& record);
  void finish(const Reader& reader);
};

class Run {
 public:
  explicit Run(const Source& read) : source(read), reader(read), overview(read.path, reader) {}

  std::span<const Index> operands(Index node) const {
    return {operands_.data() + nodes[node].first_operand, nodes[node].operand_count};
  }
  // Of all the node's outputs, in order, once for each use.
  std::span<const Index> users(Index node) const {
    return {users_.data() + first_user_[node], first_user_[node + 1] - first_user_[node]};
  }
  // What the node stands for: its first output, or what a sink reads. kNone if it has neither.
  Index value_of(Index node) const;
  // The first node of a step, which may lie past the last.
  Index begin_of(std::uint64_t step) const;
  Shard shard_of(Index node) const;

  Source source;
  Reader reader;
  Overview overview;
  std::vector<Node> nodes;
  std::vector<Slot> values;
  std::vector<Named> state, gradients, weights, variables;  // the last two as the run ends
  std::vector<Draw> draws;
  // It has no steps, as it updates by hand or as they were merged, and yet its `weights` come from gradients.
  bool trains_without_steps = false;

 private:
  friend class Runs;
  void list_users();
  void find_training_without_steps(std::span<const std::string> labels);

  std::vector<Index> operands_, users_, first_user_;
  std::vector<std::pair<Index, Shard>> shard_starts_;
};

class Runs {
 public:
  // An update that is written by hand ends no step. To compare with such a run, the other's steps are merged into one.
  enum class Steps : std::uint8_t { Kept, Merged };

  // `skipped` are the original run's steps before the join.
  Runs(const Source& source_a, const Source& source_b, Steps steps = Steps::Kept, std::optional<Join> join = {},
       std::span<const StepEnd> skipped = {});

  const Run& operator[](Side side) const { return runs_[side]; }
  Reader& reader(Side side) { return runs_[side].reader; }

  Index content(Side side, Index value) const { return runs_[side].values[value].content; }
  std::size_t content_count() const { return hashes_.size(); }
  const Hash& hash(Side side, Index value) const { return hashes_[content(side, value)]; }
  const Statistics& statistics(Side side, Index value) const { return statistics_[content(side, value)]; }
  const Shape& shape(Side side, Index value) const { return shapes_.at(runs_[side].values[value].shape); }
  // The text behind a node's `kind`, or behind its `attributes` if they are short. Otherwise nothing.
  std::string_view text(std::uint64_t hash) const;
  // The run's last value with these elements, or kNone.
  Index value_with(Side side, Index content) const { return latest_[content][side]; }
  bool equal(Pair values) const { return content(kA, values[kA]) == content(kB, values[kB]); }
  // The first outputs of two ops that differ, or what two sinks read if that does.
  std::optional<Pair> first_difference(Pair nodes) const;
  Pair producers(Pair values) const {
    return {runs_[kA].values[values[kA]].producer, runs_[kB].values[values[kB]].producer};
  }
  // Whether both runs have these elements, anywhere.
  bool is_shared(Index content) const { return latest_[content][kA] != kNone && latest_[content][kB] != kNone; }

  std::optional<Join> join;
  std::vector<std::string> labels;
  // The steps whose ops both traces hold. In the others, every op is a carried value.
  StepRange detail;
  // The steps below this one are whole in both traces. The last may be the tail after the last optimizer step.
  std::uint64_t whole_steps = 0;
  // Whether step `whole_steps` is compared too, as far as a trace that broke off goes.
  bool has_partial_step = false;
  bool has_state = false;
  bool has_outputs = false;

  bool train_without_steps() const { return runs_[kA].trains_without_steps && runs_[kB].trains_without_steps; }
  std::uint64_t compared_steps() const { return whole_steps + (has_partial_step ? 1 : 0); }

 private:
  using ContentIds = KeyMap<Index>;
  Index content_of(const Hash& hash, ContentIds& ids);
  Index label_of(const std::string& label);
  void load(Side side, ContentIds& ids);
  void add_gradients(Side side, const StepEnd& end, ContentIds& ids);
  void add_op(Side side, const Op& op, ContentIds& ids);

  std::array<Run, 2> runs_;
  Steps steps_;
  std::vector<Hash> hashes_;
  std::vector<Statistics> statistics_;
  std::vector<Pair> latest_;
  std::unordered_map<std::uint64_t, Shape> shapes_;
  std::unordered_map<std::string, Index> label_ids_;
  std::unordered_map<std::uint64_t, std::string> texts_;
};

}  // namespace samebits::trace
