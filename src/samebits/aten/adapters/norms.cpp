// Layer, group, batch and weight normalisation, whose overloads hand statistics from the forward pass to the backward.

#include "samebits/aten/gradients.h"
#include "samebits/aten/layouts.h"
#include "samebits/aten/overloads.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/row_statistics.h"
#include "samebits/ops/nn/normalization.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"

namespace samebits::aten {
namespace {

using internal::BatchStatistics;

Tensor scaled_and_shifted(T z, T weight, T bias) {
  const Tensor scaled = weight.defined() ? z * weight : z;
  return bias.defined() ? scaled + bias : scaled;
}

Tensors only_needed(Tensors results, const Shape& needed) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (needed[i] == 0) results[i] = {};
  }
  return results;
}

Tensor mean_of(const internal::RowStatistics& rows) { return rows.center.estimate + rows.center.correction; }

Tensors layer_norm_forward(T x, const Shape& shape, Optional weight, Optional bias, double eps) {
  layer_norm(x, shape, weight, bias, std::max(eps, 0.0));  // checks the arguments
  // The result is contiguous, as PyTorch's is: in a compiled graph, later ops take their layout from it.
  const Tensor values = contiguous(x);
  const internal::RowStatistics rows = internal::row_statistics(values, std::ssize(shape), eps);
  return {scaled_and_shifted(rows.normalized(values), weight, bias), mean_of(rows), rows.inverse_deviation};
}

Tensors layer_norm_backward(T g, T x, const Shape& shape, Ignored /*mean*/, T inverse, Optional weight,
                            Ignored /*bias*/, const Shape& needed) {
  const auto [of_x, z] = internal::row_gradients(scaled_and_shifted(g, weight, {}), x, std::ssize(shape), inverse);
  return only_needed({of_x, sum_to_size(g * z, shape), sum_to_size(g, shape)}, needed);
}

Tensor as_column(T vector) { return vector.defined() ? unsqueeze(vector, 1) : vector; }

Tensors group_norm_forward(T x, Optional weight, Optional bias, std::int64_t batch, std::int64_t channels,
                           std::int64_t plane, std::int64_t groups, double eps) {
  group_norm(reshape(x, {batch, channels, plane}), groups, weight, bias);  // checks the arguments
  const Tensor grouped = reshape(x, {batch, groups, channels / groups * plane});
  const internal::RowStatistics rows = internal::row_statistics(grouped, 1, eps);
  const Tensor z = reshape(rows.normalized(grouped), {batch, channels, plane});
  return {reshape(scaled_and_shifted(z, as_column(weight), as_column(bias)), x.shape()), squeeze(mean_of(rows), {2}),
          squeeze(rows.inverse_deviation, {2})};
}

Tensors group_norm_backward(T gradient, T x, Ignored /*mean*/, T saved_inverse, Optional weight, std::int64_t batch,
                            std::int64_t channels, std::int64_t plane, std::int64_t groups, const Shape& needed) {
  SAMEBITS_CHECK(groups > 0, "group_norm: expected a number of groups above 0, got {}", groups);
  const Shape shape{batch, groups, channels / groups, plane};
  const Tensor g = reshape(gradient, shape);
  const Tensor inverse = reshape(saved_inverse, {batch, groups, 1, 1});
  const Tensor h = weight.defined() ? g * reshape(weight, {groups, shape[2], 1}) : g;
  const auto [of_x, z] = internal::row_gradients(h, reshape(x, shape), 2, inverse);
  return only_needed({reshape(of_x, x.shape()), flatten(sum(g * z, {0, 3})), flatten(sum(g, {0, 3}))}, needed);
}

// PyTorch takes a value for each channel in any shape.
Tensor channel_vector(T values, T x) {
  if (!values.defined()) return values;
  SAMEBITS_CHECK(values.numel() == x.size(1), "batch_norm: expected {} values, one a channel, got shape {}", x.size(1),
                 to_string(values.shape()));
  SAMEBITS_CHECK(values.dtype() == x.dtype(), "batch_norm: expected parameters of dtype {}, got {}",
                 to_string(x.dtype()), to_string(values.dtype()));
  return flatten(values);
}

void check_batch(T x) {
  SAMEBITS_CHECK(x.dim() >= 2 && x.is_floating_point(), "batch_norm: expected floats of [N, C, ...], got {}{}",
                 to_string(x.dtype()), to_string(x.shape()));
}

BatchStatistics running_statistics(T x, T mean, T variance, double eps) {
  SAMEBITS_CHECK_AS(ValueError, mean.defined() && variance.defined(),
                    "batch_norm: expected running statistics outside training");
  return {channel_vector(mean, x), rsqrt(channel_vector(variance, x) + eps), {}};
}

