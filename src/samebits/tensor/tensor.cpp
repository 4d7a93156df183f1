#include "samebits/tensor/tensor.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "samebits/core/array_ref.h"
#include "samebits/core/check.h"
#include "samebits/core/convert.h"
#include "samebits/core/float_environment.h"
#include "samebits/core/recycling.h"
#include "samebits/graph/build.h"
#include "samebits/runtime/pending.h"
#include "samebits/tensor/device.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

// `elements` points to the layout's first.
template <class T>
void export_elements(const T* elements, Layout layout, std::byte* out) {
  collapse_dims(layout.shape, layout.strides);
  std::int64_t length = 1;
  std::int64_t step = 0;
  if (!layout.shape.empty()) {
    length = layout.shape.back();
    step = layout.strides.back();
    layout.shape.back() = 1;
  }
  for_each_offset(layout.shape, layout.strides, [&](std::int64_t start) {
    const T* run = elements + start;
    for (std::int64_t i = 0; i < length; ++i) {
      T value = run[i * step];
      if constexpr (std::is_floating_point_v<T>) {
        value = std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value;
      } else if constexpr (Half<T>) {
        value.bits = half::is_nan(value) ? T::kNanBits : value.bits;
      }
      std::memcpy(out + i * sizeof(T), &value, sizeof(T));
    }
    out += length * sizeof(T);
  });
}

template <class T>
Scalar complex_item(const Tensor& tensor) {
  T parts[2];
  tensor.copy_to(std::as_writable_bytes(std::span(parts)));
  const auto wide = [](T part) { return in_default_float_environment([&] { return convert<double>(part); }); };
  return Scalar::complex(wide(parts[0]), wide(parts[1]));
}

}  // namespace

TensorImpl& Tensor::impl() const {
  SAMEBITS_CHECK(impl_ != nullptr, "expected a tensor, got an undefined one");
  return *impl_;
}

DType Tensor::dtype() const { return apparent_type(impl().storage->value()->dtype); }
Device Tensor::device() const { return impl().storage->value()->device; }
const Shape& Tensor::shape() const { return impl().layout.shape; }
const Shape& Tensor::strides() const { return impl().layout.strides; }
std::int64_t Tensor::storage_offset() const { return impl().layout.offset; }

std::int64_t Tensor::size(std::int64_t dim) const {
  SAMEBITS_CHECK_AS(IndexError, !shape().empty(), "size: got dimension {}, but the tensor has no dimensions", dim);
  return shape()[wrap_dim("size", dim, this->dim())];
}

void Tensor::check_readable_as(DType type) const {
  SAMEBITS_CHECK(type == dtype() || (type == DType::UInt8 && dtype() == DType::Bool),
                 "to_vector: the tensor holds {}, not {}", to_string(dtype()), to_string(type));
  check_fits_memory("to_vector", dtype(), shape());
}

void Tensor::copy_to(std::span<std::byte> out) const {
  const std::size_t bytes = static_cast<std::size_t>(numel()) * size_of(dtype());
  SAMEBITS_CHECK(out.size() == bytes, "copy_to: expected room for {} bytes, got {}", bytes, out.size());
  if (bytes == 0) return;
  const graph::NodePtr value = graph::cast(impl().storage->value(), dtype());
  const Layout layout = impl().layout;
  runtime::read(value);
  tracing::read(*this);
  const runtime::HostBytes elements = host_elements(*value, layout);
  const FloatEnvironmentGuard environment;
  visit_any_dtype(real_type(value->dtype), [&]<class T>(T) {
    export_elements(reinterpret_cast<const T*>(elements.data), is_complex() ? layout.as_pairs() : layout, out.data());
  });
}

Scalar Tensor::item() const {
  SAMEBITS_CHECK(numel() == 1, "item: expected a tensor with one element, got shape {}", to_string(shape()));
  if (dtype() == DType::Complex64) return complex_item<float>(*this);
  if (dtype() == DType::Complex128) return complex_item<double>(*this);
  return visit_any_dtype(dtype(), [&]<class T>(T value) {
    copy_to(std::as_writable_bytes(std::span(&value, 1)));
    if constexpr (std::is_same_v<T, float> || std::is_class_v<T>) {
      return Scalar(in_default_float_environment([&] { return convert<double>(value); }));
    } else {
      return Scalar(value);
    }
  });
}

