#pragma once

// PyTorch, through those of its Python objects that are written in C. So nothing links against it, one build serves
// every version, and no Python frame runs. samebits/torch/compat.py finds the private names, and hands them over.

#include <nanobind/nanobind.h>

#include <vector>

#include "samebits/aten/argument.h"
#include "samebits/ops/linalg/error.h"

namespace samebits::python {

namespace nb = nanobind;

// An object that compat.py has handed over under this name. It is never released.
nb::handle pytorch(const char* name);

[[noreturn]] void raise_as_pytorchs(const LinAlgError& error);

bool is_pytorch_tensor(nb::handle value);
// Whether it is a Tensor or a Parameter, and of no other subclass.
bool is_plain_tensor(nb::handle value);
// Throws NotCovered for a tensor that DLPack cannot describe.
aten::TensorRef describe_tensor(nb::handle tensor);
// Any argument of an overload.
aten::Argument load_argument(nb::handle value);

// It goes round the dispatcher, where `empty` writes zeros.
nb::object allocate_tensor(const Shape& shape, const Shape& strides, nb::handle dtype, Device device);
bool is_known_dtype(nb::handle dtype);
nb::handle pytorch_dtype(aten::ScalarType type);

// Keeps subclasses and function modes from seeing what a kernel does with PyTorch's tensors.
class WithoutTorchFunction {
 public:
  WithoutTorchFunction();
  ~WithoutTorchFunction();
  WithoutTorchFunction(const WithoutTorchFunction&) = delete;
  WithoutTorchFunction& operator=(const WithoutTorchFunction&) = delete;

 private:
  nb::object guard_;
};

// Whether the tensor is a lazily negated view.
bool has_negative_bit(nb::handle tensor);

class PyTorchCaller final : public aten::Caller {
 public:
  // `generator` may be null or None.
  explicit PyTorchCaller(nb::handle generator = {}) : generator_(generator) {}

  std::byte* allocate(std::size_t position, const Shape& shape, const Shape& strides, aten::ScalarType type,
                      Device device) override;
  Generator draw() override;
  DType default_dtype() override;
  bool is_sequential() override;

  // How many draws this thread's callers have taken.
  static std::uint64_t draw_count();

  // Null if the result at this position was not allocated.
  nb::handle result(std::size_t position) const;

 private:
  nb::handle generator_;
  nb::object first_;
  std::vector<nb::object> others_;
};

}  // namespace samebits::python
