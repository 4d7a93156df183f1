// Walks both runs in dataflow order. An op is ready once the ops that made its operands are settled, and is paired at
// once if the other run has a ready op of its signature. When no such pair is left, the earliest ready op gets the most
// alike op of the other run as its partner, or is settled alone.

#include <algorithm>
#include <queue>
#include <tuple>
#include <utility>

#include "samebits/trace/align_passes.h"
#include "samebits/trace/queues.h"

namespace samebits::trace {
namespace {

// These keep the work for one op constant.
constexpr int kCandidatesPerQueue = 8;
constexpr std::size_t kOperandsConsidered = 8;
constexpr std::size_t kSuitors = 3;

class ForwardWalk {
 public:
  ForwardWalk(Pairing& pairing, const Surroundings& surroundings, const StepNodes& step)
      : pairing_(pairing), runs_(pairing.runs()), surroundings_(surroundings), step_(step) {}

  void run() {
    for (const Side side : kSides) start(side);
    while (true) {
      while (!ready_.empty()) {
        const auto [side, node] = ready_.front();
        ready_.pop();
        offer(side, node);
      }
      if (stalled_.empty()) return;
      const Stalled next = stalled_.top();
      stalled_.pop();
      if (is_settled(next.side, next.node)) continue;
      const bool computes = runs_[next.side].nodes[next.node].role == Role::Compute;
      const Index partner = next.needs_partner || computes ? choose_partner(next.side, next.node) : kNone;
      if (partner != kNone) join(pair_of(next.side, next.node, partner));
      settle(next.side, next.node);
    }
  }

 private:
  struct Progress {
    Index waiting = 0;  // operands whose makers are not settled
    bool settled = false;
  };
  // Ops that need no partner go first, since they only hold back others.
  struct Stalled {
    bool needs_partner;
    double position;
    Side side;
    Index node;

    bool operator>(const Stalled& rhs) const {
      return std::tie(needs_partner, position, side) > std::tie(rhs.needs_partner, rhs.position, rhs.side);
    }
  };
  struct Candidate {
    Index node;
    double score;
  };

  Progress& progress(Side side, Index node) { return progress_[side][node - step_.begin[side]]; }
  bool is_settled(Side side, Index node) { return node < step_.begin[side] || progress(side, node).settled; }
  bool is_known(Side side, Index value) { return is_settled(side, runs_[side].values[value].producer); }

  std::uint64_t form_key(Side side, Index node) const {
    const Index value = runs_[side].value_of(node);
    return mix(family_of(runs_[side].nodes[node]), value == kNone ? 0 : runs_[side].values[value].size());
  }
  std::uint64_t use_key(Side side, Index node, Index operand) const {
    return mix(family_of(runs_[side].nodes[node]), pairing_.label(side, operand));
  }

  void start(Side side) {
    const Run& run = runs_[side];
    progress_[side].resize(step_.end[side] - step_.begin[side]);
    for (Index node = step_.begin[side]; node < step_.end[side]; ++node) {
      const bool is_idle = run.nodes[node].role == Role::Carried && run.users(node).empty();
      progress(side, node).settled = is_idle || !pairing_.is_alone(side, node);
      if (progress(side, node).settled) continue;
      for (const Index operand : run.operands(node)) {
        if (!is_known(side, operand)) ++progress(side, node).waiting;
      }
      if (progress(side, node).waiting == 0) ready_.emplace(side, node);
      if (!is_sink(run.nodes[node].role)) by_form_[side].push(form_key(side, node), node);
    }
  }

  void settle(Side side, Index node) {
    if (std::exchange(progress(side, node).settled, true)) return;
    for (const Index user : runs_[side].users(node)) {
      if (user >= step_.end[side]) break;
      if (!progress(side, user).settled && --progress(side, user).waiting == 0) ready_.emplace(side, user);
    }
  }

