#include "cuda/kernels/fixture.h"

namespace samebits::testing {
namespace {

constexpr Op kReductions[] = {Op::Sum, Op::Prod, Op::Max, Op::Min, Op::ArgMax, Op::ArgMin};

class Reductions : public CudaTest {
 protected:
  void check_all(const NodePtr& x, const Shape& axes, const cuda::Tuning& tuning = {}) {
    std::vector<NodePtr> roots;
    for (const Op op : kReductions) {
      if (accepts(op, x->dtype)) roots.push_back(make(op, {x}, axes));
    }
    check(roots, tuning);
  }
};

TEST_F(Reductions, SumInTheContractsOrderAtEveryEdge) {
  for (const std::int64_t count : {0, 1, 2, 3, 16, 17, 32, 33, 256, 257, 4096, 4097, 12289}) {
    const std::int64_t outputs = count < 1000 ? 11 : 3;
    check({make(Op::Sum, {input({outputs, count})}, {1}), make(Op::Sum, {input({count, outputs})}, {0})});
  }
  check({make(Op::Sum, {graph::full({300, 1}, -0.0, DType::Float32)}, {1})});
}

TEST_F(Reductions, SumOverAnyAxes) {
  for (const Shape& axes : {Shape{0, 2}, Shape{1, 3}, Shape{0, 1, 3}, Shape{1, 2}, Shape{}}) {
    check({make(Op::Sum, {input({5, 7, 3, 11}, DType::Float64)}, axes)});
  }
  check({make(Op::Sum, {input({5, 7, 130}, DType::Float32, Layout::Transposed)}, {0, 1, 2})}, kWideIndices);
}

TEST_F(Reductions, TakeEveryTypeAndSpecialValues) {
  for (const DType dtype : {DType::Bool, DType::UInt8, DType::Int32, DType::Int64, DType::Float64}) {
    check_all(input({9, 37}, dtype, Layout::Contiguous, 0.02), {1});
  }
  for (const double share : {0.0, 0.03, 1.0}) {
    check_all(input({40, 9}, DType::Float32, Layout::Contiguous, share), {0});
    check_all(input({70, 3}, DType::Float32, Layout::Contiguous, share), {1});
  }
}

TEST_F(Reductions, FindTheFirstExtremeAcrossBlocks) {
  const auto tied = [](std::int64_t i) { return i % 9000 > 4200 && i % 1000 == 77 ? 5 : i % 3; };
  const NodePtr x = make_input<float>({2, 9000}, tied);
  check({make(Op::ArgMax, {x}, {1}), make(Op::Max, {x}, {1})});
}

TEST_F(Reductions, EndAProgramThatAlsoStores) {
  const NodePtr deviation = input({7, 300}) - input({7, 1});
  check({deviation, make(Op::Sum, {deviation * deviation}, {1})});
}

class Rows : public CudaTest {
 protected:
  static std::vector<NodePtr> every_op(const NodePtr& x, const NodePtr& gradient) {
    std::vector<NodePtr> roots{make(Op::Softmax, {x}), make(Op::LogSoftmax, {x}), make(Op::SoftmaxGrad, {gradient, x}),
                               make(Op::LogSoftmaxGrad, {gradient, x})};
    for (const std::int64_t centered : {0, 1}) {
      roots.push_back(make(Op::Normalize, {x, graph::constant(1e-5, x)}, {centered}));
      roots.push_back(make(Op::NormalizeGrad, {gradient, x, graph::constant(1e-5, x)}, {centered}));
    }
    return roots;
  }
};

TEST_F(Rows, EqualTheirDecompositions) {
  for (const std::int64_t length : {1, 31, 33, 130, 4096}) {
    const Shape shape{length < 1000 ? 9 : 1, length};
    check(every_op(input(shape), input(shape)));
  }
  for (const Layout layout : kLayouts) {
    const Shape shape{2, 5, layout == Layout::Flipped ? 2 : 37};
    const double share = layout == Layout::Flipped ? 0.9 : 0.02;
    check(every_op(input(shape, DType::Float32, layout, share), input(shape, DType::Float32, any_of(kLayouts), share)));
  }
  check(every_op(input({3, 70}, DType::Float64), input({3, 70}, DType::Float64)), kWideIndices);
  check({make(Op::Softmax, {input({2, 4097})})});
}

TEST_F(Rows, FuseALayerNormsWeightAndBias) {
  const NodePtr normalized = make(Op::Normalize, {input({9, 150}), graph::scalar(1e-5, DType::Float32)}, {1});
  const NodePtr result = normalized * input({150}) + input({150});
  EXPECT_EQ(launches_of({normalized, result}).launches.size(), 1);
  check({normalized, result});
}

}  // namespace
}  // namespace samebits::testing