bool Tensor::requires_grad() const { return impl().leaf_requires_grad || !is_leaf(); }

bool Tensor::is_leaf() const { return !settled(*this).history; }

bool Tensor::is_inference() const { return impl().storage->is_inference(); }

const Tensor& Tensor::requires_grad_(bool enabled) const {
  // A view that requires grad only because its base came to later is still free to be a leaf of its own.
  if (TensorImpl& self = settled(*this);
      self.predates_requires_grad && self.base != nullptr && self.base->leaf_requires_grad) {
    self.predates_requires_grad = false;
    self.history = {};
  }
  if (!is_leaf()) {
    SAMEBITS_CHECK(enabled, "requires_grad_: only a leaf can stop requiring grad; use detach() on this result of {}",
                   grad_fn_name());
    return *this;
  }
  SAMEBITS_CHECK(!enabled || is_inexact(dtype()), "requires_grad_: expected a floating-point tensor, got {}",
                 to_string(dtype()));
  SAMEBITS_CHECK(
      !enabled || !is_inference() || is_inference_mode_enabled(),
      "requires_grad_: an inference tensor cannot be made to require grad outside inference mode; clone() it");
  impl().leaf_requires_grad = enabled;
  if (enabled) {
    impl().base = nullptr;
    impl().is_untracked_view = false;
  }
  return *this;
}

std::string_view Tensor::grad_fn_name() const {
  const Edge& history = settled(*this).history;
  if (!history) return "";
  return history.node != nullptr ? history.node->name : "saved_leaf";
}

Tensor Tensor::grad() const { return impl().grad; }

void Tensor::set_grad(const Tensor& grad) const {
  SAMEBITS_CHECK(!grad.defined() || (grad.shape() == shape() && grad.dtype() == dtype()),
                 "grad: expected {}{} like the tensor, got {}{}", to_string(dtype()), to_string(shape()),
                 to_string(grad.dtype()), to_string(grad.shape()));
  SAMEBITS_CHECK(!grad.defined() || grad.device() == device(),
                 "grad: expected a gradient on {} like the tensor, got one on {}", to_string(device()),
                 to_string(grad.device()));
  SAMEBITS_CHECK(!is_same(grad), "grad: a tensor cannot be its own gradient");
  if (!grad.is_same(impl().grad)) OwnTensorsGuard::check_change(*this, "set the gradient of");
  impl().grad = grad;
}

void Tensor::retain_grad() const {
  SAMEBITS_CHECK(requires_grad(), "retain_grad: expected a tensor that requires grad");
  const Edge edge = gradient_edge(*this);
  if (edge.node == nullptr) return;
  std::erase_if(edge.node->retained, [&](const auto& entry) { return entry.second.lock() == impl_; });
  edge.node->retained.emplace_back(edge.output, impl_);
}

Tensor Tensor::detach() const {
  auto alias = make_recycled<TensorImpl>();
  alias->storage = impl().storage;
  alias->layout = impl().layout;
  return Tensor(std::move(alias));
}

void Tensor::set_data(const Tensor& data) const {
  const bool alike = data.shape() == shape() && data.dtype() == dtype();
  SAMEBITS_CHECK(alike || is_leaf(), "data: a result of {} can only take {}{}, got {}{}", grad_fn_name(),
                 to_string(dtype()), to_string(shape()), to_string(data.dtype()), to_string(data.shape()));
  SAMEBITS_CHECK(data.device() == device() || is_leaf(), "data: a result of {} must stay on {}, got data on {}",
                 grad_fn_name(), to_string(device()), to_string(data.device()));
  SAMEBITS_CHECK(!requires_grad() || is_inexact(data.dtype()),
                 "data: a tensor that requires grad must be floating point, got {}", to_string(data.dtype()));
  OwnTensorsGuard::check_change(*this, "assigned to");
  TensorImpl& self = settled(*this);
  self.tangent = nullptr;
  self.is_untracked_view = false;
  self.storage = data.impl().storage;
  self.layout = data.impl().layout;
  self.base = nullptr;
}

}  // namespace samebits
