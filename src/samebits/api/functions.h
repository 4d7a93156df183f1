// `make generate` writes this from the op table.
// clang-format off
// NOLINTBEGIN
#pragma once

#include "samebits/ops/digest.h"
#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/linalg/error.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/nn/attention.h"
#include "samebits/ops/nn/convolution.h"
#include "samebits/ops/nn/loss.h"
#include "samebits/ops/nn/normalization.h"
#include "samebits/ops/nn/pooling.h"
#include "samebits/ops/random/generator.h"
#include "samebits/ops/random/random.h"
#include "samebits/ops/reduction/ordering.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"

namespace samebits {
Tensor logspace(double start, double end, std::int64_t steps, double base = 10.0, const std::optional<DType>& dtype = {}, const std::optional<Device>& device = {});
Tensor rand_like(const Tensor& input, const Generator& generator = default_generator(), const std::optional<DType>& dtype = {}, const std::optional<Device>& device = {});
Tensor randn_like(const Tensor& input, const Generator& generator = default_generator(), const std::optional<DType>& dtype = {}, const std::optional<Device>& device = {});
Tensor standard_gamma(const Tensor& input, const Generator& generator = default_generator());
Tensor dirichlet(const Tensor& input, const Generator& generator = default_generator());
Tensor poisson(const Tensor& input, const Generator& generator = default_generator());
Tensor binomial(const Tensor& count, const Tensor& prob, const Generator& generator = default_generator());
Tensor subtract(const Operand& input, const Operand& other, Scalar alpha = 1);
Tensor multiply(const Operand& input, const Operand& other);
Tensor negative(const Tensor& input);
Tensor clip(const Tensor& input, const std::optional<Operand>& min = {}, const std::optional<Operand>& max = {});
Tensor clamp_min(const Tensor& input, const Operand& min);
Tensor clamp_max(const Tensor& input, const Operand& max);
Tensor divide(const Operand& input, const Operand& other, const std::optional<std::string_view>& rounding_mode = {});
Tensor true_divide(const Operand& input, const Operand& other);
Tensor fmax(const Tensor& input, const Tensor& other);
Tensor fmin(const Tensor& input, const Tensor& other);
Tensor hypot(const Tensor& input, const Tensor& other);
Tensor logaddexp(const Tensor& input, const Tensor& other);
Tensor logaddexp2(const Tensor& input, const Tensor& other);
Tensor xlogy(const Operand& input, const Operand& other);
Tensor deg2rad(const Tensor& input);
Tensor rad2deg(const Tensor& input);
Tensor angle(const Tensor& input);
Tensor sinc(const Tensor& input);
Tensor logit(const Tensor& input, const std::optional<double>& eps = {});
Tensor erfinv(const Tensor& input);
Tensor lgamma(const Tensor& input);
Tensor digamma(const Tensor& input);
Tensor polygamma(std::int64_t n, const Tensor& input);
Tensor mvlgamma(const Tensor& input, std::int64_t p);
Tensor i0(const Tensor& input);
Tensor igamma(const Operand& input, const Operand& other);
Tensor igammac(const Operand& input, const Operand& other);
Tensor kaiser_window(std::int64_t window_length, bool periodic = true, double beta = 12.0, const std::optional<DType>& dtype = {}, const std::optional<Device>& device = {});
Tensor nansum(const Tensor& input, const IntList& dim = {}, bool keepdim = false, const std::optional<DType>& dtype = {});
std::vector<Tensor> var_mean(const Tensor& input, const IntList& dim = {}, const std::optional<double>& correction = {}, bool keepdim = false);
std::vector<Tensor> std_mean(const Tensor& input, const IntList& dim = {}, const std::optional<double>& correction = {}, bool keepdim = false);
std::vector<Tensor> aminmax(const Tensor& input, const std::optional<std::int64_t>& dim = {}, bool keepdim = false);
Tensor cumprod(const Tensor& input, std::int64_t dim, const std::optional<DType>& dtype = {});
Tensor logcumsumexp(const Tensor& input, std::int64_t dim);
ValuesAndIndices kthvalue(const Tensor& input, std::int64_t k, std::int64_t dim = -1, bool keepdim = false);
Tensor median(const Tensor& input);
ValuesAndIndices median(const Tensor& input, std::int64_t dim, bool keepdim = false);
Tensor nanmedian(const Tensor& input);
ValuesAndIndices nanmedian(const Tensor& input, std::int64_t dim, bool keepdim = false);
ValuesAndIndices mode(const Tensor& input, std::int64_t dim = -1, bool keepdim = false);
Tensor broadcast_to(const Tensor& input, const IntList& size);
Tensor swapdims(const Tensor& input, std::int64_t dim0, std::int64_t dim1);
Tensor swapaxes(const Tensor& input, std::int64_t axis0, std::int64_t axis1);
Tensor moveaxis(const Tensor& input, const IntList& source, const IntList& destination);
Tensor concat(const std::vector<Tensor>& tensors, std::int64_t dim = 0);
Tensor concatenate(const std::vector<Tensor>& tensors, std::int64_t dim = 0);
Tensor index_put(const Tensor& input, const std::vector<Tensor>& indices, const Tensor& values, bool accumulate = false);
Tensor scatter_reduce(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce, bool include_self = true);
Tensor index_reduce(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce, bool include_self = true);
Tensor bincount(const Tensor& input, const Tensor& weights = {}, std::int64_t minlength = 0);
Tensor histc(const Tensor& input, std::int64_t bins = 100, double min = 0, double max = 0);
Tensor segment_reduce(const Tensor& data, std::string_view reduce, const Tensor& lengths = {}, const Tensor& indices = {}, const Tensor& offsets = {}, std::int64_t axis = 0, bool unsafe = false, const std::optional<Scalar>& initial = {});
std::vector<Tensor> histogram(const Tensor& input, std::int64_t bins = 100, const std::vector<double>& range = {}, const Tensor& weight = {}, bool density = false);
std::vector<Tensor> histogram(const Tensor& input, const Tensor& bins, const Tensor& weight = {}, bool density = false);
std::vector<Tensor> histogramdd(const Tensor& input, const IntList& bins, const std::vector<double>& range = {}, const Tensor& weight = {}, bool density = false);
std::vector<Tensor> histogramdd(const Tensor& input, const std::vector<Tensor>& bins, const Tensor& weight = {}, bool density = false);
Tensor sparse_mm(const Tensor& indices, const Tensor& values, std::int64_t rows, const Tensor& dense, std::string_view reduce = "sum");
Tensor sampled_mm(const Tensor& indices, const Tensor& a, const Tensor& b);
Tensor vdot(const Tensor& input, const Tensor& other);
Tensor addmv(const Tensor& input, const Tensor& mat, const Tensor& vec, Scalar beta = 1, Scalar alpha = 1);
Tensor baddbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, Scalar beta = 1, Scalar alpha = 1);
Tensor addbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, Scalar beta = 1, Scalar alpha = 1);
Tensor addr(const Tensor& input, const Tensor& vec1, const Tensor& vec2, Scalar beta = 1, Scalar alpha = 1);
std::vector<Tensor> triangular_solve(const Tensor& b, const Tensor& A, bool upper = true, bool transpose = false, bool unitriangular = false);
Tensor cholesky_solve(const Tensor& input, const Tensor& input2, bool upper = false);
Tensor cholesky_inverse(const Tensor& input, bool upper = false);
std::vector<Tensor> lu_unpack(const Tensor& LU_data, const Tensor& LU_pivots, bool unpack_data = true, bool unpack_pivots = true);
Tensor inverse(const Tensor& input);
Tensor det(const Tensor& A);
std::vector<Tensor> slogdet(const Tensor& A);
Tensor logdet(const Tensor& input);
std::vector<Tensor> geqrf(const Tensor& input);
Tensor ormqr(const Tensor& input, const Tensor& tau, const Tensor& other, bool left = true, bool transpose = false);
Tensor pinverse(const Tensor& input, double rcond = 1e-15);
Tensor matrix_exp(const Tensor& A);
Tensor matrix_power(const Tensor& A, std::int64_t n);
Tensor cdist(const Tensor& x1, const Tensor& x2, double p = 2.0);
Tensor renorm(const Tensor& input, double p, std::int64_t dim, double maxnorm);
Tensor nms(const Tensor& boxes, const Tensor& scores, double iou_threshold);
Tensor roi_align(const Tensor& input, const Tensor& boxes, const IntList& output_size, double spatial_scale = 1.0, std::int64_t sampling_ratio = -1, bool aligned = false);
Tensor deform_conv2d(const Tensor& input, const Tensor& offset, const Tensor& weight, const Tensor& bias = {}, const IntList& stride = 1, const IntList& padding = 0, const IntList& dilation = 1, const Tensor& mask = {});
Tensor complex(const Tensor& real, const Tensor& imag);
Tensor polar(const Tensor& abs, const Tensor& angle);
Tensor real(const Tensor& input);
Tensor imag(const Tensor& input);
Tensor view_as_real(const Tensor& input);
Tensor view_as_complex(const Tensor& input);
Tensor conj(const Tensor& input);
Tensor conj_physical(const Tensor& input);
Tensor resolve_conj(const Tensor& input);
Tensor resolve_neg(const Tensor& input);
Tensor sgn(const Tensor& input);
Tensor stft(const Tensor& input, std::int64_t n_fft, const std::optional<std::int64_t>& hop_length = {}, const std::optional<std::int64_t>& win_length = {}, const Tensor& window = {}, bool center = true, std::string_view pad_mode = "reflect", bool normalized = false, const std::optional<bool>& onesided = {}, const std::optional<bool>& return_complex = {});
Tensor istft(const Tensor& input, std::int64_t n_fft, const std::optional<std::int64_t>& hop_length = {}, const std::optional<std::int64_t>& win_length = {}, const Tensor& window = {}, bool center = true, bool normalized = false, const std::optional<bool>& onesided = {}, const std::optional<std::int64_t>& length = {}, bool return_complex = false);
Tensor hann_window(std::int64_t window_length, bool periodic = true, const std::optional<DType>& dtype = {}, const std::optional<Device>& device = {});
Tensor hamming_window(std::int64_t window_length, bool periodic = true, double alpha = 0.54, double beta = 0.46, const std::optional<DType>& dtype = {}, const std::optional<Device>& device = {});
}  // namespace samebits