  void join(Pair nodes) {
    pairing_.join(nodes);
    for (const Side side : kSides) settle(side, nodes[side]);
  }

  void offer(Side side, Index index) {
    if (is_settled(side, index)) return;
    const Run& run = runs_[side];
    const Node& node = run.nodes[index];
    // A source's signature says too little: every draw of one shape has the same.
    if (!node.is_source()) {
      const std::uint64_t signature =
          signature_of(run, index, [&](Index value) { return pairing_.label(side, value); });
      const Index twin =
          by_signature_[other(side)].first(signature, [&](Index op) { return pairing_.is_alone(other(side), op); });
      if (twin != kNone) return join(pair_of(side, index, twin));
      by_signature_[side].push(signature, index);
    }
    if (is_sink(node.role)) return;
    unlisted_.emplace_back(side, index);
    const double position = (index - step_.begin[side]) / static_cast<double>(progress_[side].size());
    stalled_.push({needs_partner(side, index), position, side, index});
  }

  // Not if it gives back what it was given or what an earlier op took apart, or is a source that the other run has too.
  bool needs_partner(Side side, Index index) const {
    const Node& node = runs_[side].nodes[index];
    if (node.passes_on != kNone) return false;
    for (Index i = 0; i < node.output_count; ++i) {
      if (!pairing_.is_familiar(side, node.first_output + i)) return true;
    }
    const std::span<const Index> operands = runs_[side].operands(index);
    return !node.is_source() && std::all_of(operands.begin(), operands.end(),
                                            [&](Index value) { return pairing_.is_familiar(side, value); });
  }

  std::span<const Index> considered_operands(Side side, Index node) const {
    const std::span<const Index> operands = runs_[side].operands(node);
    return operands.first(std::min(operands.size(), kOperandsConsidered));
  }

  // Most ready ops find their twin before anything stalls, and so never need to be listed.
  void list_uses() {
    for (const auto& [side, node] : unlisted_) {
      if (is_settled(side, node)) continue;
      for (const Index operand : considered_operands(side, node))
        by_use_[side].push(use_key(side, node, operand), node);
    }
    unlisted_.clear();
  }

  // An op that would rather have another partner keeps itself free.
  Index choose_partner(Side side, Index node) {
    list_uses();
    const std::vector<Candidate> candidates = candidates_for(side, node);
    for (std::size_t i = 0; i < std::min(candidates.size(), kSuitors); ++i) {
      const std::vector<Candidate> rivals = candidates_for(other(side), candidates[i].node);
      if (rivals.empty() || rivals.front().score <= candidates[i].score) return candidates[i].node;
    }
    return kNone;
  }

  // Best first, and among equals the earliest.
  std::vector<Candidate> candidates_for(Side side, Index node) {
    std::vector<Candidate> found;
    const auto is_open = [&](Index op) { return !is_settled(other(side), op); };
    const auto consider = [&](Index op) {
      if (std::any_of(found.begin(), found.end(), [&](const Candidate& seen) { return seen.node == op; })) return;
      if (const double score = likeness(pair_of(side, node, op)); score > 0) found.push_back({op, score});
    };
    for (const Index operand : considered_operands(side, node)) {
      by_use_[other(side)].visit(use_key(side, node, operand), kCandidatesPerQueue, is_open, consider);
    }
    by_form_[other(side)].visit(form_key(side, node), kCandidatesPerQueue, is_open, consider);
    std::sort(found.begin(), found.end(), [](const Candidate& x, const Candidate& y) {
      return std::tie(y.score, x.node) < std::tie(x.score, y.node);
    });
    return found;
  }

