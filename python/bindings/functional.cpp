// The ops of nn.functional.

#include "registry.h"
#include "samebits/ops/activation.h"
#include "samebits/ops/arrange.h"
#include "samebits/ops/attention.h"
#include "samebits/ops/convolution.h"
#include "samebits/ops/loss.h"
#include "samebits/ops/normalization.h"
#include "samebits/ops/pooling.h"

namespace samebits::python {

template <>
struct Converter<Reduction> : Converter<std::string_view> {
  static Reduction load(nb::handle value) {
    const auto name = python::load<std::string_view>(value);
    return static_cast<Reduction>(find_choice("reduction", name, {"none", "mean", "sum"}, PyExc_ValueError));
  }
};

namespace {

void bind_activations(Registry& registry) {
  registry.define(kFunction, "relu6(input)", relu6);
  registry.define(kFunction, "hardtanh(input, min_val, max_val)", hardtanh);
  registry.define(kFunction, "leaky_relu(input, negative_slope)", leaky_relu);
  registry.define(kFunction, "elu(input, alpha)", elu);
  registry.define(kFunction, "silu(input)", silu);
  registry.define(kFunction, "mish(input)", mish);
  registry.define(kFunction, "softplus(input, beta=1.0, threshold=20.0)", softplus);
  registry.define(kFunction, "logsigmoid(input)", logsigmoid);
  registry.define(kFunction, "glu(input, dim=-1)", glu);
  registry.define(kFunction, "gelu(input, approximate='none')", [](const Tensor& input, std::string_view name) {
    return gelu(input,
                static_cast<GeluApproximation>(find_choice("approximate", name, {"none", "tanh"}, PyExc_RuntimeError)));
  });
}

void bind_norms(Registry& registry) {
  registry.define(kFunction, "layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)",
                  [](const Tensor& input, const Shape& shape, const OptionalTensor& weight, const OptionalTensor& bias,
                     double eps) { return layer_norm(input, shape, weight, bias, eps); });
  registry.define(kFunction, "rms_norm(input, normalized_shape, weight=None, eps=None)",
                  [](const Tensor& input, const Shape& shape, const OptionalTensor& weight, std::optional<double> eps) {
                    return rms_norm(input, shape, weight, eps);
                  });
  registry.define(kFunction, "group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)",
                  [](const Tensor& input, std::int64_t groups, const OptionalTensor& weight, const OptionalTensor& bias,
                     double eps) { return group_norm(input, groups, weight, bias, eps); });
  registry.define(
      kFunction,
      "batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-05)",
      [](const Tensor& input, const OptionalTensor& mean, const OptionalTensor& variance, const OptionalTensor& weight,
         const OptionalTensor& bias, bool training, double momentum,
         double eps) { return batch_norm(input, mean, variance, weight, bias, training, momentum, eps); });
  registry.define(kFunction, "normalize(input, p=2.0, dim=1, eps=1e-12)", normalize);
}

template <Tensor (*kConvolve)(const Tensor&, const Tensor&, const Tensor&, const ConvOptions&)>
void define_convolution(Registry& registry, const std::string& name) {
  registry.define(
      kFunction,
      name + "(input, weight, bias=None, stride=1, padding: samebits._types.Ints | str=0, dilation=1, groups=1)",
      [](const Tensor& input, const Tensor& weight, const OptionalTensor& bias, const Shape& stride, nb::handle padding,
         const Shape& dilation, std::int64_t groups) {
        ConvOptions options{.stride = stride, .dilation = dilation, .groups = groups};
        if (accepts<Shape>(padding)) {
          options.padding = load<Shape>(padding);
        } else if (accepts<std::string_view>(padding)) {
          options.same_padding =
              find_choice("padding", load<std::string_view>(padding), {"same", "valid"}, PyExc_RuntimeError) == 0;
        } else {
          throw ArgumentError(PyExc_TypeError, "expected sizes or a string as padding, got " + describe_type(padding));
        }
        return kConvolve(input, weight, bias, options);
      });
}

template <Tensor (*kPool)(const Tensor&, const Shape&, const MaxPoolOptions&),
          ValuesAndIndices (*kPoolWithIndices)(const Tensor&, const Shape&, const MaxPoolOptions&)>
void define_max_pool(Registry& registry, const std::string& name) {
  const std::string common = name + "(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False";
  registry.define(kFunction, common + ")",
                  [](const Tensor& input, const Shape& kernel, const Dims& stride, const Shape& padding,
                     const Shape& dilation, bool ceil_mode) {
                    return kPool(input, kernel, {stride, padding, dilation, ceil_mode});
                  });
  registry.define(kFunction, common + ", return_indices=False) -> typing.Any",
                  [](const Tensor& input, const Shape& kernel, const Dims& stride, const Shape& padding,
                     const Shape& dilation, bool ceil_mode, bool return_indices) {
                    const MaxPoolOptions options{stride, padding, dilation, ceil_mode};
                    return return_indices ? to_python(kPoolWithIndices(input, kernel, options))
                                          : to_python(kPool(input, kernel, options));
                  });
}

void bind_windows(Registry& registry) {
  define_convolution<conv1d>(registry, "conv1d");
  define_convolution<conv2d>(registry, "conv2d");
  define_max_pool<max_pool1d, max_pool1d_with_indices>(registry, "max_pool1d");
  define_max_pool<max_pool2d, max_pool2d_with_indices>(registry, "max_pool2d");
  registry.define(kFunction,
                  "avg_pool1d(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True)",
                  [](const Tensor& input, const Shape& kernel, const Dims& stride, const Shape& padding, bool ceil_mode,
                     bool count_pad) {
                    return avg_pool1d(input, kernel, {stride, padding, ceil_mode, count_pad});
                  });
  registry.define(kFunction,
                  "avg_pool2d(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, "
                  "divisor_override=None)",
                  [](const Tensor& input, const Shape& kernel, const Dims& stride, const Shape& padding, bool ceil_mode,
                     bool count_pad, std::optional<std::int64_t> divisor) {
                    return avg_pool2d(input, kernel, {stride, padding, ceil_mode, count_pad, divisor});
                  });
  registry.define(kFunction, "adaptive_avg_pool1d(input, output_size)", adaptive_avg_pool1d);
  registry.define(kFunction, "adaptive_avg_pool2d(input, output_size)", adaptive_avg_pool2d);
  registry.define(kFunction, "pad(input, pad, mode='constant', value=None)",
                  [](const Tensor& input, const SizeList& padding, std::string_view name, std::optional<Scalar> value) {
                    const int mode = find_choice("mode", name, {"constant", "reflect", "replicate", "circular"},
                                                 PyExc_NotImplementedError);
                    return pad(input, padding, static_cast<PadMode>(mode), value.value_or(0));
                  });
}

// PyTorch has the deprecated `size_average` and `reduce` where the keywords begin.
void bind_losses(Registry& registry) {
  registry.define(kFunction, "nll_loss(input, target, weight=None, *, ignore_index=-100, reduction='mean')",
                  [](const Tensor& input, const Tensor& target, const OptionalTensor& weight, std::int64_t ignored,
                     Reduction reduction) {
                    return nll_loss(input, target, {weight, ignored, reduction});
                  });
  registry.define(
      kFunction,
      "cross_entropy(input, target, weight=None, *, ignore_index=-100, reduction='mean', label_smoothing=0.0)",
      [](const Tensor& input, const Tensor& target, const OptionalTensor& weight, std::int64_t ignored,
         Reduction reduction, double smoothing) {
        return cross_entropy(input, target, {weight, ignored, reduction}, smoothing);
      });
  registry.define(kFunction, "mse_loss(input, target, *, reduction='mean')", mse_loss);
  registry.define(kFunction, "l1_loss(input, target, *, reduction='mean')", l1_loss);
  registry.define(kFunction, "smooth_l1_loss(input, target, *, reduction='mean', beta=1.0)", smooth_l1_loss);
  registry.define(kFunction, "huber_loss(input, target, reduction='mean', delta=1.0)", huber_loss);
  registry.define(kFunction, "binary_cross_entropy(input, target, weight=None, *, reduction='mean')",
                  [](const Tensor& input, const Tensor& target, const OptionalTensor& weight, Reduction reduction) {
                    return binary_cross_entropy(input, target, weight, reduction);
                  });
  registry.define(kFunction,
                  "binary_cross_entropy_with_logits(input, target, weight=None, *, reduction='mean', pos_weight=None)",
                  [](const Tensor& input, const Tensor& target, const OptionalTensor& weight, Reduction reduction,
                     const OptionalTensor& pos_weight) {
                    return binary_cross_entropy_with_logits(input, target, weight, reduction, pos_weight);
                  });
}

Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value, const OptionalTensor& mask, double dropout_p,
              bool is_causal, std::optional<double> scale, bool enable_gqa) {
  return scaled_dot_product_attention(query, key, value, {mask, dropout_p, is_causal, scale, enable_gqa});
}

}  // namespace

void bind_functional(Registry& registry) {
  bind_activations(registry);
  bind_norms(registry);
  bind_windows(registry);
  bind_losses(registry);
  registry.define(kFunction,
                  "scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, *, "
                  "scale=None, enable_gqa=False)",
                  attend);
}

}  // namespace samebits::python
