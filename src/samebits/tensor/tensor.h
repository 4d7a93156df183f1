#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "samebits/core/device.h"
#include "samebits/core/dtype.h"
#include "samebits/core/scalar.h"
#include "samebits/core/shape.h"

namespace samebits {

class Generator;
class Operand;
struct TensorImpl;
struct ValuesAndIndices;

const Generator& default_generator();

// Sizes or dimensions, where one number may stand for a list: `x.sum(1)` and `x.sum({0, 1})`.
struct IntList : Shape {
  IntList() = default;
  IntList(std::int64_t value) : Shape{value} {}
  IntList(std::initializer_list<std::int64_t> values) : Shape(values) {}
  IntList(const Shape& values) : Shape(values) {}
};

// A handle to an array, with PyTorch's meaning: copies of a handle are the same tensor, views share elements, and
// `const` does not protect them. Ops are free functions, and most are methods too.
//
// Several threads may read one tensor, but none may write it, or a view of it, meanwhile.
class Tensor {
 public:
  // An undefined tensor, which stands for "none". Only defined() and assignment work on it; the rest throws.
  Tensor() = default;
  explicit Tensor(std::shared_ptr<TensorImpl> impl) : impl_(std::move(impl)) {}

  bool defined() const { return impl_ != nullptr; }
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }

  DType dtype() const;
  bool is_floating_point() const { return is_floating(dtype()); }
  bool is_complex() const { return samebits::is_complex(dtype()); }
  const Shape& shape() const;
  std::int64_t dim() const { return static_cast<std::int64_t>(shape().size()); }
  // `dim` may count from the end.
  std::int64_t size(std::int64_t dim) const;
  std::int64_t numel() const { return samebits::numel(shape()); }
  const Shape& strides() const;
  std::int64_t storage_offset() const;
  bool is_contiguous() const { return samebits::is_contiguous(shape(), strides()); }

  Device device() const;
  bool is_cuda() const { return device().is_cuda(); }
  // The tensor itself if it is there already, or else a copy, whose gradient comes back. Copying evaluates the tensor.
  Tensor to(Device device) const;
  Tensor to(DType dtype) const;
  Tensor cuda() const { return to(Device::Cuda); }
  Tensor cpu() const { return to(Device::Cpu); }

  // Reading evaluates the tensor. NaNs come out as the canonical quiet NaN.
  Scalar item() const;
  template <class T>
  requires std::is_arithmetic_v<T> T item()
  const {
    const Scalar value = item();
    if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, bool>) {
      return static_cast<T>(value.to_double());
    } else {
      return static_cast<T>(value.to_int());
    }
  }
  // Fills `out`, which must have exactly the tensor's size in bytes, in row-major order.
  void copy_to(std::span<std::byte> out) const;
  // T must be the dtype's own type; read bool tensors as std::uint8_t.
  template <class T>
  std::vector<T> to_vector() const {
    check_readable_as(dtype_of<T>());
    std::vector<T> values(static_cast<std::size_t>(numel()));
    copy_to(std::as_writable_bytes(std::span(values)));
    return values;
  }

  bool requires_grad() const;
  // Only for leaves, and true only for floating point and complex numbers.
  const Tensor& requires_grad_(bool enabled = true) const;
  bool is_leaf() const;
  // The op that autograd recorded for this tensor; empty for a leaf.
  std::string_view grad_fn_name() const;
  // Undefined until a backward pass reaches this leaf.
  Tensor grad() const;
  // Takes an undefined tensor, or one of this shape, dtype and device.
  void set_grad(const Tensor& grad) const;
  // Makes backward passes fill grad() although this is no leaf.
  void retain_grad() const;
  // Whether it was made in inference mode, or is a view of such a tensor. Outside that mode it cannot be written, made
  // to require grad, or saved for backward; clone() gives a normal one.
  bool is_inference() const;
  // The same elements, outside autograd.
  Tensor detach() const;
  // Makes this handle and its copies refer to the elements of `data`, as `tensor.data = data` does in PyTorch.
  void set_data(const Tensor& data) const;

  // See autograd::backward.
  void backward(const Tensor& gradient = {}, std::optional<bool> retain_graph = {}, bool create_graph = false) const;

#include "samebits/tensor/methods.inc"

  TensorImpl& impl() const;
  const std::shared_ptr<TensorImpl>& shared_impl() const { return impl_; }

 private:
  void check_readable_as(DType type) const;

  std::shared_ptr<TensorImpl> impl_;
};

// A tensor or a number, for the ops that take either. Numbers promote as in PyTorch, and round once to the type that
// the op computes in.
class Operand {
 public:
  Operand(Tensor tensor) : tensor_(std::move(tensor)), is_tensor_(true) {}
  Operand(Scalar scalar) : scalar_(scalar) {}
  template <class T>
  requires std::is_arithmetic_v<T> || ComplexNumber<T> Operand(T value) : scalar_(value) {}

  bool is_tensor() const { return is_tensor_; }
  const Tensor& tensor() const { return tensor_; }
  const Scalar& scalar() const { return scalar_; }

 private:
  Tensor tensor_;
  Scalar scalar_ = 0;
  bool is_tensor_ = false;
};

}  // namespace samebits
