#pragma once

// The parts of attention that its derivatives also need. They take arguments that the forward op has checked.

#include <array>
#include <cstdint>
#include <string>

#include "samebits/tensor/derivative.h"

namespace samebits::internal {

// The inputs of the attention op, in order. The last three may be undefined.
enum AttentionInput : std::uint8_t { kQuery, kKey, kValue, kScale, kMask, kKept, kKeptScale, kAttentionInputs };

struct Causality {
  bool is_causal;
  std::string text(const Tensor& result) const;
};

// The gradients of query, key and value, each with the broadcast batch dimensions, and that of the mask.
std::array<Tensor, 3> attention_grads(Inputs inputs, bool causal, const Tensor& gradient);
Tensor attention_mask_grad(Inputs inputs, bool causal, const Tensor& gradient);

}  // namespace samebits::internal
