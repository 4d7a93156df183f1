#pragma once

// Facts about each op of one run that follow from the dataflow and the pairing. Each takes one pass over the ops.

#include <vector>

#include "samebits/trace/pairing.h"

namespace samebits::trace {

// What becomes of a difference in an op's result. Where paths differ, the later enumerator counts.
enum class Fate : std::uint8_t {
  Fades,        // rounding or selection takes it away, or nothing uses it
  Compensated,  // another difference between the programs undoes it: they reach one value by two ways
  Lasts,        // it reaches an output, the state or a variable
};

// Which sinks an op's result flows into.
struct Reach {
  bool state = false;
  bool output = false;
  bool array = false;  // a sink of more than one element, or a weight
  bool array_output = false;
  bool any = false;
  std::uint8_t depth = 0;  // the most computing ops on a path to a sink, this one included; it saturates
};

// For an op without a partner: the lone ops that lead to it, back to values that the other run has too.
struct LoneOps {
  // The op to blame, best first.
  enum class Rank : std::uint8_t { ChangesSharedValue, Source, Computes, Moves, Constant, None };
  Index first = kNone;
  Rank rank = Rank::None;
  bool uses_shared = false;
  bool uses_differing = false;  // a value that has a counterpart, but not an equal one
  bool uses_carried = false;
  bool uses_constant = false;  // one that the other run lacks
};

// Whether two paired ops differ in themselves, rather than only in the values that they were given.
bool differ_in_form(const Pairing& pairing, Pair nodes);

struct Flow {
  Flow(const Pairing& pairing, Side side);

  std::vector<Fate> fate;
  std::vector<Reach> reach;
  std::vector<LoneOps> lone;
  // It has no partner, and computes or leads to a result that ops with partners go on with.
  std::vector<bool> does_work;
  std::vector<bool> is_fixed;  // it is computed from constants alone, as positions and masks are
  // By content.
  std::vector<bool> is_trained;  // an optimizer step reads it
  std::vector<bool> is_output;
};

}  // namespace samebits::trace
