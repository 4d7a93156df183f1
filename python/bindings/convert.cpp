#include "convert.h"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"

namespace samebits::python {
namespace {

constexpr char kTypes[] = "samebits._types";

bool has_type(nb::handle value, nb::handle type) {
  return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

bool is_numpy_bool(nb::handle value) {
  static nb::handle type;
  return has_type(value, import_member(type, "numpy", "bool_"));
}
bool is_numpy_integer(nb::handle value) {
  static nb::handle type;
  return has_type(value, import_member(type, "numpy", "integer")) && PyIndex_Check(value.ptr()) != 0;
}
bool is_numpy_float(nb::handle value) {
  static nb::handle type;
  return has_type(value, import_member(type, "numpy", "floating"));
}

bool is_numpy_complex(nb::handle value) {
  static nb::handle type;
  return has_type(value, import_member(type, "numpy", "complexfloating"));
}
bool is_complex_number(nb::handle value) { return PyComplex_Check(value.ptr()) || is_numpy_complex(value); }

nb::handle tensor_type() {
  static const nb::handle type = nb::type<Tensor>();
  return type;
}

bool is_list_or_tuple(nb::handle value) { return PyTuple_Check(value.ptr()) || PyList_Check(value.ptr()); }

template <class T>
bool is_sequence_of(nb::handle value) {
  if (!is_list_or_tuple(value)) return false;
  PyObject** items = PySequence_Fast_ITEMS(value.ptr());
  return std::all_of(items, items + PySequence_Fast_GET_SIZE(value.ptr()), Converter<T>::accepts);
}

// Loading an item can run Python code, so the sequence may have changed since it was accepted.
template <class T, class List>
List load_sequence(nb::handle value) {
  List list;
  for (const nb::handle item : nb::tuple(value)) {
    if (!accepts<T>(item)) throw ArgumentError(PyExc_TypeError, "a list changed while it was being read");
    list.push_back(load<T>(item));
  }
  return list;
}

std::optional<DType> find_dtype(nb::handle value) {
  for (int code = 0; code < kDTypeCount; ++code) {
    if (to_python(static_cast<DType>(code)).is(value)) return static_cast<DType>(code);
  }
  if (value.is(&PyBool_Type)) return DType::Bool;
  if (value.is(&PyLong_Type)) return DType::Int64;
  if (value.is(&PyFloat_Type)) return DType::Float64;
  if (value.is(&PyComplex_Type)) return DType::Complex128;
  return std::nullopt;
}

template <class Items>
nb::object to_tuple(const Items& items) {
  nb::object tuple = nb::steal(PyTuple_New(static_cast<Py_ssize_t>(items.size())));
  if (!tuple) nb::raise_python_error();
  for (std::size_t i = 0; i < items.size(); ++i) PyTuple_SET_ITEM(tuple.ptr(), i, to_python(items[i]).release().ptr());
  return tuple;
}

}  // namespace

nb::handle import_member(nb::handle& cache, const char* module, const char* name) {
  if (!cache) cache = nb::getattr(nb::module_::import_(module), name).release();
  return cache;
}

const Tensor* as_tensor(nb::handle value) {
  return has_type(value, tensor_type()) && nb::inst_ready(value) ? nb::inst_ptr<Tensor>(value) : nullptr;
}

bool is_numpy_array(nb::handle value) {
  static nb::handle type;
  return has_type(value, import_member(type, "numpy", "ndarray"));
}

bool is_numpy_scalar(nb::handle value) {
  return is_numpy_float(value) || is_numpy_integer(value) || is_numpy_bool(value) || is_numpy_complex(value);
}

bool is_number(nb::handle value) {
  return PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr()) || PyComplex_Check(value.ptr()) ||
         is_numpy_scalar(value);
}

std::string describe_type(nb::handle value) {
  const auto name_of = [](nb::handle object) -> std::string {
    if (object.is_none()) return "None";
    if (!has_type(object, tensor_type())) return Py_TYPE(object.ptr())->tp_name;
    return as_tensor(object) != nullptr ? "Tensor" : "a Tensor whose __init__ has not run";
  };
  if (!is_list_or_tuple(value) || nb::len(value) == 0) return name_of(value);
  std::string items;
  for (const nb::handle item : value) {
    const std::string name = name_of(item);
    if (items.find(name) == std::string::npos) items += (items.empty() ? "" : ", ") + name;
  }
  return fmt::format("{} of ({})", name_of(value), items);
}

int find_choice(std::string_view name, std::string_view value, std::initializer_list<std::string_view> choices,
                PyObject* error_type) {
  const int position = table::find_choice(value, choices);
  if (position < 0) throw ArgumentError(error_type, table::bad_choice(name, value, choices));
  return position;
}

bool Converter<bool>::accepts(nb::handle value) { return PyBool_Check(value.ptr()) || is_numpy_bool(value); }
bool Converter<bool>::load(nb::handle value) { return PyObject_IsTrue(value.ptr()) == 1; }

bool Converter<std::int64_t>::accepts(nb::handle value) {
  if (PyLong_Check(value.ptr())) return !PyBool_Check(value.ptr());
  if (const Tensor* tensor = as_tensor(value)) {
    return tensor->numel() == 1 && !is_inexact(tensor->dtype()) && tensor->dtype() != DType::Bool;
  }
  return PyIndex_Check(value.ptr()) != 0 && !is_numpy_array(value) && !is_numpy_bool(value);
}
std::int64_t Converter<std::int64_t>::load(nb::handle value) {
  int overflow = 0;
  const std::int64_t result = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow != 0) {
    throw ArgumentError(PyExc_OverflowError, fmt::format("expected an integer that fits int64, got one {}",
                                                         overflow > 0 ? "of 2**63 or more" : "below -2**63"));
  }
  if (result == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  return result;
}

bool Converter<double>::accepts(nb::handle value) {
  return PyFloat_Check(value.ptr()) || (Converter<Scalar>::accepts(value) && !is_complex_number(value));
}
double Converter<double>::load(nb::handle value) {
  if (PyFloat_Check(value.ptr())) return PyFloat_AS_DOUBLE(value.ptr());
  if (const Tensor* tensor = as_tensor(value)) return tensor->item().to_double();
  const FloatEnvironmentGuard environment;
  const double result = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() == nullptr) return result;
  if (PyErr_ExceptionMatches(PyExc_OverflowError) == 0) nb::raise_python_error();
  PyErr_Clear();
  throw ArgumentError(PyExc_OverflowError, "expected a number that fits float64, got a larger integer");
}