namespace samebits::nn::functional {
using samebits::adaptive_avg_pool1d;
using samebits::adaptive_avg_pool2d;
using samebits::adaptive_avg_pool3d;
using samebits::avg_pool1d;
using samebits::avg_pool2d;
using samebits::batch_norm;
using samebits::binary_cross_entropy;
using samebits::binary_cross_entropy_with_logits;
using samebits::conv1d;
using samebits::conv2d;
using samebits::conv3d;
using samebits::conv_transpose1d;
using samebits::conv_transpose2d;
using samebits::conv_transpose3d;
using samebits::cross_entropy;
using samebits::dropout;
using samebits::dropout2d;
using samebits::elu;
using samebits::embedding;
using samebits::gelu;
using samebits::glu;
using samebits::group_norm;
using samebits::hardtanh;
using samebits::huber_loss;
using samebits::l1_loss;
using samebits::layer_norm;
using samebits::leaky_relu;
using samebits::linear;
using samebits::log_softmax;
using samebits::logsigmoid;
using samebits::max_pool1d;
using samebits::max_pool1d_with_indices;
using samebits::max_pool2d;
using samebits::max_pool2d_with_indices;
using samebits::mish;
using samebits::mse_loss;
using samebits::nll_loss;
using samebits::normalize;
using samebits::one_hot;
using samebits::pad;
using samebits::relu;
using samebits::relu6;
using samebits::rms_norm;
using samebits::scaled_dot_product_attention;
using samebits::sigmoid;
using samebits::silu;
using samebits::smooth_l1_loss;
using samebits::softmax;
using samebits::softplus;
using samebits::tanh;
Tensor threshold(const Tensor& input, Scalar threshold, Scalar value);
Tensor prelu(const Tensor& input, const Tensor& weight);
Tensor selu(const Tensor& input);
Tensor celu(const Tensor& input, double alpha = 1.0);
Tensor hardsigmoid(const Tensor& input);
Tensor hardswish(const Tensor& input);
Tensor hardshrink(const Tensor& input, double lambd = 0.5);
Tensor softshrink(const Tensor& input, double lambd = 0.5);
Tensor pdist(const Tensor& input, double p = 2.0);
Tensor fold(const Tensor& input, const IntList& output_size, const IntList& kernel_size, const IntList& dilation = 1, const IntList& padding = 0, const IntList& stride = 1);
Tensor max_pool3d(const Tensor& input, const IntList& kernel_size, const IntList& stride = {}, const IntList& padding = 0, const IntList& dilation = 1, bool ceil_mode = false);
ValuesAndIndices max_pool3d_with_indices(const Tensor& input, const IntList& kernel_size, const IntList& stride = {}, const IntList& padding = 0, const IntList& dilation = 1, bool ceil_mode = false);
Tensor adaptive_max_pool1d(const Tensor& input, const IntList& output_size);
ValuesAndIndices adaptive_max_pool1d_with_indices(const Tensor& input, const IntList& output_size);
Tensor adaptive_max_pool2d(const Tensor& input, const IntList& output_size);
ValuesAndIndices adaptive_max_pool2d_with_indices(const Tensor& input, const IntList& output_size);
Tensor fractional_max_pool2d(const Tensor& input, const IntList& kernel_size, const IntList& output_size, const Tensor& _random_samples = {});
ValuesAndIndices fractional_max_pool2d_with_indices(const Tensor& input, const IntList& kernel_size, const IntList& output_size, const Tensor& _random_samples = {});
Tensor adaptive_max_pool3d(const Tensor& input, const IntList& output_size);
ValuesAndIndices adaptive_max_pool3d_with_indices(const Tensor& input, const IntList& output_size);
Tensor fractional_max_pool3d(const Tensor& input, const IntList& kernel_size, const IntList& output_size, const Tensor& _random_samples = {});
ValuesAndIndices fractional_max_pool3d_with_indices(const Tensor& input, const IntList& kernel_size, const IntList& output_size, const Tensor& _random_samples = {});
Tensor avg_pool3d(const Tensor& input, const IntList& kernel_size, const IntList& stride = {}, const IntList& padding = 0, bool ceil_mode = false, bool count_include_pad = true, const std::optional<std::int64_t>& divisor_override = {});
Tensor interpolate(const Tensor& input, const IntList& size = {}, const std::vector<double>& scale_factor = {}, std::string_view mode = "nearest", const std::optional<bool>& align_corners = {}, const std::optional<bool>& recompute_scale_factor = {}, bool antialias = false);
Tensor grid_sample(const Tensor& input, const Tensor& grid, std::string_view mode = "bilinear", std::string_view padding_mode = "zeros", const std::optional<bool>& align_corners = {});
Tensor embedding_bag(const Tensor& input, const Tensor& weight, const Tensor& offsets = {}, std::string_view mode = "mean", const Tensor& per_sample_weights = {}, bool include_last_offset = false, const std::optional<std::int64_t>& padding_idx = {});
Tensor multi_margin_loss(const Tensor& input, const Tensor& target, std::int64_t p = 1, double margin = 1.0, const Tensor& weight = {}, std::string_view reduction = "mean");
Tensor multilabel_margin_loss(const Tensor& input, const Tensor& target, std::string_view reduction = "mean");
Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const IntList& input_lengths, const IntList& target_lengths, std::int64_t blank = 0, std::string_view reduction = "mean", bool zero_infinity = false);
Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths, const Tensor& target_lengths, std::int64_t blank = 0, std::string_view reduction = "mean", bool zero_infinity = false);
}  // namespace samebits::nn::functional

