// What a tensor says about itself, and its conversions to other dtypes and to Python's numbers.

#include <new>

#include "registry.h"
#include "samebits/api/printing.h"
#include "samebits/core/check.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"

namespace samebits::python {
namespace {

void construct(Tensor* self, const nb::args& args) {
  const ModeGuard modes;
  try {
    if (args.size() == 1 && accepts<Tensor>(args[0])) {
      new (self) Tensor(load<Tensor>(args[0]));
    } else if (accepts<Shape>(args)) {
      new (self) Tensor(zeros(args.empty() ? Shape{0} : load<Shape>(args)));
    } else if (args.size() == 1 && !is_number(args[0])) {
      static nb::handle size_type;
      const bool is_size = nb::isinstance(args[0], import_member(size_type, "samebits._types", "Size"));
      new (self) Tensor(is_size && accepts<Shape>(args[0]) ? zeros(load<Shape>(args[0]))
                                                           : tensor_from_data(args[0], DType::Float32));
    } else {
      throw ArgumentError(PyExc_TypeError, "expected a tensor, a sequence or sizes, got " + describe_type(args));
    }
  } catch (const ArgumentError& error) {
    raise("Tensor", error);
  }
}

nb::object only_element(const Tensor& self, PyObject* error_type) {
  if (self.numel() == 1) return to_python(self.item());
  throw ArgumentError(error_type, "expected a tensor with one element, got shape " + to_string(self.shape()));
}

nb::object as_index(const Tensor& self) {
  if (is_inexact(self.dtype())) {
    throw ArgumentError(PyExc_TypeError, fmt::format("expected an integer tensor, got {}", to_string(self.dtype())));
  }
  return nb::int_(nb::handle(only_element(self, PyExc_TypeError)));
}

std::int64_t length(const Tensor& self) {
  if (self.dim() == 0) throw ArgumentError(PyExc_TypeError, "expected a tensor with at least one dimension");
  return self.size(0);
}

nb::object iterate(const Tensor& self) { return nb::iter(length(self) == 0 ? nb::tuple() : to_python(unbind(self))); }

std::int64_t stride(const Tensor& self, std::int64_t dim) {
  SAMEBITS_CHECK_AS(IndexError, self.dim() > 0, "stride: got dimension {}, but the tensor has no dimensions", dim);
  return self.strides()[wrap_dim("stride", dim, self.dim())];
}

Tensor reverse_dims(const Tensor& self) {
  Shape order;
  for (std::int64_t dim = self.dim(); dim-- > 0;) order.push_back(dim);
  return permute(self, order);
}

Tensor transpose_matrices(const Tensor& self) {
  SAMEBITS_CHECK(self.dim() >= 2, "mT: expected a matrix or a batch of them, got shape {}", to_string(self.shape()));
  return transpose(self, -2, -1);
}

// `non_blocking` only allows a copy to end later, which no program could tell here.
Tensor convert(const Tensor& self, Device device, DType dtype, bool copy) {
  // Also between devices, so that autograd has the node that it would have on one.
  return copy && dtype == self.dtype() ? clone(self.to(device)) : to(self, device, dtype);
}

template <int kPart>
nb::object part_view(const Tensor& self) {
  static const table::Function& entry = table::function_of(kPart == 0 ? "real" : "imag", 0);
  const table::Value argument = self;
  return to_python(std::get<Tensor>(entry({&argument, 1})));
}

template <int kPart>
void assign_part(const Tensor& self, nb::handle value) {
  part_view<kPart>(self).attr("copy_")(value);
}

template <DType kDType>
Tensor cast_to(const Tensor& self) {
  return to(self, kDType);
}

}  // namespace

void bind_tensor(Registry& registry) {
  registry.tensor_class().def("__init__", construct, nb::sig("def __init__(self, *data: object) -> None"));
  registry.define_property("shape", "samebits._types.Size",
                           [](const Tensor& self) { return to_python(Size{self.shape()}); });
  registry.define_property("ndim", "int", [](const Tensor& self) { return to_python(self.dim()); });
  registry.define_property("T", "Tensor", [](const Tensor& self) { return to_python(reverse_dims(self)); });
  registry.define_property("mT", "Tensor", [](const Tensor& self) { return to_python(transpose_matrices(self)); });
  registry.define_property("mH", "Tensor",
                           [](const Tensor& self) { return to_python(internal::conjugate(transpose_matrices(self))); });
  registry.define_property("real", "Tensor", part_view<0>, assign_part<0>);
  registry.define_property("imag", "Tensor", part_view<1>, assign_part<1>);

  registry.define(kMethod, "size(self)", [](const Tensor& self) { return Size{self.shape()}; });
  registry.define(kMethod, "size(self, dim)", [](const Tensor& self, std::int64_t dim) { return self.size(dim); });
  registry.define(kMethod, "size(self, dim: None)",  // an integer has taken the overload above
                  [](const Tensor& self, std::optional<std::int64_t> /*dim*/) { return Size{self.shape()}; });
  registry.define(kMethod, "stride(self)", [](const Tensor& self) { return self.strides(); });
  registry.define(kMethod, "stride(self, dim)", stride);
  registry.define(kMethod, "dim|ndimension(self)", [](const Tensor& self) { return self.dim(); });
  registry.define(kFunctionAndMethod, "numel(input)", [](const Tensor& self) { return self.numel(); });
  registry.define(kMethod, "nelement(self)", [](const Tensor& self) { return self.numel(); });
  registry.define(kMethod, "storage_offset(self)", [](const Tensor& self) { return self.storage_offset(); });
  registry.define(kMethod, "element_size(self)",
                  [](const Tensor& self) { return static_cast<std::int64_t>(size_of(self.dtype())); });
  registry.define(kMethod, "is_contiguous(self)", [](const Tensor& self) { return self.is_contiguous(); });
  registry.define(kFunctionAndMethod, "is_floating_point(input)",
                  [](const Tensor& self) { return self.is_floating_point(); });
  registry.define(kFunctionAndMethod, "is_complex(input)", [](const Tensor& self) { return self.is_complex(); });

  registry.define(kMethod, "item(self) -> float", [](const Tensor& self) { return self.item(); });
  registry.define(kMethod, "__bool__(self)", [](const Tensor& self) {
    return PyObject_IsTrue(only_element(self, PyExc_RuntimeError).ptr()) == 1;
  });
  registry.define(kMethod, "__int__(self) -> int", [](const Tensor& self) -> nb::object {
    return nb::int_(nb::handle(only_element(self, PyExc_ValueError)));
  });
  registry.define(kMethod, "__float__(self) -> float", [](const Tensor& self) -> nb::object {
    return nb::float_(load<double>(only_element(self, PyExc_ValueError)));
  });
  registry.define(kMethod, "__complex__(self) -> typing.Any", [](const Tensor& self) -> nb::object {
    return nb::handle(reinterpret_cast<PyObject*>(&PyComplex_Type))(only_element(self, PyExc_ValueError));
  });
  registry.define(kMethod, "__index__(self) -> int", as_index);
  registry.define(kMethod, "__len__(self)", length);
  registry.define(kMethod, "__iter__(self) -> collections.abc.Iterator[Tensor]", iterate);

  registry.define(kFunction, "_format_tensor(tensor, notes: list[str]) -> str",
                  [](const Tensor& tensor, nb::handle notes) -> nb::object {
                    std::vector<std::string> texts;
                    for (const nb::handle note : notes) texts.emplace_back(load<std::string_view>(note));
                    return nb::str(format_tensor(tensor, texts).c_str());
                  });
  registry.define_in_python("__repr__(self) -> str");
  registry.define_in_python("__format__(self, spec: str) -> str");
  registry.define_in_python("__contains__(self, element: Tensor | samebits._types.Number) -> bool");
  registry.define_in_python("__reversed__(self) -> Tensor");
  registry.define_in_python("__reduce__(self) -> tuple[typing.Any, ...]");
  registry.define_in_python("__copy__(self) -> typing.Self");
  registry.define_in_python("__deepcopy__(self, memo: dict[int, typing.Any]) -> typing.Self");
}

void bind_tensor_casts(Registry& registry) {
  registry.define(kMethod, "to(self, dtype, non_blocking=False, copy=False)",
                  [](const Tensor& self, DType dtype, bool /*non_blocking*/, bool copy) {
                    return convert(self, self.device(), dtype, copy);
                  });
  registry.define(kMethod, "to(self, other, non_blocking=False, copy=False)",
                  [](const Tensor& self, const Tensor& other, bool /*non_blocking*/, bool copy) {
                    return convert(self, other.device(), other.dtype(), copy);
                  });
  registry.define(
      kMethod, "to(self, device=None, dtype=None, non_blocking=False, copy=False)",
      [](const Tensor& self, OptionalDevice device, std::optional<DType> dtype, bool /*non_blocking*/, bool copy) {
        return convert(self, device.value_or(self.device()), dtype.value_or(self.dtype()), copy);
      });
  registry.define(kMethod, "type(self, dtype)", [](const Tensor& self, DType dtype) { return to(self, dtype); });
  registry.define(kMethod, "type_as(self, other)",
                  [](const Tensor& self, const Tensor& other) { return to(self, other.device(), other.dtype()); });
  registry.define(kMethod, "cpu(self)", [](const Tensor& self) { return self.cpu(); });
  registry.define(kMethod, "cuda(self, device=None, non_blocking=False)",
                  [](const Tensor& self, OptionalDevice device, bool /*non_blocking*/) {
                    SAMEBITS_CHECK(device != Device::Cpu, "cuda: expected a CUDA device, got 'cpu'");
                    return self.to(device.value_or(Device::Cuda));
                  });

  registry.define_property("is_cuda", "bool", [](const Tensor& self) { return to_python(self.is_cuda()); });
  registry.define_property("is_cpu", "bool", [](const Tensor& self) { return to_python(!self.is_cuda()); });
  registry.define_property("device", "samebits._types.device",
                           [](const Tensor& self) { return to_python(self.device()); });
  registry.define_property("dtype", "samebits._types.dtype",
                           [](const Tensor& self) { return to_python(self.dtype()); });
  registry.define(kMethod, "byte(self)", cast_to<DType::UInt8>);
  registry.define(kMethod, "char(self)", cast_to<DType::Int8>);
  registry.define(kMethod, "short(self)", cast_to<DType::Int16>);
  registry.define(kMethod, "cfloat(self)", cast_to<DType::Complex64>);
  registry.define(kMethod, "cdouble(self)", cast_to<DType::Complex128>);
  registry.define(kMethod, "long(self)", cast_to<DType::Int64>);
  registry.define(kMethod, "double(self)", cast_to<DType::Float64>);
  registry.define(kMethod, "half(self)", cast_to<DType::Float16>);
  registry.define(kMethod, "bfloat16(self)", cast_to<DType::BFloat16>);
  registry.define(kMethod, "float(self)", cast_to<DType::Float32>);
  registry.define(kMethod, "int(self)", cast_to<DType::Int32>);
  registry.define(kMethod, "bool(self)", cast_to<DType::Bool>);
}

}  // namespace samebits::python
