// The tree, the buckets and the traffic, against the definition written as plain loops.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <optional>
#include <random>

#include "distributed/ranks.h"
#include "samebits/core/convert.h"

namespace samebits::testing {
namespace {

template <class T>
using Given = std::optional<std::vector<T>>;

// The sum of the shards from `first` on.
template <class T>
Given<T> tree_sum(const std::vector<Given<T>>& shards, std::size_t first, std::size_t count) {
  if (count == 1) return shards[first];
  std::size_t half = 1;
  while (2 * half < count) half *= 2;
  Given<T> left = tree_sum(shards, first, half), right = tree_sum(shards, first + half, count - half);
  if (!left || !right) return left ? left : right;
  for (std::size_t i = 0; i < left->size(); ++i) (*left)[i] += (*right)[i];
  return left;
}

// Values of many magnitudes that T holds exactly, so that any other order of additions shows. The first is -0.
template <class T>
std::vector<T> noise(std::size_t count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<T> values;
  for (std::size_t i = 0; i < count; ++i) {
    const double fraction = static_cast<double>(random() >> 11) / 0x1p53 - 0.5;
    values.push_back(convert<T>(i == 0 ? -0.0 : std::ldexp(fraction, static_cast<int>(random() % 12))));
  }
  return values;
}

// A tensor, the shards that give a value for it, and what they should come to.
class Case {
 public:
  using Gives = std::function<bool(std::int64_t shard)>;

  Case(DType dtype, std::int64_t count, Gives given_by, std::uint64_t seed)
      : gives(std::move(given_by)), dtype_(dtype), count_(count), seed_(seed) {}

  // Shard -1 stands for the value before the step.
  Tensor value(std::int64_t shard) const {
    return visit_floats([&]<class T>(T) { return tensor(noise<T>(count_, seed_ + shard)); });
  }

  // Undefined if no shard gives a value.
  Tensor mean(std::int64_t shards, bool keeps_value) const {
    return visit_floats([&]<class T>(T) {
      using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;
      std::vector<Given<Wide>> all(shards);
      bool is_given = false;
      for (std::int64_t shard = 0; shard < shards; ++shard) {
        is_given = is_given || gives(shard);
        if (!gives(shard) && !keeps_value) continue;
        std::vector<Wide> wide;
        for (const T x : noise<T>(count_, seed_ + (gives(shard) ? shard : -1))) wide.push_back(convert<Wide>(x));
        all[shard] = wide;
      }
      if (!is_given) return Tensor();
      std::vector<T> means;
      for (const Wide sum : tree_sum(all, 0, all.size()).value_or(std::vector<Wide>())) {
        means.push_back(convert<T>(sum / static_cast<Wide>(shards)));
      }
      return tensor(means);
    });
  }

  Gives gives;

 private:
  template <class Visit>
  Tensor visit_floats(Visit visit) const {
    if (dtype_ == DType::Float16) return visit(Float16{});
    if (dtype_ == DType::BFloat16) return visit(BFloat16{});
    return dtype_ == DType::Float64 ? visit(double{}) : visit(float{});
  }