namespace samebits::special {
using samebits::digamma;
using samebits::erf;
using samebits::erfc;
using samebits::erfinv;
using samebits::i0;
using samebits::logit;
using samebits::polygamma;
using samebits::sinc;
using samebits::xlogy;
Tensor xlog1py(const Operand& input, const Operand& other);
Tensor entr(const Tensor& input);
Tensor ndtri(const Tensor& input);
Tensor erfcx(const Tensor& input);
Tensor log_ndtr(const Tensor& input);
Tensor modified_bessel_i0(const Tensor& input);
Tensor i1(const Tensor& input);
Tensor modified_bessel_i1(const Tensor& input);
Tensor i0e(const Tensor& input);
Tensor i1e(const Tensor& input);
Tensor modified_bessel_k0(const Tensor& input);
Tensor modified_bessel_k1(const Tensor& input);
Tensor scaled_modified_bessel_k0(const Tensor& input);
Tensor scaled_modified_bessel_k1(const Tensor& input);
Tensor bessel_j0(const Tensor& input);
Tensor bessel_j1(const Tensor& input);
Tensor bessel_y0(const Tensor& input);
Tensor bessel_y1(const Tensor& input);
Tensor spherical_bessel_j0(const Tensor& input);
Tensor airy_ai(const Tensor& input);
Tensor gammainc(const Tensor& input, const Tensor& other);
Tensor gammaincc(const Tensor& input, const Tensor& other);
Tensor zeta(const Operand& input, const Operand& other);
Tensor chebyshev_polynomial_t(const Operand& input, const Operand& n);
Tensor chebyshev_polynomial_u(const Operand& input, const Operand& n);
Tensor chebyshev_polynomial_v(const Operand& input, const Operand& n);
Tensor chebyshev_polynomial_w(const Operand& input, const Operand& n);
Tensor shifted_chebyshev_polynomial_t(const Operand& input, const Operand& n);
Tensor shifted_chebyshev_polynomial_u(const Operand& input, const Operand& n);
Tensor shifted_chebyshev_polynomial_v(const Operand& input, const Operand& n);
Tensor shifted_chebyshev_polynomial_w(const Operand& input, const Operand& n);
Tensor hermite_polynomial_h(const Operand& input, const Operand& n);
Tensor hermite_polynomial_he(const Operand& input, const Operand& n);
Tensor laguerre_polynomial_l(const Operand& input, const Operand& n);
Tensor legendre_polynomial_p(const Operand& input, const Operand& n);
}  // namespace samebits::special

