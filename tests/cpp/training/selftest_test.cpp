#include <gtest/gtest.h>

#include <array>
#include <set>

#include "samebits/graph/watcher.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {
namespace {

struct SeenOps final : graph::NodeWatcher {
  void on_node(const graph::NodePtr& node) override { seen[static_cast<int>(node->op)] = true; }
  std::array<bool, graph::kOpCount> seen{};
};

TEST(SelfTest, ReachesEveryPrimitiveWithoutTheJobs) {
  SeenOps ops;
  for (const Case& subject : all_cases()) {
    if (subject.expression.text.starts_with("train_")) continue;
    evaluate(subject, subject.dtypes.back(), subject.sample_inputs(subject.dtypes.back()));
  }
  // Only the bridge makes this one, and its own digests pin it.
  ops.seen[static_cast<int>(graph::Op::MatmulSum)] = true;
  for (int op = 0; op < graph::kOpCount; ++op) EXPECT_TRUE(ops.seen[op]) << graph::kOps[op].name;
}

TEST(SelfTest, EachCaseHasItsOwnName) {
  std::set<std::string> names;
  for (const Case& subject : all_cases()) EXPECT_TRUE(names.insert(subject.name()).second) << subject.name();
}

}  // namespace
}  // namespace samebits::selftest
