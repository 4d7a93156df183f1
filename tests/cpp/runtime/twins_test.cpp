// Random programs and their near twins, run on one warm plan cache, must always give the reference's bits.

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "runtime/fixture.h"
#include "samebits/ops/digest.h"
#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/random/random.h"
#include "samebits/ops/reduction/ordering.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/views.h"
#include "samebits/runtime/pending.h"
#include "samebits/runtime/shared_state.h"

namespace samebits::testing {
namespace {

using Random = std::mt19937_64;
using T = const Tensor&;

// Each takes two square matrices and an attribute of 0 or 1, and gives a square matrix.
using Operation = Tensor (*)(T, T, std::int64_t);
const std::vector<Operation> kOperations = {
    [](T a, T b, std::int64_t) { return a + b; },
    [](T a, T b, std::int64_t) { return a - b; },
    [](T a, T b, std::int64_t) { return a * b; },
    [](T a, T b, std::int64_t k) { return fma(a, b, 0.25 + static_cast<double>(k)); },
    [](T a, T b, std::int64_t k) { return where(gt(a, k), a, b); },
    [](T a, T, std::int64_t) { return tanh(a); },
    [](T a, T, std::int64_t) { return t(a); },
    [](T a, T b, std::int64_t) { return tanh(matmul(a, to(b, a.dtype()))); },
    [](T a, T b, std::int64_t k) { return b * mean(a, {k}, true); },
    [](T a, T b, std::int64_t k) { return b - amax(a * b, {k}); },
    [](T a, T, std::int64_t k) { return cumsum(a, k); },
    [](T a, T, std::int64_t k) { return softmax(a, k); },
    [](T a, T, std::int64_t k) { return flip(a, {k}); },
    [](T a, T, std::int64_t k) { return roll(a, {1 + k}, {0}); },
    [](T a, T, std::int64_t k) { return sort(a, 1, k == 1).values; },
    [](T a, T, std::int64_t) { return reshape(sin(flatten(a)), a.shape()); },
    [](T a, T, std::int64_t k) { return to(a, k == 0 ? DType::Float32 : DType::Float64); },
    [](T a, T, std::int64_t) { return clone(a); },
    [](T a, T b, std::int64_t) { return Tensor(add_(a, b)); },
    [](T a, T b, std::int64_t) { return Tensor(mul_(t(a), tanh(b))); },
    [](T a, T b, std::int64_t k) {
      copy_(select(a, 0, k), select(b, 1, 2));
      return a;
    },
    [](T a, T, std::int64_t k) { return dropout(a, 0.5, true, Generator(static_cast<std::uint64_t>(k))); },
};

struct Program {
  struct Input {
    DType dtype;
    std::size_t alias;  // an earlier input that this one is, or its own number
  };
  struct Statement {
    std::size_t operation, a, b;
    std::int64_t attribute;
  };
  std::int64_t side;
  std::vector<Input> inputs;
  std::vector<Statement> statements;
  std::vector<bool> kept;  // by value; the others are dropped before anything runs
};

Program random_program(Random& random) {
  Program program{random() % 8 == 0 ? 67 : 5, {}, {}, {}};
  for (std::size_t i = 0; i < 3; ++i) program.inputs.push_back({DType::Float32, i});
  for (std::size_t values = 3, end = 5 + random() % 16; values < end; ++values) {
    const std::size_t recent = values - 1 - random() % 3;
    program.statements.push_back(
        {random() % kOperations.size(), recent, random() % values, static_cast<std::int64_t>(random() % 2)});
  }
  for (std::size_t i = 0; i < 3 + program.statements.size(); ++i) program.kept.push_back(random() % 4 == 0);
  program.kept.back() = true;
  return program;
}

Program near_twin(Program program, int change, Random& random) {
  const std::size_t at = random() % program.statements.size();
  Program::Statement& statement = program.statements[at];
  if (change == 0) statement.b = (statement.b + 1 + random() % (at + 2)) % (at + 3);
  if (change == 1) std::swap(statement.a, statement.b);
  if (change == 2) statement.attribute ^= 1;
  if (change == 3) program.inputs[random() % 3].dtype = DType::Float64;
  if (change == 4) program.inputs[1 + random() % 2].alias = 0;
  if (change == 5) program.kept[random() % (program.kept.size() - 1)].flip();
  return program;
}

// In reference mode each statement runs by itself, so that the oracle does not rest on a graph's key.
std::string run(const Program& program, std::uint64_t seed, Mode mode) {
  set_mode(mode);
  const Generator generator(seed);
  std::vector<Tensor> values;
  for (const Program::Input& input : program.inputs) {
    values.push_back(input.alias < values.size() ? values[input.alias]
                                                 : rand({program.side, program.side}, input.dtype, generator) * 4 - 2);
  }
  sync();
  for (const Program::Statement& s : program.statements) {
    values.push_back(kOperations[s.operation](values[s.a], values[s.b], s.attribute));
    if (mode == Mode::Reference) sync();
  }
  std::vector<Tensor> kept;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (program.kept[i]) kept.push_back(values[i]);
  }
  values.clear();
  if (seed % 2 == 0) sync();  // otherwise the digest reads them one by one
  return digest(kept);
}

void check_twins(std::uint64_t first_seed, std::uint64_t count) {
  for (std::uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    Random random(seed);
    const Program program = random_program(random);
    ASSERT_EQ(run(program, seed, Mode::Lazy), run(program, seed, Mode::Reference)) << "seed " << seed;
    for (int change = 0; change < 6; ++change) {
      const Program twin = near_twin(program, change, random);
      ASSERT_EQ(run(twin, seed, Mode::Lazy), run(twin, seed, Mode::Reference))
          << "seed " << seed << ", change " << change;
    }
    const std::uint64_t compiles = metrics().compiles;
    ASSERT_EQ(run(program, seed + 2, Mode::Lazy), run(program, seed + 2, Mode::Reference)) << "seed " << seed;
    ASSERT_EQ(metrics().compiles, compiles) << "new values compiled a plan, with seed " << seed;
  }
}

using Twins = RuntimeTest;

TEST_F(Twins, NeverShareAPlanWrongly) { check_twins(0, 600 / kWorkDivisor); }

TEST_F(Twins, NeverShareAPlanWronglyWhenAllHashesCollide) {
  force_equal_hashes();
  check_twins(1000, 300 / kWorkDivisor);
  EXPECT_GT(metrics().cache_entries, 1000U / kWorkDivisor);
}

}  // namespace
}  // namespace samebits::testing