namespace samebits::linalg {
using samebits::det;
using samebits::matrix_exp;
using samebits::matrix_power;
using samebits::slogdet;
Tensor vector_norm(const Tensor& x, const std::optional<double>& ord = 2, const IntList& dim = {}, bool keepdim = false, const std::optional<DType>& dtype = {});
Tensor cross(const Tensor& input, const Tensor& other, std::int64_t dim = -1);
Tensor solve_triangular(const Tensor& A, const Tensor& B, bool upper, bool left = true, bool unitriangular = false);
Tensor cholesky(const Tensor& A, bool upper = false);
std::vector<Tensor> cholesky_ex(const Tensor& A, bool upper = false, bool check_errors = false);
std::vector<Tensor> lu_factor(const Tensor& A, bool pivot = true);
std::vector<Tensor> lu_factor_ex(const Tensor& A, bool pivot = true, bool check_errors = false);
std::vector<Tensor> lu(const Tensor& A, bool pivot = true);
Tensor lu_solve(const Tensor& LU, const Tensor& pivots, const Tensor& B, bool left = true, bool adjoint = false);
Tensor solve(const Tensor& A, const Tensor& B, bool left = true);
std::vector<Tensor> solve_ex(const Tensor& A, const Tensor& B, bool left = true, bool check_errors = false);
Tensor inv(const Tensor& A);
std::vector<Tensor> inv_ex(const Tensor& A, bool check_errors = false);
Tensor tensorinv(const Tensor& A, std::int64_t ind = 2);
Tensor tensorsolve(const Tensor& A, const Tensor& B, const IntList& dims = {});
std::vector<Tensor> ldl_factor(const Tensor& A, bool hermitian = false);
std::vector<Tensor> ldl_factor_ex(const Tensor& A, bool hermitian = false, bool check_errors = false);
Tensor ldl_solve(const Tensor& LD, const Tensor& pivots, const Tensor& B, bool hermitian = false);
std::vector<Tensor> qr(const Tensor& A, std::string_view mode = "reduced");
Tensor householder_product(const Tensor& A, const Tensor& tau);
std::vector<Tensor> eigh(const Tensor& A, std::string_view UPLO = "L");
Tensor eigvalsh(const Tensor& A, std::string_view UPLO = "L");
std::vector<Tensor> svd(const Tensor& A, bool full_matrices = true);
Tensor svdvals(const Tensor& A);
std::vector<Tensor> eig(const Tensor& A);
Tensor eigvals(const Tensor& A);
Tensor matrix_rank(const Tensor& A, const std::optional<Operand>& atol = {}, const std::optional<Operand>& rtol = {}, bool hermitian = false);
Tensor pinv(const Tensor& A, const std::optional<Operand>& atol = {}, const std::optional<Operand>& rtol = {}, bool hermitian = false);
std::vector<Tensor> lstsq(const Tensor& A, const Tensor& B, const std::optional<double>& rcond = {}, const std::optional<std::string_view>& driver = {});
Tensor matrix_sqrth(const Tensor& A);
std::vector<Tensor> polar(const Tensor& A);
Tensor matrix_norm(const Tensor& A, std::string_view ord = "fro", const IntList& dim = {}, bool keepdim = false, const std::optional<DType>& dtype = {});
Tensor norm(const Tensor& A, const std::optional<double>& ord = {}, const IntList& dim = {}, bool keepdim = false, const std::optional<DType>& dtype = {});
Tensor cond(const Tensor& A, const std::optional<double>& p = {});
}  // namespace samebits::linalg

