#pragma once

// The one table of graph operations. docs/reference/numerics.md gives the bits of each; build.h, their operands and
// attributes.

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "samebits/core/dtype.h"

// One-argument functions of math/functions.h, as X(Enumerator, function). A row here makes the primitive, its kernels
// and the C++ function. Its entry in the op table is in ops/elementwise/functions.cpp.
#define SAMEBITS_FLOAT_FUNCTIONS(X) \
  X(Exp, exp)                       \
  X(Exp2, exp2)                     \
  X(Expm1, expm1)                   \
  X(Log, log)                       \
  X(Log2, log2)                     \
  X(Log10, log10)                   \
  X(Log1p, log1p)                   \
  X(Sin, sin)                       \
  X(Cos, cos)                       \
  X(Tan, tan)                       \
  X(Asin, asin)                     \
  X(Acos, acos)                     \
  X(Atan, atan)                     \
  X(Sinh, sinh)                     \
  X(Cosh, cosh)                     \
  X(Tanh, tanh)                     \
  X(Asinh, asinh)                   \
  X(Acosh, acosh)                   \
  X(Atanh, atanh)                   \
  X(Erf, erf)                       \
  X(Erfc, erfc)                     \
  X(Sqrt, sqrt)

// Every other operation, as X(Enumerator, name, kind, arity, domain, result rule). An arity of -1 is variable.
#define SAMEBITS_OTHER_OPS(X)                                         \
  X(Input, input, Leaf, 0, Stored, Declared)                          \
  X(Scalar, scalar, Leaf, 0, Stored, Declared)                        \
  X(View, view, View, 1, Stored, Declared)                            \
  X(Iota, iota, Source, 0, Integer, Declared)                         \
  X(RandomBits, random_bits, Source, 0, Integer, Declared)            \
  X(Cast, cast, Elementwise, 1, Stored, Declared)                     \
  X(Complex, complex, Lowered, 2, Float, Declared)                    \
  X(Part, part, Lowered, 1, Stored, Declared)                         \
  X(Reinterpret, reinterpret, Lowered, 1, Stored, Declared)           \
  X(Neg, neg, Elementwise, 1, Number, Broadcast)                      \
  X(Abs, abs, Elementwise, 1, Number, Broadcast)                      \
  X(Floor, floor, Elementwise, 1, Float, Broadcast)                   \
  X(Ceil, ceil, Elementwise, 1, Float, Broadcast)                     \
  X(Trunc, trunc, Elementwise, 1, Float, Broadcast)                   \
  X(Round, round, Elementwise, 1, Float, Broadcast)                   \
  X(Not, not, Elementwise, 1, Bits, Broadcast)                        \
  X(Add, add, Elementwise, 2, Number, Broadcast)                      \
  X(Sub, sub, Elementwise, 2, Number, Broadcast)                      \
  X(Mul, mul, Elementwise, 2, Number, Broadcast)                      \
  X(Div, div, Elementwise, 2, Number, Broadcast)                      \
  X(Fmod, fmod, Elementwise, 2, Number, Broadcast)                    \
  X(Pow, pow, Elementwise, 2, Number, Broadcast)                      \
  X(Atan2, atan2, Elementwise, 2, Float, Broadcast)                   \
  X(Maximum, maximum, Elementwise, 2, Any, Broadcast)                 \
  X(Minimum, minimum, Elementwise, 2, Any, Broadcast)                 \
  X(And, and, Elementwise, 2, Bits, Broadcast)                        \
  X(Or, or, Elementwise, 2, Bits, Broadcast)                          \
  X(Xor, xor, Elementwise, 2, Bits, Broadcast)                        \
  X(ShiftLeft, shift_left, Elementwise, 2, Integer, Broadcast)        \
  X(ShiftRight, shift_right, Elementwise, 2, Integer, Broadcast)      \
  X(Equal, equal, Elementwise, 2, Any, Compare)                       \
  X(NotEqual, not_equal, Elementwise, 2, Any, Compare)                \
  X(Less, less, Elementwise, 2, Any, Compare)                         \
  X(LessEqual, less_equal, Elementwise, 2, Any, Compare)              \
  X(Fma, fma, Elementwise, 3, Float, Broadcast)                       \
  X(Where, where, Elementwise, 3, Stored, Broadcast)                  \
  X(Sum, sum, Reduction, 1, Number, Reduce)                           \
  X(Prod, prod, Reduction, 1, Number, Reduce)                         \
  X(Max, max, Reduction, 1, Any, Reduce)                              \
  X(Min, min, Reduction, 1, Any, Reduce)                              \
  X(ArgMax, argmax, Reduction, 1, Any, ReduceToIndex)                 \
  X(ArgMin, argmin, Reduction, 1, Any, ReduceToIndex)                 \
  X(Matmul, matmul, Kernel, 2, Number, Product)                       \
  X(MaskedChain, masked_chain, Kernel, 3, Float, Product)             \
  X(Concat, concat, Kernel, -1, Stored, Concat)                       \
  X(Update, update, Overwrite, 2, Stored, LikeFirst)                  \
  X(Gather, gather, Kernel, 2, Stored, Gather)                        \
  X(Scatter, scatter, Overwrite, 3, Stored, LikeFirst)                \
  X(ScatterAdd, scatter_add, Overwrite, 3, Number, LikeFirst)         \
  X(ScatterReduce, scatter_reduce, Overwrite, 3, Number, LikeFirst)   \
  X(Cumsum, cumsum, Kernel, 1, Number, LikeFirst)                     \
  X(ArgSort, argsort, Kernel, 1, Any, IndexLikeFirst)                 \
  X(TopK, topk, Composite, 1, Any, Declared)                          \
  X(MatmulSum, matmul_sum, Composite, 2, Float, Declared)             \
  X(Softmax, softmax, Composite, 1, Float, LikeFirst)                 \
  X(SoftmaxGrad, softmax_grad, Composite, 2, Float, LikeFirst)        \
  X(LogSoftmax, log_softmax, Composite, 1, Float, LikeFirst)          \
  X(LogSoftmaxGrad, log_softmax_grad, Composite, 2, Float, LikeFirst) \
  X(Normalize, normalize, Composite, 2, Float, LikeFirst)             \
  X(NormalizeGrad, normalize_grad, Composite, 3, Float, LikeFirst)    \
  X(Conv, conv, Composite, 2, Float, Declared)                        \
  X(ConvInputGrad, conv_input_grad, Composite, 2, Float, Declared)    \
  X(ConvWeightGrad, conv_weight_grad, Composite, 2, Float, Declared)  \
  X(MaxPool, max_pool, Composite, 1, Float, Declared)                 \
  X(MaxPoolIndex, max_pool_index, Composite, 1, Float, Declared)      \
  X(MaxPoolGrad, max_pool_grad, Composite, 2, Float, Declared)        \
  X(BatchMoments, batch_moments, Composite, 1, Float, Declared)       \
  X(NormReluPool, norm_relu_pool, Composite, 4, Float, Declared)      \
  X(BatchNormGrad, batch_norm_grad, Composite, -1, Float, Declared)   \
  X(Fft, fft, Composite, 3, Float, LikeFirst)                         \
  X(FftFold, fft_fold, Composite, 2, Float, Declared)                 \
  X(Attention, attention, Composite, -1, Float, Declared)             \
  X(AttentionGrad, attention_grad, Composite, -1, Float, Declared)    \
  X(AttentionMaskGrad, attention_mask_grad, Composite, -1, Float, Declared)

