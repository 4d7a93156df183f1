// The arithmetic under samebits.nn. The package wraps all of it, so the names are private.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "samebits/autograd/zero_grad.h"
#include "samebits/nn/init.h"
#include "samebits/nn/layer_support.h"
#include "samebits/nn/state.h"
#include "samebits/nn/utils.h"
#include "training.h"

namespace samebits::python {
namespace {

using namespace nb::literals;

// Binds an initialiser whose `Options` lie between its tensor and its generator.
template <class... Options, class Initialiser>
void bind_initialiser(nb::module_& module, const char* name, Initialiser initialise) {
  module.def(
      name,
      [initialise](const Tensor& tensor, Options... options, const std::optional<Generator>& generator) {
        initialise(tensor, options..., generator.value_or(default_generator()));
      },
      Guarded());
}

void bind_init(nb::module_& module) {
  using Text = std::string_view;
  module.def("_calculate_gain", nn::init::calculate_gain, "nonlinearity"_a, "param"_a.none());
  module.def(
      "_init_constant", [](const Tensor& tensor, const Scalar& value) { nn::init::constant_(tensor, value); },
      Guarded());
  bind_initialiser<double, double>(module, "_init_uniform", nn::init::uniform_);
  bind_initialiser<double, double>(module, "_init_normal", nn::init::normal_);
  bind_initialiser<double, double, double, double>(module, "_init_trunc_normal", nn::init::trunc_normal_);
  bind_initialiser<double>(module, "_init_xavier_uniform", nn::init::xavier_uniform_);
  bind_initialiser<double>(module, "_init_xavier_normal", nn::init::xavier_normal_);
  bind_initialiser<double, Text, Text>(module, "_init_kaiming_uniform", nn::init::kaiming_uniform_);
  bind_initialiser<double, Text, Text>(module, "_init_kaiming_normal", nn::init::kaiming_normal_);
}

void bind_layer_support(nb::module_& module) {
  using MaybeTensor = const std::optional<Tensor>&;
  module.def(
      "_reset_weight_and_bias",
      [](const Tensor& weight, MaybeTensor bias) {
        nn::detail::reset_weight_and_bias(weight, bias.value_or(Tensor()));
      },
      Guarded());
  module.def("_reset_embedding", nn::detail::reset_embedding, Guarded());
  module.def("_checked_padding_idx", nn::detail::checked_padding_idx);
  module.def("_check_groups_divide", nn::detail::check_groups_divide);
  module.def("_check_dropout_probability", nn::detail::check_dropout_probability);
  module.def("_conv_weight_shape", [](std::size_t rank, std::int64_t in_channels, std::int64_t out_channels,
                                      const Shape& kernel_size, const Shape& stride, const Shape& padding,
                                      const Shape& dilation, std::int64_t groups, bool same_padding) {
    const Shape shape = nn::detail::conv_weight_shape(rank, in_channels, out_channels, kernel_size,
                                                      {stride, padding, dilation, groups, same_padding});
    return std::vector(shape.begin(), shape.end());
  });
  module.def(
      "_batch_norm_layer",
      [](std::size_t rank, const Tensor& input, MaybeTensor mean, MaybeTensor var, MaybeTensor count,
         MaybeTensor weight, MaybeTensor bias, bool training, std::optional<double> momentum, double eps) {
        const Tensor none;
        return nn::detail::batch_norm_layer(rank, input,
                                            {mean.value_or(none), var.value_or(none), count.value_or(none)},
                                            weight.value_or(none), bias.value_or(none), training, momentum, eps);
      },
      Guarded());
}

void bind_model_state(nb::module_& module) {
  module.def(
      "_load_tensors",
      [](const nn::NamedTensors& targets, const nn::NamedTensors& given, bool strict) {
        nn::IncompatibleKeys keys = nn::load_tensors(targets, given, strict);
        return std::pair(std::move(keys.missing_keys), std::move(keys.unexpected_keys));
      },
      Guarded());
  module.def(
      "_convert_tensors",
      [](const std::vector<Tensor>& tensors, nb::handle dtype, nb::handle device) {
        nn::convert_tensors(tensors, load<std::optional<DType>>(dtype), load<OptionalDevice>(device));
      },
      nb::arg("tensors"), nb::arg("dtype").none(), nb::arg("device") = nb::none(), Guarded());
  module.def("_zero_grad", autograd::zero_grad, Guarded());
  module.def("_clip_grad_norm", nn::utils::clip_grad_norm_, Guarded());
  module.def("_clip_grad_value", nn::utils::clip_grad_value_, Guarded());
}

}  // namespace

void bind_training(nb::module_& module) {
  bind_init(module);
  bind_layer_support(module);
  bind_model_state(module);
  bind_optim(module);
  bind_loading(module);
  bind_storage(module);
  bind_files(module);
  bind_distributed(module);
}

}  // namespace samebits::python
