#pragma once

#include <cstdint>

#include "samebits/tensor/tensor.h"

namespace samebits {

enum class GeluApproximation : std::uint8_t { None, Tanh };

Tensor relu(const Tensor& input);
Tensor relu6(const Tensor& input);
Tensor hardtanh(const Tensor& input, double min_val = -1, double max_val = 1);
Tensor leaky_relu(const Tensor& input, double negative_slope = 0.01);
Tensor elu(const Tensor& input, double alpha = 1);
Tensor gelu(const Tensor& input, GeluApproximation approximate = GeluApproximation::None);
Tensor silu(const Tensor& input);
Tensor mish(const Tensor& input);
Tensor softplus(const Tensor& input, double beta = 1, double threshold = 20);
Tensor logsigmoid(const Tensor& input);
Tensor glu(const Tensor& input, std::int64_t dim = -1);

Tensor softmax(const Tensor& input, std::int64_t dim);
Tensor log_softmax(const Tensor& input, std::int64_t dim);

}  // namespace samebits
