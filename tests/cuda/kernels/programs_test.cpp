#include <algorithm>

#include "cuda/kernels/fixture.h"
#include "samebits/backend/cuda/kernels/constants.h"

namespace samebits::testing {
namespace {

class Programs : public CudaTest {
 protected:
  // The values at which instruction sets disagree, against each other: down the rows, or with `across` along them.
  static NodePtr edge_values(DType dtype, bool across) {
    return visit_dtype(dtype, [&]<class T>(T) {
      using Limits = std::numeric_limits<T>;
      std::vector<T> values{Limits::lowest(), Limits::max(), Limits::min()};
      for (const int small : {0, 1, -1, 2, -3, 7, 8, 31, 32, 63, 64, 255}) values.push_back(static_cast<T>(small));
      if constexpr (std::is_floating_point_v<T>) {
        for (const T magnitude : {T{0}, T{0.5}, T{2.5}, T{0.3F}, T{65520}, T{0x1p31}, T{0x1p63}, T{0x1.8p-24},
                                  Limits::denorm_min(), Limits::infinity(), Limits::quiet_NaN()}) {
          values.insert(values.end(), {magnitude, -magnitude});
        }
      }
      const std::int64_t count = std::ssize(values);
      return make_input<T>({count, count}, [&](std::int64_t i) -> T { return values[across ? i % count : i / count]; });
    });
  }
};

TEST_F(Programs, ComputeEveryOpOnEdgeValues) {
  for (const DType dtype : kAllTypes) {
    const NodePtr a = edge_values(dtype, false);
    const NodePtr b = edge_values(dtype, true);
    // Ops that share an operand which is computed are fused, so this takes a kernel or two and not fifty.
    const NodePtr first = make(Op::Cast, dtype, a->shape, {a});
    std::vector<NodePtr> roots;
    for (int number = 0; number < graph::kOpCount; ++number) {
      const auto op = static_cast<Op>(number);
      if (info(op).kind != graph::Kind::Elementwise || !accepts(op, dtype) || op == Op::Cast) continue;
      std::vector<NodePtr> operands{op == Op::Where ? make(Op::Less, {first, b}) : first, b, a};
      operands.resize(static_cast<std::size_t>(info(op).arity));
      roots.push_back(make(op, operands));
    }
    for (const DType other : kAllTypes) roots.push_back(make(Op::Cast, other, a->shape, {first}));
    for (const DType half : {DType::Float16, DType::BFloat16}) {
      roots.push_back(graph::cast(graph::cast(first, half), DType::Float32));
    }
    check(roots);
  }
}

TEST_F(Programs, ReadEveryLayout) {
  for (const Shape& shape : {Shape{}, Shape{1025}, Shape{37, 70}, Shape{2, 3, 2, 3, 2, 3, 5}}) {
    for (const Layout layout : kLayouts) check({input(shape, DType::Float32, layout, 0.1) * input(shape)});
  }
  check({input({5, 7, 33}, DType::UInt8, Layout::Transposed) * input({33}, DType::UInt8)}, kWideIndices);
}

TEST_F(Programs, NumberAndDrawTheirElements) {
  const Shape shape{3, 401};
  const NodePtr narrow = graph::cast(graph::random_bits(shape, DType::Int32, 0x123456789abcdef, 7), DType::Int64);
  const NodePtr mixed = narrow * graph::iota(shape) + graph::random_bits(shape, DType::Int64, 5, 0xfedcba9876543210);
  check({mixed});
  check({mixed}, kWideIndices);
}

TEST_F(Programs, ComputeOnePhiloxBlockForFourWords) {
  const NodePtr bits = graph::random_bits({8, 4096}, DType::Int32, 3, 4);
  const NodePtr heavy = make(Op::Sin, {make(Op::Tanh, {make(Op::Exp, {graph::cast(bits, DType::Float32)})})});
  const NodePtr product = make(Op::Matmul, {input({8, 2}), input({2, 4096})});
  for (const NodePtr& root : {bits, heavy * heavy, make(Op::Sum, {bits}, {1}), product * heavy}) {
    const cuda::Launches work = launches_of({root});
    const auto draws = [](const cuda::Source& source) { return source.find("RandomBits<") != std::string::npos; };
    EXPECT_EQ(std::count_if(work.sources.begin(), work.sources.end(), draws), 1);
    EXPECT_TRUE(draws(work.sources[work.launches[0].source]));
    EXPECT_EQ(work.launches[0].blocks * cuda::kBlockThreads, 8 * 4096 / 4);
  }
}

TEST_F(Programs, DrawAheadOfEpiloguesAndReductions) {
  const Shape shape{7, 151};
  const auto bits = [&](std::uint64_t draw) { return graph::random_bits(shape, DType::Int32, 9, draw); };
  const NodePtr kept = make(Op::Less, {bits(1), graph::scalar(12345, DType::Int32)});
  const NodePtr product = make(Op::Matmul, {input({7, 5}), input({5, 151})});
  check({kept, graph::where(kept, product, graph::constant(0, product)) + input(shape)});
  const NodePtr noise = graph::cast(bits(2), DType::Int64) + graph::iota(shape);
  check({noise, make(Op::Sum, {noise * input(shape, DType::Int64)}, {0}), make(Op::Max, {bits(3)}, {1})});
}

TEST_F(Programs, StoreHalvesAndTakeThemAsScalars) {
  NodePtr x = graph::permute(graph::cast(input({9, 11}), DType::Float16), {1, 0});
  x = graph::where(input({11, 9}, DType::Bool), x, graph::scalar(0.1, DType::Float16));
  x = graph::cast(make(Op::Concat, {x, x}, {1}), DType::Float32);
  check({x});
}

TEST_F(Programs, UpdateInputsInPlace) {
  std::vector<NodePtr> roots;
  {
    const NodePtr gradient = input({1500});
    const NodePtr mean = input({1500}) * graph::constant(0.9, gradient) + gradient;
    const NodePtr square = input({1500}) + gradient * gradient * graph::constant(99, gradient);
    roots = {mean, square, input({1500}) - mean / make(Op::Sqrt, {square})};
  }
  check(roots);
}

TEST_F(Programs, TakeParametersBeyondTheLimitOfALaunch) {
  const Shape shape(9, 2);
  NodePtr total = input(shape);
  for (int i = 0; i < 20; ++i) total = total - input(shape, DType::Float32, Layout::Transposed);
  EXPECT_TRUE(launches_of({total}).launches.at(0).is_indirect);
  check({total});
}

TEST_F(Programs, CutALongChainIntoRepeatsOfOneKernel) {
  NodePtr x = input({40});
  for (int i = 0; i < 1000; ++i) x = x + graph::constant(0.37 * i, x);
  const cuda::Launches launches = launches_of({x});
  EXPECT_EQ(launches.launches.size(), 11);
  EXPECT_EQ(launches.sources.size(), 2);
  check({x});
}

TEST_F(Programs, KeepSizesStridesAndScalarsOutOfTheirSource) {
  const auto source_for = [&](const Shape& shape, Layout layout, double factor) {
    return launches_of({input(shape, DType::Float32, layout) * graph::scalar(factor, DType::Float32)}).sources;
  };
  EXPECT_EQ(source_for({3, 5}, Layout::Transposed, 2), source_for({700, 31}, Layout::Sliced, 0.1));
}

TEST_F(Programs, UseWideIndicesForMoreThanABillionElements) {
  const auto is_wide = [&](std::int64_t rows) {
    const NodePtr sum = make(Op::Sum, {graph::broadcast_to(input({1024}), {rows, 1024})}, {0, 1});
    return launches_of({sum}).sources.at(0).starts_with("#define SAMEBITS_INDEX std::int64_t");
  };
  EXPECT_FALSE(is_wide((1 << 20) - 1));
  EXPECT_TRUE(is_wide(1 << 20));
  EXPECT_TRUE(is_wide(1 << 23));
}

TEST_F(Programs, GiveEmptyResults) { check({input({0, 3}) + input({3}), input({2}) + input({2})}); }

class Runs : public CudaTest {
 protected:
  // Three steps, of which the second overwrites the input.
  void SetUp() override {
    std::vector<NodePtr> roots{input({100})};
    roots[0] = roots[0] / make(Op::Sum, {roots[0]}, {0});
    roots.push_back(make(Op::Cumsum, {roots[0]}, {0}));
    capture = graph::capture(roots);
    executable = cuda::make_executable(graph_of(capture));
    arguments = arguments_of(capture);
    host = arguments.at(0).buffer;
    expected = run_capture(capture, reference::backend(), 1);
  }

