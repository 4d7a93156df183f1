// `make generate` writes this from the op table.
// clang-format off
// NOLINTBEGIN
#include "samebits/api/functions.h"

#include "samebits/api/call.h"

namespace samebits {
using namespace api;
Tensor Tensor::new_zeros(const IntList& size, const std::optional<DType>& dtype, const std::optional<Device>& device) const {
  static const table::Function& entry = table::function_of("zeros", 1);
  return call<Tensor>(entry, *this, size, dtype, device);
}
Tensor Tensor::new_ones(const IntList& size, const std::optional<DType>& dtype, const std::optional<Device>& device) const {
  static const table::Function& entry = table::function_of("ones", 1);
  return call<Tensor>(entry, *this, size, dtype, device);
}
Tensor Tensor::new_empty(const IntList& size, const std::optional<DType>& dtype, const std::optional<Device>& device) const {
  static const table::Function& entry = table::function_of("empty", 1);
  return call<Tensor>(entry, *this, size, dtype, device);
}
Tensor Tensor::new_full(const IntList& size, Scalar fill_value, const std::optional<DType>& dtype, const std::optional<Device>& device) const {
  static const table::Function& entry = table::function_of("full", 1);
  return call<Tensor>(entry, *this, size, fill_value, dtype, device);
}
Tensor Tensor::bernoulli(const Generator& generator) const {
  static const table::Function& entry = table::function_of("bernoulli", 0);
  return call<Tensor>(entry, *this, generator);
}
Tensor Tensor::multinomial(std::int64_t num_samples, bool replacement, const Generator& generator) const {
  static const table::Function& entry = table::function_of("multinomial", 0);
  return call<Tensor>(entry, *this, num_samples, replacement, generator);
}
Tensor Tensor::uniform_(double from_, double to, const Generator& generator) const {
  static const table::Function& entry = table::function_of("uniform_", 0);
  return call<Tensor>(entry, *this, from_, to, generator);
}
Tensor Tensor::normal_(double mean, double std, const Generator& generator) const {
  static const table::Function& entry = table::function_of("normal_", 0);
  return call<Tensor>(entry, *this, mean, std, generator);
}
Tensor Tensor::bernoulli_(double p, const Generator& generator) const {
  static const table::Function& entry = table::function_of("bernoulli_", 0);
  return call<Tensor>(entry, *this, p, generator);
}
Tensor Tensor::exponential_(double lambd, const Generator& generator) const {
  static const table::Function& entry = table::function_of("exponential_", 0);
  return call<Tensor>(entry, *this, lambd, generator);
}
Tensor Tensor::log_normal_(double mean, double std, const Generator& generator) const {
  static const table::Function& entry = table::function_of("log_normal_", 0);
  return call<Tensor>(entry, *this, mean, std, generator);
}
Tensor Tensor::cauchy_(double median, double sigma, const Generator& generator) const {
  static const table::Function& entry = table::function_of("cauchy_", 0);
  return call<Tensor>(entry, *this, median, sigma, generator);
}
Tensor Tensor::geometric_(double p, const Generator& generator) const {
  static const table::Function& entry = table::function_of("geometric_", 0);
  return call<Tensor>(entry, *this, p, generator);
}
Tensor Tensor::clone() const {
  static const table::Function& entry = table::function_of("clone", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::add(const Operand& other, Scalar alpha) const {
  static const table::Function& entry = table::function_of("add", 0);
  return call<Tensor>(entry, *this, other, alpha);
}
Tensor Tensor::sub(const Operand& other, Scalar alpha) const {
  static const table::Function& entry = table::function_of("sub", 0);
  return call<Tensor>(entry, *this, other, alpha);
}
Tensor Tensor::subtract(const Operand& other, Scalar alpha) const {
  static const table::Function& entry = table::function_of("sub", 0);
  return call<Tensor>(entry, *this, other, alpha);
}
Tensor Tensor::mul(const Operand& other) const {
  static const table::Function& entry = table::function_of("mul", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::multiply(const Operand& other) const {
  static const table::Function& entry = table::function_of("mul", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::lerp(const Tensor& end, const Operand& weight) const {
  static const table::Function& entry = table::function_of("lerp", 0);
  return call<Tensor>(entry, *this, end, weight);
}
Tensor Tensor::addcmul(const Tensor& tensor1, const Tensor& tensor2, Scalar value) const {
  static const table::Function& entry = table::function_of("addcmul", 0);
  return call<Tensor>(entry, *this, tensor1, tensor2, value);
}
Tensor Tensor::addcdiv(const Tensor& tensor1, const Tensor& tensor2, Scalar value) const {
  static const table::Function& entry = table::function_of("addcdiv", 0);
  return call<Tensor>(entry, *this, tensor1, tensor2, value);
}
Tensor Tensor::neg() const {
  static const table::Function& entry = table::function_of("neg", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::negative() const {
  static const table::Function& entry = table::function_of("neg", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::abs() const {
  static const table::Function& entry = table::function_of("abs", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::sign() const {
  static const table::Function& entry = table::function_of("sign", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::maximum(const Operand& other) const {
  static const table::Function& entry = table::function_of("maximum", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::minimum(const Operand& other) const {
  static const table::Function& entry = table::function_of("minimum", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::clamp(const std::optional<Operand>& min, const std::optional<Operand>& max) const {
  static const table::Function& entry = table::function_of("clamp", 0);
  return call<Tensor>(entry, *this, min, max);
}
Tensor Tensor::clip(const std::optional<Operand>& min, const std::optional<Operand>& max) const {
  static const table::Function& entry = table::function_of("clamp", 0);
  return call<Tensor>(entry, *this, min, max);
}
Tensor Tensor::clamp_min(const Operand& min) const {
  static const table::Function& entry = table::function_of("clamp_min", 0);
  return call<Tensor>(entry, *this, min);
}
Tensor Tensor::clamp_max(const Operand& max) const {
  static const table::Function& entry = table::function_of("clamp_max", 0);
  return call<Tensor>(entry, *this, max);
}
Tensor Tensor::pow(const Operand& exponent) const {
  static const table::Function& entry = table::function_of("pow", 0);
  return call<Tensor>(entry, *this, exponent);
}
Tensor Tensor::square() const {
  static const table::Function& entry = table::function_of("square", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::reciprocal() const {
  static const table::Function& entry = table::function_of("reciprocal", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::div(const Operand& other, const std::optional<std::string_view>& rounding_mode) const {
  static const table::Function& entry = table::function_of("div", 0);
  return call<Tensor>(entry, *this, other, rounding_mode);
}
Tensor Tensor::divide(const Operand& other, const std::optional<std::string_view>& rounding_mode) const {
  static const table::Function& entry = table::function_of("div", 0);
  return call<Tensor>(entry, *this, other, rounding_mode);
}
Tensor Tensor::true_divide(const Operand& other) const {
  static const table::Function& entry = table::function_of("div", 1);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::floor_divide(const Operand& other) const {
  static const table::Function& entry = table::function_of("floor_divide", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::fmod(const Operand& other) const {
  static const table::Function& entry = table::function_of("fmod", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::remainder(const Operand& other) const {
  static const table::Function& entry = table::function_of("remainder", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::floor() const {
  static const table::Function& entry = table::function_of("floor", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::ceil() const {
  static const table::Function& entry = table::function_of("ceil", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::trunc() const {
  static const table::Function& entry = table::function_of("trunc", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::round() const {
  static const table::Function& entry = table::function_of("round", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::round(std::int64_t decimals) const {
  static const table::Function& entry = table::function_of("round_decimals", 0);
  return call<Tensor>(entry, *this, decimals);
}
Tensor Tensor::frac() const {
  static const table::Function& entry = table::function_of("frac", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::exp() const {
  static const table::Function& entry = table::function_of("exp", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::exp2() const {
  static const table::Function& entry = table::function_of("exp2", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::expm1() const {
  static const table::Function& entry = table::function_of("expm1", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::log() const {
  static const table::Function& entry = table::function_of("log", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::log2() const {
  static const table::Function& entry = table::function_of("log2", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::log10() const {
  static const table::Function& entry = table::function_of("log10", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::log1p() const {
  static const table::Function& entry = table::function_of("log1p", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::sqrt() const {
  static const table::Function& entry = table::function_of("sqrt", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::rsqrt() const {
  static const table::Function& entry = table::function_of("rsqrt", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::sin() const {
  static const table::Function& entry = table::function_of("sin", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::cos() const {
  static const table::Function& entry = table::function_of("cos", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::tan() const {
  static const table::Function& entry = table::function_of("tan", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::asin() const {
  static const table::Function& entry = table::function_of("asin", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::acos() const {
  static const table::Function& entry = table::function_of("acos", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::atan() const {
  static const table::Function& entry = table::function_of("atan", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::sinh() const {
  static const table::Function& entry = table::function_of("sinh", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::cosh() const {
  static const table::Function& entry = table::function_of("cosh", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::tanh() const {
  static const table::Function& entry = table::function_of("tanh", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::asinh() const {
  static const table::Function& entry = table::function_of("asinh", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::acosh() const {
  static const table::Function& entry = table::function_of("acosh", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::atanh() const {
  static const table::Function& entry = table::function_of("atanh", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::erf() const {
  static const table::Function& entry = table::function_of("erf", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::erfc() const {
  static const table::Function& entry = table::function_of("erfc", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::sigmoid() const {
  static const table::Function& entry = table::function_of("sigmoid", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::atan2(const Tensor& other) const {
  static const table::Function& entry = table::function_of("atan2", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::fmax(const Tensor& other) const {
  static const table::Function& entry = table::function_of("fmax", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::fmin(const Tensor& other) const {
  static const table::Function& entry = table::function_of("fmin", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::hypot(const Tensor& other) const {
  static const table::Function& entry = table::function_of("hypot", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::logaddexp(const Tensor& other) const {
  static const table::Function& entry = table::function_of("logaddexp", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::logaddexp2(const Tensor& other) const {
  static const table::Function& entry = table::function_of("logaddexp2", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::xlogy(const Operand& other) const {
  static const table::Function& entry = table::function_of("xlogy", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::deg2rad() const {
  static const table::Function& entry = table::function_of("deg2rad", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::rad2deg() const {
  static const table::Function& entry = table::function_of("rad2deg", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::angle() const {
  static const table::Function& entry = table::function_of("angle", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::sinc() const {
  static const table::Function& entry = table::function_of("sinc", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::logit(const std::optional<double>& eps) const {
  static const table::Function& entry = table::function_of("logit", 0);
  return call<Tensor>(entry, *this, eps);
}
Tensor Tensor::eq(const Operand& other) const {
  static const table::Function& entry = table::function_of("eq", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::ne(const Operand& other) const {
  static const table::Function& entry = table::function_of("ne", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::lt(const Operand& other) const {
  static const table::Function& entry = table::function_of("lt", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::le(const Operand& other) const {
  static const table::Function& entry = table::function_of("le", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::gt(const Operand& other) const {
  static const table::Function& entry = table::function_of("gt", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::ge(const Operand& other) const {
  static const table::Function& entry = table::function_of("ge", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::isnan() const {
  static const table::Function& entry = table::function_of("isnan", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::isinf() const {
  static const table::Function& entry = table::function_of("isinf", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::isfinite() const {
  static const table::Function& entry = table::function_of("isfinite", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::isclose(const Tensor& other, double rtol, double atol, bool equal_nan) const {
  static const table::Function& entry = table::function_of("isclose", 0);
  return call<Tensor>(entry, *this, other, rtol, atol, equal_nan);
}
bool Tensor::allclose(const Tensor& other, double rtol, double atol, bool equal_nan) const {
  static const table::Function& entry = table::function_of("allclose", 0);
  return call<bool>(entry, *this, other, rtol, atol, equal_nan);
}
bool Tensor::equal(const Tensor& other) const {
  static const table::Function& entry = table::function_of("equal", 0);
  return call<bool>(entry, *this, other);
}
Tensor Tensor::logical_not() const {
  static const table::Function& entry = table::function_of("logical_not", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::logical_and(const Tensor& other) const {
  static const table::Function& entry = table::function_of("logical_and", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::logical_or(const Tensor& other) const {
  static const table::Function& entry = table::function_of("logical_or", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::logical_xor(const Tensor& other) const {
  static const table::Function& entry = table::function_of("logical_xor", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::bitwise_not() const {
  static const table::Function& entry = table::function_of("bitwise_not", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::bitwise_and(const Operand& other) const {
  static const table::Function& entry = table::function_of("bitwise_and", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::bitwise_or(const Operand& other) const {
  static const table::Function& entry = table::function_of("bitwise_or", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::bitwise_xor(const Operand& other) const {
  static const table::Function& entry = table::function_of("bitwise_xor", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::bitwise_left_shift(const Operand& other) const {
  static const table::Function& entry = table::function_of("bitwise_left_shift", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::bitwise_right_shift(const Operand& other) const {
  static const table::Function& entry = table::function_of("bitwise_right_shift", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::where(const Tensor& condition, const Operand& other) const {
  static const table::Function& entry = table::function_of("where", 1);
  return call<Tensor>(entry, *this, condition, other);
}
Tensor Tensor::masked_fill(const Tensor& mask, const Operand& value) const {
  static const table::Function& entry = table::function_of("masked_fill", 0);
  return call<Tensor>(entry, *this, mask, value);
}
Tensor Tensor::nan_to_num(double nan, const std::optional<double>& posinf, const std::optional<double>& neginf) const {
  static const table::Function& entry = table::function_of("nan_to_num", 0);
  return call<Tensor>(entry, *this, nan, posinf, neginf);
}
Tensor Tensor::tril(std::int64_t diagonal) const {
  static const table::Function& entry = table::function_of("tril", 0);
  return call<Tensor>(entry, *this, diagonal);
}
Tensor Tensor::triu(std::int64_t diagonal) const {
  static const table::Function& entry = table::function_of("triu", 0);
  return call<Tensor>(entry, *this, diagonal);
}
Tensor Tensor::copy_(const Operand& src, bool non_blocking) const {
  static const table::Function& entry = table::function_of("copy_", 0);
  return call<Tensor>(entry, *this, src, non_blocking);
}
Tensor Tensor::fill_(const Operand& value) const {
  static const table::Function& entry = table::function_of("fill_", 0);
  return call<Tensor>(entry, *this, value);
}
Tensor Tensor::zero_() const {
  static const table::Function& entry = table::function_of("zero_", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::relu() const {
  static const table::Function& entry = table::function_of("relu", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::erfinv() const {
  static const table::Function& entry = table::function_of("erfinv", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::lgamma() const {
  static const table::Function& entry = table::function_of("lgamma", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::digamma() const {
  static const table::Function& entry = table::function_of("digamma", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::polygamma(std::int64_t n) const {
  static const table::Function& entry = table::function_of("polygamma", 1);
  return call<Tensor>(entry, *this, n);
}
Tensor Tensor::mvlgamma(std::int64_t p) const {
  static const table::Function& entry = table::function_of("mvlgamma", 0);
  return call<Tensor>(entry, *this, p);
}
Tensor Tensor::i0() const {
  static const table::Function& entry = table::function_of("i0", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::igamma(const Operand& other) const {
  static const table::Function& entry = table::function_of("igamma", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::igammac(const Operand& other) const {
  static const table::Function& entry = table::function_of("igammac", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::sum(const IntList& dim, bool keepdim, const std::optional<DType>& dtype) const {
  static const table::Function& entry = table::function_of("sum", 0);
  return call<Tensor>(entry, *this, none_if_empty(dim), keepdim, dtype);
}
Tensor Tensor::nansum(const IntList& dim, bool keepdim, const std::optional<DType>& dtype) const {
  static const table::Function& entry = table::function_of("nansum", 0);
  return call<Tensor>(entry, *this, none_if_empty(dim), keepdim, dtype);
}
Tensor Tensor::sum_to_size(const IntList& size) const {
  static const table::Function& entry = table::function_of("sum_to_size", 0);
  return call<Tensor>(entry, *this, size);
}
Tensor Tensor::trace() const {
  static const table::Function& entry = table::function_of("trace", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::prod(const IntList& dim, bool keepdim, const std::optional<DType>& dtype) const {
  static const table::Function& entry = table::function_of("prod", 0);
  return call<Tensor>(entry, *this, none_if_empty(dim), keepdim, dtype);
}
Tensor Tensor::mean(const IntList& dim, bool keepdim, const std::optional<DType>& dtype) const {
  static const table::Function& entry = table::function_of("mean", 0);
  return call<Tensor>(entry, *this, none_if_empty(dim), keepdim, dtype);
}
Tensor Tensor::logsumexp(const IntList& dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("logsumexp", 0);
  return call<Tensor>(entry, *this, dim, keepdim);
}
Tensor Tensor::var(const IntList& dim, const std::optional<double>& correction, bool keepdim) const {
  static const table::Function& entry = table::function_of("var", 0);
  return call<Tensor>(entry, *this, none_if_empty(dim), correction, keepdim);
}
Tensor Tensor::std(const IntList& dim, const std::optional<double>& correction, bool keepdim) const {
  static const table::Function& entry = table::function_of("std", 0);
  return call<Tensor>(entry, *this, none_if_empty(dim), correction, keepdim);
}
Tensor Tensor::norm(const std::optional<double>& p, const IntList& dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("norm", 0);
  return call<Tensor>(entry, *this, p, none_if_empty(dim), keepdim);
}
Tensor Tensor::amax(const IntList& dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("amax", 0);
  return call<Tensor>(entry, *this, none_if_empty(dim), keepdim);
}
Tensor Tensor::amin(const IntList& dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("amin", 0);
  return call<Tensor>(entry, *this, none_if_empty(dim), keepdim);
}
std::vector<Tensor> Tensor::aminmax(const std::optional<std::int64_t>& dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("aminmax", 0);
  return call<std::vector<Tensor>>(entry, *this, dim, keepdim);
}
Tensor Tensor::max() const {
  static const table::Function& entry = table::function_of("max", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::max(const Tensor& other) const {
  static const table::Function& entry = table::function_of("max", 1);
  return call<Tensor>(entry, *this, other);
}
ValuesAndIndices Tensor::max(std::int64_t dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("max", 2);
  return call<ValuesAndIndices>(entry, *this, dim, keepdim);
}
Tensor Tensor::min() const {
  static const table::Function& entry = table::function_of("min", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::min(const Tensor& other) const {
  static const table::Function& entry = table::function_of("min", 1);
  return call<Tensor>(entry, *this, other);
}
ValuesAndIndices Tensor::min(std::int64_t dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("min", 2);
  return call<ValuesAndIndices>(entry, *this, dim, keepdim);
}
Tensor Tensor::argmax(const std::optional<std::int64_t>& dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("argmax", 0);
  return call<Tensor>(entry, *this, dim, keepdim);
}
Tensor Tensor::argmin(const std::optional<std::int64_t>& dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("argmin", 0);
  return call<Tensor>(entry, *this, dim, keepdim);
}
Tensor Tensor::all(const IntList& dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("all", 0);
  return call<Tensor>(entry, *this, none_if_empty(dim), keepdim);
}
Tensor Tensor::any(const IntList& dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("any", 0);
  return call<Tensor>(entry, *this, none_if_empty(dim), keepdim);
}
Tensor Tensor::count_nonzero(const IntList& dim) const {
  static const table::Function& entry = table::function_of("count_nonzero", 0);
  return call<Tensor>(entry, *this, none_if_empty(dim));
}
Tensor Tensor::cumsum(std::int64_t dim, const std::optional<DType>& dtype) const {
  static const table::Function& entry = table::function_of("cumsum", 0);
  return call<Tensor>(entry, *this, dim, dtype);
}
Tensor Tensor::cumprod(std::int64_t dim, const std::optional<DType>& dtype) const {
  static const table::Function& entry = table::function_of("cumprod", 0);
  return call<Tensor>(entry, *this, dim, dtype);
}
Tensor Tensor::logcumsumexp(std::int64_t dim) const {
  static const table::Function& entry = table::function_of("logcumsumexp", 0);
  return call<Tensor>(entry, *this, dim);
}
ValuesAndIndices Tensor::sort(std::int64_t dim, bool descending, bool stable) const {
  static const table::Function& entry = table::function_of("sort", 0);
  return call<ValuesAndIndices>(entry, *this, dim, descending, stable);
}
Tensor Tensor::argsort(std::int64_t dim, bool descending, bool stable) const {
  static const table::Function& entry = table::function_of("argsort", 0);
  return call<Tensor>(entry, *this, dim, descending, stable);
}
ValuesAndIndices Tensor::topk(std::int64_t k, std::int64_t dim, bool largest, bool sorted) const {
  static const table::Function& entry = table::function_of("topk", 0);
  return call<ValuesAndIndices>(entry, *this, k, dim, largest, sorted);
}
ValuesAndIndices Tensor::kthvalue(std::int64_t k, std::int64_t dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("kthvalue", 0);
  return call<ValuesAndIndices>(entry, *this, k, dim, keepdim);
}
Tensor Tensor::median() const {
  static const table::Function& entry = table::function_of("median", 0);
  return call<Tensor>(entry, *this);
}
ValuesAndIndices Tensor::median(std::int64_t dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("median", 1);
  return call<ValuesAndIndices>(entry, *this, dim, keepdim);
}
Tensor Tensor::nanmedian() const {
  static const table::Function& entry = table::function_of("nanmedian", 0);
  return call<Tensor>(entry, *this);
}
ValuesAndIndices Tensor::nanmedian(std::int64_t dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("nanmedian", 1);
  return call<ValuesAndIndices>(entry, *this, dim, keepdim);
}
ValuesAndIndices Tensor::mode(std::int64_t dim, bool keepdim) const {
  static const table::Function& entry = table::function_of("mode", 0);
  return call<ValuesAndIndices>(entry, *this, dim, keepdim);
}
Tensor Tensor::view(const IntList& size) const {
  static const table::Function& entry = table::function_of("view", 0);
  return call<Tensor>(entry, *this, size);
}
Tensor Tensor::view_as(const Tensor& other) const {
  static const table::Function& entry = table::function_of("view", 1);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::reshape(const IntList& shape) const {
  static const table::Function& entry = table::function_of("reshape", 1);
  return call<Tensor>(entry, *this, shape);
}
Tensor Tensor::reshape_as(const Tensor& other) const {
  static const table::Function& entry = table::function_of("reshape", 2);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::contiguous() const {
  static const table::Function& entry = table::function_of("contiguous", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::flatten(std::int64_t start_dim, std::int64_t end_dim) const {
  static const table::Function& entry = table::function_of("flatten", 0);
  return call<Tensor>(entry, *this, start_dim, end_dim);
}
Tensor Tensor::unflatten(std::int64_t dim, const IntList& sizes) const {
  static const table::Function& entry = table::function_of("unflatten", 0);
  return call<Tensor>(entry, *this, dim, sizes);
}
Tensor Tensor::squeeze() const {
  static const table::Function& entry = table::function_of("squeeze", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::squeeze(const IntList& dim) const {
  static const table::Function& entry = table::function_of("squeeze", 2);
  return call<Tensor>(entry, *this, dim);
}
Tensor Tensor::unsqueeze(std::int64_t dim) const {
  static const table::Function& entry = table::function_of("unsqueeze", 0);
  return call<Tensor>(entry, *this, dim);
}
Tensor Tensor::expand(const IntList& size) const {
  static const table::Function& entry = table::function_of("expand", 0);
  return call<Tensor>(entry, *this, size);
}
Tensor Tensor::broadcast_to(const IntList& size) const {
  static const table::Function& entry = table::function_of("expand", 2);
  return call<Tensor>(entry, *this, size);
}
Tensor Tensor::expand_as(const Tensor& other) const {
  static const table::Function& entry = table::function_of("expand", 3);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::permute(const IntList& dims) const {
  static const table::Function& entry = table::function_of("permute", 1);
  return call<Tensor>(entry, *this, dims);
}
Tensor Tensor::transpose(std::int64_t dim0, std::int64_t dim1) const {
  static const table::Function& entry = table::function_of("transpose", 0);
  return call<Tensor>(entry, *this, dim0, dim1);
}
Tensor Tensor::swapdims(std::int64_t dim0, std::int64_t dim1) const {
  static const table::Function& entry = table::function_of("transpose", 0);
  return call<Tensor>(entry, *this, dim0, dim1);
}
Tensor Tensor::swapaxes(std::int64_t axis0, std::int64_t axis1) const {
  static const table::Function& entry = table::function_of("transpose", 1);
  return call<Tensor>(entry, *this, axis0, axis1);
}
Tensor Tensor::t() const {
  static const table::Function& entry = table::function_of("t", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::movedim(const IntList& source, const IntList& destination) const {
  static const table::Function& entry = table::function_of("movedim", 0);
  return call<Tensor>(entry, *this, source, destination);
}
Tensor Tensor::moveaxis(const IntList& source, const IntList& destination) const {
  static const table::Function& entry = table::function_of("movedim", 0);
  return call<Tensor>(entry, *this, source, destination);
}
Tensor Tensor::narrow(std::int64_t dim, std::int64_t start, std::int64_t length) const {
  static const table::Function& entry = table::function_of("narrow", 0);
  return call<Tensor>(entry, *this, dim, start, length);
}
Tensor Tensor::select(std::int64_t dim, std::int64_t index) const {
  static const table::Function& entry = table::function_of("select", 0);
  return call<Tensor>(entry, *this, dim, index);
}
Tensor Tensor::diagonal(std::int64_t offset, std::int64_t dim1, std::int64_t dim2) const {
  static const table::Function& entry = table::function_of("diagonal", 0);
  return call<Tensor>(entry, *this, offset, dim1, dim2);
}
std::vector<Tensor> Tensor::split(std::int64_t split_size, std::int64_t dim) const {
  static const table::Function& entry = table::function_of("split", 2);
  return call<std::vector<Tensor>>(entry, *this, split_size, dim);
}
std::vector<Tensor> Tensor::split(const Shape& split_size, std::int64_t dim) const {
  static const table::Function& entry = table::function_of("split", 3);
  return call<std::vector<Tensor>>(entry, *this, split_size, dim);
}
std::vector<Tensor> Tensor::split_with_sizes(const IntList& split_sizes, std::int64_t dim) const {
  static const table::Function& entry = table::function_of("split", 4);
  return call<std::vector<Tensor>>(entry, *this, split_sizes, dim);
}
std::vector<Tensor> Tensor::chunk(std::int64_t chunks, std::int64_t dim) const {
  static const table::Function& entry = table::function_of("chunk", 0);
  return call<std::vector<Tensor>>(entry, *this, chunks, dim);
}
std::vector<Tensor> Tensor::unbind(std::int64_t dim) const {
  static const table::Function& entry = table::function_of("unbind", 0);
  return call<std::vector<Tensor>>(entry, *this, dim);
}
Tensor Tensor::repeat(const IntList& repeats) const {
  static const table::Function& entry = table::function_of("repeat", 0);
  return call<Tensor>(entry, *this, repeats);
}
Tensor Tensor::tile(const IntList& dims) const {
  static const table::Function& entry = table::function_of("tile", 1);
  return call<Tensor>(entry, *this, dims);
}
Tensor Tensor::repeat_interleave(const Operand& repeats, const std::optional<std::int64_t>& dim) const {
  static const table::Function& entry = table::function_of("repeat_interleave", 0);
  return call<Tensor>(entry, *this, repeats, dim);
}
Tensor Tensor::flip(const IntList& dims) const {
  static const table::Function& entry = table::function_of("flip", 1);
  return call<Tensor>(entry, *this, dims);
}
Tensor Tensor::roll(const IntList& shifts, const IntList& dims) const {
  static const table::Function& entry = table::function_of("roll", 0);
  return call<Tensor>(entry, *this, shifts, none_if_empty(dims));
}
Tensor Tensor::diag(std::int64_t diagonal) const {
  static const table::Function& entry = table::function_of("diag", 0);
  return call<Tensor>(entry, *this, diagonal);
}
Tensor Tensor::gather(std::int64_t dim, const Tensor& index) const {
  static const table::Function& entry = table::function_of("gather", 0);
  return call<Tensor>(entry, *this, dim, index);
}
Tensor Tensor::take_along_dim(const Tensor& indices, const std::optional<std::int64_t>& dim) const {
  static const table::Function& entry = table::function_of("take_along_dim", 0);
  return call<Tensor>(entry, *this, indices, dim);
}
Tensor Tensor::scatter(std::int64_t dim, const Tensor& index, const Operand& src) const {
  static const table::Function& entry = table::function_of("scatter", 0);
  return call<Tensor>(entry, *this, dim, index, src);
}
Tensor Tensor::scatter_add(std::int64_t dim, const Tensor& index, const Tensor& src) const {
  static const table::Function& entry = table::function_of("scatter_add", 0);
  return call<Tensor>(entry, *this, dim, index, src);
}
Tensor Tensor::index_select(std::int64_t dim, const Tensor& index) const {
  static const table::Function& entry = table::function_of("index_select", 0);
  return call<Tensor>(entry, *this, dim, index);
}
Tensor Tensor::index_add(std::int64_t dim, const Tensor& index, const Tensor& source, Scalar alpha) const {
  static const table::Function& entry = table::function_of("index_add", 0);
  return call<Tensor>(entry, *this, dim, index, source, alpha);
}
Tensor Tensor::index_put(const std::vector<Tensor>& indices, const Tensor& values, bool accumulate) const {
  static const table::Function& entry = table::function_of("index_put", 0);
  return call<Tensor>(entry, *this, indices, values, accumulate);
}
Tensor Tensor::index_put_(const std::vector<Tensor>& indices, const Tensor& values, bool accumulate) const {
  static const table::Function& entry = table::function_of("index_put", 1);
  return call<Tensor>(entry, *this, indices, values, accumulate);
}
Tensor Tensor::masked_select(const Tensor& mask) const {
  static const table::Function& entry = table::function_of("masked_select", 0);
  return call<Tensor>(entry, *this, mask);
}
Tensor Tensor::nonzero() const {
  static const table::Function& entry = table::function_of("nonzero", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::scatter_reduce(std::int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce, bool include_self) const {
  static const table::Function& entry = table::function_of("scatter_reduce", 0);
  return call<Tensor>(entry, *this, dim, index, src, reduce, include_self);
}
Tensor Tensor::index_reduce(std::int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce, bool include_self) const {
  static const table::Function& entry = table::function_of("index_reduce", 0);
  return call<Tensor>(entry, *this, dim, index, source, reduce, include_self);
}
Tensor Tensor::bincount(const Tensor& weights, std::int64_t minlength) const {
  static const table::Function& entry = table::function_of("bincount", 0);
  return call<Tensor>(entry, *this, weights, minlength);
}
Tensor Tensor::histc(std::int64_t bins, double min, double max) const {
  static const table::Function& entry = table::function_of("histc", 0);
  return call<Tensor>(entry, *this, bins, min, max);
}
Tensor Tensor::matmul(const Tensor& other) const {
  static const table::Function& entry = table::function_of("matmul", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::mm(const Tensor& mat2) const {
  static const table::Function& entry = table::function_of("mm", 0);
  return call<Tensor>(entry, *this, mat2);
}
Tensor Tensor::bmm(const Tensor& mat2) const {
  static const table::Function& entry = table::function_of("bmm", 0);
  return call<Tensor>(entry, *this, mat2);
}
Tensor Tensor::mv(const Tensor& vec) const {
  static const table::Function& entry = table::function_of("mv", 0);
  return call<Tensor>(entry, *this, vec);
}
Tensor Tensor::dot(const Tensor& tensor) const {
  static const table::Function& entry = table::function_of("dot", 0);
  return call<Tensor>(entry, *this, tensor);
}
Tensor Tensor::vdot(const Tensor& other) const {
  static const table::Function& entry = table::function_of("vdot", 0);
  return call<Tensor>(entry, *this, other);
}
Tensor Tensor::outer(const Tensor& vec2) const {
  static const table::Function& entry = table::function_of("outer", 0);
  return call<Tensor>(entry, *this, vec2);
}
Tensor Tensor::addmm(const Tensor& mat1, const Tensor& mat2, Scalar beta, Scalar alpha) const {
  static const table::Function& entry = table::function_of("addmm", 0);
  return call<Tensor>(entry, *this, mat1, mat2, beta, alpha);
}
Tensor Tensor::addmv(const Tensor& mat, const Tensor& vec, Scalar beta, Scalar alpha) const {
  static const table::Function& entry = table::function_of("addmv", 0);
  return call<Tensor>(entry, *this, mat, vec, beta, alpha);
}
Tensor Tensor::baddbmm(const Tensor& batch1, const Tensor& batch2, Scalar beta, Scalar alpha) const {
  static const table::Function& entry = table::function_of("baddbmm", 0);
  return call<Tensor>(entry, *this, batch1, batch2, beta, alpha);
}
Tensor Tensor::addbmm(const Tensor& batch1, const Tensor& batch2, Scalar beta, Scalar alpha) const {
  static const table::Function& entry = table::function_of("addbmm", 0);
  return call<Tensor>(entry, *this, batch1, batch2, beta, alpha);
}
Tensor Tensor::addr(const Tensor& vec1, const Tensor& vec2, Scalar beta, Scalar alpha) const {
  static const table::Function& entry = table::function_of("addr", 0);
  return call<Tensor>(entry, *this, vec1, vec2, beta, alpha);
}
Tensor Tensor::renorm(double p, std::int64_t dim, double maxnorm) const {
  static const table::Function& entry = table::function_of("renorm", 0);
  return call<Tensor>(entry, *this, p, dim, maxnorm);
}
Tensor Tensor::softmax(std::int64_t dim, const std::optional<DType>& dtype) const {
  static const table::Function& entry = table::function_of("softmax", 0);
  return call<Tensor>(entry, *this, dim, dtype);
}
Tensor Tensor::log_softmax(std::int64_t dim, const std::optional<DType>& dtype) const {
  static const table::Function& entry = table::function_of("log_softmax", 0);
  return call<Tensor>(entry, *this, dim, dtype);
}
Tensor Tensor::conj() const {
  static const table::Function& entry = table::function_of("conj", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::conj_physical() const {
  static const table::Function& entry = table::function_of("conj", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::resolve_conj() const {
  static const table::Function& entry = table::function_of("resolve_conj", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::resolve_neg() const {
  static const table::Function& entry = table::function_of("resolve_conj", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::sgn() const {
  static const table::Function& entry = table::function_of("sgn", 0);
  return call<Tensor>(entry, *this);
}
Tensor Tensor::stft(std::int64_t n_fft, const std::optional<std::int64_t>& hop_length, const std::optional<std::int64_t>& win_length, const Tensor& window, bool center, std::string_view pad_mode, bool normalized, const std::optional<bool>& onesided, const std::optional<bool>& return_complex) const {
  static const table::Function& entry = table::function_of("stft", 0);
  return call<Tensor>(entry, *this, n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided, return_complex);
}
Tensor Tensor::istft(std::int64_t n_fft, const std::optional<std::int64_t>& hop_length, const std::optional<std::int64_t>& win_length, const Tensor& window, bool center, bool normalized, const std::optional<bool>& onesided, const std::optional<std::int64_t>& length, bool return_complex) const {
  static const table::Function& entry = table::function_of("istft", 0);
  return call<Tensor>(entry, *this, n_fft, hop_length, win_length, window, center, normalized, onesided, length, return_complex);
}
Tensor Tensor::bernoulli_(const Tensor& p, const Generator& generator) const {
  static const table::Function& entry = table::function_of("bernoulli_", 1);
  return update_("bernoulli_", *this, call<Tensor>(entry, *this, p, generator));
}
Tensor Tensor::add_(const Operand& other, Scalar alpha) const {
  static const table::Function& entry = table::function_of("add", 0);
  return update_("add_", *this, call<Tensor>(entry, *this, other, alpha));
}
Tensor Tensor::sub_(const Operand& other, Scalar alpha) const {
  static const table::Function& entry = table::function_of("sub", 0);
  return update_("sub_", *this, call<Tensor>(entry, *this, other, alpha));
}
Tensor Tensor::subtract_(const Operand& other, Scalar alpha) const {
  static const table::Function& entry = table::function_of("sub", 0);
  return update_("subtract_", *this, call<Tensor>(entry, *this, other, alpha));
}
Tensor Tensor::mul_(const Operand& other) const {
  static const table::Function& entry = table::function_of("mul", 0);
  return update_("mul_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::multiply_(const Operand& other) const {
  static const table::Function& entry = table::function_of("mul", 0);
  return update_("multiply_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::lerp_(const Tensor& end, const Operand& weight) const {
  static const table::Function& entry = table::function_of("lerp", 0);
  return update_("lerp_", *this, call<Tensor>(entry, *this, end, weight));
}
Tensor Tensor::addcmul_(const Tensor& tensor1, const Tensor& tensor2, Scalar value) const {
  static const table::Function& entry = table::function_of("addcmul", 0);
  return update_("addcmul_", *this, call<Tensor>(entry, *this, tensor1, tensor2, value));
}
Tensor Tensor::addcdiv_(const Tensor& tensor1, const Tensor& tensor2, Scalar value) const {
  static const table::Function& entry = table::function_of("addcdiv", 0);
  return update_("addcdiv_", *this, call<Tensor>(entry, *this, tensor1, tensor2, value));
}
Tensor Tensor::neg_() const {
  static const table::Function& entry = table::function_of("neg", 0);
  return update_("neg_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::negative_() const {
  static const table::Function& entry = table::function_of("neg", 0);
  return update_("negative_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::abs_() const {
  static const table::Function& entry = table::function_of("abs", 0);
  return update_("abs_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::sign_() const {
  static const table::Function& entry = table::function_of("sign", 0);
  return update_("sign_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::clamp_(const std::optional<Operand>& min, const std::optional<Operand>& max) const {
  static const table::Function& entry = table::function_of("clamp", 0);
  return update_("clamp_", *this, call<Tensor>(entry, *this, min, max));
}
Tensor Tensor::clip_(const std::optional<Operand>& min, const std::optional<Operand>& max) const {
  static const table::Function& entry = table::function_of("clamp", 0);
  return update_("clip_", *this, call<Tensor>(entry, *this, min, max));
}
Tensor Tensor::clamp_min_(const Operand& min) const {
  static const table::Function& entry = table::function_of("clamp_min", 0);
  return update_("clamp_min_", *this, call<Tensor>(entry, *this, min));
}
Tensor Tensor::clamp_max_(const Operand& max) const {
  static const table::Function& entry = table::function_of("clamp_max", 0);
  return update_("clamp_max_", *this, call<Tensor>(entry, *this, max));
}
Tensor Tensor::pow_(const Operand& exponent) const {
  static const table::Function& entry = table::function_of("pow", 0);
  return update_("pow_", *this, call<Tensor>(entry, *this, exponent));
}
Tensor Tensor::square_() const {
  static const table::Function& entry = table::function_of("square", 0);
  return update_("square_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::reciprocal_() const {
  static const table::Function& entry = table::function_of("reciprocal", 0);
  return update_("reciprocal_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::div_(const Operand& other, const std::optional<std::string_view>& rounding_mode) const {
  static const table::Function& entry = table::function_of("div", 0);
  return update_("div_", *this, call<Tensor>(entry, *this, other, rounding_mode));
}
Tensor Tensor::divide_(const Operand& other, const std::optional<std::string_view>& rounding_mode) const {
  static const table::Function& entry = table::function_of("div", 0);
  return update_("divide_", *this, call<Tensor>(entry, *this, other, rounding_mode));
}
Tensor Tensor::true_divide_(const Operand& other) const {
  static const table::Function& entry = table::function_of("div", 1);
  return update_("true_divide_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::floor_divide_(const Operand& other) const {
  static const table::Function& entry = table::function_of("floor_divide", 0);
  return update_("floor_divide_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::fmod_(const Operand& other) const {
  static const table::Function& entry = table::function_of("fmod", 0);
  return update_("fmod_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::remainder_(const Operand& other) const {
  static const table::Function& entry = table::function_of("remainder", 0);
  return update_("remainder_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::floor_() const {
  static const table::Function& entry = table::function_of("floor", 0);
  return update_("floor_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::ceil_() const {
  static const table::Function& entry = table::function_of("ceil", 0);
  return update_("ceil_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::trunc_() const {
  static const table::Function& entry = table::function_of("trunc", 0);
  return update_("trunc_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::round_() const {
  static const table::Function& entry = table::function_of("round", 0);
  return update_("round_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::round_(std::int64_t decimals) const {
  static const table::Function& entry = table::function_of("round_decimals", 0);
  return update_("round_", *this, call<Tensor>(entry, *this, decimals));
}
Tensor Tensor::frac_() const {
  static const table::Function& entry = table::function_of("frac", 0);
  return update_("frac_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::exp_() const {
  static const table::Function& entry = table::function_of("exp", 0);
  return update_("exp_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::exp2_() const {
  static const table::Function& entry = table::function_of("exp2", 0);
  return update_("exp2_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::expm1_() const {
  static const table::Function& entry = table::function_of("expm1", 0);
  return update_("expm1_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::log_() const {
  static const table::Function& entry = table::function_of("log", 0);
  return update_("log_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::log2_() const {
  static const table::Function& entry = table::function_of("log2", 0);
  return update_("log2_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::log10_() const {
  static const table::Function& entry = table::function_of("log10", 0);
  return update_("log10_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::log1p_() const {
  static const table::Function& entry = table::function_of("log1p", 0);
  return update_("log1p_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::sqrt_() const {
  static const table::Function& entry = table::function_of("sqrt", 0);
  return update_("sqrt_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::rsqrt_() const {
  static const table::Function& entry = table::function_of("rsqrt", 0);
  return update_("rsqrt_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::sin_() const {
  static const table::Function& entry = table::function_of("sin", 0);
  return update_("sin_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::cos_() const {
  static const table::Function& entry = table::function_of("cos", 0);
  return update_("cos_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::tan_() const {
  static const table::Function& entry = table::function_of("tan", 0);
  return update_("tan_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::asin_() const {
  static const table::Function& entry = table::function_of("asin", 0);
  return update_("asin_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::acos_() const {
  static const table::Function& entry = table::function_of("acos", 0);
  return update_("acos_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::atan_() const {
  static const table::Function& entry = table::function_of("atan", 0);
  return update_("atan_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::sinh_() const {
  static const table::Function& entry = table::function_of("sinh", 0);
  return update_("sinh_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::cosh_() const {
  static const table::Function& entry = table::function_of("cosh", 0);
  return update_("cosh_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::tanh_() const {
  static const table::Function& entry = table::function_of("tanh", 0);
  return update_("tanh_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::asinh_() const {
  static const table::Function& entry = table::function_of("asinh", 0);
  return update_("asinh_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::acosh_() const {
  static const table::Function& entry = table::function_of("acosh", 0);
  return update_("acosh_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::atanh_() const {
  static const table::Function& entry = table::function_of("atanh", 0);
  return update_("atanh_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::erf_() const {
  static const table::Function& entry = table::function_of("erf", 0);
  return update_("erf_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::erfc_() const {
  static const table::Function& entry = table::function_of("erfc", 0);
  return update_("erfc_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::sigmoid_() const {
  static const table::Function& entry = table::function_of("sigmoid", 0);
  return update_("sigmoid_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::atan2_(const Tensor& other) const {
  static const table::Function& entry = table::function_of("atan2", 0);
  return update_("atan2_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::hypot_(const Tensor& other) const {
  static const table::Function& entry = table::function_of("hypot", 0);
  return update_("hypot_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::xlogy_(const Operand& other) const {
  static const table::Function& entry = table::function_of("xlogy", 0);
  return update_("xlogy_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::deg2rad_() const {
  static const table::Function& entry = table::function_of("deg2rad", 0);
  return update_("deg2rad_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::rad2deg_() const {
  static const table::Function& entry = table::function_of("rad2deg", 0);
  return update_("rad2deg_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::sinc_() const {
  static const table::Function& entry = table::function_of("sinc", 0);
  return update_("sinc_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::logit_(const std::optional<double>& eps) const {
  static const table::Function& entry = table::function_of("logit", 0);
  return update_("logit_", *this, call<Tensor>(entry, *this, eps));
}
Tensor Tensor::eq_(const Operand& other) const {
  static const table::Function& entry = table::function_of("eq", 0);
  return update_("eq_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::ne_(const Operand& other) const {
  static const table::Function& entry = table::function_of("ne", 0);
  return update_("ne_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::lt_(const Operand& other) const {
  static const table::Function& entry = table::function_of("lt", 0);
  return update_("lt_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::le_(const Operand& other) const {
  static const table::Function& entry = table::function_of("le", 0);
  return update_("le_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::gt_(const Operand& other) const {
  static const table::Function& entry = table::function_of("gt", 0);
  return update_("gt_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::ge_(const Operand& other) const {
  static const table::Function& entry = table::function_of("ge", 0);
  return update_("ge_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::logical_not_() const {
  static const table::Function& entry = table::function_of("logical_not", 0);
  return update_("logical_not_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::logical_and_(const Tensor& other) const {
  static const table::Function& entry = table::function_of("logical_and", 0);
  return update_("logical_and_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::logical_or_(const Tensor& other) const {
  static const table::Function& entry = table::function_of("logical_or", 0);
  return update_("logical_or_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::logical_xor_(const Tensor& other) const {
  static const table::Function& entry = table::function_of("logical_xor", 0);
  return update_("logical_xor_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::bitwise_not_() const {
  static const table::Function& entry = table::function_of("bitwise_not", 0);
  return update_("bitwise_not_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::bitwise_and_(const Operand& other) const {
  static const table::Function& entry = table::function_of("bitwise_and", 0);
  return update_("bitwise_and_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::bitwise_or_(const Operand& other) const {
  static const table::Function& entry = table::function_of("bitwise_or", 0);
  return update_("bitwise_or_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::bitwise_xor_(const Operand& other) const {
  static const table::Function& entry = table::function_of("bitwise_xor", 0);
  return update_("bitwise_xor_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::bitwise_left_shift_(const Operand& other) const {
  static const table::Function& entry = table::function_of("bitwise_left_shift", 0);
  return update_("bitwise_left_shift_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::bitwise_right_shift_(const Operand& other) const {
  static const table::Function& entry = table::function_of("bitwise_right_shift", 0);
  return update_("bitwise_right_shift_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::masked_fill_(const Tensor& mask, const Operand& value) const {
  static const table::Function& entry = table::function_of("masked_fill", 0);
  return update_("masked_fill_", *this, call<Tensor>(entry, *this, mask, value));
}
Tensor Tensor::nan_to_num_(double nan, const std::optional<double>& posinf, const std::optional<double>& neginf) const {
  static const table::Function& entry = table::function_of("nan_to_num", 0);
  return update_("nan_to_num_", *this, call<Tensor>(entry, *this, nan, posinf, neginf));
}
Tensor Tensor::tril_(std::int64_t diagonal) const {
  static const table::Function& entry = table::function_of("tril", 0);
  return update_("tril_", *this, call<Tensor>(entry, *this, diagonal));
}
Tensor Tensor::triu_(std::int64_t diagonal) const {
  static const table::Function& entry = table::function_of("triu", 0);
  return update_("triu_", *this, call<Tensor>(entry, *this, diagonal));
}
Tensor Tensor::relu_() const {
  static const table::Function& entry = table::function_of("relu", 0);
  return update_("relu_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::erfinv_() const {
  static const table::Function& entry = table::function_of("erfinv", 0);
  return update_("erfinv_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::lgamma_() const {
  static const table::Function& entry = table::function_of("lgamma", 0);
  return update_("lgamma_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::digamma_() const {
  static const table::Function& entry = table::function_of("digamma", 0);
  return update_("digamma_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::polygamma_(std::int64_t n) const {
  static const table::Function& entry = table::function_of("polygamma", 1);
  return update_("polygamma_", *this, call<Tensor>(entry, *this, n));
}
Tensor Tensor::mvlgamma_(std::int64_t p) const {
  static const table::Function& entry = table::function_of("mvlgamma", 0);
  return update_("mvlgamma_", *this, call<Tensor>(entry, *this, p));
}
Tensor Tensor::i0_() const {
  static const table::Function& entry = table::function_of("i0", 0);
  return update_("i0_", *this, call<Tensor>(entry, *this));
}
Tensor Tensor::igamma_(const Operand& other) const {
  static const table::Function& entry = table::function_of("igamma", 0);
  return update_("igamma_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::igammac_(const Operand& other) const {
  static const table::Function& entry = table::function_of("igammac", 0);
  return update_("igammac_", *this, call<Tensor>(entry, *this, other));
}
Tensor Tensor::cumsum_(std::int64_t dim, const std::optional<DType>& dtype) const {
  static const table::Function& entry = table::function_of("cumsum", 0);
  return update_("cumsum_", *this, call<Tensor>(entry, *this, dim, dtype));
}
Tensor Tensor::cumprod_(std::int64_t dim, const std::optional<DType>& dtype) const {
  static const table::Function& entry = table::function_of("cumprod", 0);
  return update_("cumprod_", *this, call<Tensor>(entry, *this, dim, dtype));
}
Tensor Tensor::scatter_(std::int64_t dim, const Tensor& index, const Operand& src) const {
  static const table::Function& entry = table::function_of("scatter", 0);
  return update_("scatter_", *this, call<Tensor>(entry, *this, dim, index, src));
}
Tensor Tensor::scatter_add_(std::int64_t dim, const Tensor& index, const Tensor& src) const {
  static const table::Function& entry = table::function_of("scatter_add", 0);
  return update_("scatter_add_", *this, call<Tensor>(entry, *this, dim, index, src));
}
Tensor Tensor::index_add_(std::int64_t dim, const Tensor& index, const Tensor& source, Scalar alpha) const {
  static const table::Function& entry = table::function_of("index_add", 0);
  return update_("index_add_", *this, call<Tensor>(entry, *this, dim, index, source, alpha));
}
Tensor Tensor::scatter_reduce_(std::int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce, bool include_self) const {
  static const table::Function& entry = table::function_of("scatter_reduce", 0);
  return update_("scatter_reduce_", *this, call<Tensor>(entry, *this, dim, index, src, reduce, include_self));
}
Tensor Tensor::index_reduce_(std::int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce, bool include_self) const {
  static const table::Function& entry = table::function_of("index_reduce", 0);
  return update_("index_reduce_", *this, call<Tensor>(entry, *this, dim, index, source, reduce, include_self));
}
Tensor Tensor::addmm_(const Tensor& mat1, const Tensor& mat2, Scalar beta, Scalar alpha) const {
  static const table::Function& entry = table::function_of("addmm", 0);
  return update_("addmm_", *this, call<Tensor>(entry, *this, mat1, mat2, beta, alpha));
}
Tensor Tensor::addmv_(const Tensor& mat, const Tensor& vec, Scalar beta, Scalar alpha) const {
  static const table::Function& entry = table::function_of("addmv", 0);
  return update_("addmv_", *this, call<Tensor>(entry, *this, mat, vec, beta, alpha));
}
Tensor Tensor::baddbmm_(const Tensor& batch1, const Tensor& batch2, Scalar beta, Scalar alpha) const {
  static const table::Function& entry = table::function_of("baddbmm", 0);
  return update_("baddbmm_", *this, call<Tensor>(entry, *this, batch1, batch2, beta, alpha));
}
Tensor Tensor::addbmm_(const Tensor& batch1, const Tensor& batch2, Scalar beta, Scalar alpha) const {
  static const table::Function& entry = table::function_of("addbmm", 0);
  return update_("addbmm_", *this, call<Tensor>(entry, *this, batch1, batch2, beta, alpha));
}
Tensor Tensor::addr_(const Tensor& vec1, const Tensor& vec2, Scalar beta, Scalar alpha) const {
  static const table::Function& entry = table::function_of("addr", 0);
  return update_("addr_", *this, call<Tensor>(entry, *this, vec1, vec2, beta, alpha));
}
Tensor Tensor::renorm_(double p, std::int64_t dim, double maxnorm) const {
  static const table::Function& entry = table::function_of("renorm", 0);
  return update_("renorm_", *this, call<Tensor>(entry, *this, p, dim, maxnorm));
}
Tensor logspace(double start, double end, std::int64_t steps, double base, const std::optional<DType>& dtype, const std::optional<Device>& device) {
  static const table::Function& entry = table::function_of("logspace", 0);
  return call<Tensor>(entry, start, end, steps, base, dtype, device);
}
Tensor rand_like(const Tensor& input, const Generator& generator, const std::optional<DType>& dtype, const std::optional<Device>& device) {
  static const table::Function& entry = table::function_of("rand", 1);
  return call<Tensor>(entry, input, generator, dtype, device);
}
Tensor randn_like(const Tensor& input, const Generator& generator, const std::optional<DType>& dtype, const std::optional<Device>& device) {
  static const table::Function& entry = table::function_of("randn", 1);
  return call<Tensor>(entry, input, generator, dtype, device);
}
Tensor standard_gamma(const Tensor& input, const Generator& generator) {
  static const table::Function& entry = table::function_of("standard_gamma", 0);
  return call<Tensor>(entry, input, generator);
}
Tensor dirichlet(const Tensor& input, const Generator& generator) {
  static const table::Function& entry = table::function_of("dirichlet", 0);
  return call<Tensor>(entry, input, generator);
}
Tensor poisson(const Tensor& input, const Generator& generator) {
  static const table::Function& entry = table::function_of("poisson", 0);
  return call<Tensor>(entry, input, generator);
}
Tensor binomial(const Tensor& count, const Tensor& prob, const Generator& generator) {
  static const table::Function& entry = table::function_of("binomial", 0);
  return call<Tensor>(entry, count, prob, generator);
}
Tensor subtract(const Operand& input, const Operand& other, Scalar alpha) {
  static const table::Function& entry = table::function_of("sub", 0);
  return call<Tensor>(entry, input, other, alpha);
}
Tensor multiply(const Operand& input, const Operand& other) {
  static const table::Function& entry = table::function_of("mul", 0);
  return call<Tensor>(entry, input, other);
}
Tensor negative(const Tensor& input) {
  static const table::Function& entry = table::function_of("neg", 0);
  return call<Tensor>(entry, input);
}
Tensor clip(const Tensor& input, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  static const table::Function& entry = table::function_of("clamp", 0);
  return call<Tensor>(entry, input, min, max);
}
Tensor clamp_min(const Tensor& input, const Operand& min) {
  static const table::Function& entry = table::function_of("clamp_min", 0);
  return call<Tensor>(entry, input, min);
}
Tensor clamp_max(const Tensor& input, const Operand& max) {
  static const table::Function& entry = table::function_of("clamp_max", 0);
  return call<Tensor>(entry, input, max);
}
Tensor divide(const Operand& input, const Operand& other, const std::optional<std::string_view>& rounding_mode) {
  static const table::Function& entry = table::function_of("div", 0);
  return call<Tensor>(entry, input, other, rounding_mode);
}
Tensor true_divide(const Operand& input, const Operand& other) {
  static const table::Function& entry = table::function_of("div", 1);
  return call<Tensor>(entry, input, other);
}
Tensor fmax(const Tensor& input, const Tensor& other) {
  static const table::Function& entry = table::function_of("fmax", 0);
  return call<Tensor>(entry, input, other);
}
Tensor fmin(const Tensor& input, const Tensor& other) {
  static const table::Function& entry = table::function_of("fmin", 0);
  return call<Tensor>(entry, input, other);
}
Tensor hypot(const Tensor& input, const Tensor& other) {
  static const table::Function& entry = table::function_of("hypot", 0);
  return call<Tensor>(entry, input, other);
}
Tensor logaddexp(const Tensor& input, const Tensor& other) {
  static const table::Function& entry = table::function_of("logaddexp", 0);
  return call<Tensor>(entry, input, other);
}
Tensor logaddexp2(const Tensor& input, const Tensor& other) {
  static const table::Function& entry = table::function_of("logaddexp2", 0);
  return call<Tensor>(entry, input, other);
}
Tensor xlogy(const Operand& input, const Operand& other) {
  static const table::Function& entry = table::function_of("xlogy", 0);
  return call<Tensor>(entry, input, other);
}
Tensor deg2rad(const Tensor& input) {
  static const table::Function& entry = table::function_of("deg2rad", 0);
  return call<Tensor>(entry, input);
}
Tensor rad2deg(const Tensor& input) {
  static const table::Function& entry = table::function_of("rad2deg", 0);
  return call<Tensor>(entry, input);
}
Tensor angle(const Tensor& input) {
  static const table::Function& entry = table::function_of("angle", 0);
  return call<Tensor>(entry, input);
}
Tensor sinc(const Tensor& input) {
  static const table::Function& entry = table::function_of("sinc", 0);
  return call<Tensor>(entry, input);
}
Tensor logit(const Tensor& input, const std::optional<double>& eps) {
  static const table::Function& entry = table::function_of("logit", 0);
  return call<Tensor>(entry, input, eps);
}
Tensor erfinv(const Tensor& input) {
  static const table::Function& entry = table::function_of("erfinv", 0);
  return call<Tensor>(entry, input);
}
Tensor lgamma(const Tensor& input) {
  static const table::Function& entry = table::function_of("lgamma", 0);
  return call<Tensor>(entry, input);
}
Tensor digamma(const Tensor& input) {
  static const table::Function& entry = table::function_of("digamma", 0);
  return call<Tensor>(entry, input);
}
Tensor polygamma(std::int64_t n, const Tensor& input) {
  static const table::Function& entry = table::function_of("polygamma", 0);
  return call<Tensor>(entry, n, input);
}
Tensor mvlgamma(const Tensor& input, std::int64_t p) {
  static const table::Function& entry = table::function_of("mvlgamma", 0);
  return call<Tensor>(entry, input, p);
}
Tensor i0(const Tensor& input) {
  static const table::Function& entry = table::function_of("i0", 0);
  return call<Tensor>(entry, input);
}
Tensor igamma(const Operand& input, const Operand& other) {
  static const table::Function& entry = table::function_of("igamma", 0);
  return call<Tensor>(entry, input, other);
}
Tensor igammac(const Operand& input, const Operand& other) {
  static const table::Function& entry = table::function_of("igammac", 0);
  return call<Tensor>(entry, input, other);
}
Tensor kaiser_window(std::int64_t window_length, bool periodic, double beta, const std::optional<DType>& dtype, const std::optional<Device>& device) {
  static const table::Function& entry = table::function_of("kaiser_window", 0);
  return call<Tensor>(entry, window_length, periodic, beta, dtype, device);
}
Tensor nansum(const Tensor& input, const IntList& dim, bool keepdim, const std::optional<DType>& dtype) {
  static const table::Function& entry = table::function_of("nansum", 0);
  return call<Tensor>(entry, input, none_if_empty(dim), keepdim, dtype);
}
std::vector<Tensor> var_mean(const Tensor& input, const IntList& dim, const std::optional<double>& correction, bool keepdim) {
  static const table::Function& entry = table::function_of("var_mean", 0);
  return call<std::vector<Tensor>>(entry, input, none_if_empty(dim), correction, keepdim);
}
std::vector<Tensor> std_mean(const Tensor& input, const IntList& dim, const std::optional<double>& correction, bool keepdim) {
  static const table::Function& entry = table::function_of("std_mean", 0);
  return call<std::vector<Tensor>>(entry, input, none_if_empty(dim), correction, keepdim);
}
std::vector<Tensor> aminmax(const Tensor& input, const std::optional<std::int64_t>& dim, bool keepdim) {
  static const table::Function& entry = table::function_of("aminmax", 0);
  return call<std::vector<Tensor>>(entry, input, dim, keepdim);
}
Tensor cumprod(const Tensor& input, std::int64_t dim, const std::optional<DType>& dtype) {
  static const table::Function& entry = table::function_of("cumprod", 0);
  return call<Tensor>(entry, input, dim, dtype);
}
Tensor logcumsumexp(const Tensor& input, std::int64_t dim) {
  static const table::Function& entry = table::function_of("logcumsumexp", 0);
  return call<Tensor>(entry, input, dim);
}
ValuesAndIndices kthvalue(const Tensor& input, std::int64_t k, std::int64_t dim, bool keepdim) {
  static const table::Function& entry = table::function_of("kthvalue", 0);
  return call<ValuesAndIndices>(entry, input, k, dim, keepdim);
}
Tensor median(const Tensor& input) {
  static const table::Function& entry = table::function_of("median", 0);
  return call<Tensor>(entry, input);
}
ValuesAndIndices median(const Tensor& input, std::int64_t dim, bool keepdim) {
  static const table::Function& entry = table::function_of("median", 1);
  return call<ValuesAndIndices>(entry, input, dim, keepdim);
}
Tensor nanmedian(const Tensor& input) {
  static const table::Function& entry = table::function_of("nanmedian", 0);
  return call<Tensor>(entry, input);
}
ValuesAndIndices nanmedian(const Tensor& input, std::int64_t dim, bool keepdim) {
  static const table::Function& entry = table::function_of("nanmedian", 1);
  return call<ValuesAndIndices>(entry, input, dim, keepdim);
}
ValuesAndIndices mode(const Tensor& input, std::int64_t dim, bool keepdim) {
  static const table::Function& entry = table::function_of("mode", 0);
  return call<ValuesAndIndices>(entry, input, dim, keepdim);
}
Tensor broadcast_to(const Tensor& input, const IntList& size) {
  static const table::Function& entry = table::function_of("expand", 1);
  return call<Tensor>(entry, input, size);
}
Tensor swapdims(const Tensor& input, std::int64_t dim0, std::int64_t dim1) {
  static const table::Function& entry = table::function_of("transpose", 0);
  return call<Tensor>(entry, input, dim0, dim1);
}
Tensor swapaxes(const Tensor& input, std::int64_t axis0, std::int64_t axis1) {
  static const table::Function& entry = table::function_of("transpose", 1);
  return call<Tensor>(entry, input, axis0, axis1);
}
Tensor moveaxis(const Tensor& input, const IntList& source, const IntList& destination) {
  static const table::Function& entry = table::function_of("movedim", 0);
  return call<Tensor>(entry, input, source, destination);
}
Tensor concat(const std::vector<Tensor>& tensors, std::int64_t dim) {
  static const table::Function& entry = table::function_of("cat", 0);
  return call<Tensor>(entry, tensors, dim);
}
Tensor concatenate(const std::vector<Tensor>& tensors, std::int64_t dim) {
  static const table::Function& entry = table::function_of("cat", 0);
  return call<Tensor>(entry, tensors, dim);
}
Tensor index_put(const Tensor& input, const std::vector<Tensor>& indices, const Tensor& values, bool accumulate) {
  static const table::Function& entry = table::function_of("index_put", 0);
  return call<Tensor>(entry, input, indices, values, accumulate);
}
Tensor scatter_reduce(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce, bool include_self) {
  static const table::Function& entry = table::function_of("scatter_reduce", 0);
  return call<Tensor>(entry, input, dim, index, src, reduce, include_self);
}
Tensor index_reduce(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce, bool include_self) {
  static const table::Function& entry = table::function_of("index_reduce", 0);
  return call<Tensor>(entry, input, dim, index, source, reduce, include_self);
}
Tensor bincount(const Tensor& input, const Tensor& weights, std::int64_t minlength) {
  static const table::Function& entry = table::function_of("bincount", 0);
  return call<Tensor>(entry, input, weights, minlength);
}
Tensor histc(const Tensor& input, std::int64_t bins, double min, double max) {
  static const table::Function& entry = table::function_of("histc", 0);
  return call<Tensor>(entry, input, bins, min, max);
}
Tensor segment_reduce(const Tensor& data, std::string_view reduce, const Tensor& lengths, const Tensor& indices, const Tensor& offsets, std::int64_t axis, bool unsafe, const std::optional<Scalar>& initial) {
  static const table::Function& entry = table::function_of("segment_reduce", 0);
  return call<Tensor>(entry, data, reduce, lengths, indices, offsets, axis, unsafe, initial);
}
std::vector<Tensor> histogram(const Tensor& input, std::int64_t bins, const std::vector<double>& range, const Tensor& weight, bool density) {
  static const table::Function& entry = table::function_of("histogram", 0);
  return call<std::vector<Tensor>>(entry, input, bins, none_if_empty(range), weight, density);
}
std::vector<Tensor> histogram(const Tensor& input, const Tensor& bins, const Tensor& weight, bool density) {
  static const table::Function& entry = table::function_of("histogram", 1);
  return call<std::vector<Tensor>>(entry, input, bins, weight, density);
}
std::vector<Tensor> histogramdd(const Tensor& input, const IntList& bins, const std::vector<double>& range, const Tensor& weight, bool density) {
  static const table::Function& entry = table::function_of("histogramdd", 0);
  return call<std::vector<Tensor>>(entry, input, bins, none_if_empty(range), weight, density);
}
std::vector<Tensor> histogramdd(const Tensor& input, const std::vector<Tensor>& bins, const Tensor& weight, bool density) {
  static const table::Function& entry = table::function_of("histogramdd", 1);
  return call<std::vector<Tensor>>(entry, input, bins, weight, density);
}
Tensor sparse_mm(const Tensor& indices, const Tensor& values, std::int64_t rows, const Tensor& dense, std::string_view reduce) {
  static const table::Function& entry = table::function_of("sparse_mm", 0);
  return call<Tensor>(entry, indices, values, rows, dense, reduce);
}
Tensor sampled_mm(const Tensor& indices, const Tensor& a, const Tensor& b) {
  static const table::Function& entry = table::function_of("sampled_mm", 0);
  return call<Tensor>(entry, indices, a, b);
}
Tensor vdot(const Tensor& input, const Tensor& other) {
  static const table::Function& entry = table::function_of("vdot", 0);
  return call<Tensor>(entry, input, other);
}
Tensor addmv(const Tensor& input, const Tensor& mat, const Tensor& vec, Scalar beta, Scalar alpha) {
  static const table::Function& entry = table::function_of("addmv", 0);
  return call<Tensor>(entry, input, mat, vec, beta, alpha);
}
Tensor baddbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, Scalar beta, Scalar alpha) {
  static const table::Function& entry = table::function_of("baddbmm", 0);
  return call<Tensor>(entry, input, batch1, batch2, beta, alpha);
}
Tensor addbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, Scalar beta, Scalar alpha) {
  static const table::Function& entry = table::function_of("addbmm", 0);
  return call<Tensor>(entry, input, batch1, batch2, beta, alpha);
}
Tensor addr(const Tensor& input, const Tensor& vec1, const Tensor& vec2, Scalar beta, Scalar alpha) {
  static const table::Function& entry = table::function_of("addr", 0);
  return call<Tensor>(entry, input, vec1, vec2, beta, alpha);
}
std::vector<Tensor> triangular_solve(const Tensor& b, const Tensor& A, bool upper, bool transpose, bool unitriangular) {
  static const table::Function& entry = table::function_of("triangular_solve", 0);
  return call<std::vector<Tensor>>(entry, b, A, upper, transpose, unitriangular);
}
Tensor cholesky_solve(const Tensor& input, const Tensor& input2, bool upper) {
  static const table::Function& entry = table::function_of("cholesky_solve", 0);
  return call<Tensor>(entry, input, input2, upper);
}
Tensor cholesky_inverse(const Tensor& input, bool upper) {
  static const table::Function& entry = table::function_of("cholesky_inverse", 0);
  return call<Tensor>(entry, input, upper);
}
std::vector<Tensor> lu_unpack(const Tensor& LU_data, const Tensor& LU_pivots, bool unpack_data, bool unpack_pivots) {
  static const table::Function& entry = table::function_of("lu_unpack", 0);
  return call<std::vector<Tensor>>(entry, LU_data, LU_pivots, unpack_data, unpack_pivots);
}
Tensor inverse(const Tensor& input) {
  static const table::Function& entry = table::function_of("inv", 1);
  return call<Tensor>(entry, input);
}
Tensor det(const Tensor& A) {
  static const table::Function& entry = table::function_of("det", 0);
  return call<Tensor>(entry, A);
}
std::vector<Tensor> slogdet(const Tensor& A) {
  static const table::Function& entry = table::function_of("slogdet", 0);
  return call<std::vector<Tensor>>(entry, A);
}
Tensor logdet(const Tensor& input) {
  static const table::Function& entry = table::function_of("logdet", 0);
  return call<Tensor>(entry, input);
}
std::vector<Tensor> geqrf(const Tensor& input) {
  static const table::Function& entry = table::function_of("geqrf", 0);
  return call<std::vector<Tensor>>(entry, input);
}
Tensor ormqr(const Tensor& input, const Tensor& tau, const Tensor& other, bool left, bool transpose) {
  static const table::Function& entry = table::function_of("ormqr", 0);
  return call<Tensor>(entry, input, tau, other, left, transpose);
}
Tensor pinverse(const Tensor& input, double rcond) {
  static const table::Function& entry = table::function_of("pinv", 1);
  return call<Tensor>(entry, input, rcond);
}
Tensor matrix_exp(const Tensor& A) {
  static const table::Function& entry = table::function_of("matrix_exp", 0);
  return call<Tensor>(entry, A);
}
Tensor matrix_power(const Tensor& A, std::int64_t n) {
  static const table::Function& entry = table::function_of("matrix_power", 0);
  return call<Tensor>(entry, A, n);
}
Tensor cdist(const Tensor& x1, const Tensor& x2, double p) {
  static const table::Function& entry = table::function_of("cdist", 0);
  return call<Tensor>(entry, x1, x2, p);
}
Tensor renorm(const Tensor& input, double p, std::int64_t dim, double maxnorm) {
  static const table::Function& entry = table::function_of("renorm", 0);
  return call<Tensor>(entry, input, p, dim, maxnorm);
}
Tensor nms(const Tensor& boxes, const Tensor& scores, double iou_threshold) {
  static const table::Function& entry = table::function_of("nms", 0);
  return call<Tensor>(entry, boxes, scores, iou_threshold);
}
Tensor roi_align(const Tensor& input, const Tensor& boxes, const IntList& output_size, double spatial_scale, std::int64_t sampling_ratio, bool aligned) {
  static const table::Function& entry = table::function_of("roi_align", 0);
  return call<Tensor>(entry, input, boxes, output_size, spatial_scale, sampling_ratio, aligned);
}
Tensor deform_conv2d(const Tensor& input, const Tensor& offset, const Tensor& weight, const Tensor& bias, const IntList& stride, const IntList& padding, const IntList& dilation, const Tensor& mask) {
  static const table::Function& entry = table::function_of("deform_conv2d", 0);
  return call<Tensor>(entry, input, offset, weight, bias, stride, padding, dilation, mask);
}
Tensor complex(const Tensor& real, const Tensor& imag) {
  static const table::Function& entry = table::function_of("complex", 0);
  return call<Tensor>(entry, real, imag);
}
Tensor polar(const Tensor& abs, const Tensor& angle) {
  static const table::Function& entry = table::function_of("polar", 0);
  return call<Tensor>(entry, abs, angle);
}
Tensor real(const Tensor& input) {
  static const table::Function& entry = table::function_of("real", 0);
  return call<Tensor>(entry, input);
}
Tensor imag(const Tensor& input) {
  static const table::Function& entry = table::function_of("imag", 0);
  return call<Tensor>(entry, input);
}
Tensor view_as_real(const Tensor& input) {
  static const table::Function& entry = table::function_of("view_as_real", 0);
  return call<Tensor>(entry, input);
}
Tensor view_as_complex(const Tensor& input) {
  static const table::Function& entry = table::function_of("view_as_complex", 0);
  return call<Tensor>(entry, input);
}
Tensor conj(const Tensor& input) {
  static const table::Function& entry = table::function_of("conj", 0);
  return call<Tensor>(entry, input);
}
Tensor conj_physical(const Tensor& input) {
  static const table::Function& entry = table::function_of("conj", 0);
  return call<Tensor>(entry, input);
}
Tensor resolve_conj(const Tensor& input) {
  static const table::Function& entry = table::function_of("resolve_conj", 0);
  return call<Tensor>(entry, input);
}
Tensor resolve_neg(const Tensor& input) {
  static const table::Function& entry = table::function_of("resolve_conj", 0);
  return call<Tensor>(entry, input);
}
Tensor sgn(const Tensor& input) {
  static const table::Function& entry = table::function_of("sgn", 0);
  return call<Tensor>(entry, input);
}
Tensor stft(const Tensor& input, std::int64_t n_fft, const std::optional<std::int64_t>& hop_length, const std::optional<std::int64_t>& win_length, const Tensor& window, bool center, std::string_view pad_mode, bool normalized, const std::optional<bool>& onesided, const std::optional<bool>& return_complex) {
  static const table::Function& entry = table::function_of("stft", 0);
  return call<Tensor>(entry, input, n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided, return_complex);
}
Tensor istft(const Tensor& input, std::int64_t n_fft, const std::optional<std::int64_t>& hop_length, const std::optional<std::int64_t>& win_length, const Tensor& window, bool center, bool normalized, const std::optional<bool>& onesided, const std::optional<std::int64_t>& length, bool return_complex) {
  static const table::Function& entry = table::function_of("istft", 0);
  return call<Tensor>(entry, input, n_fft, hop_length, win_length, window, center, normalized, onesided, length, return_complex);
}
Tensor hann_window(std::int64_t window_length, bool periodic, const std::optional<DType>& dtype, const std::optional<Device>& device) {
  static const table::Function& entry = table::function_of("hann_window", 0);
  return call<Tensor>(entry, window_length, periodic, dtype, device);
}
Tensor hamming_window(std::int64_t window_length, bool periodic, double alpha, double beta, const std::optional<DType>& dtype, const std::optional<Device>& device) {
  static const table::Function& entry = table::function_of("hamming_window", 0);
  return call<Tensor>(entry, window_length, periodic, alpha, beta, dtype, device);
}
Tensor nn::functional::threshold(const Tensor& input, Scalar threshold, Scalar value) {
  static const table::Function& entry = table::function_of("threshold", 0);
  return call<Tensor>(entry, input, threshold, value);
}
Tensor nn::functional::prelu(const Tensor& input, const Tensor& weight) {
  static const table::Function& entry = table::function_of("prelu", 0);
  return call<Tensor>(entry, input, weight);
}
Tensor nn::functional::selu(const Tensor& input) {
  static const table::Function& entry = table::function_of("selu", 0);
  return call<Tensor>(entry, input);
}
Tensor nn::functional::celu(const Tensor& input, double alpha) {
  static const table::Function& entry = table::function_of("celu", 0);
  return call<Tensor>(entry, input, alpha);
}
Tensor nn::functional::hardsigmoid(const Tensor& input) {
  static const table::Function& entry = table::function_of("hardsigmoid", 0);
  return call<Tensor>(entry, input);
}
Tensor nn::functional::hardswish(const Tensor& input) {
  static const table::Function& entry = table::function_of("hardswish", 0);
  return call<Tensor>(entry, input);
}
Tensor nn::functional::hardshrink(const Tensor& input, double lambd) {
  static const table::Function& entry = table::function_of("hardshrink", 0);
  return call<Tensor>(entry, input, lambd);
}
Tensor nn::functional::softshrink(const Tensor& input, double lambd) {
  static const table::Function& entry = table::function_of("softshrink", 0);
  return call<Tensor>(entry, input, lambd);
}
Tensor nn::functional::pdist(const Tensor& input, double p) {
  static const table::Function& entry = table::function_of("pdist", 0);
  return call<Tensor>(entry, input, p);
}
Tensor nn::functional::fold(const Tensor& input, const IntList& output_size, const IntList& kernel_size, const IntList& dilation, const IntList& padding, const IntList& stride) {
  static const table::Function& entry = table::function_of("fold", 0);
  return call<Tensor>(entry, input, output_size, kernel_size, dilation, padding, stride);
}
Tensor nn::functional::max_pool3d(const Tensor& input, const IntList& kernel_size, const IntList& stride, const IntList& padding, const IntList& dilation, bool ceil_mode) {
  static const table::Function& entry = table::function_of("max_pool3d", 0);
  return call<Tensor>(entry, input, kernel_size, none_if_empty(stride), padding, dilation, ceil_mode, false);
}
ValuesAndIndices nn::functional::max_pool3d_with_indices(const Tensor& input, const IntList& kernel_size, const IntList& stride, const IntList& padding, const IntList& dilation, bool ceil_mode) {
  static const table::Function& entry = table::function_of("max_pool3d", 0);
  return call<ValuesAndIndices>(entry, input, kernel_size, none_if_empty(stride), padding, dilation, ceil_mode, true);
}
Tensor nn::functional::adaptive_max_pool1d(const Tensor& input, const IntList& output_size) {
  static const table::Function& entry = table::function_of("adaptive_max_pool1d", 0);
  return call<Tensor>(entry, input, output_size, false);
}
ValuesAndIndices nn::functional::adaptive_max_pool1d_with_indices(const Tensor& input, const IntList& output_size) {
  static const table::Function& entry = table::function_of("adaptive_max_pool1d", 0);
  return call<ValuesAndIndices>(entry, input, output_size, true);
}
Tensor nn::functional::adaptive_max_pool2d(const Tensor& input, const IntList& output_size) {
  static const table::Function& entry = table::function_of("adaptive_max_pool2d", 0);
  return call<Tensor>(entry, input, output_size, false);
}
ValuesAndIndices nn::functional::adaptive_max_pool2d_with_indices(const Tensor& input, const IntList& output_size) {
  static const table::Function& entry = table::function_of("adaptive_max_pool2d", 0);
  return call<ValuesAndIndices>(entry, input, output_size, true);
}
Tensor nn::functional::fractional_max_pool2d(const Tensor& input, const IntList& kernel_size, const IntList& output_size, const Tensor& _random_samples) {
  static const table::Function& entry = table::function_of("fractional_max_pool2d", 0);
  return call<Tensor>(entry, input, kernel_size, output_size, false, _random_samples);
}
ValuesAndIndices nn::functional::fractional_max_pool2d_with_indices(const Tensor& input, const IntList& kernel_size, const IntList& output_size, const Tensor& _random_samples) {
  static const table::Function& entry = table::function_of("fractional_max_pool2d", 0);
  return call<ValuesAndIndices>(entry, input, kernel_size, output_size, true, _random_samples);
}
Tensor nn::functional::adaptive_max_pool3d(const Tensor& input, const IntList& output_size) {
  static const table::Function& entry = table::function_of("adaptive_max_pool3d", 0);
  return call<Tensor>(entry, input, output_size, false);
}
ValuesAndIndices nn::functional::adaptive_max_pool3d_with_indices(const Tensor& input, const IntList& output_size) {
  static const table::Function& entry = table::function_of("adaptive_max_pool3d", 0);
  return call<ValuesAndIndices>(entry, input, output_size, true);
}
Tensor nn::functional::fractional_max_pool3d(const Tensor& input, const IntList& kernel_size, const IntList& output_size, const Tensor& _random_samples) {
  static const table::Function& entry = table::function_of("fractional_max_pool3d", 0);
  return call<Tensor>(entry, input, kernel_size, output_size, false, _random_samples);
}
ValuesAndIndices nn::functional::fractional_max_pool3d_with_indices(const Tensor& input, const IntList& kernel_size, const IntList& output_size, const Tensor& _random_samples) {
  static const table::Function& entry = table::function_of("fractional_max_pool3d", 0);
  return call<ValuesAndIndices>(entry, input, kernel_size, output_size, true, _random_samples);
}
Tensor nn::functional::avg_pool3d(const Tensor& input, const IntList& kernel_size, const IntList& stride, const IntList& padding, bool ceil_mode, bool count_include_pad, const std::optional<std::int64_t>& divisor_override) {
  static const table::Function& entry = table::function_of("avg_pool3d", 0);
  return call<Tensor>(entry, input, kernel_size, none_if_empty(stride), padding, ceil_mode, count_include_pad, divisor_override);
}
Tensor nn::functional::interpolate(const Tensor& input, const IntList& size, const std::vector<double>& scale_factor, std::string_view mode, const std::optional<bool>& align_corners, const std::optional<bool>& recompute_scale_factor, bool antialias) {
  static const table::Function& entry = table::function_of("interpolate", 0);
  return call<Tensor>(entry, input, none_if_empty(size), none_if_empty(scale_factor), mode, align_corners, recompute_scale_factor, antialias);
}
Tensor nn::functional::grid_sample(const Tensor& input, const Tensor& grid, std::string_view mode, std::string_view padding_mode, const std::optional<bool>& align_corners) {
  static const table::Function& entry = table::function_of("grid_sample", 0);
  return call<Tensor>(entry, input, grid, mode, padding_mode, align_corners);
}
Tensor nn::functional::embedding_bag(const Tensor& input, const Tensor& weight, const Tensor& offsets, std::string_view mode, const Tensor& per_sample_weights, bool include_last_offset, const std::optional<std::int64_t>& padding_idx) {
  static const table::Function& entry = table::function_of("embedding_bag", 0);
  return call<Tensor>(entry, input, weight, offsets, mode, per_sample_weights, include_last_offset, padding_idx);
}
Tensor nn::functional::multi_margin_loss(const Tensor& input, const Tensor& target, std::int64_t p, double margin, const Tensor& weight, std::string_view reduction) {
  static const table::Function& entry = table::function_of("multi_margin_loss", 0);
  return call<Tensor>(entry, input, target, p, margin, weight, reduction);
}
Tensor nn::functional::multilabel_margin_loss(const Tensor& input, const Tensor& target, std::string_view reduction) {
  static const table::Function& entry = table::function_of("multilabel_margin_loss", 0);
  return call<Tensor>(entry, input, target, reduction);
}
Tensor nn::functional::ctc_loss(const Tensor& log_probs, const Tensor& targets, const IntList& input_lengths, const IntList& target_lengths, std::int64_t blank, std::string_view reduction, bool zero_infinity) {
  static const table::Function& entry = table::function_of("ctc_loss", 0);
  return call<Tensor>(entry, log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity);
}
Tensor nn::functional::ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths, const Tensor& target_lengths, std::int64_t blank, std::string_view reduction, bool zero_infinity) {
  static const table::Function& entry = table::function_of("ctc_loss", 1);
  return call<Tensor>(entry, log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity);
}
Tensor special::xlog1py(const Operand& input, const Operand& other) {
  static const table::Function& entry = table::function_of("xlog1py", 0);
  return call<Tensor>(entry, input, other);
}
Tensor special::entr(const Tensor& input) {
  static const table::Function& entry = table::function_of("entr", 0);
  return call<Tensor>(entry, input);
}
Tensor special::ndtri(const Tensor& input) {
  static const table::Function& entry = table::function_of("ndtri", 0);
  return call<Tensor>(entry, input);
}
Tensor special::erfcx(const Tensor& input) {
  static const table::Function& entry = table::function_of("erfcx", 0);
  return call<Tensor>(entry, input);
}
Tensor special::log_ndtr(const Tensor& input) {
  static const table::Function& entry = table::function_of("log_ndtr", 0);
  return call<Tensor>(entry, input);
}
Tensor special::modified_bessel_i0(const Tensor& input) {
  static const table::Function& entry = table::function_of("i0", 1);
  return call<Tensor>(entry, input);
}
Tensor special::i1(const Tensor& input) {
  static const table::Function& entry = table::function_of("i1", 0);
  return call<Tensor>(entry, input);
}
Tensor special::modified_bessel_i1(const Tensor& input) {
  static const table::Function& entry = table::function_of("i1", 0);
  return call<Tensor>(entry, input);
}
Tensor special::i0e(const Tensor& input) {
  static const table::Function& entry = table::function_of("i0e", 0);
  return call<Tensor>(entry, input);
}
Tensor special::i1e(const Tensor& input) {
  static const table::Function& entry = table::function_of("i1e", 0);
  return call<Tensor>(entry, input);
}
Tensor special::modified_bessel_k0(const Tensor& input) {
  static const table::Function& entry = table::function_of("modified_bessel_k0", 0);
  return call<Tensor>(entry, input);
}
Tensor special::modified_bessel_k1(const Tensor& input) {
  static const table::Function& entry = table::function_of("modified_bessel_k1", 0);
  return call<Tensor>(entry, input);
}
Tensor special::scaled_modified_bessel_k0(const Tensor& input) {
  static const table::Function& entry = table::function_of("scaled_modified_bessel_k0", 0);
  return call<Tensor>(entry, input);
}
Tensor special::scaled_modified_bessel_k1(const Tensor& input) {
  static const table::Function& entry = table::function_of("scaled_modified_bessel_k1", 0);
  return call<Tensor>(entry, input);
}
Tensor special::bessel_j0(const Tensor& input) {
  static const table::Function& entry = table::function_of("bessel_j0", 0);
  return call<Tensor>(entry, input);
}
Tensor special::bessel_j1(const Tensor& input) {
  static const table::Function& entry = table::function_of("bessel_j1", 0);
  return call<Tensor>(entry, input);
}
Tensor special::bessel_y0(const Tensor& input) {
  static const table::Function& entry = table::function_of("bessel_y0", 0);
  return call<Tensor>(entry, input);
}
Tensor special::bessel_y1(const Tensor& input) {
  static const table::Function& entry = table::function_of("bessel_y1", 0);
  return call<Tensor>(entry, input);
}
Tensor special::spherical_bessel_j0(const Tensor& input) {
  static const table::Function& entry = table::function_of("spherical_bessel_j0", 0);
  return call<Tensor>(entry, input);
}
Tensor special::airy_ai(const Tensor& input) {
  static const table::Function& entry = table::function_of("airy_ai", 0);
  return call<Tensor>(entry, input);
}
Tensor special::gammainc(const Tensor& input, const Tensor& other) {
  static const table::Function& entry = table::function_of("igamma", 1);
  return call<Tensor>(entry, input, other);
}
Tensor special::gammaincc(const Tensor& input, const Tensor& other) {
  static const table::Function& entry = table::function_of("igammac", 1);
  return call<Tensor>(entry, input, other);
}
Tensor special::zeta(const Operand& input, const Operand& other) {
  static const table::Function& entry = table::function_of("zeta", 0);
  return call<Tensor>(entry, input, other);
}
Tensor special::chebyshev_polynomial_t(const Operand& input, const Operand& n) {
  static const table::Function& entry = table::function_of("chebyshev_polynomial_t", 0);
  return call<Tensor>(entry, input, n);
}
Tensor special::chebyshev_polynomial_u(const Operand& input, const Operand& n) {
  static const table::Function& entry = table::function_of("chebyshev_polynomial_u", 0);
  return call<Tensor>(entry, input, n);
}
Tensor special::chebyshev_polynomial_v(const Operand& input, const Operand& n) {
  static const table::Function& entry = table::function_of("chebyshev_polynomial_v", 0);
  return call<Tensor>(entry, input, n);
}
Tensor special::chebyshev_polynomial_w(const Operand& input, const Operand& n) {
  static const table::Function& entry = table::function_of("chebyshev_polynomial_w", 0);
  return call<Tensor>(entry, input, n);
}
Tensor special::shifted_chebyshev_polynomial_t(const Operand& input, const Operand& n) {
  static const table::Function& entry = table::function_of("shifted_chebyshev_polynomial_t", 0);
  return call<Tensor>(entry, input, n);
}
Tensor special::shifted_chebyshev_polynomial_u(const Operand& input, const Operand& n) {
  static const table::Function& entry = table::function_of("shifted_chebyshev_polynomial_u", 0);
  return call<Tensor>(entry, input, n);
}
Tensor special::shifted_chebyshev_polynomial_v(const Operand& input, const Operand& n) {
  static const table::Function& entry = table::function_of("shifted_chebyshev_polynomial_v", 0);
  return call<Tensor>(entry, input, n);
}
Tensor special::shifted_chebyshev_polynomial_w(const Operand& input, const Operand& n) {
  static const table::Function& entry = table::function_of("shifted_chebyshev_polynomial_w", 0);
  return call<Tensor>(entry, input, n);
}
Tensor special::hermite_polynomial_h(const Operand& input, const Operand& n) {
  static const table::Function& entry = table::function_of("hermite_polynomial_h", 0);
  return call<Tensor>(entry, input, n);
}
Tensor special::hermite_polynomial_he(const Operand& input, const Operand& n) {
  static const table::Function& entry = table::function_of("hermite_polynomial_he", 0);
  return call<Tensor>(entry, input, n);
}
Tensor special::laguerre_polynomial_l(const Operand& input, const Operand& n) {
  static const table::Function& entry = table::function_of("laguerre_polynomial_l", 0);
  return call<Tensor>(entry, input, n);
}
Tensor special::legendre_polynomial_p(const Operand& input, const Operand& n) {
  static const table::Function& entry = table::function_of("legendre_polynomial_p", 0);
  return call<Tensor>(entry, input, n);
}
Tensor linalg::vector_norm(const Tensor& x, const std::optional<double>& ord, const IntList& dim, bool keepdim, const std::optional<DType>& dtype) {
  static const table::Function& entry = table::function_of("norm", 2);
  return call<Tensor>(entry, x, ord, none_if_empty(dim), keepdim, dtype);
}
Tensor linalg::cross(const Tensor& input, const Tensor& other, std::int64_t dim) {
  static const table::Function& entry = table::function_of("cross", 0);
  return call<Tensor>(entry, input, other, dim);
}
Tensor linalg::solve_triangular(const Tensor& A, const Tensor& B, bool upper, bool left, bool unitriangular) {
  static const table::Function& entry = table::function_of("solve_triangular", 0);
  return call<Tensor>(entry, A, B, upper, left, unitriangular);
}
Tensor linalg::cholesky(const Tensor& A, bool upper) {
  static const table::Function& entry = table::function_of("cholesky", 0);
  return call<Tensor>(entry, A, upper);
}
std::vector<Tensor> linalg::cholesky_ex(const Tensor& A, bool upper, bool check_errors) {
  static const table::Function& entry = table::function_of("cholesky_ex", 0);
  return call<std::vector<Tensor>>(entry, A, upper, check_errors);
}
std::vector<Tensor> linalg::lu_factor(const Tensor& A, bool pivot) {
  static const table::Function& entry = table::function_of("lu_factor", 0);
  return call<std::vector<Tensor>>(entry, A, pivot);
}
std::vector<Tensor> linalg::lu_factor_ex(const Tensor& A, bool pivot, bool check_errors) {
  static const table::Function& entry = table::function_of("lu_factor_ex", 0);
  return call<std::vector<Tensor>>(entry, A, pivot, check_errors);
}
std::vector<Tensor> linalg::lu(const Tensor& A, bool pivot) {
  static const table::Function& entry = table::function_of("lu", 0);
  return call<std::vector<Tensor>>(entry, A, pivot);
}
Tensor linalg::lu_solve(const Tensor& LU, const Tensor& pivots, const Tensor& B, bool left, bool adjoint) {
  static const table::Function& entry = table::function_of("lu_solve", 0);
  return call<Tensor>(entry, LU, pivots, B, left, adjoint);
}
Tensor linalg::solve(const Tensor& A, const Tensor& B, bool left) {
  static const table::Function& entry = table::function_of("solve", 0);
  return call<Tensor>(entry, A, B, left);
}
std::vector<Tensor> linalg::solve_ex(const Tensor& A, const Tensor& B, bool left, bool check_errors) {
  static const table::Function& entry = table::function_of("solve_ex", 0);
  return call<std::vector<Tensor>>(entry, A, B, left, check_errors);
}
Tensor linalg::inv(const Tensor& A) {
  static const table::Function& entry = table::function_of("inv", 0);
  return call<Tensor>(entry, A);
}
std::vector<Tensor> linalg::inv_ex(const Tensor& A, bool check_errors) {
  static const table::Function& entry = table::function_of("inv_ex", 0);
  return call<std::vector<Tensor>>(entry, A, check_errors);
}
Tensor linalg::tensorinv(const Tensor& A, std::int64_t ind) {
  static const table::Function& entry = table::function_of("tensorinv", 0);
  return call<Tensor>(entry, A, ind);
}
Tensor linalg::tensorsolve(const Tensor& A, const Tensor& B, const IntList& dims) {
  static const table::Function& entry = table::function_of("tensorsolve", 0);
  return call<Tensor>(entry, A, B, none_if_empty(dims));
}
std::vector<Tensor> linalg::ldl_factor(const Tensor& A, bool hermitian) {
  static const table::Function& entry = table::function_of("ldl_factor", 0);
  return call<std::vector<Tensor>>(entry, A, hermitian);
}
std::vector<Tensor> linalg::ldl_factor_ex(const Tensor& A, bool hermitian, bool check_errors) {
  static const table::Function& entry = table::function_of("ldl_factor_ex", 0);
  return call<std::vector<Tensor>>(entry, A, hermitian, check_errors);
}
Tensor linalg::ldl_solve(const Tensor& LD, const Tensor& pivots, const Tensor& B, bool hermitian) {
  static const table::Function& entry = table::function_of("ldl_solve", 0);
  return call<Tensor>(entry, LD, pivots, B, hermitian);
}
std::vector<Tensor> linalg::qr(const Tensor& A, std::string_view mode) {
  static const table::Function& entry = table::function_of("qr", 0);
  return call<std::vector<Tensor>>(entry, A, mode);
}
Tensor linalg::householder_product(const Tensor& A, const Tensor& tau) {
  static const table::Function& entry = table::function_of("householder_product", 0);
  return call<Tensor>(entry, A, tau);
}
std::vector<Tensor> linalg::eigh(const Tensor& A, std::string_view UPLO) {
  static const table::Function& entry = table::function_of("eigh", 0);
  return call<std::vector<Tensor>>(entry, A, UPLO);
}
Tensor linalg::eigvalsh(const Tensor& A, std::string_view UPLO) {
  static const table::Function& entry = table::function_of("eigvalsh", 0);
  return call<Tensor>(entry, A, UPLO);
}
std::vector<Tensor> linalg::svd(const Tensor& A, bool full_matrices) {
  static const table::Function& entry = table::function_of("svd", 0);
  return call<std::vector<Tensor>>(entry, A, full_matrices);
}
Tensor linalg::svdvals(const Tensor& A) {
  static const table::Function& entry = table::function_of("svdvals", 0);
  return call<Tensor>(entry, A);
}
std::vector<Tensor> linalg::eig(const Tensor& A) {
  static const table::Function& entry = table::function_of("eig", 0);
  return call<std::vector<Tensor>>(entry, A);
}
Tensor linalg::eigvals(const Tensor& A) {
  static const table::Function& entry = table::function_of("eigvals", 0);
  return call<Tensor>(entry, A);
}
Tensor linalg::matrix_rank(const Tensor& A, const std::optional<Operand>& atol, const std::optional<Operand>& rtol, bool hermitian) {
  static const table::Function& entry = table::function_of("matrix_rank", 0);
  return call<Tensor>(entry, A, atol, rtol, hermitian);
}
Tensor linalg::pinv(const Tensor& A, const std::optional<Operand>& atol, const std::optional<Operand>& rtol, bool hermitian) {
  static const table::Function& entry = table::function_of("pinv", 0);
  return call<Tensor>(entry, A, atol, rtol, hermitian);
}
std::vector<Tensor> linalg::lstsq(const Tensor& A, const Tensor& B, const std::optional<double>& rcond, const std::optional<std::string_view>& driver) {
  static const table::Function& entry = table::function_of("lstsq", 0);
  return call<std::vector<Tensor>>(entry, A, B, rcond, driver);
}
Tensor linalg::matrix_sqrth(const Tensor& A) {
  static const table::Function& entry = table::function_of("matrix_sqrth", 0);
  return call<Tensor>(entry, A);
}
std::vector<Tensor> linalg::polar(const Tensor& A) {
  static const table::Function& entry = table::function_of("linalg_polar", 0);
  return call<std::vector<Tensor>>(entry, A);
}
Tensor linalg::matrix_norm(const Tensor& A, std::string_view ord, const IntList& dim, bool keepdim, const std::optional<DType>& dtype) {
  static const table::Function& entry = table::function_of("matrix_norm", 0);
  return call<Tensor>(entry, A, ord, none_if_empty(dim), keepdim, dtype);
}
Tensor linalg::norm(const Tensor& A, const std::optional<double>& ord, const IntList& dim, bool keepdim, const std::optional<DType>& dtype) {
  static const table::Function& entry = table::function_of("linalg_norm", 0);
  return call<Tensor>(entry, A, ord, none_if_empty(dim), keepdim, dtype);
}
Tensor linalg::cond(const Tensor& A, const std::optional<double>& p) {
  static const table::Function& entry = table::function_of("cond", 0);
  return call<Tensor>(entry, A, p);
}
Tensor fft::fft(const Tensor& input, const std::optional<std::int64_t>& n, std::int64_t dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("fft", 0);
  return call<Tensor>(entry, input, n, dim, norm);
}
Tensor fft::fft2(const Tensor& input, const IntList& s, const IntList& dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("fft", 1);
  return call<Tensor>(entry, input, none_if_empty(s), none_if_empty(dim), norm);
}
Tensor fft::fftn(const Tensor& input, const IntList& s, const IntList& dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("fft", 2);
  return call<Tensor>(entry, input, none_if_empty(s), none_if_empty(dim), norm);
}
Tensor fft::ifft(const Tensor& input, const std::optional<std::int64_t>& n, std::int64_t dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("ifft", 0);
  return call<Tensor>(entry, input, n, dim, norm);
}
Tensor fft::ifft2(const Tensor& input, const IntList& s, const IntList& dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("ifft", 1);
  return call<Tensor>(entry, input, none_if_empty(s), none_if_empty(dim), norm);
}
Tensor fft::ifftn(const Tensor& input, const IntList& s, const IntList& dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("ifft", 2);
  return call<Tensor>(entry, input, none_if_empty(s), none_if_empty(dim), norm);
}
Tensor fft::rfft(const Tensor& input, const std::optional<std::int64_t>& n, std::int64_t dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("rfft", 0);
  return call<Tensor>(entry, input, n, dim, norm);
}
Tensor fft::rfft2(const Tensor& input, const IntList& s, const IntList& dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("rfft", 1);
  return call<Tensor>(entry, input, none_if_empty(s), none_if_empty(dim), norm);
}
Tensor fft::rfftn(const Tensor& input, const IntList& s, const IntList& dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("rfft", 2);
  return call<Tensor>(entry, input, none_if_empty(s), none_if_empty(dim), norm);
}
Tensor fft::irfft(const Tensor& input, const std::optional<std::int64_t>& n, std::int64_t dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("irfft", 0);
  return call<Tensor>(entry, input, n, dim, norm);
}
Tensor fft::irfft2(const Tensor& input, const IntList& s, const IntList& dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("irfft", 1);
  return call<Tensor>(entry, input, none_if_empty(s), none_if_empty(dim), norm);
}
Tensor fft::irfftn(const Tensor& input, const IntList& s, const IntList& dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("irfft", 2);
  return call<Tensor>(entry, input, none_if_empty(s), none_if_empty(dim), norm);
}
Tensor fft::hfft(const Tensor& input, const std::optional<std::int64_t>& n, std::int64_t dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("hfft", 0);
  return call<Tensor>(entry, input, n, dim, norm);
}
Tensor fft::hfft2(const Tensor& input, const IntList& s, const IntList& dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("hfft", 1);
  return call<Tensor>(entry, input, none_if_empty(s), none_if_empty(dim), norm);
}
Tensor fft::hfftn(const Tensor& input, const IntList& s, const IntList& dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("hfft", 2);
  return call<Tensor>(entry, input, none_if_empty(s), none_if_empty(dim), norm);
}
Tensor fft::ihfft(const Tensor& input, const std::optional<std::int64_t>& n, std::int64_t dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("ihfft", 0);
  return call<Tensor>(entry, input, n, dim, norm);
}
Tensor fft::ihfft2(const Tensor& input, const IntList& s, const IntList& dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("ihfft", 1);
  return call<Tensor>(entry, input, none_if_empty(s), none_if_empty(dim), norm);
}
Tensor fft::ihfftn(const Tensor& input, const IntList& s, const IntList& dim, const std::optional<std::string_view>& norm) {
  static const table::Function& entry = table::function_of("ihfft", 2);
  return call<Tensor>(entry, input, none_if_empty(s), none_if_empty(dim), norm);
}
Tensor fft::fftshift(const Tensor& input, const IntList& dim) {
  static const table::Function& entry = table::function_of("fftshift", 0);
  return call<Tensor>(entry, input, none_if_empty(dim));
}
Tensor fft::ifftshift(const Tensor& input, const IntList& dim) {
  static const table::Function& entry = table::function_of("ifftshift", 0);
  return call<Tensor>(entry, input, none_if_empty(dim));
}
Tensor fft::fftfreq(std::int64_t n, double d, const std::optional<DType>& dtype, const std::optional<Device>& device) {
  static const table::Function& entry = table::function_of("fftfreq", 0);
  return call<Tensor>(entry, n, d, dtype, device);
}
Tensor fft::rfftfreq(std::int64_t n, double d, const std::optional<DType>& dtype, const std::optional<Device>& device) {
  static const table::Function& entry = table::function_of("rfftfreq", 0);
  return call<Tensor>(entry, n, d, dtype, device);
}
}  // namespace samebits
// NOLINTEND
