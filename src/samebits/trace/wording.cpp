#include "samebits/trace/wording.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "samebits/core/check.h"
#include "samebits/trace/attributes.h"
#include "samebits/trace/resume.h"

namespace samebits::trace {
namespace {

char letter_of(Side side) { return side == kA ? 'A' : 'B'; }

// The items of `own` that `others` does not have in the same place, or under the same name.
std::string items_apart(std::string_view own, std::string_view others) {
  const std::vector<std::string_view> items = items_of(own), theirs = items_of(others);
  std::vector<std::string_view> apart;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const bool is_same = items.size() == theirs.size()
                             ? items[i] == theirs[i]
                             : std::find(theirs.begin(), theirs.end(), items[i]) != theirs.end();
    if (!is_same && std::find(apart.begin(), apart.end(), items[i]) == apart.end()) apart.push_back(items[i]);
  }
  return apart.empty() ? "the default" : fmt::to_string(fmt::join(apart, ", "));
}

std::string explain_draws(const Op& a, const Op& b) {
  if (a.seed != b.seed && !a.seed.empty() && !b.seed.empty()) {
    return fmt::format("The generator's seed is {} in A and {} in B.", a.seed, b.seed);
  }
  if (a.generator == 0 || b.generator == 0) return "The two draws give other values.";
  return a.generator == b.generator ? "The generators are in the same state, and the sampling differs."
                                    : "The generators have the same seed, and are in other states.";
}

std::string explain_parting(const Parting& parting) {
  std::string text = parting.has_grown ? "The difference is within the tolerance here, and grows past it later. " : "";
  for (const Side side : {kB, kA}) {
    const char own = letter_of(side), others = letter_of(other(side));
    switch (parting.blame[side].reason) {
      case Blame::Reason::Operand:
        return text + fmt::format("{} makes an operand here that {} does not use at the next op.", own, others);
      case Blame::Reason::Layout:
        return text + fmt::format("The elements agree, but {} lays them out here in another way than {}.", own, others);
      case Blame::Reason::Omission:
        return text + fmt::format("{} goes on with this line's result, and {} does more to it first.", own, others);
      case Blame::Reason::Lost:
        return text + fmt::format("{} loads a weight here that {} uses, and drops or overwrites it before any use.",
                                  own, others);
      case Blame::Reason::Training:
        return fmt::format("{} trains this tensor, and {} leaves it as it was made.", own, others);
      case Blame::Reason::Result:
        break;
    }
  }
  return text + "Each of these is the first result on its side that the other run does not have.";
}

std::string explain_one_sided(const Runs& runs, const Finding& origin, std::array<const Op*, 2> ops) {
  if (!origin.only_in) return fmt::format("A computes {} where B computes {}.", ops[kA]->kind, ops[kB]->kind);
  const Side side = *origin.only_in;
  if (ops[side] == nullptr) {
    return fmt::format("The number of optimizer steps is {} in A and {} in B.", runs[kA].overview.steps.size(),
                       runs[kB].overview.steps.size());
  }
  if (ops[side]->role == Role::Output && ops[other(side)] == nullptr) {
    return fmt::format("{} reads more values on this line than {} does.", letter_of(side), letter_of(other(side)));
  }
  if (ops[other(side)] == nullptr) return fmt::format("Only the state of {} has this tensor.", letter_of(side));
  return fmt::format("Only {} has this {}; {} goes on without it.", letter_of(side), ops[side]->kind,
                     letter_of(other(side)));
}

std::string explain_constant(const Op& a, const Op& b) {
  if (a.attributes != b.attributes) return contrast(a.attributes, b.attributes);
  return a.role == Role::Constant ? "The constant has another value."
                                  : "An operand is a constant of another value or shape.";
}

}  // namespace

std::string_view to_string(Cause cause) {
  constexpr std::string_view kTexts[] = {"other input data",
                                         "other initial weights or random draw",
                                         "same op and inputs but another result",
                                         "same terms in another order or grouping",
                                         "operands wired differently",
                                         "another constant or attribute",
                                         "an op on one side only",
                                         "a difference within the tolerance grew past it",
                                         "other values in a step without detail",
                                         "two implementations part",
                                         "an extra or missing draw",
                                         "a value that the resumed run did not restore"};
  return kTexts[static_cast<int>(cause)];
}

std::string contrast(std::string_view a, std::string_view b) {
  return fmt::format("A has {}; B has {}.", items_apart(a, b), items_apart(b, a));
}

std::string explain(const Runs& runs, const Finding& origin, std::array<const Op*, 2> ops, const Parting* parting) {
  switch (origin.cause) {
    case Cause::Data:
      if (ops[kA]->seed != ops[kB]->seed && !ops[kA]->seed.empty() && !ops[kB]->seed.empty())
        return explain_draws(*ops[kA], *ops[kB]);
      return "The programs were given different values here.";
    case Cause::Weights:
      if (ops[kA]->role == Role::Random && ops[kB]->role == Role::Random) return explain_draws(*ops[kA], *ops[kB]);
      if (ops[kA]->role == Role::Random || ops[kB]->role == Role::Random)
        return "One run draws this value, and the other is given it.";
      return origin.step == 0 ? "The weights differ before anything has trained them."
                              : "The programs were given different weights here.";
    case Cause::Result:
      if (ops[kA]->kind == kReductionKind) {
        return "No shard differs, so the mean was changed between the ranks: by a network, a memory or a version.";
      }
      if (is_collective(ops[kA]->kind)) {
        return "This rank gave the same values. Another rank did not, or the collective adds in another order.";
      }
      return ops[kA]->role == Role::Opaque
                 ? "The difference arises inside a region that the recorder cannot see into."
                 : "The kernel depends on more than its inputs, such as threads, instruction set, layout or version.";
    case Cause::Regrouped:
      if (!origin.tree) return "The reduction takes the same values in another order, and so rounds differently.";
      return fmt::format("The {} is grouped differently, and so rounds differently.",
                         origin.tree == Tree::Sum ? "sum" : "product");
    case Cause::Wiring:
      return "The op takes other operands, or the same ones in another order.";
    case Cause::Constant:
      if (ops[kA] != nullptr) return explain_constant(*ops[kA], *ops[kB]);
      return contrast(runs[kA].overview.steps[origin.step].training.schedule,
                      runs[kB].overview.steps[origin.step].training.schedule) +
             " The weights are still within the tolerance after this step.";
    case Cause::OneSided:
      return explain_one_sided(runs, origin, ops);
    case Cause::Grew:
      return "The op's operands are within the tolerance, and its result is not.";
    case Cause::Parted:
      return explain_parting(*parting);
    case Cause::Draw:
      return fmt::format("Only {} makes this draw. The generators were in step before it, and later draws differ.",
                         letter_of(*origin.only_in));
    case Cause::Unrestored:
      if (is_about_update(runs, origin))
        return fmt::format("The optimizers start step {} with equal weights and with other states.", runs.join->step);
      return fmt::format("{} made this value before step {}, and {} starts from another.",
                         letter_of(other(runs.join->resumed)), runs.join->step, letter_of(runs.join->resumed));
    case Cause::Undetailed:
      break;
  }
  if (ops[kA] == nullptr) return "The state differs after this step. Record the step's ops to see why.";
  return runs.detail.contains(origin.step)
             ? "A value from an earlier step differs. Record earlier steps to see why."
             : "A value that the program read or kept differs. Record the step's ops to see why.";
}

}  // namespace samebits::trace
