// What a step does besides adding, and what happens when ranks disagree or fail.

#include <gtest/gtest.h>

#include <array>
#include <set>

#include "distributed/ranks.h"

namespace samebits::testing {
namespace {

void expect_all_to_say(const std::vector<RankOutcome>& outcomes, const std::string& words) {
  for (const RankOutcome& outcome : outcomes) {
    EXPECT_NE(outcome.error.find(words), std::string::npos) << "'" << outcome.error << "' lacks '" << words << "'";
  }
}

Members one_weight(const Shape& shape = {3}) { return {{{"weight", parameter(shape)}}, {{"mean", zeros({2})}}}; }

Tensor plain_step(Replica& replica, const Members& model) {
  return replica.backward(model, [&](std::int64_t shard) { return sum(model.parameters[0].second * shard); });
}

TEST(Step, TrainsTiedAndFrozenLayersAlikeOnAnyRanks) {
  std::set<std::string> digests;
  for (const int ranks : {1, 2, 3, 5}) {
    const auto outcomes = on_ranks(ranks, [&](Group& group) {
      const auto tied = std::make_shared<nn::Linear>(6, 6);
      const auto frozen = std::make_shared<nn::Linear>(6, 6);
      frozen->requires_grad_(false);
      nn::Sequential net{tied, nn::BatchNorm1d(6), nn::Dropout(0.3), frozen, nn::ReLU(), tied};
      const Members model{net.named_parameters(), net.named_buffers()};
      const std::string untrained = digest(net);
      optim::AdamW optimizer(net.parameters(), {.lr = 0.1});
      Replica replica(group, model, 5, {.check_every = 1});
      for (int step = 0; step < 3; ++step) {
        const Tensor batch = randn({22, 6});
        optimizer.zero_grad();
        replica.backward(model, [&](std::int64_t shard) { return mean(square(net(replica.part(batch, shard)))); });
        nn::utils::clip_grad_norm_(net.parameters(), 0.5);
        optimizer.step();
      }
      EXPECT_FALSE(frozen->weight.grad().defined());
      EXPECT_EQ(model.buffers.back().second.item().to_int(), 3);
      EXPECT_NE(digest(net), untrained);
      digests.insert(digest(net));
    });
    for (const RankOutcome& outcome : outcomes) EXPECT_EQ(outcome.error, "");
  }
  EXPECT_EQ(digests.size(), 1U);
}

TEST(Step, NamesTheRankThatDisagrees) {
  const auto start = [](auto change) {
    return on_ranks(4, [&](Group& group) {
      Members model = one_weight();
      std::int64_t shards = 8;
      if (group.rank() == 2) change(model, shards);
      const Replica replica(group, model, shards, {});
    });
  };
  expect_all_to_say(start([](Members&, std::int64_t& shards) { shards = 6; }),
                    "rank 2 disagrees on the number of shards: it has 6, and rank 0 has 8");
  expect_all_to_say(start([](Members& model, std::int64_t&) { model.buffers.clear(); }),
                    "rank 2 disagrees on the model: it has 1 parameters and 0 buffers");
  expect_all_to_say(start([](Members& model, std::int64_t&) { model = one_weight({4}); }),
                    "rank 2 disagrees on the model's weight: it has float32[4], and rank 0 has float32[3]");
  expect_all_to_say(start([](Members& model, std::int64_t&) { model.buffers[0].second = -zeros({2}); }),
                    "rank 2 disagrees on the weights of mean");
  expect_all_to_say(start([](Members&, std::int64_t&) { rand({1}); }), "rank 2 disagrees on the default generator");
}

// A roll call's two messages are the same in every version.
TEST(Step, NamesTheRankOfAnotherVersion) {
  const auto outcomes = on_ranks(3, [](Group& group) {
    if (group.rank() != 1) return static_cast<void>(Replica(group, one_weight(), 8, {}));
    const std::string text = std::string(1, '\0') + "9.0" + '\0' + "dancing" + '\0';
    const std::array<std::uint32_t, 6> answer{1, 2, 3, 4, static_cast<std::uint32_t>(text.size()), 0};
    Exchange both{distributed::internal::Channel::RollCall};
    for (const int peer : {0, 2}) {
      both.sends.push_back({peer, std::as_bytes(std::span(answer))});
      both.sends.push_back({peer, std::as_bytes(std::span(text))});
    }
    group.exchange(both, Seconds(1));
  });
  expect_all_to_say({outcomes[0], outcomes[2]}, "rank 1 disagrees on samebits' version: it has 9.0");
}

TEST(Step, CatchesTheReplicaThatDriftsEvenIfItIsTheFirst) {
  expect_all_to_say(on_ranks(3,
                             [](Group& group) {
                               const Members model = one_weight();
                               Replica replica(group, model, 3, {.check_every = 4});
                               for (int step = 0; step < 9; ++step) {
                                 plain_step(replica, model);
                                 if (step == 1 && group.rank() == 0) add_(model.parameters[0].second.detach(), 0x1p-23);
                               }
                             }),
                    "rank 0 disagrees on the weights of weight at step 4");
}

TEST(Step, AFailedShardFailsEveryRankAndChangesNothing) {
  const auto outcomes = on_ranks(3, [](Group& group) {
    const Members model = one_weight();
    const Tensor &weight = model.parameters[0].second, &buffer = model.buffers[0].second;
    Replica replica(group, model, 6, {});
    plain_step(replica, model);
    try {
      replica.backward(model, [&](std::int64_t shard) {
        add_(buffer, rand({2}));
        if (shard == 3) throw std::runtime_error("no data");
        return sum(weight);
      });
      ADD_FAILURE();
    } catch (const std::runtime_error& error) {
      EXPECT_STREQ(error.what(),
                   group.rank() == 1 ? "no data" : "distributed: rank 1 failed in shard 3 of step 1: no data");
    }
    EXPECT_EQ(replica.step(), 1);
    EXPECT_EQ(default_generator().get_state(), Generator::State());
    EXPECT_EQ(buffer.to_vector<float>(), std::vector<float>(2, 0));
    const Tensor earlier = weight.grad();
    EXPECT_EQ(plain_step(replica, model).item().to_double(), 7.5);
    EXPECT_EQ(earlier.to_vector<float>(), std::vector<float>(3, 2.5 + 2.5));
  });
  for (const RankOutcome& outcome : outcomes) EXPECT_EQ(outcome.error, "");
}

struct GrowingNet : nn::Module {
  using Module::register_buffer;
  using Module::register_module;
  using Module::register_parameter;