  static bool holds(const BufferPtr& gpu, const BufferPtr& values) {
    return std::memcmp(cuda::download(*gpu)->data(), values->data(), values->size()) == 0;
  }

  graph::Capture capture;
  std::unique_ptr<backend::Executable> executable;
  std::vector<backend::Argument> arguments;
  BufferPtr host;
  std::vector<BufferPtr> expected;
};

TEST_F(Runs, CanBeInterruptedOnlyUntilAnInputIsOverwritten) {
  ASSERT_EQ(executable->kernel_count(), 3);
  const BufferPtr x = arguments[0].buffer = cuda::upload(*host);
  const std::size_t allocated = cuda::allocated_bytes();
  for (const int patience : {0, 1, 2}) {
    int polls = 0;
    const bool finished = executable->run(arguments, {1, [&] { return polls++ == patience; }}).has_value();
    EXPECT_EQ(finished, patience == 2);
    EXPECT_TRUE(holds(x, finished ? expected[0] : host));
    EXPECT_EQ(cuda::allocated_bytes(), allocated);
  }
}

TEST_F(Runs, OverwriteOnlyACopyOfAHostInputAndReportTimes) {
  const BufferPtr before = cuda::upload(*host);
  std::vector<std::chrono::steady_clock::time_point> times(4);
  const auto start = std::chrono::steady_clock::now();
  const auto outputs = executable->run(arguments, {1, [] { return false; }, times.data()}).value_or(expected);
  EXPECT_TRUE(holds(outputs[0], expected[0]));
  EXPECT_TRUE(holds(before, host));
  EXPECT_TRUE(start <= times[0] && std::is_sorted(times.begin(), times.end()));
}

}  // namespace
}  // namespace samebits::testing
