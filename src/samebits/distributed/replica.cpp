#include "samebits/distributed/replica.h"

#include <exception>
#include <optional>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/distributed/traced_shards.h"
#include "samebits/ops/digest.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/pending_gradient.h"

namespace samebits::distributed::internal {
namespace {

// Exact as a float32 divisor.
constexpr std::int64_t kMostShards = std::int64_t{1} << 24;
constexpr std::size_t kLongestFailure = 2000;

constinit thread_local bool is_within_shard = false;

class WithinShard : ScopeGuard {
 public:
  explicit WithinShard(RandomStreams& streams) : streams_(streams) { is_within_shard = true; }
  ~WithinShard() {
    is_within_shard = false;
    streams_.ignore_seedings_so_far();
  }

 private:
  RandomStreams& streams_;
};

// Of a Python traceback, the last line says what happened.
std::string failure_text(const std::exception& error) {
  std::string_view text = error.what();
  text = text.substr(0, text.find_last_not_of('\n') + 1);
  if (text.starts_with("Traceback")) text.remove_prefix(text.rfind('\n') + 1);
  return std::string(text.substr(0, kLongestFailure));
}

}  // namespace

void refuse_within_shard(std::string_view op) {
  SAMEBITS_CHECK(!is_within_shard, "{}: all ranks must call it together, so a shard cannot", op);
}

Replica::Replica(Group& group, const Members& members, std::int64_t shards, const DataParallelOptions& options,
                 std::size_t slice_bytes)
    : group_(group),
      shards_(shards),
      check_every_(options.check_every),
      traffic_{Seconds(options.timeout), slice_bytes},
      weights_(shards) {
  refuse_within_shard("DataParallel");
  SAMEBITS_CHECK_AS(ValueError, shards >= 1 && shards <= kMostShards,
                    "DataParallel: expected from 1 to {} shards, got {}", kMostShards, shards);
  SAMEBITS_CHECK_AS(ValueError, check_every_ >= 1, "DataParallel: expected check_every to be at least 1, got {}",
                    check_every_);
  SAMEBITS_CHECK_AS(ValueError, options.timeout > 0, "DataParallel: expected a timeout above 0 seconds, got {}",
                    options.timeout);
  group_.roll_call(statement("making a DataParallel", members, true), traffic_.patience);
  SAMEBITS_CHECK_AS(ValueError, group.size() <= shards,
                    "DataParallel: expected at most one rank for each shard, got {} ranks for {}", group.size(),
                    shards);
}

Statement Replica::statement(std::string activity, const Members& members, bool with_weights) const {
  if (group_.size() == 1) return {};
  Statement said{std::move(activity)};
  const auto claim = [&](std::string topic, std::string value) {
    said.claims.push_back({std::move(topic), std::move(value)});
  };
  const auto for_each_member = [&](const auto& visit) {
    for (const auto& entry : members.parameters) visit(entry.first, entry.second);
    for (const auto& entry : members.buffers) visit(entry.first, entry.second);
  };
  claim("the number of shards", std::to_string(shards_));
  claim("the number of steps so far", std::to_string(step_));
  claim("check_every", std::to_string(check_every_));
  claim("the model", fmt::format("{} parameters and {} buffers", members.parameters.size(), members.buffers.size()));
  for_each_member([&](const std::string& name, const Tensor& tensor) {
    claim("the model's " + name, fmt::format("{}{}{}", to_string(tensor.dtype()), to_string(tensor.shape()),
                                             tensor.requires_grad() ? "" : " without gradient"));
  });
  claim("whether a checkpoint was just loaded", has_resumed_ ? "yes" : "no");
  if (with_weights) {
    const tracing::Pause own_reads;
    for_each_member([&](const std::string& name, const Tensor& tensor) {
      claim(fmt::format("the weights of {} at step {}", name, step_), "the digest " + digest(tensor));
    });
  }
  const Generator::State generator = default_generator().get_state();
  claim("the default generator, which outside shards must draw alike on all ranks",
        fmt::format("the seed {} after {} draws", generator.key, generator.draws));
  return said;
}

void Replica::attempt(Statement& statement, const std::string& place, FunctionRef<void()> work) {
  std::exception_ptr failure;
  try {
    work();
  } catch (const std::exception& error) {
    if (group_.size() == 1) throw;
    failure = std::current_exception();
    statement.failure = fmt::format("{}: {}", place, failure_text(error));
  }
  try {
    group_.roll_call(statement, traffic_.patience);
  } catch (const Error&) {
    if (!failure) throw;
    std::rethrow_exception(failure);
  }
}

Tensor Replica::backward(const Members& members, FunctionRef<Tensor(std::int64_t)> loss_of,
                         FunctionRef<void(std::int64_t)> inspect_model) {
  refuse_within_shard("DataParallel.backward");
  SAMEBITS_CHECK(thread_modes().tracks_gradients(), "DataParallel.backward: expected grad mode to be on");
  const std::uint64_t sent_before = group_.bytes_sent();
  Statement said = statement(fmt::format("in step {}", step_), members, has_resumed_ || step_ % check_every_ == 0);
  const std::int64_t own_stream = stream().value_or(group_.streams().taken());
  said.claims.push_back({"the random stream, which seeding on only some ranks changes", std::to_string(own_stream)});
  weights_.begin_step();
  StepState state(members);
  std::optional<Reduction> reduction;
  TracedReduction traced;
  std::string place;
  attempt(said, place, [&] {
    const WithinShard within(group_.streams());
    const Range own = even_part(shards_, group_.size(), group_.rank());
    for (std::int64_t shard = own.first; shard < own.end; ++shard) {
      place = fmt::format("in shard {} of step {}", shard, step_);
      const TracedShard marked(shard);
      weights_.begin_shard();
      std::vector<Tensor> values =
          state.run_shard(shard, shard_generator(own_stream, step_, shard), {loss_of, inspect_model});
      traced.add(values);
      if (!reduction) reduction.emplace(state.quantities(), shards_);
      reduction->add(shard, std::move(values), weights_.weight(shard));
    }
    said.claims.push_back({"the loss's dtype", std::string(to_string(state.loss_type()))});
  });

  std::vector<Tensor> results;
  group_.in_lockstep([&] {
    results = reduction->finish(group_, traffic_);  // NOLINT(bugprone-unchecked-optional-access): a shard has run
    traced.end(results, shards_);
    state.commit(results);
  });
  ++step_;
  ticket_ = group_.streams().issue(own_stream);
  has_resumed_ = false;
  bytes_sent_ += group_.bytes_sent() - sent_before;
  return results.back();
}

Tensor Replica::part(const Tensor& batch, std::int64_t shard) {
  SAMEBITS_CHECK_AS(IndexError, shard >= 0 && shard < shards_,
                    "DataParallel.part: expected a shard from 0 to {}, got {}", shards_ - 1, shard);
  SAMEBITS_CHECK_AS(ValueError, batch.dim() > 0 && batch.size(0) >= shards_,
                    "DataParallel.part: expected at least one row for each of {} shards, got shape {}; a loader's "
                    "drop_last leaves out a short batch",
                    shards_, to_string(batch.shape()));
  if (is_within_shard) {
    weights_.note_within_shard(batch.size(0));
  } else if (thread_modes().tracks_gradients()) {  // otherwise it is for an evaluation
    weights_.note_ahead(batch.size(0));
  }
  const Range rows = even_part(batch.size(0), shards_, shard);
  return narrow(batch, 0, rows.first, rows.size());
}

void Replica::check(const Members& members) {
  refuse_within_shard("DataParallel.check");
  group_.roll_call(statement("checking the weights", members, true), traffic_.patience);
}

void Replica::write_once(const Members& members, FunctionRef<void()> write) {
  refuse_within_shard("save_checkpoint");
  Statement saving = statement("saving a checkpoint", members, true);
  if (group_.size() > 1) {
    const tracing::Pause own_reads;
    for (const auto& [name, parameter] : members.parameters) {
      const Tensor gradient = pending_gradient(parameter).value;
      saving.claims.push_back(
          {"the gradient of " + name, gradient.defined() ? "the digest " + digest(gradient) : "none"});
    }
  }
  group_.roll_call(saving, traffic_.patience);
  Statement said{"finishing a checkpoint"};
  attempt(said, "to save the checkpoint", [&] {
    if (group_.rank() == 0) write();
  });
}

void Replica::resume_at(std::int64_t step, std::optional<std::int64_t> stream) {
  ticket_ = group_.streams().issue(stream);
  step_ = step;
  has_resumed_ = true;
}

}  // namespace samebits::distributed::internal
