#pragma once

#include <optional>

#include "samebits/ops/random/generator.h"
#include "samebits/tensor/tensor.h"

namespace samebits {

struct AttentionOptions {
  Tensor attn_mask = {};  // bool (true attends) or added to the scores; broadcasts to [..., L, S]
  double dropout_p = 0;
  bool is_causal = false;
  std::optional<double> scale = {};  // 1 / sqrt(D) by default
  bool enable_gqa = false;
};

// query [..., L, D], key [..., S, D], value [..., S, Dv] -> [..., L, Dv]. Masked keys change no bit of the result,
// wherever they stand and whatever they hold, and a row with no key gives zeros.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {},
                                    const Generator& generator = default_generator());

}  // namespace samebits
