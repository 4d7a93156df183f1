// The comparison by value, on graphs that no recorder would write. A trace may come from anywhere.

#include <gtest/gtest.h>

#include <cstdlib>
#include <limits>
#include <random>

#include "samebits/trace/diff.h"
#include "samebits/trace/values/grid.h"
#include "trace/traces.h"

namespace samebits::testing {
namespace {

// Ops with the kinds and attributes that the comparison looks into, and with any shapes, operands and elements.
class RandomRun {
 public:
  // Two runs of one seed are the same but for the ops that `edits` changes.
  RandomRun(const std::string& path, unsigned seed, unsigned edits)
      : writer_(path, {.header = {}, .values = trace::KeptValues::All}) {
    std::mt19937 shared(seed), own(edits);
    for (int i = 0; i < 24; ++i) {
      random_.seed(shared() + (edits != 0 && own() % 4 == 0 ? own() : 0));
      add_random_op();
      if (shared() % 10 == 0) end_step();
    }
    writer_.output(values_.back(), {});
    writer_.finish({}, std::vector<trace::LabelledValue>{{"last", values_.back()}}, 0);
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  const trace::Value& recent() { return values_[values_.size() - 1 - below(std::min<std::size_t>(values_.size(), 6))]; }

  trace::Summary random_value() {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    constexpr float kNumbers[] = {0, 1, -1e9F, -kInfinity, std::numeric_limits<float>::quiet_NaN(), 2.5F, -0.5F, 3};
    trace::Array array{nullptr, trace::ElementType::Float32, Shape(below(2) == 0 ? 4 : below(5), 0), {}};
    for (std::int64_t& size : array.shape) size = static_cast<std::int64_t>(below(30) == 0 ? 0 : 1 + below(3));
    array.strides = contiguous_strides(array.shape);
    for (std::int64_t& stride : array.strides) stride *= sizeof(float);
    std::vector<float> elements(static_cast<std::size_t>(numel(array.shape)));
    const std::size_t variety = 1 + below(std::size(kNumbers));
    for (float& element : elements) element = kNumbers[below(variety)];
    array.data = reinterpret_cast<const std::byte*>(elements.data());
    return writer_.describe(array);
  }

  void add_random_op() {
    const char* kinds[] = {"layer_norm", "batch_norm",  "softmax", "nll_loss", "attention", "convolution", "addmm",
                           "mm",         "masked_fill", "add",     "mul",      "relu",      "mean",        "view"};
    const char* attributes[] = {"", "dim=-7", "dim=1, is_causal=True", "normalized_shape=[1, 2, 3, 4, 5], eps=nan",
                                "stride=[0, 2], padding=[3, 1e30], dilation=[2]"};
    trace::Op op;
    op.kind = kinds[below(std::size(kinds))];
    op.attributes = attributes[below(std::size(attributes))];
    op.phase = static_cast<trace::Phase>(below(3) == 0 ? below(3) : 0);
    op.site.line = 1 + below(5);
    op.operands.resize(values_.empty() ? 0 : below(6));
    for (trace::ValueId& id : op.operands) id = recent().id;
    op.role = op.operands.empty() ? trace::Role::Data : op.kind == "view" ? trace::Role::Move : trace::Role::Compute;
    op.outputs = {random_value()};
    values_.push_back({writer_.op(op), op.outputs[0]});
  }

  void end_step() {
    const std::vector<trace::LabelledValue> state{{"weight", recent()}, {"parameter 1", recent()}};
    writer_.end_step(state, {}, {{}, 0, {}, {{"weight", recent().summary.hash}}});
  }

  trace::Writer writer_;
  std::mt19937 random_;
  std::vector<trace::Value> values_;
};

TEST(TraceValues, ArbitraryGraphsAreComparedWithATolerance) {
  const TraceFile a("values a"), b("values b");
  const char* rounds = std::getenv("SAMEBITS_FUZZ_ROUNDS");
  const unsigned cases = 400U * static_cast<unsigned>(rounds == nullptr ? 1 : std::atoi(rounds));
  unsigned parted = 0;
  for (unsigned seed = 1; seed <= cases; ++seed) {
    std::filesystem::remove(a.path);  // truncating makes some file systems flush
    std::filesystem::remove(b.path);
    const RandomRun first(a.path, seed, 0), second(b.path, seed, seed);
    ASSERT_EQ(trace::diff_as_json(a.path, a.path, 1e-4).find(R"("verdict":"different")"), std::string::npos) << seed;
    parted += trace::diff_as_json(a.path, b.path, 1e-4).find("two implementations part") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(parted, cases / 10);
}

TEST(TraceValues, MasksOfZerosDiffer) {
  const trace::Grid a{{0, -trace::kFar, 0}, {3}}, b{{0, 0, -trace::kFar}, {3}};
  EXPECT_EQ(trace::distance_by_axes(a, b, 1e-4), trace::kFar);
  EXPECT_EQ(trace::distance_by_axes(a, a, 1e-4), 0);
}

TEST(TraceValues, AxesMayBeInAnyOrderButElementsMayNot) {
  const trace::Grid rows{{1, 2, 3, 4, 5, 6}, {2, 3}}, columns{{1, 4, 2, 5, 3, 6.003}, {3, 2}};
  const trace::Grid shuffled{{2, 1, 3, 4, 5, 6}, {2, 3}};
  EXPECT_NEAR(trace::distance_by_axes(rows, columns, 0.01), 0.003 / 6.003, 1e-12);
  EXPECT_EQ(trace::distance_by_axes(rows, columns, 1e-4), trace::kFar);
  EXPECT_EQ(trace::distance_by_axes(rows, shuffled, 0.01), trace::kFar);
  EXPECT_EQ(trace::distance_as_sets(rows, shuffled, 0.01), 0);
  EXPECT_EQ(trace::find_slice({{2, 5}, {2}}, 5, rows, 0).value_or(trace::Slice{-1}).index, 1);
  EXPECT_FALSE(trace::find_slice({{2, 6}, {2}}, 6, rows, 0));
}

}  // namespace
}  // namespace samebits::testing
