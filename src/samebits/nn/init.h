#pragma once

// Initialisers. Each overwrites its tensor outside autograd and returns it; a random one takes exactly one draw.
// docs/guides/training.md has the formulas.

#include <optional>
#include <string_view>

#include "samebits/ops/random/generator.h"
#include "samebits/tensor/tensor.h"

namespace samebits::nn::init {

// `param` is leaky_relu's negative slope, 0.01 by default.
double calculate_gain(std::string_view nonlinearity, std::optional<double> param = {});

const Tensor& constant_(const Tensor& tensor, Scalar value);
inline const Tensor& zeros_(const Tensor& tensor) { return constant_(tensor, 0); }
inline const Tensor& ones_(const Tensor& tensor) { return constant_(tensor, 1); }

const Tensor& uniform_(const Tensor& tensor, double a = 0, double b = 1,
                       const Generator& generator = default_generator());
const Tensor& normal_(const Tensor& tensor, double mean = 0, double std = 1,
                      const Generator& generator = default_generator());
// The normal distribution, given that the value lies in [a, b].
const Tensor& trunc_normal_(const Tensor& tensor, double mean = 0, double std = 1, double a = -2, double b = 2,
                            const Generator& generator = default_generator());

// These four need at least two dimensions: [outputs, inputs, kernel...].
const Tensor& xavier_uniform_(const Tensor& tensor, double gain = 1, const Generator& generator = default_generator());
const Tensor& xavier_normal_(const Tensor& tensor, double gain = 1, const Generator& generator = default_generator());
const Tensor& kaiming_uniform_(const Tensor& tensor, double a = 0, std::string_view mode = "fan_in",
                               std::string_view nonlinearity = "leaky_relu",
                               const Generator& generator = default_generator());
const Tensor& kaiming_normal_(const Tensor& tensor, double a = 0, std::string_view mode = "fan_in",
                              std::string_view nonlinearity = "leaky_relu",
                              const Generator& generator = default_generator());

}  // namespace samebits::nn::init
