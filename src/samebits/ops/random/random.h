#pragma once

// Random ops. Each checks its arguments before it takes a draw; docs/reference/numerics.md has the formulas.

#include <cstdint>
#include <optional>

#include "samebits/ops/random/generator.h"
#include "samebits/tensor/tensor.h"

namespace samebits {

Tensor rand(const Shape& shape, DType dtype = DType::Float32, const Generator& generator = default_generator(),
            std::optional<Device> device = {});
Tensor randn(const Shape& shape, DType dtype = DType::Float32, const Generator& generator = default_generator(),
             std::optional<Device> device = {});
// Integers in [low, high).
Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, DType dtype = DType::Int64,
               const Generator& generator = default_generator(), std::optional<Device> device = {});
Tensor randperm(std::int64_t n, DType dtype = DType::Int64, const Generator& generator = default_generator(),
                std::optional<Device> device = {});
// At least one of `mean` and `std` is a tensor. Tensors of parameters are evaluated and checked at the call.
Tensor normal(const Operand& mean, const Operand& std, const Generator& generator = default_generator());
Tensor bernoulli(const Tensor& probabilities, const Generator& generator = default_generator());
// `weights` is a vector or a matrix of rows, which need not sum to 1.
Tensor multinomial(const Tensor& weights, std::int64_t num_samples, bool replacement = false,
                   const Generator& generator = default_generator());

const Tensor& uniform_(const Tensor& self, double from = 0, double to = 1,
                       const Generator& generator = default_generator());
const Tensor& normal_(const Tensor& self, double mean = 0, double std = 1,
                      const Generator& generator = default_generator());
const Tensor& bernoulli_(const Tensor& self, double p = 0.5, const Generator& generator = default_generator());
const Tensor& exponential_(const Tensor& self, double lambda = 1, const Generator& generator = default_generator());

// Both return the input itself, and take no draw, unless training with p > 0. dropout2d drops whole channels.
Tensor dropout(const Tensor& input, double p = 0.5, bool training = true,
               const Generator& generator = default_generator());
Tensor dropout2d(const Tensor& input, double p = 0.5, bool training = true,
                 const Generator& generator = default_generator());

}  // namespace samebits
