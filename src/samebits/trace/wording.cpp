#include "samebits/trace/wording.h"

#include "samebits/core/check.h"

namespace samebits::trace {
namespace {

char letter_of(Side side) { return side == kA ? 'A' : 'B'; }

std::string attributes_of(const Op& op) { return op.attributes.empty() ? "none" : op.attributes; }

std::string explain_one_sided(const Runs& runs, const Finding& origin, std::array<const Op*, 2> ops) {
  if (!origin.only_in) return fmt::format("A computes {} where B computes {}.", ops[kA]->kind, ops[kB]->kind);
  const Side side = *origin.only_in;
  if (ops[side] == nullptr) {
    return fmt::format("The number of optimizer steps is {} in A and {} in B.", runs[kA].overview.steps.size(),
                       runs[kB].overview.steps.size());
  }
  if (ops[other(side)] == nullptr) return fmt::format("Only the state of {} has this tensor.", letter_of(side));
  return fmt::format("Only {} has this {}; {} goes on without it.", letter_of(side), ops[side]->kind,
                     letter_of(other(side)));
}

std::string explain_constant(const Op& a, const Op& b) {
  if (a.attributes != b.attributes) return fmt::format("A has {}; B has {}.", attributes_of(a), attributes_of(b));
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
                                         "other values in a step without detail"};
  return kTexts[static_cast<int>(cause)];
}

std::string explain(const Runs& runs, const Finding& origin, std::array<const Op*, 2> ops) {
  switch (origin.cause) {
    case Cause::Data:
      return "The programs were given different values here.";
    case Cause::Weights:
      return ops[kA]->role == Role::Random ? "The seed, the order of draws or the sampling kernel differs."
                                           : "The weights differ before anything has trained them.";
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
      return explain_constant(*ops[kA], *ops[kB]);
    case Cause::OneSided:
      return explain_one_sided(runs, origin, ops);
    case Cause::Grew:
      return "The op's operands are within the tolerance, and its result is not.";
    case Cause::Undetailed:
      break;
  }
  if (ops[kA] == nullptr) return "The state differs after this step. Record the step's ops to see why.";
  return runs.detail.contains(origin.step)
             ? "A value from an earlier step differs. Record earlier steps to see why."
             : "A value that the program read or kept differs. Record the step's ops to see why.";
}

}  // namespace samebits::trace
