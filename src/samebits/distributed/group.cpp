#include "samebits/distributed/group.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <string_view>

#include "samebits/core/check.h"
#include "samebits/core/version.h"
#include "samebits/runtime/host.h"
#include "samebits/trace/summary.h"

namespace samebits::distributed::internal {
namespace {

// Rises whenever the messages after a roll call change.
constexpr int kProtocolVersion = 2;
constexpr std::string_view kEnding = "ending";

// All that travels in a roll call where the ranks agree. Its layout and a statement's text must never change, so that
// any two versions can tell each other what they are.
struct Answer {
  trace::Hash hash;  // of the statement without its topics
  std::uint32_t text_size = 0;
  std::uint32_t has_failed = 0;
};
static_assert(sizeof(Answer) == 24);

// A statement's text is these fields, each ended by a zero byte, and then each claim's topic and value.
enum Field : std::uint8_t { kFailure, kVersion, kActivity, kFirstClaim };
using Fields = std::vector<std::string_view>;

std::string statement_text(const Statement& statement, bool with_topics) {
  std::string text;
  const auto append = [&](std::string_view field) { text.append(field.substr(0, field.find('\0'))).push_back('\0'); };
  append(statement.failure);
  append(fmt::format("{} (numerics {}, protocol {})", SAMEBITS_VERSION, kNumericsVersion, kProtocolVersion));
  append(statement.activity);
  for (const Statement::Claim& claim : statement.claims) {
    if (with_topics) append(claim.topic);
    append(claim.value);
  }
  return text;
}

Fields fields_of(std::string_view text) {
  Fields fields;
  for (std::size_t end = 0; (end = text.find('\0')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    fields.push_back(text.substr(0, end));
  }
  return fields;
}

class Roll {
 public:
  explicit Roll(const std::vector<std::string>& texts) {
    for (const std::string& text : texts) ranks_.push_back(fields_of(text));
  }

  bool has_ending_rank() const {
    return std::any_of(ranks_.begin(), ranks_.end(), [](const Fields& all) { return at(all, kActivity) == kEnding; });
  }

  std::string problem() const {
    if (const std::optional<Dissent> found = dissent(kVersion)) return disagreement("samebits' version", *found);
    std::size_t longest = 0;
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
      const std::string_view failure = at(ranks_[rank], kFailure);
      if (!failure.empty()) return fmt::format("rank {} failed {}", rank, failure);
      longest = std::max(longest, ranks_[rank].size());
    }
    if (const std::optional<Dissent> found = dissent(kActivity)) {
      return fmt::format("the ranks are out of step: rank {} is {} while rank {} is {}", found->rank,
                         at(ranks_[found->rank], kActivity), found->other, at(ranks_[found->other], kActivity));
    }
    for (std::size_t topic = kFirstClaim; topic < longest; topic += 2) {
      if (const std::optional<Dissent> found = dissent(topic + 1)) {
        return disagreement(at(ranks_[found->other], topic), *found);
      }
    }
    return "a roll call was damaged on its way";
  }

 private:
  struct Dissent {
    std::size_t field;
    std::size_t rank;   // the first that differs from most
    std::size_t other;  // the first of those
  };

  static std::string_view at(const Fields& fields, std::size_t field) {
    return field < fields.size() ? fields[field] : "nothing";
  }

  std::optional<Dissent> dissent(std::size_t field) const {
    std::map<std::string_view, int> votes;
    for (const Fields& fields : ranks_) ++votes[at(fields, field)];
    if (votes.size() == 1) return std::nullopt;
    const auto most = std::max_element(ranks_.begin(), ranks_.end(), [&](const Fields& a, const Fields& b) {
      return votes[at(a, field)] < votes[at(b, field)];
    });
    const auto odd = std::find_if(ranks_.begin(), ranks_.end(),
                                  [&](const Fields& fields) { return at(fields, field) != at(*most, field); });
    return Dissent{field, static_cast<std::size_t>(odd - ranks_.begin()),
                   static_cast<std::size_t>(most - ranks_.begin())};
  }

  std::string disagreement(std::string_view topic, const Dissent& found) const {
    return fmt::format("rank {} disagrees on {}: it has {}, and rank {} has {}", found.rank, topic,
                       at(ranks_[found.rank], found.field), found.other, at(ranks_[found.other], found.field));
  }

  std::vector<Fields> ranks_;
};

}  // namespace

void Group::run(const Exchange& exchange, Seconds patience) {
  if (broken_ || transport_ == nullptr) return;
  for (const Exchange::Send& send : exchange.sends) bytes_sent_ += send.bytes.size();
  if (const std::optional<int> late = transport_->run(exchange, patience)) {
    broken_ = fmt::format("rank {} has waited {:g} s for rank {}", rank(), patience.count(), *late);
  }
}

std::vector<std::string> Group::gather(Channel channel, const std::string& own, const std::vector<std::size_t>& sizes,
                                       Seconds patience) {
  std::vector<std::string> texts(sizes.size());
  Exchange exchange{channel};
  for (int peer = 0; peer < size(); ++peer) {
    if (peer == rank()) continue;
    texts[peer].resize(sizes[peer]);
    exchange.sends.push_back({peer, std::as_bytes(std::span(own))});
    exchange.receives.push_back({peer, std::as_writable_bytes(std::span(texts[peer]))});
  }
  texts[rank()] = own;
  run(exchange, patience);
  return texts;
}

std::optional<std::string> Group::compare(const Statement& statement, Seconds patience) {
  const std::string text = statement_text(statement, true), compared = statement_text(statement, false);
  const Answer own{trace::hash_bytes(std::as_bytes(std::span(compared))), static_cast<std::uint32_t>(text.size()),
                   statement.failure.empty() ? 0U : 1U};
  const std::vector<std::string> answers = gather(Channel::RollCall, {reinterpret_cast<const char*>(&own), sizeof own},
                                                  std::vector(static_cast<std::size_t>(size()), sizeof own), patience);
  if (broken_) return broken_;
  bool is_agreed = true;
  std::vector<std::size_t> sizes;
  for (const std::string& bytes : answers) {
    Answer answer;
    std::memcpy(static_cast<void*>(&answer), bytes.data(), sizeof answer);
    is_agreed = is_agreed && answer.hash == own.hash && answer.has_failed == 0;
    sizes.push_back(answer.text_size);
  }
  if (is_agreed) return std::nullopt;
  const std::vector<std::string> texts = gather(Channel::RollCall, text, sizes, patience);
  if (broken_) return broken_;
  const Roll roll(texts);
  if (roll.has_ending_rank()) broken_ = roll.problem();
  return roll.problem();
}

void Group::roll_call(const Statement& statement, Seconds patience) {
  if (size() == 1 && statement.failure.empty()) return;
  std::optional<std::string> problem;
  in_lockstep([&] { runtime::host().run_blocking([&] { problem = compare(statement, patience); }); });
  SAMEBITS_CHECK(!problem, "distributed: {}", problem.value_or(""));
}

void Group::in_lockstep(FunctionRef<void()> work) {
  try {
    work();
  } catch (...) {
    if (!broken_ && size() > 1) broken_ = fmt::format("rank {} failed in the middle of an exchange", rank());
    throw;
  }
}

void Group::exchange(const Exchange& exchange, Seconds patience) {
  runtime::host().run_blocking([&] { run(exchange, patience); });
  SAMEBITS_CHECK(!broken_, "distributed: {}", broken_.value_or(""));
}

std::vector<std::string> Group::gather(const std::string& own, Seconds patience) {
  std::vector<std::string> texts;
  const std::vector sizes(static_cast<std::size_t>(size()), own.size());
  runtime::host().run_blocking([&] { texts = gather(Channel::Data, own, sizes, patience); });
  SAMEBITS_CHECK(!broken_, "distributed: {}", broken_.value_or(""));
  return texts;
}

std::optional<std::string> Group::leave(Seconds patience) { return compare({std::string(kEnding)}, patience); }

}  // namespace samebits::distributed::internal