bool Converter<Scalar>::accepts(nb::handle value) {
  const Tensor* tensor = as_tensor(value);
  return tensor != nullptr ? tensor->dim() == 0 && !tensor->requires_grad() : is_number(value);
}
Scalar Converter<Scalar>::load(nb::handle value) {
  if (PyFloat_Check(value.ptr())) return PyFloat_AS_DOUBLE(value.ptr());
  if (python::accepts<bool>(value)) return python::load<bool>(value);
  if (const Tensor* tensor = as_tensor(value)) return tensor->item();
  if (PyIndex_Check(value.ptr()) != 0) return python::load<std::int64_t>(value);
  if (is_complex_number(value)) {
    const FloatEnvironmentGuard environment;
    const Py_complex number = PyComplex_AsCComplex(value.ptr());
    if (PyErr_Occurred() != nullptr) nb::raise_python_error();
    return Scalar::complex(number.real, number.imag);
  }
  return python::load<double>(value);
}

bool Converter<std::string_view>::accepts(nb::handle value) { return PyUnicode_Check(value.ptr()); }
std::string_view Converter<std::string_view>::load(nb::handle value) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) nb::raise_python_error();
  return {text, static_cast<std::size_t>(size)};
}

bool Converter<Shape>::accepts(nb::handle value) {
  return is_sequence_of<std::int64_t>(value) || python::accepts<std::int64_t>(value);
}
Shape Converter<Shape>::load(nb::handle value) {
  return is_list_or_tuple(value) ? load_sequence<std::int64_t, Shape>(value) : Shape{python::load<std::int64_t>(value)};
}

bool Converter<SizeList>::accepts(nb::handle value) { return is_sequence_of<std::int64_t>(value); }
SizeList Converter<SizeList>::load(nb::handle value) { return {python::load<Shape>(value)}; }

bool Converter<Dims>::accepts(nb::handle value) { return value.is_none() || python::accepts<Shape>(value); }
Dims Converter<Dims>::load(nb::handle value) { return {value.is_none() ? Shape{} : python::load<Shape>(value)}; }

bool Converter<std::vector<double>>::accepts(nb::handle value) {
  return is_sequence_of<double>(value) || python::accepts<double>(value);
}
std::vector<double> Converter<std::vector<double>>::load(nb::handle value) {
  return is_list_or_tuple(value) ? load_sequence<double, std::vector<double>>(value)
                                 : std::vector{python::load<double>(value)};
}

bool Converter<DType>::accepts(nb::handle value) { return find_dtype(value).has_value(); }
DType Converter<DType>::load(nb::handle value) { return find_dtype(value).value_or(DType::Float32); }

