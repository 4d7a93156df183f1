// Copies between tensors and Python's data: numbers, nested sequences and NumPy arrays.

#include <algorithm>
#include <cstring>
#include <memory>

#include "registry.h"
#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/widening.h"

namespace samebits::python {
namespace {

constexpr std::size_t kSignalCheckPeriod = 1 << 16;

// The type of a NumPy array's or scalar's elements. With `widen`, one that samebits lacks gives a type that holds all
// its values, if there is one.
DType dtype_of_array(nb::handle array, bool widen) {
  const nb::object type = array.attr("dtype");
  const nb::object kind_name = type.attr("kind");
  const auto kind = load<std::string_view>(kind_name);
  const auto size = nb::cast<int>(type.attr("itemsize"));
  if (kind == "b") return DType::Bool;
  if (kind == "u" && size == 1) return DType::UInt8;
  if (kind == "i" && size < 4) return size == 1 ? DType::Int8 : DType::Int16;
  if (kind == "c" && (size == 8 || size == 16)) return size == 8 ? DType::Complex64 : DType::Complex128;
  if (kind == "i" && (size == 4 || size == 8)) return size == 4 ? DType::Int32 : DType::Int64;
  if (kind == "f" && size == 2) return DType::Float16;
  if (kind == "f" && (size == 4 || size == 8)) return size == 4 ? DType::Float32 : DType::Float64;
  if (widen && kind == "u" && size < 8) return DType::Int64;
  throw ArgumentError(
      PyExc_TypeError,
      fmt::format(
          "expected NumPy data of bool, uint8, a signed integer, or a real or complex float of up to 64 bits, got {}",
          nb::str(nb::handle(type)).c_str()));
}

Tensor copy_array(nb::handle array, bool widen) {
  const DType dtype = dtype_of_array(array, widen);
  // Only an array in the other byte order, of a narrower type or out of alignment is copied here too.
  static nb::handle require;
  const nb::object native =
      import_member(require, "numpy", "require")(array, to_string(dtype).data(), nb::make_tuple("A", "E"));
  Py_buffer buffer;
  if (PyObject_GetBuffer(native.ptr(), &buffer, PyBUF_STRIDED_RO) != 0) nb::raise_python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, PyBuffer_Release);
  const Shape shape(buffer.shape, buffer.shape + buffer.ndim);
  Shape strides(buffer.strides, buffer.strides + buffer.ndim);
  // A complex array is aligned as soon as its parts are.
  if (std::any_of(strides.begin(), strides.end(), [&](std::int64_t stride) { return stride % buffer.itemsize != 0; })) {
    if (is_complex(dtype)) return copy_array(native.attr("copy")(), widen);
  }
  for (std::int64_t& stride : strides) stride /= buffer.itemsize;
  return from_array({static_cast<std::byte*>(buffer.buf), dtype, shape, strides});
}

Tensor from_numpy(nb::handle array) {
  const DeviceGuard placed(Device::Cpu);
  if (is_numpy_array(array)) return copy_array(array, false);
  throw ArgumentError(PyExc_TypeError, "expected a NumPy array, got " + describe_type(array));
}

// Reads numbers in nested sequences, where a tensor or an array counts as the lists it would give.
class NestedReader {
 public:
  explicit NestedReader(std::optional<DType> dtype) : requested_(dtype) {}

  Tensor read(nb::handle data) {
    visit(data, 0, true);
    const DType dtype = requested_.value_or(inferred_.value_or(DType::Float32));
    const std::size_t size = size_of(dtype);
    std::vector<std::byte> bytes(values_.size() * size);
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (!values_[i].fits(dtype)) {
        throw ArgumentError(PyExc_RuntimeError,
                            fmt::format("{} does not fit {}", values_[i].to_string(), to_string(dtype)));
      }
      const std::size_t part = size_of(real_type(dtype));
      const std::uint64_t bits = values_[i].real().bits_as(real_type(dtype));
      std::memcpy(&bytes[i * size], &bits, part);
      if (part == size) continue;
      const std::uint64_t imaginary = Scalar(values_[i].imag()).bits_as(real_type(dtype));
      std::memcpy(&bytes[i * size + part], &imaginary, part);
    }
    return from_bytes(bytes, shape_, dtype);
  }

