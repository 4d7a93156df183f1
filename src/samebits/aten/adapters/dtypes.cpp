// The product of int8 matrices, which adapters take complex tensors, and what overloads make of a mixture of dtypes.

#include <algorithm>

#include "samebits/aten/overloads.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/linalg/matmul.h"

namespace samebits::aten {
namespace {

// PyTorch's kernel then only raises its error.
bool has_other_than_bytes(Arguments arguments, Caller& /*caller*/) {
  const auto is_byte = [](const Argument& x) {
    const ScalarType type = std::get<TensorRef>(x).type;
    return type.bits == 8 && (type.code == ScalarType::kInt || type.code == ScalarType::kUInt);
  };
  return !is_byte(arguments[0]) || !is_byte(arguments[1]);
}

// Every partial sum is an integer far below 2^53, so float64 is exact. PyTorch's kernel may saturate on the way.
Tensor byte_product(T a, T b) {
  return to(to(mm(to(a, DType::Float64), to(b, DType::Float64)), DType::Int64), DType::Int32);
}

using Values = std::span<const table::Value>;

// That of the floating-point tensors among the arguments, if there are any. Raises if they have several.
OptionalDType common_dtype(std::string_view op, std::string_view what, Values arguments) {
  OptionalDType found;
  const auto meet = [&](T x) {
    if (!x.defined() || !x.is_floating_point()) return;
    const DType earlier = found.value_or(x.dtype());
    SAMEBITS_CHECK(x.dtype() == earlier, "{}: expected {} of one dtype, got {} and {}", op, what, to_string(earlier),
                   to_string(x.dtype()));
    found = x.dtype();
  };
  for (const table::Value& argument : arguments) {
    if (const auto* x = std::get_if<Tensor>(&argument)) meet(*x);
    if (const auto* list = std::get_if<Tensors>(&argument)) std::for_each(list->begin(), list->end(), meet);
  }
  return found;
}

void check_all(std::string_view op, Values arguments) { common_dtype(op, "operands", arguments); }

template <std::size_t kCount>
void check_first(std::string_view op, Values arguments) {
  check_all(op, arguments.first(std::min(kCount, arguments.size())));
}

// A weight without dimensions counts as a number.
void check_lerp(std::string_view op, Values arguments) {
  const auto* weight = std::get_if<Tensor>(&arguments[2]);
  check_all(op, arguments.first(weight != nullptr && weight->dim() > 0 ? 3 : 2));
}

// PyTorch's kernels for transposed and dilated convolutions convert the bias.
void check_convolution(std::string_view op, Values arguments) {
  const auto* dilation = std::get_if<Shape>(&arguments[5]);
  const bool is_dilated =
      dilation != nullptr && std::any_of(dilation->begin(), dilation->end(), [](std::int64_t d) { return d > 1; });
  check_all(op, arguments.first(is_dilated || table::Unbox<bool>::from(arguments[6]) ? 2 : 3));
}

// Each parameter has the dtype of its gradient and its state, which the first lists hold.
template <std::size_t kLists>
void check_optimizer(std::string_view op, Values arguments) {
  const auto& parameters = std::get<Tensors>(arguments[0]);
  for (const table::Value& argument : arguments.subspan(1, kLists - 1)) {
    const auto* list = std::get_if<Tensors>(&argument);
    for (std::size_t i = 0; list != nullptr && i < std::min(list->size(), parameters.size()); ++i)
      common_dtype(op, "a parameter, its gradient and its state",
                   std::array<table::Value, 2>{parameters[i], (*list)[i]});
  }
}

// The parameters and running statistics have the input's dtype, or for a half input they may all be float32.
void check_norm(std::string_view op, Values arguments) {
  const OptionalDType input = common_dtype(op, "an input", arguments.first(1));
  const OptionalDType parameters = common_dtype(op, "parameters", arguments.subspan(1));
  if (!input || !parameters) return;
  SAMEBITS_CHECK(*parameters == *input || *parameters == compute_type(*input),
                 "{}: expected parameters of the input's dtype {}{}, got {}", op, to_string(*input),
                 is_half(*input) ? " or of float32" : "", to_string(*parameters));
}

void add_dtype_checks(Overloads& all) {
  all.check_dtypes(
      "mm bmm mv dot vdot addmm addmv addbmm baddbmm linear.out linalg_cross _cdist_forward "
      "convolution_backward _prelu_kernel _prelu_kernel_backward _weight_norm_interface "
      "grid_sampler_2d grid_sampler_3d _grid_sampler_2d_cpu_fallback grid_sampler_2d_backward grid_sampler_3d_backward "
      "fractional_max_pool2d fractional_max_pool3d rrelu_with_noise _embedding_bag _embedding_bag_forward_only "
      "nll_loss_forward nll_loss2d_forward multi_margin_loss "
      "index_add index_reduce scatter_add scatter.reduce scatter_reduce.two polar "
      "histogram.bin_ct histogram.bins_tensor _histogramdd_from_bin_cts _histogramdd_from_bin_tensors "
      "_linalg_solve_ex cholesky_solve triangular_solve linalg_lu_solve linalg_ldl_solve linalg_lstsq "
      "linalg_householder_product ormqr binomial _standard_gamma_grad _dirichlet_grad "
      "samebits::sparse_mm samebits::sampled_mm torchvision::deform_conv2d torchvision::roi_align torchvision::nms",
      check_all);
  // What follows these may have another dtype, such as a loss's weight, a mask or saved statistics.
  all.check_dtypes(
      "binary_cross_entropy _softmax_backward_data _log_softmax_backward_data glu_backward "
      "log_sigmoid_backward "
      "avg_pool2d_backward avg_pool3d_backward max_pool2d_with_indices_backward max_pool3d_with_indices_backward "
      "adaptive_max_pool2d_backward adaptive_max_pool3d_backward fractional_max_pool2d_backward "
      "fractional_max_pool3d_backward reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward "
      "replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward "
      "nll_loss_backward nll_loss2d_backward multi_margin_loss_backward multilabel_margin_loss_backward "
      "native_batch_norm_backward batch_norm_backward native_layer_norm_backward native_group_norm_backward "
      "_cdist_backward _pdist_backward _ctc_loss_backward _ctc_loss_backward.Tensor _segment_reduce_backward",
      check_first<2>);
  all.check_dtypes("binary_cross_entropy_backward _scaled_dot_product_flash_attention_for_cpu", check_first<3>);
  all.check_dtypes("_scaled_dot_product_flash_attention_for_cpu_backward", check_first<4>);
  all.check_dtypes("convolution _convolution", check_convolution);
  all.check_dtypes("_fused_adam_ _fused_adam_.tensor_lr _fused_adamw_ _fused_adamw_.tensor_lr", check_optimizer<5>);
  all.check_dtypes("_fused_sgd_ _fused_sgd_.tensor_lr _fused_adagrad_ _fused_adagrad_.tensor_lr", check_optimizer<3>);
  all.check_dtypes("lerp.Scalar lerp.Tensor", check_lerp);
  all.check_dtypes(
      "native_layer_norm native_group_norm native_batch_norm _batch_norm_with_update _native_batch_norm_legit "
      "_native_batch_norm_legit.no_stats _native_batch_norm_legit_functional _native_batch_norm_legit_no_training",
      check_norm);
}

}  // namespace

void add_dtype_adapters(Overloads& all) {
  all.add("_int_mm",
          {.traits = kPlain, .function = byte_product, .is_exact = has_other_than_bytes, .is_eager_only = true});
  all.accept_complex("_index_put_impl_ put_ uniform_ normal_ samebits::pointwise_derivative");
  all.keep_first_dtype("huber_loss normal.Tensor_Tensor");
  add_dtype_checks(all);
}

}  // namespace samebits::aten