namespace samebits::graph {

enum class Op : std::uint8_t {
#define SAMEBITS_ENUMERATOR(Enumerator, ...) Enumerator,
  SAMEBITS_OTHER_OPS(SAMEBITS_ENUMERATOR) SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_ENUMERATOR)
#undef SAMEBITS_ENUMERATOR
};

// What the planner may do with an op.
enum class Kind : std::uint8_t {
  Leaf,         // given at run time
  View,         // reads its operand through strides, and moves nothing
  Source,       // each element follows from its row-major position; fuses
  Elementwise,  // operands broadcast; fuses
  Reduction,    // may end a fused step
  Kernel,       // a step of its own
  Overwrite,    // a kernel that changes part of its first operand, in place if nothing else needs that
  Composite,    // has a decomposition into the kinds above, and perhaps a tuned kernel
  Lowered,      // goes between complex and real arrays; lower_dtypes removes it before planning
};

// The element types an op takes. Only Stored has the storage types: it is for the ops that move or convert.
enum class Domain : std::uint8_t { Stored, Any, Number, Float, Integer, Bits };

// How the result's dtype and shape follow from the operands. Declared results are part of the node.
enum class Result : std::uint8_t {
  Declared,
  Broadcast,
  Compare,
  Reduce,
  ReduceToIndex,
  Product,
  Concat,
  Gather,
  LikeFirst,
  IndexLikeFirst,
};

