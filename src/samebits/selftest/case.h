#pragma once

// What the self-test's cases are written in. A case is an expression over the inputs a, b, c, d, e and `dtype`. Its
// text is its name, and tests/python/selftest_peer.py runs the same text on PyTorch.

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "samebits/ops/reduction/reduction.h"
#include "samebits/tensor/tensor.h"

namespace samebits::selftest {

// The default generator's seed at the start of each case.
inline constexpr std::uint64_t kSeed = 0xfedcba9876543210;

enum class Values : std::uint8_t {
  Real,      // from -3 to 3; integers from -12 to 12
  Positive,  // from 0.25 to 3; integers from 1 to 12
  Unit,      // from 0.05 to 0.95
  Wild,      // NaN, infinities, zeros, subnormals and ties, then numbers of every size; the integers' limits
  Mask,      // bool in any case
  Index,     // int64 in any case
};

struct Input {
  Values values;
  Shape shape;
  bool takes_gradient = false;
  std::int64_t bound = 0;  // of indices
};
Input real(const Shape& shape);
Input positive(const Shape& shape);
Input unit(const Shape& shape);
Input wild(const Shape& shape);
Input mask(const Shape& shape);
Input indices(const Shape& shape, std::int64_t below);
Input constant(Input input);

// Made on the host from `seed` alone, so that it depends on no op.
Tensor sample(const Input& input, DType dtype, std::uint64_t seed);

struct Results {
  Results(const Tensor& tensor) : tensors{tensor} {}
  Results(const ValuesAndIndices& both) : tensors{both.values, both.indices} {}
  Results(std::vector<Tensor> several) : tensors(std::move(several)) {}
  std::vector<Tensor> tensors;
};

struct Expression {
  std::string_view text;
  Results (*compute)(const Tensor& a, const Tensor& b, const Tensor& c, const Tensor& d, const Tensor& e, DType dtype);
};
// Cold, because optimising hundreds of them would cost the build more than it saves.
#define SAMEBITS_CASE(...)                                                                                     \
  Expression {                                                                                                 \
    (#__VA_ARGS__), []([[maybe_unused]] const Tensor& a, [[maybe_unused]] const Tensor& b,                     \
                       [[maybe_unused]] const Tensor& c, [[maybe_unused]] const Tensor& d,                     \
                       [[maybe_unused]] const Tensor& e, [[maybe_unused]] DType dtype) __attribute__((cold)) { \
      return Results(__VA_ARGS__);                                                                             \
    }                                                                                                          \
  }

inline constexpr DType kOnlyFloat32[] = {DType::Float32};
inline constexpr DType kWideFloats[] = {DType::Float32, DType::Float64};
inline constexpr DType kFloats[] = {DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};
inline constexpr DType kIntegers[] = {DType::UInt8, DType::Int32, DType::Int64};
inline constexpr DType kBits[] = {DType::Bool, DType::UInt8, DType::Int32, DType::Int64};
inline constexpr DType kNumbers[] = {DType::UInt8,    DType::Int32,   DType::Int64,  DType::Float16,
                                     DType::BFloat16, DType::Float32, DType::Float64};
// Those that have kernels.
inline constexpr DType kEveryDType[] = {DType::Bool,    DType::UInt8,    DType::Int32,   DType::Int64,
                                        DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};
inline constexpr DType kComplex[] = {DType::Complex64, DType::Complex128};
inline constexpr DType kNarrowIntegers[] = {DType::Int8, DType::Int16};

struct Case {
  Expression expression;
  std::vector<Input> inputs;
  std::span<const DType> dtypes;

  // Such as "matmul(a, b) of real[7, 300], real[300, 19]".
  std::string name() const;
  std::vector<Tensor> sample_inputs(DType dtype) const;
};

struct Evaluation {
  std::vector<Tensor> results;
  std::vector<Tensor> weights;    // one for each result that has a gradient
  std::vector<Tensor> gradients;  // of the sum of results times weights, one for each input that takes one
};
Evaluation evaluate(const Case& subject, DType dtype, const std::vector<Tensor>& inputs);

struct CaseList {
  // A case for each expression and each set of inputs.
  void add(std::span<const DType> dtypes, std::initializer_list<std::initializer_list<Input>> input_sets,
           std::initializer_list<Expression> expressions);
  std::vector<Case> cases;
};
void add_elementwise_cases(CaseList& list);
void add_function_cases(CaseList& list);
void add_movement_cases(CaseList& list);
void add_reduction_cases(CaseList& list);
void add_linalg_cases(CaseList& list);
void add_network_cases(CaseList& list);
void add_window_cases(CaseList& list);
void add_complex_cases(CaseList& list);
void add_random_cases(CaseList& list);
void add_irregular_cases(CaseList& list);
void add_training_cases(CaseList& list);
void add_job_cases(CaseList& list);

const std::vector<Case>& all_cases();

}  // namespace samebits::selftest
