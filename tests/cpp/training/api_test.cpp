// The methods and functions that follow from the op table, and printing.

#include <gtest/gtest.h>

#include <sstream>

#include "samebits/samebits.h"

namespace samebits {
namespace {

std::string printed(const Tensor& x) {
  std::ostringstream stream;
  stream << x;
  return stream.str();
}

Tensor grid() { return arange(0, 6, 1, DType::Float32).view({2, 3}); }

TEST(Api, MethodsTakeANumberOrAListOfDimensions) {
  EXPECT_EQ(grid().sum(1).to_vector<float>(), (std::vector<float>{3, 12}));
  EXPECT_EQ(grid().sum(0).to_vector<float>(), (std::vector<float>{3, 5, 7}));
  EXPECT_EQ(grid().sum({0, 1}, true).shape(), (Shape{1, 1}));
  EXPECT_EQ(grid().sum().item<int>(), 15);
  EXPECT_EQ(grid().max(1).indices.to_vector<std::int64_t>(), (std::vector<std::int64_t>{2, 2}));
  EXPECT_EQ(grid().clamp(4, {}).min().item<double>(), 4);
  EXPECT_TRUE(grid().t().equal(grid().permute({1, 0})));
  EXPECT_THROW(grid().sum(2), IndexError);
}

TEST(Api, InPlaceMethodsWriteThroughViews) {
  const Tensor x = grid();
  x.select(0, 1).cumprod_(0).add_(1, 2);
  EXPECT_EQ(x.to_vector<float>(), (std::vector<float>{0, 1, 2, 5, 14, 62}));
  EXPECT_THROW(x.to(DType::Int64).sqrt_(), Error);
}

TEST(Api, BackwardFillsGradients) {
  const Tensor x = grid().requires_grad_();
  const Tensor loss = nn::functional::hardshrink(x, 1.5).square().sum();
  loss.backward({}, true);
  loss.backward();
  EXPECT_EQ(x.grad().to_vector<float>(), (std::vector<float>{0, 0, 8, 12, 16, 20}));
  EXPECT_THROW(loss.backward(), Error);
}

TEST(Api, TensorsPrintAsInPyTorch) {
  EXPECT_EQ(printed(grid()), "tensor([[0., 1., 2.],\n        [3., 4., 5.]])");
  EXPECT_EQ(printed((grid().select(0, 0) / 4).requires_grad_()),
            "tensor([0.0000, 0.2500, 0.5000], requires_grad=true)");
  EXPECT_EQ(printed(arange(0, 2000)), "tensor([   0,    1,    2,  ..., 1997, 1998, 1999], dtype=int64)");
  EXPECT_EQ(printed(Tensor()), "tensor(undefined)");
}

}  // namespace
}  // namespace samebits