  DType dtype_;
  std::int64_t count_;
  std::uint64_t seed_;
};

std::string bits_of(const Tensor& tensor) { return tensor.defined() ? digest(tensor) : "none"; }

void expect_the_definition(std::int64_t shards, int ranks, std::size_t slice_bytes) {
  const auto all = [](std::int64_t) { return true; };
  const auto none = [](std::int64_t) { return false; };
  const auto some = [](std::int64_t shard) { return shard % 3 == 1; };
  const auto last = [=](std::int64_t shard) { return shard == shards - 1; };
  const std::vector<Case> gradients{{DType::Float32, 101, all, 100}, {DType::Float32, 0, all, 200},
                                    {DType::Float32, 7, some, 300},  {DType::Float64, 33, all, 400},
                                    {DType::Float16, 19, all, 500},  {DType::BFloat16, 18, some, 600},
                                    {DType::Float32, 5, none, 700},  {DType::Float32, 3, last, 800}};
  const std::vector<Case> buffers{{DType::Float32, 21, all, 900},
                                  {DType::Float32, 9, last, 1000},
                                  {DType::Float16, 9, some, 1100},
                                  {DType::Float32, 40, none, 1200}};
  const Case losses(DType::Float64, 2, all, 1300);

  std::vector<std::string> expected;
  expected.reserve(gradients.size() + buffers.size());
  for (const Case& gradient : gradients) expected.push_back(bits_of(gradient.mean(shards, false)));
  for (const Case& buffer : buffers) {
    const Tensor mean = buffer.mean(shards, true);
    expected.push_back(bits_of(mean.defined() ? mean : buffer.value(-1)));
  }
  expected.push_back(std::to_string(shards > 1 ? 11 : 10));  // shard 1 is the first to count
  expected.push_back(bits_of(select(losses.mean(shards, false), 0, 1)));

  const auto outcomes = on_ranks(ranks, [&](Group& group) {
    Members model;
    for (const Case& gradient : gradients) model.parameters.emplace_back("p", gradient.value(-1).requires_grad_());
    for (const Case& buffer : buffers) model.buffers.emplace_back("b", buffer.value(-1));
    const Tensor counter = model.buffers.emplace_back("counter", full({}, 10)).second;
    Replica replica(group, model, shards, {}, slice_bytes);
    const Tensor loss = replica.backward(model, [&](std::int64_t shard) {
      for (std::size_t i = 0; i < gradients.size(); ++i) {
        if (gradients[i].gives(shard)) model.parameters[i].second.set_grad(gradients[i].value(shard));
      }
      for (std::size_t i = 0; i < buffers.size(); ++i) {
        EXPECT_EQ(bits_of(model.buffers[i].second), bits_of(buffers[i].value(-1)));
        if (buffers[i].gives(shard)) copy_(model.buffers[i].second, buffers[i].value(shard));
      }
      if (shard > 0) add_(counter, shard);
      return select(losses.value(shard), 0, 1);
    });
    std::vector<std::string> found;
    for (const auto& entry : model.parameters) found.push_back(bits_of(entry.second.grad()));
    for (std::size_t i = 0; i < buffers.size(); ++i) found.push_back(bits_of(model.buffers[i].second));
    found.push_back(std::to_string(counter.item().to_int()));
    found.push_back(bits_of(loss));
    EXPECT_EQ(found, expected) << "rank " << group.rank() << " of " << ranks << ", " << shards << " shards";
  });
  for (const RankOutcome& outcome : outcomes) EXPECT_EQ(outcome.error, "");
}

TEST(Reduction, IsTheDefinitionOnEveryRankCount) {
  for (int shards = 1; shards <= 13; ++shards) {
    for (int ranks = 1; ranks <= shards; ++ranks) expect_the_definition(shards, ranks, /*slice_bytes=*/40);
  }
  for (const int ranks : {1, 3, 7, 16}) expect_the_definition(37, ranks, /*slice_bytes=*/40);
}

// In slices of 320 bytes the arrays of under ten floats travel as one, and in those of 4096 all do.
TEST(Reduction, IsTheDefinitionWhereSmallArraysAreJoined) {
  for (const std::size_t slice_bytes : {320, 4096}) {
    for (int ranks = 2; ranks <= 7; ++ranks) expect_the_definition(7, ranks, slice_bytes);
  }
}

TEST(Reduction, TheOracleTellsTheTreeFromALoop) {
  std::vector<Given<float>> shards(6, std::vector{1.0F});
  shards[0] = std::vector{0x1p24F};
  // ((2^24 + 1) + (1 + 1)) + (1 + 1), where a loop would stay at 2^24.
  EXPECT_EQ(tree_sum(shards, 0, 6), std::vector{0x1p24F + 4});
}

constexpr std::int64_t kElements = 1 << 16;
constexpr double kModelBytes = 4 * kElements;

// The most that a rank sends in a step, in models.
double traffic(std::int64_t shards, int ranks) {
  double most = 0;
  std::vector<std::uint64_t> counted(ranks);
  const auto outcomes = on_ranks(ranks, [&](Group& group) {
    const Members model{{{"trained", parameter({kElements})}, {"frozen", ones({kElements})}},
                        {{"mask", ones({kElements})}}};
    Replica replica(group, model, shards, {}, /*slice_bytes=*/4096);
    const std::uint64_t before = group.bytes_sent();
    replica.backward(model, [&](std::int64_t) {
      return sum(model.parameters[0].second * model.parameters[1].second * model.buffers[0].second);
    });
    counted[group.rank()] = before + replica.bytes_sent();
    most = std::max(most, static_cast<double>(replica.bytes_sent()) / kModelBytes);
  });
  for (int rank = 0; rank < ranks; ++rank) EXPECT_EQ(outcomes[rank].bytes_on_the_wire, counted[rank]);
  return most;
}

TEST(Traffic, IsTwiceTheTrainedWeightsForPowersOfTwo) {
  EXPECT_EQ(traffic(8, 1), 0);
  for (const int ranks : {2, 4, 16}) {
    for (const int shards : {ranks, 32}) EXPECT_NEAR(traffic(shards, ranks), 2.0 * (ranks - 1) / ranks, 0.005);
  }
}

TEST(Traffic, GrowsWithTheNodesThatARankHolds) {
  EXPECT_NEAR(traffic(6, 3), 2 * 2.0 / 3, 0.005);
  EXPECT_NEAR(traffic(8, 3), 3 * 2.0 / 3, 0.005);  // shards 0 to 2 are two nodes
}

TEST(Traffic, SmallArraysShareTheirMessages) {
  const auto messages = [](int arrays) {
    return on_ranks(2,
                    [&](Group& group) {
                      Members model;
                      for (int i = 0; i < arrays; ++i) model.parameters.emplace_back("bias", parameter({16}));
                      Replica(group, model, 2, {}).backward(model, [&](std::int64_t) {
                        for (const auto& entry : model.parameters) entry.second.set_grad(ones({16}));
                        return zeros({});
                      });
                    })[0]
        .messages;
  };
  EXPECT_GT(messages(1), 2U);  // more than the roll calls
  EXPECT_EQ(messages(100), messages(1));
}

// In models, beyond what is live before the step.
double peak_memory(std::int64_t shards) {
  double peak = 0;
  on_ranks(1, [&](Group& group) {
    const Members model{{{"weight", parameter({kElements})}}, {}};
    Replica replica(group, model, shards, {});
    samebits::sync();
    reset_metrics();
    const auto before = static_cast<double>(metrics().live_bytes);
    replica.backward(model, [&](std::int64_t shard) {
      return sum(tanh(model.parameters[0].second * tensor(std::vector<float>(kElements, static_cast<float>(shard)))));
    });
    samebits::sync();
    peak = (static_cast<double>(metrics().peak_bytes) - before) / kModelBytes;
  });
  return peak;
}

TEST(Memory, GrowsWithTheLogarithmOfTheShards) {
  const double few = peak_memory(4);
  EXPECT_GE(few, 2);
  EXPECT_LE(peak_memory(128), few + 5.1);
}

}  // namespace
}  // namespace samebits::testing
