// Every instruction set's tile functions against the scalar meaning of their primitive.

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <random>
#include <utility>
#include <vector>

#include "math/guarded_page.h"
#include "math/instruction_sets.h"
#include "math/samples.h"
#include "samebits/core/convert.h"
#include "samebits/graph/elementwise.h"

namespace samebits::test {
namespace {

using graph::Op;
using Element = std::array<std::byte, 8>;  // room for any dtype

// The storage types have tests of their own.
constexpr DType kArithmeticTypes[] = {DType::Bool,  DType::UInt8,   DType::Int32,
                                      DType::Int64, DType::Float32, DType::Float64};

struct Case {
  Op op;
  std::vector<DType> operands;
  DType result;
  Element (*meaning)(const Element* operands);
};

template <class T>
Element pack(T value) {
  Element element{};
  std::memcpy(element.data(), &value, sizeof(T));
  return element;
}

template <class T>
T unpack(const Element& element) {
  T value;
  std::memcpy(&value, element.data(), sizeof(T));
  return value;
}

template <Op kOp, class T>
void add_cases(std::vector<Case>& cases) {
  constexpr DType kType = dtype_of<T>();
  if constexpr (kOp == Op::Cast) {
    for (const DType to : kArithmeticTypes) {
      visit_dtype(to, [&]<class To>(To) {
        cases.push_back(
            {kOp, {kType}, dtype_of<To>(), [](const Element* x) { return pack(convert<To>(unpack<T>(*x))); }});
      });
    }
  } else if constexpr (kOp == Op::Where) {
    cases.push_back(
        {kOp, {DType::Bool, kType, kType}, kType, [](const Element* x) { return unpack<bool>(x[0]) ? x[1] : x[2]; }});
  } else if constexpr (graph::info(kOp).kind == graph::Kind::Elementwise && graph::accepts(kOp, kType)) {
    cases.push_back(
        {kOp, std::vector<DType>(graph::info(kOp).arity, kType), dtype_of<decltype(graph::apply<kOp>(T{}))>(),
         [](const Element* x) { return pack(graph::apply<kOp>(unpack<T>(x[0]), unpack<T>(x[1]), unpack<T>(x[2]))); }});
  }
}

template <int... kIndex>
std::vector<Case> all_cases(std::integer_sequence<int, kIndex...> /*ops*/) {
  std::vector<Case> cases;
  for (const DType dtype : kArithmeticTypes) {
    visit_dtype(dtype, [&]<class T>(T) { (add_cases<static_cast<Op>(kIndex), T>(cases), ...); });
  }
  return cases;
}

using Row = std::array<Element, 3>;

// Every pair of special values for the last two operands, and then `count` rows of samples.
std::vector<Row> make_rows(const Case& test, std::size_t count) {
  constexpr std::size_t kPeriod = 47;  // at least as many as any type has special values
  std::mt19937_64 random(static_cast<std::uint64_t>(test.op));
  std::vector<Row> rows(kPeriod * kPeriod + count);
  for (std::size_t k = 0; k < test.operands.size(); ++k) {
    visit_dtype(test.operands[k], [&]<class T>(T) {
      const std::vector<T> specials = special_values<T>();
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const std::size_t picks[] = {i % kPeriod, i / kPeriod, random()};
        const T special = specials[picks[test.operands.size() - 1 - k] % specials.size()];
        rows[i][k] = pack<T>(i < kPeriod * kPeriod ? special : sample<T>(random));
      }
    });
  }
  return rows;
}

class Tiles : public ::testing::Test {
 protected:
  static constexpr int kSeparate = -1;

  // Runs one tile whose buffers all end at a guard page. The output overwrites operand `alias`, if there is one.
  void check(const Case& test, const Row* rows, std::size_t count, unsigned uniform, int alias) {
    const auto operand = [&](std::size_t i, std::size_t k) { return rows[(uniform >> k & 1U) != 0 ? 0 : i][k]; };
    std::vector<Element> expected(count);
    for (std::size_t i = 0; i < count; ++i)
      expected[i] = test.meaning(Row{operand(i, 0), operand(i, 1), operand(i, 2)}.data());

    for (const InstructionSet& set : sets_) {
      cpu::TileOperands operands{{}, uniform};
      for (std::size_t k = 0; k < test.operands.size(); ++k) {
        const std::size_t size = size_of(test.operands[k]);
        const std::size_t length = (uniform >> k & 1U) != 0 ? 1 : count;
        auto* data = pages_[k].last<std::byte>(length * size);
        for (std::size_t i = 0; i < length; ++i) std::memcpy(data + i * size, rows[i][k].data(), size);
        operands.data[k] = data;
      }
      const std::size_t size = size_of(test.result);
      auto* out = pages_[alias == kSeparate ? 3 : alias].last<std::byte>(count * size);
      if (alias == kSeparate) std::memset(out, 0xA5, count * size);

      const cpu::TileFunction tile = set.tile_function(test.op, test.operands.back(), test.result);
      ASSERT_NE(tile, nullptr) << set.name;
      tile(out, operands, static_cast<std::int64_t>(count));
      for (std::size_t i = 0; i < count; ++i) {
        Element actual{};
        std::memcpy(actual.data(), out + i * size, size);
        if (actual == expected[i]) continue;
        visit_dtype(test.result, [&]<class T>(T) {
          ASSERT_TRUE(std::is_floating_point_v<T> && same_value(unpack<T>(actual), unpack<T>(expected[i])))
              << set.name << " gives " << +unpack<T>(actual) << " for " << +unpack<T>(expected[i]) << " at " << i
              << " of " << count << ", uniform " << uniform << ", alias " << alias;
        });
      }
    }
  }

  template <class Body>
  void for_each_case(Body body) {
    for (const Case& test : all_cases(std::make_integer_sequence<int, graph::kOpCount>())) {
      SCOPED_TRACE(::testing::Message() << graph::info(test.op).name << " from " << to_string(test.operands.back())
                                        << " to " << to_string(test.result));
      body(test);
      if (HasFailure()) return;
    }
  }

 private:
  std::vector<InstructionSet> sets_ = instruction_sets();
  GuardedPage pages_[4];
};

TEST_F(Tiles, GiveTheScalarBits) {
  for_each_case([&](const Case& test) {
    constexpr std::size_t kTile = 499;
    const std::vector<Row> rows = make_rows(test, is_floating(test.operands.back()) ? 20000 : 1000);
    for (std::size_t at = 0; at + kTile <= rows.size(); at += kTile) check(test, &rows[at], kTile, 0, kSeparate);
  });
}

TEST_F(Tiles, TakeAnyLengthUniformOperandsAndAliases) {
  for_each_case([&](const Case& test) {
    const std::vector<Row> rows = make_rows(test, 500);
    const int arity = static_cast<int>(test.operands.size());
    std::mt19937_64 random(1);
    for (const std::size_t count : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 14, 15, 16, 17, 31, 33, 64, 67, 159}) {
      for (unsigned uniform = 0; uniform < 1U << arity; ++uniform) {
        for (int alias = kSeparate; alias < arity; ++alias) {
          if (alias != kSeparate && size_of(test.operands[alias]) != size_of(test.result)) continue;
          check(test, &rows[random() % (rows.size() - count)], count, uniform, alias);
        }
      }
    }
  });
}

}  // namespace
}  // namespace samebits::test