bool Converter<Device>::accepts(nb::handle value) {
  static nb::handle type;
  return PyUnicode_Check(value.ptr()) || PyLong_CheckExact(value.ptr()) ||
         has_type(value, import_member(type, kTypes, "device"));
}
Device Converter<Device>::load(nb::handle value) {
  const nb::str text(value);
  const auto name = python::load<std::string_view>(text);
  return PyLong_CheckExact(value.ptr()) ? Device(fmt::format("cuda:{}", name)) : Device(name);
}

bool Converter<Tensor>::accepts(nb::handle value) { return as_tensor(value) != nullptr; }
Tensor Converter<Tensor>::load(nb::handle value) { return *nb::inst_ptr<Tensor>(value); }

bool Converter<OptionalTensor>::accepts(nb::handle value) { return value.is_none() || as_tensor(value) != nullptr; }
OptionalTensor Converter<OptionalTensor>::load(nb::handle value) {
  return {value.is_none() ? Tensor() : python::load<Tensor>(value)};
}

bool Converter<Operand>::accepts(nb::handle value) { return as_tensor(value) != nullptr || is_number(value); }
Operand Converter<Operand>::load(nb::handle value) {
  if (const Tensor* tensor = as_tensor(value)) return *tensor;
  return python::load<Scalar>(value);
}

bool Converter<std::vector<Tensor>>::accepts(nb::handle value) { return is_sequence_of<Tensor>(value); }
std::vector<Tensor> Converter<std::vector<Tensor>>::load(nb::handle value) {
  return load_sequence<Tensor, std::vector<Tensor>>(value);
}

bool Converter<Generator>::accepts(nb::handle value) {
  return value.is_none() || (nb::isinstance<Generator>(value) && nb::inst_ready(value));
}
Generator Converter<Generator>::load(nb::handle value) {
  return value.is_none() ? default_generator() : *nb::inst_ptr<Generator>(value);
}

bool Converter<OptionalGenerator>::accepts(nb::handle value) { return python::accepts<Generator>(value); }
OptionalGenerator Converter<OptionalGenerator>::load(nb::handle value) { return {python::load<Generator>(value)}; }

bool Converter<nb::handle>::accepts(nb::handle /*value*/) { return true; }
nb::handle Converter<nb::handle>::load(nb::handle value) { return value; }

nb::object to_python(Tensor tensor) {
  if (!tensor.defined()) return nb::none();
  nb::object object = nb::inst_alloc(tensor_type());
  new (nb::inst_ptr<Tensor>(object)) Tensor(std::move(tensor));
  nb::inst_mark_ready(object);
  return object;
}

nb::object to_python(const std::vector<Tensor>& tensors) { return to_tuple(tensors); }
nb::object to_python(const Shape& shape) { return to_tuple(shape); }

nb::object to_python(const ValuesAndIndices& pair) {
  static nb::handle type;
  return import_member(type, kTypes, "ValuesAndIndices")(to_python(pair.values), to_python(pair.indices));
}

nb::object to_python(const Size& size) {
  static nb::handle type;
  return import_member(type, kTypes, "Size")(to_tuple(size.shape));
}

nb::object to_python(Device device) {
  static nb::handle type;
  static std::array<nb::handle, 2 + Device::kMostGpus> objects;  // the CPU, "cuda", and each index
  nb::handle& object = objects[device.is_cuda() ? 2 + device.index() : 0];
  if (!object) object = import_member(type, kTypes, "device")(to_string(device).c_str()).release();
  return nb::borrow(object);
}

nb::object to_python(DType dtype) {
  static std::array<nb::handle, kDTypeCount> objects;
  return nb::borrow(import_member(objects[static_cast<std::size_t>(dtype)], kTypes, to_string(dtype).data()));
}

nb::object to_python(const Scalar& scalar) {
  if (scalar.is_floating()) return nb::float_(scalar.to_double());
  if (scalar.is_complex()) return nb::steal(PyComplex_FromDoubles(scalar.real().to_double(), scalar.imag()));
  return scalar.dtype() == DType::Bool ? to_python(scalar.to_int() != 0) : to_python(scalar.to_int());
}

nb::object to_python(const Generator& generator) { return nb::cast(generator, nb::rv_policy::copy); }
nb::object to_python(const std::string& text) { return nb::str(text.data(), text.size()); }
nb::object to_python(bool value) { return nb::bool_(value); }
nb::object to_python(std::int64_t value) { return nb::int_(value); }

}  // namespace samebits::python