// The result, the saved mean and inverse deviation, and the new running mean and variance if they change.
Tensors batch_norm_forward(T x, Optional weight, Optional bias, Optional running_mean, Optional running_variance,
                           bool training, double momentum, double eps) {
  check_batch(x);
  SAMEBITS_CHECK(!training || x.numel() > 0, "batch_norm: expected elements to take statistics of, got shape {}",
                 to_string(x.shape()));
  const BatchStatistics used =
      training ? internal::batch_statistics(x, eps) : running_statistics(x, running_mean, running_variance, eps);
  const Tensor result = normalized_by_channel(x, channel_vector(weight, x), channel_vector(bias, x), used);
  if (!training) return {result, empty({0}, x.dtype()), empty({0}, x.dtype()), {}, {}};
  const auto moved = [&](T running, T batch) {
    return running.defined()
               ? reshape(internal::moved_towards(channel_vector(running, x), batch, momentum), running.shape())
               : Tensor();
  };
  return {result, used.mean, used.inverse_deviation, moved(running_mean, used.mean),
          moved(running_variance, used.unbiased_variance)};
}

Tensors first_three(Tensors results) {
  results.resize(3);
  return results;
}

Tensors batch_norm_backward(T g, T x, Optional weight, Optional running_mean, Optional running_variance, Optional mean,
                            Optional inverse, bool training, double eps, const Shape& needed) {
  check_batch(x);
  const BatchStatistics used = training ? BatchStatistics{channel_vector(mean, x), channel_vector(inverse, x), {}}
                                        : running_statistics(x, running_mean, running_variance, eps);
  const auto found =
      internal::batch_norm_backward(expand(g, x.shape()), x, channel_vector(weight, x), used, training, needed[0] != 0);
  return only_needed({found.begin(), found.end()}, needed);
}

Tensors weight_norm_forward(T v, T g, std::int64_t dim) {
  const std::int64_t axis = wrap_dim("weight_norm", dim, v.dim());
  Shape others;
  for (std::int64_t d = 0; d < v.dim(); ++d) {
    if (d != axis) others.push_back(d);
  }
  const Tensor norms = others.empty() ? abs(v) : norm(v, 2, others, true);
  return {v * (reshape(g, norms.shape()) / norms), reshape(norms, g.shape())};
}

void add_batch_norm_adapters(Overloads& all) {
  constexpr table::AtenTraits kLikeInput = table::like_images();
  all.add("native_batch_norm _native_batch_norm_legit",
          {.traits = kLikeInput, .function = batch_norm_forward, .writes = {3, 4}});
  all.add("_native_batch_norm_legit.no_stats", kLikeInput,
          [](T x, Optional weight, Optional bias, bool training, double momentum, double eps) {
            return first_three(batch_norm_forward(x, weight, bias, {}, {}, training, momentum, eps));
          });
  all.add("_native_batch_norm_legit_no_training", kLikeInput,
          [](T x, Optional weight, Optional bias, Optional mean, Optional variance, double momentum, double eps) {
            return first_three(batch_norm_forward(x, weight, bias, mean, variance, false, momentum, eps));
          });
  all.add("_native_batch_norm_legit_functional", kLikeInput,
          [](T x, Optional weight, Optional bias, Optional mean, Optional variance, bool training, double momentum,
             double eps) {
            Tensors results = batch_norm_forward(x, weight, bias, mean, variance, training, momentum, eps);
            if (!training) std::tie(results[3], results[4]) = std::pair<Tensor, Tensor>(mean, variance);
            return results;
          });
  const auto with_reserve = [](T x, Optional weight, Optional bias, Optional mean, Optional variance, double momentum,
                               double eps) {
    Tensors results = batch_norm_forward(x, weight, bias, mean, variance, true, momentum, eps);
    results.insert(results.begin() + 3, empty({0}, DType::UInt8));
    return results;
  };
  all.add("_batch_norm_with_update", {.traits = kLikeInput, .function = with_reserve, .writes = {3, 4}});
  all.add("native_batch_norm_backward batch_norm_backward", table::like_saved_images(), batch_norm_backward);
  // What a compiled graph's backward pass computes in place of saving it.
  all.add("samebits::channel_norm", kArranged, [](T x, T weight, T bias, T mean, T inverse) {
    check_batch(x);
    return internal::normalized_by_channel(x, weight, bias, {mean, inverse, {}});
  });
}

}  // namespace

void add_norm_adapters(Overloads& all) {
  add_batch_norm_adapters(all);
  all.add("native_layer_norm", kPlain, layer_norm_forward);
  all.add("native_layer_norm_backward", kPlain, layer_norm_backward);
  all.add("native_group_norm", table::like_images(), group_norm_forward);
  all.add("native_group_norm_backward", table::like_saved_images(), group_norm_backward);
  all.add("_weight_norm_interface", kPlain, weight_norm_forward);
  all.add("_weight_norm_interface_backward", kPlain, [](T gradient, T v, T g, Ignored /*norms*/, std::int64_t dim) {
    return gradients([&](const Tensors& in) { return weight_norm_forward(in[0], in[1], dim)[0]; }, gradient, {v, g},
                     {1, 1});
  });
}

}  // namespace samebits::aten