  Tensor weight = register_parameter("weight", ones({2}));
};

std::string refusal_of(GrowingNet& net, const std::function<void()>& change) {
  try {
    distributed::DataParallel(net, 2).backward([&](std::int64_t shard) {
      if (shard == 1) change();
      return sum(net.weight);
    });
  } catch (const Error& error) {
    EXPECT_FALSE(net.weight.grad().defined());
    return error.what();
  }
  return "nothing was refused";
}

TEST(Step, AShardMayNotChangeTheModel) {
  GrowingNet net;
  const auto shared = std::make_shared<nn::Dropout>(0.5);
  net.register_module("shared", shared);
  GrowingNet& block = net.register_module("block", GrowingNet());
  block.register_module("shared", shared);
  shared->eval();
  const auto expect_refusal = [&](const std::string& words, const std::function<void()>& change) {
    expect_all_to_say({{refusal_of(net, change)}}, "shard 1 " + words);
    EXPECT_TRUE(net.training() && block.training() && !shared->training() && net.weight.requires_grad());
  };
  expect_refusal("changed the training mode of the model", [&] { net.eval(); });
  expect_refusal("changed the training mode of block", [&] { block.eval(); });
  expect_refusal("changed requires_grad of weight", [&] { net.requires_grad_(false); });
  expect_refusal("added", [&] { block.register_parameter("bias", ones({2})); });
  expect_refusal("added", [&] { block.register_buffer("count", ones({2})); });
  expect_refusal("added", [&] { block.register_module("rectifier", nn::ReLU()); });
}

TEST(Step, MeetsARankThatLeavesOrFallsSilent) {
  const auto with_absent_rank = [](bool says_goodbye) {
    return on_ranks(2, [&](Group& group) {
      const Members model = one_weight();
      if (group.rank() == 0) {
        Replica replica(group, model, 2, {.timeout = says_goodbye ? 600 : 0.01});
        plain_step(replica, model);
      } else if (says_goodbye) {
        const Replica replica(group, model, 2, {});
        throw Error(group.leave(Seconds(600)).value_or("all is well"));
      }
    });
  };
  expect_all_to_say(with_absent_rank(true), "rank 1 is ending while rank 0 is in step 0");
  EXPECT_EQ(with_absent_rank(false)[0].error, "distributed: rank 0 has waited 0.01 s for rank 1");
}

TEST(Step, RefusesMoreRanksThanShards) {
  expect_all_to_say(on_ranks(3, [](Group& group) { const Replica replica(group, one_weight(), 2, {}); }),
                    "got 3 ranks for 2");
}

TEST(Checkpoint, IsWrittenByRankZeroBeforeAnyRankGoesOn) {
  int writes = 0;
  const auto outcomes = on_ranks(3, [&](Group& group) {
    const Members model = one_weight();
    Replica replica(group, model, 3, {});
    replica.write_once(model, [&] { writes += 1 + 10 * group.rank(); });
    EXPECT_EQ(writes, 1);
    replica.write_once(model, [] { throw Error("the disk is full"); });
  });
  EXPECT_EQ(outcomes[0].error, "the disk is full");
  expect_all_to_say({outcomes[1], outcomes[2]}, "rank 0 failed to save the checkpoint: the disk is full");
}

}  // namespace
}  // namespace samebits::testing
