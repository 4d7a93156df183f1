#include "samebits/ops/internal/attributes.h"

#include "samebits/tensor/tracing.h"

namespace samebits::internal {

using tracing::format_arguments;

std::string ResultShape::text(const Tensor& result) { return format_arguments("shape={}", result.shape()); }
std::string Along::text(const Tensor& /*result*/) const { return format_arguments("dim={}", dim); }
std::string OverDims::text(const Tensor& /*result*/) const { return format_arguments("dims={}", dims); }

std::string Reduced::text(const Tensor& /*result*/) const {
  return format_arguments("dim={}, keepdim={}", dims, keepdim && !dims.empty());
}

std::string Placement::text(const Tensor& /*result*/) const {
  return format_arguments("shape={}, strides={}, offset={}", layout.shape, layout.strides, layout.offset);
}

std::string NamedNumber::text(const Tensor& /*result*/) const {
  return format_arguments("{}={}", std::string_view(name), value);
}

}  // namespace samebits::internal
