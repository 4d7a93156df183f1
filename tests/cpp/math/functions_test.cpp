#include "samebits/math/functions.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "math/accuracy.h"

namespace samebits::test {
namespace {

void expect_within_bound(const Function& function, const WorstCase& worst) {
  EXPECT_LE(worst.error, function.ulp_bound)
      << function.name() << " at " << std::hexfloat << worst.x << ", " << worst.y;
}

template <class T>
class ElementaryFunctions : public ::testing::Test {};
using Widths = ::testing::Types<float, double>;
TYPED_TEST_SUITE(ElementaryFunctions, Widths, );

TYPED_TEST(ElementaryFunctions, StayWithinTheirBounds) {
  for (const Function& function : kFunctions) {
    expect_within_bound(function, worst_of_samples<TypeParam>(function, 6000));
    expect_within_bound(function, worst_case(function, pinned_arguments<TypeParam>(0), pinned_arguments<TypeParam>(1)));
  }
}

// MPFR has C's special values, and ulp_error insists on every zero, infinity, NaN and sign.
TYPED_TEST(ElementaryFunctions, HaveTheSpecialValuesOfC) {
  const std::vector<TypeParam> specials = special_values<TypeParam>();
  std::vector<TypeParam> x;
  std::vector<TypeParam> y;
  for (const TypeParam second : specials) {
    x.insert(x.end(), specials.begin(), specials.end());
    y.resize(x.size(), second);
  }
  for (const Function& function : kFunctions) {
    expect_within_bound(function,
                        function.is_binary() ? worst_case(function, x, y) : worst_case(function, specials, y));
  }
}

TYPED_TEST(ElementaryFunctions, AreExactWhereCodeReliesOnIt) {
  using T = TypeParam;
  using Limits = std::numeric_limits<T>;
  const T infinity = Limits::infinity();
  for (const T zero : {T{0}, -T{0}}) {
    for (const T one : {math::exp(zero), math::exp2(zero), math::cos(zero), math::cosh(zero), math::erfc(zero),
                        math::pow(Limits::quiet_NaN(), zero)}) {
      EXPECT_EQ(one, 1);
    }
  }
  for (const T x : {-infinity, Limits::lowest(), T{-1e9}, T{-800}}) {
    EXPECT_TRUE(same_value(math::exp(x), T{0}));
    EXPECT_EQ(math::expm1(x), -1);
    EXPECT_EQ(math::tanh(x), -1);
    EXPECT_EQ(math::erf(x), -1);
    EXPECT_EQ(math::erfc(x), 2);
    EXPECT_TRUE(same_value(math::erfc(-x), T{0}));
    EXPECT_EQ(math::pow(T{-1}, x), 1);
  }
  for (int n = Limits::min_exponent - Limits::digits; n < Limits::max_exponent; ++n) {
    const T power = std::ldexp(T{1}, n);
    EXPECT_EQ(math::exp2(static_cast<T>(n)), power);
    EXPECT_EQ(math::pow(T{2}, static_cast<T>(n)), power);
    EXPECT_EQ(math::log2(power), n);
  }
  T power = 1;
  for (int n = 0; n <= 10; ++n, power *= 10) {
    EXPECT_EQ(math::log10(power), n);
    EXPECT_EQ(math::pow(T{10}, static_cast<T>(n)), power);
  }
}

TYPED_TEST(ElementaryFunctions, StayInTheirRanges) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 20000; ++i) {
    const auto x = sample<TypeParam>(random);
    if (!std::isfinite(x)) continue;
    for (const TypeParam y : {math::sin(x), math::cos(x), math::tanh(x), math::erf(x), math::exp(-std::fabs(x))}) {
      ASSERT_LE(std::fabs(y), 1) << std::hexfloat << x;
    }
  }
}

// The double nearest a multiple of pi/2, and others that cancel dozens of bits on each side of the slow path's limit.
TEST(AngleReduction, SurvivesTheWorstCancellation) {
  const std::vector<double> x{std::ldexp(6381956970095103.0, 797),
                              std::ldexp(6411027962775774.0, -47),
                              std::ldexp(7763785107565477.0, -29),
                              245850922.0,
                              2549491779.0,
                              21053343141.0,
                              1783366216531.0,
                              6134899525417045.0};
  for (const Function& function : kFunctions) {
    if (function.op == graph::Op::Sin || function.op == graph::Op::Cos || function.op == graph::Op::Tan) {
      expect_within_bound(function, worst_case(function, x, x));
    }
  }
}

TEST(UlpError, MeasuresWrongAnswers) {
  const Function exp2 = *std::find_if(std::begin(kFunctions), std::end(kFunctions),
                                      [](const Function& function) { return function.op == graph::Op::Exp2; });
  EXPECT_EQ(ulp_error(exp2, 8.0F, 3.0F), 0);
  EXPECT_EQ(ulp_error(exp2, 8.0F + 0x3p-20F, 3.0F), 3);
  EXPECT_EQ(ulp_error(exp2, 0.0, -1072.0), 4);
  EXPECT_TRUE(std::isinf(ulp_error(exp2, -0.0F, -1000.0F)));
  EXPECT_TRUE(std::isinf(ulp_error(exp2, std::nanf(""), 1.0F)));
}

}  // namespace
}  // namespace samebits::test