 private:
  // `infer` is false inside a tensor or an array, whose own dtype has been counted. The depth is at most kMaxRank.
  void visit(nb::handle data, std::size_t depth, bool infer) {
    if (++visits_ % kSignalCheckPeriod == 0 && PyErr_CheckSignals() != 0) nb::raise_python_error();
    const Tensor* tensor = as_tensor(data);
    if (is_number(data)) {
      visit_number(data, depth, infer);
    } else if (infer && (tensor != nullptr || is_numpy_array(data))) {
      include(tensor != nullptr ? tensor->dtype() : dtype_of_array(data, requested_.has_value()));
      const FloatEnvironmentGuard environment;
      visit(data.attr("tolist")(), depth, false);
    } else if (PySequence_Check(data.ptr()) != 0 && !PyUnicode_Check(data.ptr()) && !PyBytes_Check(data.ptr())) {
      visit_sequence(data, depth, infer);
    } else {
      throw ArgumentError(PyExc_TypeError, "expected numbers or sequences of them, got " + describe_type(data));
    }
  }

  void visit_number(nb::handle data, std::size_t depth, bool infer) {
    if (depth != shape_.size()) refuse_ragged(depth, "a number");
    if (!shape_is_known_) settle_shape();
    values_.push_back(goes_through_double(data) ? load<double>(data) : load<Scalar>(data));
    if (!infer || requested_) return;
    include(is_numpy_scalar(data) ? dtype_of_array(data, false) : values_.back().default_dtype());
  }

  // Lets a Python integer of any size become a float. For a storage type, one within int64 rounds once instead.
  bool goes_through_double(nb::handle number) const {
    if (!requested_ || !is_inexact(*requested_) || !PyLong_Check(number.ptr())) return false;
    int overflow = 0;
    PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
    return overflow != 0 || !is_half(*requested_);
  }

  void visit_sequence(nb::handle data, std::size_t depth, bool infer) {
    const auto length = static_cast<std::int64_t>(nb::len(data));
    if (!shape_is_known_) {
      if (depth == kMaxRank) throw ArgumentError(PyExc_ValueError, fmt::format("got over {} dimensions", kMaxRank));
      shape_.push_back(length);
      if (length == 0) settle_shape();
    }
    if (depth == shape_.size() || shape_[depth] != length) refuse_ragged(depth, fmt::format("length {}", length));
    for (std::int64_t i = 0; i < length; ++i) {
      const nb::object item = nb::steal(PySequence_GetItem(data.ptr(), i));
      if (!item) nb::raise_python_error();
      visit(item, depth + 1, infer);
    }
  }

  // The first number, or the first empty sequence, completes the shape.
  void settle_shape() {
    shape_is_known_ = true;
    check_shape("tensor", shape_);
    check_fits_memory("tensor", DType::Float64, shape_);
    values_.reserve(static_cast<std::size_t>(numel(shape_)));
  }

  [[noreturn]] void refuse_ragged(std::size_t depth, std::string_view found) const {
    const std::string expected = depth < shape_.size() ? fmt::format("length {}", shape_[depth]) : "a number";
    throw ArgumentError(PyExc_ValueError,
                        fmt::format("the data is ragged: expected {} at dimension {}, got {}", expected, depth, found));
  }

  void include(DType dtype) { inferred_ = promote_types(inferred_.value_or(dtype), dtype); }

  std::optional<DType> requested_;
  std::optional<DType> inferred_;
  Shape shape_;
  bool shape_is_known_ = false;
  std::vector<Scalar> values_;
  std::size_t visits_ = 0;
};

