// Cases for softmax, the norms, convolution, pooling, attention and the losses.

#include "samebits/api/functions.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {

void add_network_cases(CaseList& list) {
  namespace F = nn::functional;
  list.add(kFloats, {{real({5, 37})}},
           {SAMEBITS_CASE(softmax(a, 1)), SAMEBITS_CASE(softmax(a, 0)), SAMEBITS_CASE(log_softmax(a, 1)),
            SAMEBITS_CASE(normalize(a))});
  list.add(kFloats, {{real({5, 37}), real({37}), real({37})}},
           {SAMEBITS_CASE(layer_norm(a, {37}, b, c)), SAMEBITS_CASE(rms_norm(a, {37}, b, 0.01) + c)});
  list.add(kFloats, {{real({3, 6, 5, 3}), real({6}), real({6})}},
           {SAMEBITS_CASE(group_norm(a, 2, b, c)), SAMEBITS_CASE(batch_norm(a, {}, {}, b, c, true))});
  list.add(kWideFloats, {{real({3, 2, 5, 37}), real({2}), real({2})}},
           {SAMEBITS_CASE(max_pool2d(relu(batch_norm(a, {}, {}, b, c, true)), {2}))});
  list.add(kFloats, {{real({3, 6, 5}), real({6}), real({6}), constant(real({6})), constant(positive({6}))}},
           {SAMEBITS_CASE(batch_norm(a, d, e, b, c))});
  list.add(kFloats, {{real({2, 3, 11}), real({5, 3, 3}), real({5})}},
           {SAMEBITS_CASE(conv1d(a, b, c, {.stride = {2}, .padding = {2}, .dilation = {2}}))});
  list.add(kFloats, {{real({2, 3, 7, 9}), real({5, 3, 3, 3}), real({5})}},
           {SAMEBITS_CASE(conv2d(a, b, c, {.padding = {1}})),
            SAMEBITS_CASE(conv2d(a, b, c, {.stride = {2, 1}, .dilation = {1, 2}}))});
  list.add(kWideFloats, {{real({2, 3, 5, 19}), real({3, 1, 3, 3})}, {real({2, 6, 5, 4}), real({9, 2, 3, 2})}},
           {SAMEBITS_CASE(conv2d(a, b, {}, {.padding = {1}, .groups = 3}))});
  list.add(kOnlyFloat32, {{real({1, 33, 4, 5}), real({35, 33, 3, 3})}, {real({2, 19, 12, 11}), real({17, 19, 1, 1})}},
           {SAMEBITS_CASE(conv2d(a, b))});
  list.add(kFloats, {{real({2, 3, 19})}},
           {SAMEBITS_CASE(max_pool1d(a, {3})), SAMEBITS_CASE(max_pool1d_with_indices(a, {2})),
            SAMEBITS_CASE(avg_pool1d(a, {3})), SAMEBITS_CASE(adaptive_avg_pool1d(a, {4}))});
  list.add(kFloats, {{real({2, 2, 6, 37})}},
           {SAMEBITS_CASE(max_pool2d(a, {2})),
            SAMEBITS_CASE(max_pool2d_with_indices(a, {3}, {.stride = {2}, .padding = {1}})),
            SAMEBITS_CASE(avg_pool2d(a, {3}, {.stride = {2}, .padding = {1}})),
            SAMEBITS_CASE(adaptive_avg_pool2d(a, {4, 5}))});
  list.add(kWideFloats, {{wild({1, 2, 4, 37})}}, {SAMEBITS_CASE(max_pool2d(a, {2}))});
  list.add(kFloats, {{real({2, 2, 19, 9}), real({2, 2, 19, 9}), real({2, 2, 19, 5})}},
           {SAMEBITS_CASE(scaled_dot_product_attention(a, b, c)),
            SAMEBITS_CASE(scaled_dot_product_attention(a, b, c, {.is_causal = true}))});
  list.add(kWideFloats,
           {{real({2, 5, 9}), real({2, 7, 9}), real({2, 7, 3}), mask({5, 7})},
            {real({2, 5, 9}), real({2, 7, 9}), real({2, 7, 3}), real({5, 7})}},
           {SAMEBITS_CASE(scaled_dot_product_attention(a, b, c, {.attn_mask = d}))});
  list.add(kWideFloats, {{real({1, 4, 1, 5}), real({1, 2, 263, 5}), real({1, 2, 263, 3})}},
           {SAMEBITS_CASE(scaled_dot_product_attention(a, b, c, {.enable_gqa = true}))});
  // Past a chunk of keys and of queries, with rows that end their chunks at different steps.
  list.add(kWideFloats, {{real({1, 281, 3}), real({1, 281, 3}), real({1, 281, 2})}},
           {SAMEBITS_CASE(scaled_dot_product_attention(a, b, c, {.is_causal = true}))});
  list.add(kWideFloats, {{real({1, 7, 3}), real({1, 701, 3}), real({1, 701, 2}), mask({7, 701})}},
           {SAMEBITS_CASE(scaled_dot_product_attention(a, b, c, {.attn_mask = d}))});
  list.add(
      kFloats, {{real({19, 7}), indices({19}, 7), constant(positive({7}))}},
      {SAMEBITS_CASE(cross_entropy(a, b)), SAMEBITS_CASE(cross_entropy(a, b, {.weight = c, .ignore_index = 2}, 0.2)),
       SAMEBITS_CASE(nll_loss(a, b, {.weight = c}))});
  list.add(kFloats, {{real({5, 13}), unit({5, 13})}},
           {SAMEBITS_CASE(cross_entropy(a, b)), SAMEBITS_CASE(mse_loss(a, b)), SAMEBITS_CASE(l1_loss(a, b)),
            SAMEBITS_CASE(smooth_l1_loss(a, b)), SAMEBITS_CASE(huber_loss(a, b)),
            SAMEBITS_CASE(binary_cross_entropy_with_logits(a, b))});
  list.add(kFloats, {{unit({5, 13}), unit({5, 13})}}, {SAMEBITS_CASE(binary_cross_entropy(a, b))});
  list.add(kFloats, {{real({7, 5}), indices({7}, 5)}}, {SAMEBITS_CASE(F::multi_margin_loss(a, b, 2, 0.7))});
  list.add(kFloats, {{real({7, 5}), indices({7, 5}, 6)}}, {SAMEBITS_CASE(F::multilabel_margin_loss(a, b - 1))});
  list.add(kWideFloats, {{real({11, 2, 5}), indices({2, 4}, 4)}},
           {SAMEBITS_CASE(F::ctc_loss(log_softmax(a, 2), b + 1, {11, 9}, {4, 3}))});
  list.add(kFloats, {{indices({5, 4}, 7), real({7, 9})}},
           {SAMEBITS_CASE(F::embedding_bag(a, b)), SAMEBITS_CASE(F::embedding_bag(a, b, {}, "max"))});
}

}  // namespace samebits::selftest