namespace samebits::fft {
Tensor fft(const Tensor& input, const std::optional<std::int64_t>& n = {}, std::int64_t dim = -1, const std::optional<std::string_view>& norm = {});
Tensor fft2(const Tensor& input, const IntList& s = {}, const IntList& dim = {}, const std::optional<std::string_view>& norm = {});
Tensor fftn(const Tensor& input, const IntList& s = {}, const IntList& dim = {}, const std::optional<std::string_view>& norm = {});
Tensor ifft(const Tensor& input, const std::optional<std::int64_t>& n = {}, std::int64_t dim = -1, const std::optional<std::string_view>& norm = {});
Tensor ifft2(const Tensor& input, const IntList& s = {}, const IntList& dim = {}, const std::optional<std::string_view>& norm = {});
Tensor ifftn(const Tensor& input, const IntList& s = {}, const IntList& dim = {}, const std::optional<std::string_view>& norm = {});
Tensor rfft(const Tensor& input, const std::optional<std::int64_t>& n = {}, std::int64_t dim = -1, const std::optional<std::string_view>& norm = {});
Tensor rfft2(const Tensor& input, const IntList& s = {}, const IntList& dim = {}, const std::optional<std::string_view>& norm = {});
Tensor rfftn(const Tensor& input, const IntList& s = {}, const IntList& dim = {}, const std::optional<std::string_view>& norm = {});
Tensor irfft(const Tensor& input, const std::optional<std::int64_t>& n = {}, std::int64_t dim = -1, const std::optional<std::string_view>& norm = {});
Tensor irfft2(const Tensor& input, const IntList& s = {}, const IntList& dim = {}, const std::optional<std::string_view>& norm = {});
Tensor irfftn(const Tensor& input, const IntList& s = {}, const IntList& dim = {}, const std::optional<std::string_view>& norm = {});
Tensor hfft(const Tensor& input, const std::optional<std::int64_t>& n = {}, std::int64_t dim = -1, const std::optional<std::string_view>& norm = {});
Tensor hfft2(const Tensor& input, const IntList& s = {}, const IntList& dim = {}, const std::optional<std::string_view>& norm = {});
Tensor hfftn(const Tensor& input, const IntList& s = {}, const IntList& dim = {}, const std::optional<std::string_view>& norm = {});
Tensor ihfft(const Tensor& input, const std::optional<std::int64_t>& n = {}, std::int64_t dim = -1, const std::optional<std::string_view>& norm = {});
Tensor ihfft2(const Tensor& input, const IntList& s = {}, const IntList& dim = {}, const std::optional<std::string_view>& norm = {});
Tensor ihfftn(const Tensor& input, const IntList& s = {}, const IntList& dim = {}, const std::optional<std::string_view>& norm = {});
Tensor fftshift(const Tensor& input, const IntList& dim = {});
Tensor ifftshift(const Tensor& input, const IntList& dim = {});
Tensor fftfreq(std::int64_t n, double d = 1.0, const std::optional<DType>& dtype = {}, const std::optional<Device>& device = {});
Tensor rfftfreq(std::int64_t n, double d = 1.0, const std::optional<DType>& dtype = {}, const std::optional<Device>& device = {});
}  // namespace samebits::fft
// NOLINTEND
