#include "bridge/pytorch.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>

#include "bridge/bridge.h"
#include "convert.h"
#include "samebits/aten/generator_state.h"
#include "samebits/core/check.h"

namespace samebits::python {
namespace {

using aten::ScalarType;

// DLPack's table of C functions for exchanging tensors, as its specification lays it out.
struct DlpackExchange {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  const DlpackExchange* earlier;
  std::array<void*, 3> owning_functions;
  int (*describe)(void* object, nb::dlpack::dltensor* description);
  void* current_stream;
};
constexpr std::int32_t kDlpackCpu = 1;

// What every call needs, looked up once.
struct Known {
  nb::handle names;
  const DlpackExchange* exchange = nullptr;
  PyTypeObject* tensor_type = nullptr;
  nb::handle parameter_type;
  nb::handle dtype_type;
  std::vector<std::pair<nb::handle, ScalarType>> dtypes;
  std::vector<nb::handle> memory_formats;  // in the order of aten::MemoryFormat
  std::array<nb::handle, 2> allocators;    // for the CPU and the GPU
};
Known known;

constinit thread_local std::uint64_t draws_taken = 0;

void attach(const nb::dict& names) {
  known.names = names.inc_ref();
  PyObject* capsule = pytorch("dlpack_exchange").ptr();
  known.exchange = static_cast<const DlpackExchange*>(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
  while (known.exchange != nullptr && known.exchange->major_version != 1) known.exchange = known.exchange->earlier;
  if (known.exchange == nullptr || known.exchange->describe == nullptr) {
    throw nb::import_error("samebits needs version 1 of DLPack's exchange functions, which this PyTorch lacks");
  }
  known.tensor_type = reinterpret_cast<PyTypeObject*>(pytorch("Tensor").ptr());
  known.parameter_type = pytorch("Parameter");
  known.dtype_type = pytorch("dtype");
  for (const auto [dtype, code] : nb::borrow<nb::dict>(pytorch("dtypes"))) {
    known.dtypes.emplace_back(dtype, ScalarType{nb::cast<std::uint8_t>(code[0]), nb::cast<std::uint8_t>(code[1])});
  }
  for (const nb::handle format : pytorch("memory_formats")) known.memory_formats.push_back(format);
  known.allocators = {pytorch("empty_strided_cpu"), pytorch("empty_strided_cuda")};
}

ScalarType scalar_type_of(nb::handle dtype) {
  for (const auto& [candidate, type] : known.dtypes) {
    if (candidate.is(dtype)) return type;
  }
  throw table::NotCovered(fmt::format("for {}", nb::str(dtype).c_str()));
}

bool has_conjugate_bit(nb::handle tensor) {
  static const nb::handle is_conj = pytorch("is_conj");
  if (tensor.type().is(reinterpret_cast<PyObject*>(known.tensor_type))) return is_conj(tensor).is(Py_True);
  const WithoutTorchFunction plain;
  return is_conj(tensor).is(Py_True);
}

aten::Argument load_integer(nb::handle value) {
  if (PyBool_Check(value.ptr())) return Scalar(value.is(Py_True));
  int overflow = 0;
  const std::int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow == 0) return Scalar(number);
  return aten::HugeInteger{load<double>(value)};
}

// A list holds numbers or tensors, of which some may be None.
aten::Argument load_list(nb::handle list) {
  const std::span<PyObject*> items(PySequence_Fast_ITEMS(list.ptr()), PySequence_Fast_GET_SIZE(list.ptr()));
  if (items.empty() || PyLong_Check(items[0])) {
    Shape values;
    for (PyObject* item : items) values.push_back(load<std::int64_t>(item));
    return values;
  }
  if (PyFloat_Check(items[0])) return load<std::vector<double>>(list);
  std::vector<aten::TensorRef> tensors;
  tensors.reserve(items.size());
  for (PyObject* item : items) {
    tensors.push_back(item == Py_None ? aten::TensorRef{.type = {}, .shape = {}, .strides = {}, .is_defined = false}
                                      : describe_tensor(item));
  }
  return tensors;
}

}  // namespace

nb::handle pytorch(const char* name) {
  const nb::handle found = known.names ? PyDict_GetItemString(known.names.ptr(), name) : nullptr;
  SAMEBITS_CHECK(found.is_valid(), "the bridge has not been given PyTorch's {}", name);
  return found;
}

void raise_as_pytorchs(const LinAlgError& error) {
  PyErr_SetString(pytorch("LinAlgError").ptr(), error.what());
  nb::raise_python_error();
}

bool is_pytorch_tensor(nb::handle value) { return PyObject_TypeCheck(value.ptr(), known.tensor_type) != 0; }

bool is_plain_tensor(nb::handle value) {
  return value.type().is(reinterpret_cast<PyObject*>(known.tensor_type)) || value.type().is(known.parameter_type);
}

aten::TensorRef describe_tensor(nb::handle tensor) {
  SAMEBITS_CHECK(is_pytorch_tensor(tensor), "expected a tensor, got {}", describe_type(tensor));
  nb::dlpack::dltensor found;
  if (known.exchange->describe(tensor.ptr(), &found) != 0) {
    PyErr_Clear();
    throw table::NotCovered(fmt::format("for this tensor of {}", nb::str(nb::handle(tensor.attr("dtype"))).c_str()));
  }
  if (found.device.device_type != kDlpackCpu) throw table::NotCovered("for tensors that are not on the CPU");
  return {static_cast<std::byte*>(found.data) + found.byte_offset,
          {found.dtype.code, found.dtype.bits},
          Device::Cpu,
          Shape(found.shape, found.shape + found.ndim),
          Shape(found.strides, found.strides + found.ndim),
          true,
          found.dtype.code == ScalarType::kComplex && has_conjugate_bit(tensor)};
}

aten::Argument load_argument(nb::handle value) {
  PyObject* object = value.ptr();
  if (object == Py_None) return {};
  if (PyLong_Check(object)) return load_integer(value);
  if (PyFloat_CheckExact(object)) return Scalar(PyFloat_AS_DOUBLE(object));
  if (PyList_Check(object) || PyTuple_Check(object)) return load_list(value);
  if (is_pytorch_tensor(value)) return describe_tensor(value);
  if (PyUnicode_Check(object)) return load<std::string_view>(value);
  if (value.type().is(known.dtype_type)) return scalar_type_of(value);
  if (PyComplex_Check(object)) return Scalar::complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  if (PyFloat_Check(object)) return Scalar(PyFloat_AS_DOUBLE(object));
  for (std::size_t code = 0; code < known.memory_formats.size(); ++code) {
    if (value.is(known.memory_formats[code])) return Scalar(code);
  }
  return {};
}

bool is_known_dtype(nb::handle dtype) {
  return std::any_of(known.dtypes.begin(), known.dtypes.end(),
                     [&](const auto& entry) { return entry.first.is(dtype); });
}

nb::handle pytorch_dtype(ScalarType type) {
  for (const auto& [dtype, candidate] : known.dtypes) {
    if (candidate == type) return dtype;
  }
  throw table::NotCovered("for " + type.name());
}

nb::object allocate_tensor(const Shape& shape, const Shape& strides, nb::handle dtype, Device device) {
  return known.allocators[device.is_cuda() ? 1 : 0](to_python(shape), to_python(strides), dtype);
}

WithoutTorchFunction::WithoutTorchFunction() : guard_(pytorch("DisableTorchFunction")()) { guard_.attr("__enter__")(); }

WithoutTorchFunction::~WithoutTorchFunction() {
  const nb::error_scope pending;
  Py_XDECREF(PyObject_CallMethod(guard_.ptr(), "__exit__", nullptr));
}

bool has_negative_bit(nb::handle tensor) {
  static const nb::handle is_neg = pytorch("is_neg");
  if (is_plain_tensor(tensor)) return is_neg(tensor).is(Py_True);
  const WithoutTorchFunction plain;
  return is_neg(tensor).is(Py_True);
}

std::byte* PyTorchCaller::allocate(std::size_t position, const Shape& shape, const Shape& strides, ScalarType type,
                                   Device device) {
  if (position > others_.size()) others_.resize(position);
  nb::object& tensor = position == 0 ? first_ : others_[position - 1];
  tensor = allocate_tensor(shape, strides, pytorch_dtype(type), device);
  return describe_tensor(tensor).data;
}

nb::handle PyTorchCaller::result(std::size_t position) const {
  if (position == 0) return first_;
  return position <= others_.size() ? nb::handle(others_[position - 1]) : nb::handle();
}

std::uint64_t PyTorchCaller::draw_count() { return draws_taken; }

Generator PyTorchCaller::draw() {
  ++draws_taken;
  const bool is_given = generator_.is_valid() && !generator_.is_none();
  const nb::handle generator = is_given ? generator_ : pytorch("default_generator");
  if (is_given) {
    const nb::str device(nb::handle(generator.attr("device")));
    SAMEBITS_CHECK(std::string_view(device.c_str()).starts_with("cpu"),
                   "expected a generator for the CPU, got one for {}", device.c_str());
  }
  const nb::object state = generator.attr("get_state")();
  const aten::TensorRef bytes = describe_tensor(state);
  Generator drawn = aten::take_draw({bytes.data, bytes.span_bytes()});
  generator.attr("set_state")(state);
  return drawn;
}

DType PyTorchCaller::default_dtype() { return scalar_type_of(pytorch("get_default_dtype")()).computed_as(); }

bool PyTorchCaller::is_sequential() { return nb::cast<int>(pytorch("get_num_threads")()) == 1; }

void bind_bridge_pytorch(nb::module_& module) {
  module.def("_attach_pytorch", attach, nb::sig("def _attach_pytorch(names: dict[str, typing.Any], /) -> None"));
}

}  // namespace samebits::python