// The array cannot be made writable, as its memory is a bytes object's.
nb::object snapshot_as_array(std::string_view op, const Tensor& self) {
  check_fits_memory(op, self.dtype(), self.shape());
  const std::size_t size = static_cast<std::size_t>(self.numel()) * size_of(self.dtype());
  const nb::object bytes = nb::steal(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
  if (!bytes) {
    PyErr_Clear();
    fail<OutOfMemoryError>("{}: no memory for a copy of {} bytes", op, size);
  }
  self.copy_to({reinterpret_cast<std::byte*>(PyBytes_AS_STRING(bytes.ptr())), size});
  static nb::handle ndarray;
  return import_member(ndarray, "numpy", "ndarray")(to_python(self.shape()), to_string(self.dtype()).data(), bytes);
}

nb::object to_numpy(const Tensor& self, bool force) {
  if (self.is_cuda() && !force) {
    throw ArgumentError(
        PyExc_TypeError,
        fmt::format(
            "can't convert {} device type tensor to numpy. Use Tensor.cpu() to copy the tensor to host memory first.",
            to_string(self.device())));
  }
  SAMEBITS_CHECK(force || !self.requires_grad() || !is_grad_enabled(),
                 "numpy: the tensor requires grad; use detach().numpy()");
  if (self.dtype() == DType::BFloat16 || is_float8(self.dtype())) {
    throw ArgumentError(PyExc_TypeError, fmt::format("NumPy has no {}; use float().numpy(), which keeps every value",
                                                     to_string(self.dtype())));
  }
  return snapshot_as_array("numpy", self);
}

nb::object to_list(const Tensor& self) {
  const nb::object array =
      snapshot_as_array("tolist", is_float8(self.dtype()) ? to(self.detach(), DType::Float32) : widened(self.detach()));
  const FloatEnvironmentGuard environment;
  return array.attr("tolist")();
}

// Without a device, the copy of a tensor stays where that is.
Tensor copy_data(nb::handle data, std::optional<DType> dtype, OptionalDevice device) {
  const DeviceGuard placed(device);
  const Tensor copy = tensor_from_data(data, dtype);
  return device ? copy.to(*device) : copy;
}

Tensor as_tensor_op(nb::handle data, std::optional<DType> dtype, OptionalDevice device) {
  const Tensor* tensor = as_tensor(data);
  if (tensor == nullptr) return copy_data(data, dtype, device);
  return to(*tensor, device.value_or(tensor->device()), dtype.value_or(tensor->dtype()));
}

}  // namespace

Tensor tensor_from_data(nb::handle data, std::optional<DType> dtype) {
  Tensor copy;
  if (const Tensor* tensor = as_tensor(data)) {
    copy = clone(tensor->detach());
  } else if (is_numpy_array(data)) {
    copy = copy_array(data, dtype.has_value());
  } else if (!is_number(data) && nb::hasattr(data, "__dlpack__")) {
    static nb::handle from_dlpack;
    copy = load<Tensor>(import_member(from_dlpack, "samebits._core", "from_dlpack")(data));
  } else {
    return NestedReader(dtype).read(data);
  }
  return to(copy, dtype.value_or(copy.dtype()));
}

void bind_data(Registry& registry) {
  registry.define(kFactoryFunction, "tensor(data, *, dtype=None)", copy_data);
  registry.define(kFunction, "as_tensor(data, dtype=None, device=None)", as_tensor_op);
  registry.define(kFunction, "from_numpy(ndarray: samebits._types.Array)", from_numpy);
  registry.define(kFactoryMethod, "new_tensor(self, data, *, dtype=None)",
                  [](const Tensor& self, nb::handle data, std::optional<DType> dtype, OptionalDevice device) {
                    return copy_data(data, dtype.value_or(self.dtype()), device.value_or(self.device()));
                  });
  registry.define(kMethod, "numpy(self, *, force=False) -> samebits._types.Array", to_numpy);
  registry.define(kMethod, "tolist(self) -> typing.Any", to_list);
  registry.define_in_python(
      "__array__(self, dtype: typing.Any = None, copy: bool | None = None) -> samebits._types.Array");
  // Makes NumPy's operators defer to a tensor on their right.
  registry.tensor_class().attr("__array_priority__") = 1000;
}

}  // namespace samebits::python