struct OpInfo {
  std::string_view name;
  Kind kind;
  int arity;
  Domain domain;
  Result result;
};

inline constexpr OpInfo kOps[] = {
#define SAMEBITS_ROW(Enumerator, name, kind, arity, domain, result) \
  {#name, Kind::kind, arity, Domain::domain, Result::result},
#define SAMEBITS_FUNCTION_ROW(Enumerator, name) {#name, Kind::Elementwise, 1, Domain::Float, Result::Broadcast},
    SAMEBITS_OTHER_OPS(SAMEBITS_ROW) SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_FUNCTION_ROW)
#undef SAMEBITS_FUNCTION_ROW
#undef SAMEBITS_ROW
};
inline constexpr int kOpCount = sizeof(kOps) / sizeof(kOps[0]);

constexpr const OpInfo& info(Op op) { return kOps[static_cast<int>(op)]; }

// Whether the back ends have the op for this dtype.
constexpr bool accepts(Op op, DType dtype) {
  if (is_half(dtype) || dtype > DType::Float64) return info(op).domain == Domain::Stored;
  switch (info(op).domain) {
    case Domain::Number:
      return dtype != DType::Bool;
    case Domain::Float:
      return is_floating(dtype);
    case Domain::Integer:
      return dtype != DType::Bool && !is_floating(dtype);
    case Domain::Bits:
      return !is_floating(dtype);
    case Domain::Stored:
    case Domain::Any:
      break;
  }
  return true;
}

// What int8, int16 and the float8 kinds are converted through. For other dtypes, the dtype itself.
constexpr DType kernel_type(DType dtype) {
  return is_narrow_integer(dtype) ? DType::Int32 : (is_float8(dtype) ? DType::Float32 : dtype);
}

constexpr bool has_cast_kernel(DType a, DType b) {
  return a == b || kernel_type(a) == b || kernel_type(b) == a || (kernel_type(a) == a && kernel_type(b) == b);
}

// Whether a node may have the op on this dtype. lower_dtypes turns it into ops that the back ends accept.
constexpr bool can_record(Op op, DType dtype) {
  if (accepts(op, dtype)) return true;
  if (is_narrow_integer(dtype)) return accepts(op, DType::Int32);
  if (is_float8(dtype)) return info(op).result == Result::Compare;
  return is_complex(dtype) &&
         (op == Op::Neg || op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Equal || op == Op::NotEqual ||
          op == Op::Sum || op == Op::Cumsum || op == Op::ScatterAdd || op == Op::Matmul);
}

// The primitive that combines a scatter's source with the value that is there, or Scatter itself if it replaces it.
template <class Attrs>
constexpr Op scatter_combiner(Op scatter, const Attrs& attrs) {
  if (scatter == Op::ScatterReduce) return static_cast<Op>(attrs[1]);
  return scatter == Op::ScatterAdd ? Op::Add : Op::Scatter;
}

// Constants of the numerics contract.
inline constexpr std::int64_t kSumLanes = 32;
inline constexpr std::int64_t kSumBlock = 4096;
inline constexpr std::int64_t kMatmulChunk = 256;
inline constexpr std::int64_t kChainChunk = 256;
inline constexpr std::int64_t kScanBlock = 256;

// In the place of kChainChunk, for a chain that never ends early.
inline constexpr std::int64_t kUnchunked = -1;

// The type in which a scan of T is carried.
template <class T>
using ScanType = std::conditional_t<std::is_same_v<T, float>, double, T>;

}  // namespace samebits::graph
