#include "samebits/graph/elementwise.h"

#include <utility>

#include "samebits/backend/reference/evaluate.h"
#include "samebits/core/convert.h"
#include "samebits/math/philox.h"

namespace samebits::reference {
namespace {

using graph::Op;

template <class Element>
void generate(const ArrayRef& output, const Element& element) {
  auto* out = output.as<decltype(element(0))>();
  for (std::int64_t i = 0, count = numel(output.shape); i < count; ++i) out[i] = element(i);
}

// `operands` has three cursors; those beyond the op's arity are never read.
template <Op kOp, class T>
void compute(Cursor* operands, const ArrayRef& output) {
  constexpr int kArity = info(kOp).arity;
  if constexpr (kOp == Op::Cast) {
    visit_any_dtype(output.dtype, [&]<class To>(To) {
      if constexpr (graph::has_cast_kernel(dtype_of<To>(), dtype_of<T>())) {
        generate(output, [&](std::int64_t) { return convert<To>(operands[0].next<T>()); });
      }
    });
  } else {
    generate(output, [&](std::int64_t) {
      const T b = kArity > 1 ? operands[1].next<T>() : T{};
      const T c = kArity > 2 ? operands[2].next<T>() : T{};
      if constexpr (kOp == Op::Where) {
        return operands[0].next<bool>() ? b : c;
      } else {
        return graph::apply<kOp>(operands[0].next<T>(), b, c);
      }
    });
  }
}

template <Op kOp>
void compute_any(DType dtype, Cursor* operands, const ArrayRef& output) {
  if constexpr (info(kOp).kind == graph::Kind::Elementwise) {
    visit_any_dtype(dtype, [&]<class T>(T) {
      if constexpr (accepts(kOp, dtype_of<T>())) compute<kOp, T>(operands, output);
    });
  }
}

template <std::size_t... kIndex>
constexpr auto make_table(std::index_sequence<kIndex...>) {
  return std::array{&compute_any<static_cast<Op>(kIndex)>...};
}

}  // namespace

void evaluate_elementwise(Op op, Inputs inputs, const ArrayRef& output) {
  static constexpr auto kTable = make_table(std::make_index_sequence<graph::kOpCount>{});
  const auto cursor = [&](std::size_t i) { return Cursor(inputs[std::min(i, inputs.size() - 1)], output.shape); };
  std::array operands{cursor(0), cursor(1), cursor(2)};
  kTable[static_cast<std::size_t>(op)](inputs.back().dtype, operands.data(), output);
}

void evaluate_source(Op op, const graph::Args& args, const ArrayRef& output) {
  const auto word = [&](std::int64_t i) -> std::uint64_t {
    return math::philox_word(args[0], args[1], static_cast<std::uint64_t>(i));
  };
  if (op == Op::Iota) {
    generate(output, [](std::int64_t i) { return i; });
  } else if (output.dtype == DType::Int32) {
    generate(output, [&](std::int64_t i) { return static_cast<std::int32_t>(word(i)); });
  } else {
    generate(output, [&](std::int64_t i) { return static_cast<std::int64_t>(word(2 * i) | word(2 * i + 1) << 32); });
  }
}

}  // namespace samebits::reference