  // How much the operands say that two ops are one: the share that is the same, and a score with partial credit.
  struct OperandEvidence {
    double common = 0;
    double score = 0;
    bool is_related = false;
  };
  OperandEvidence weigh_operands(Pair nodes) {
    const std::span<const Index> a = considered_operands(kA, nodes[kA]), b = considered_operands(kB, nodes[kB]);
    OperandEvidence evidence;
    for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
      const Pair values{a[i], b[i]};
      const bool in_place = pairing_.correspond(values);
      if (in_place || std::any_of(b.begin(), b.end(), [&](Index value) {
            return pairing_.correspond({a[i], value});
          })) {
        evidence.common += 1;
        evidence.score += in_place || runs_[kA].nodes[nodes[kA]].commutes() ? 1 : 0.75;
        evidence.is_related = true;
      } else if (pairing_.one_derives_from_other(values)) {
        // In a chain of like ops, only its length tells an extra op from a changed one.
        const Side later = is_known(kA, a[i]) ? kB : kA;
        const bool is_longer =
            surroundings_.height(later, nodes[later]) >= surroundings_.height(other(later), nodes[other(later)]);
        evidence.score += is_longer ? 0.95 : 0.6;
        evidence.is_related = true;
      } else if (!is_known(kA, a[i]) && !is_known(kB, b[i])) {
        evidence.score += 0.9 * surroundings_.likeness_before(runs_.producers(values));
      }
    }
    const double count = static_cast<double>(std::max({a.size(), b.size(), std::size_t{1}}));
    return {evidence.common / count, evidence.score / count, evidence.is_related};
  }

  // For more than an input.
  bool waits_for_work(Side side, Index node) {
    const std::span<const Index> operands = considered_operands(side, node);
    return progress(side, node).waiting > 0 && std::any_of(operands.begin(), operands.end(), [&](Index value) {
             return !is_known(side, value) && runs_[side].nodes[runs_[side].values[value].producer].operand_count > 0;
           });
  }

  // 0 for ops that must not be paired.
  double likeness(Pair nodes) {
    const Node &a = runs_[kA].nodes[nodes[kA]], &b = runs_[kB].nodes[nodes[kB]];
    if (a.output_count == 0 || b.output_count == 0) return 0;
    const bool a_waits = waits_for_work(kA, nodes[kA]), b_waits = waits_for_work(kB, nodes[kB]);
    const bool have_like_users = surroundings_.have_like_users(nodes);
    const OperandEvidence operands = weigh_operands(nodes);
    // An idle op is probably a harmless one, unless it is x * 1.0 against x * 1.1.
    const bool is_one_idle = a.passes_on != kNone || b.passes_on != kNone;
    if (is_one_idle && (a_waits || b_waits || !have_like_users || operands.common == 0)) return 0;
    // An op with other operands and other attributes too is another op.
    if (operands.common == 0 && a.attributes != b.attributes && !a.is_source()) return 0;
    const bool is_plausible = have_like_users ? operands.is_related || a_waits == b_waits : operands.common == 1;
    if (!is_plausible) return 0;
    const bool same_shape = runs_[kA].values[a.first_output].shape == runs_[kB].values[b.first_output].shape;
    return 4 * operands.score + 5 * surroundings_.likeness_after(nodes) + (same_shape ? 1 : 0) +
           (a.kind == b.kind && a.attributes == b.attributes ? 1 : 0);
  }

  Pairing& pairing_;
  const Runs& runs_;
  const Surroundings& surroundings_;
  const StepNodes& step_;
  std::array<std::vector<Progress>, 2> progress_;
  std::queue<std::pair<Side, Index>> ready_;
  std::vector<std::pair<Side, Index>> unlisted_;  // ready, but not in by_use_ yet
  std::priority_queue<Stalled, std::vector<Stalled>, std::greater<>> stalled_;
  std::array<Queues, 2> by_signature_;  // ready ops
  std::array<Queues, 2> by_use_;        // ready ops, by kind and each operand
  std::array<Queues, 2> by_form_;       // all ops, by kind and size
};

}  // namespace

void pair_forwards(Pairing& pairing, const Surroundings& surroundings, const StepNodes& step) {
  ForwardWalk(pairing, surroundings, step).run();
}

}  // namespace samebits::trace
