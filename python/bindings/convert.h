#pragma once

// Conversions between Python objects and the library's argument and result types.

#include <nanobind/nanobind.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "samebits/ops/table/value.h"

namespace samebits::python {

namespace nb = nanobind;

using table::Dims;
using table::OptionalTensor;
using table::SizeList;
// A generator, or the default one for None, for plain nanobind definitions.
struct OptionalGenerator : Generator {};
using OptionalDevice = std::optional<Device>;
// A result that Python sees as a Size.
struct Size {
  Shape shape;
};

// A value of the right type that cannot be used. The dispatcher raises it as `type`, with the op's name in front.
struct ArgumentError : std::runtime_error {
  ArgumentError(PyObject* type, const std::string& message) : std::runtime_error(message), type(type) {}
  PyObject* type;
};

// `accepts` says whether an object has a suitable type. `load` converts one that has, and may throw ArgumentError.
// `kAnnotation` is the type as the stubs spell it.
template <class T>
struct Converter;

#define SAMEBITS_CONVERTER(Type, annotation)          \
  template <>                                         \
  struct Converter<Type> {                            \
    static constexpr char kAnnotation[] = annotation; \
    static bool accepts(nb::handle value);            \
    static Type load(nb::handle value);               \
  }
SAMEBITS_CONVERTER(bool, "bool");
SAMEBITS_CONVERTER(std::int64_t, "typing.SupportsIndex");
SAMEBITS_CONVERTER(double, "samebits._types.Number");
SAMEBITS_CONVERTER(std::string_view, "str");
SAMEBITS_CONVERTER(Scalar, "samebits._types.Number");
SAMEBITS_CONVERTER(Shape, "samebits._types.Ints");
SAMEBITS_CONVERTER(SizeList, "collections.abc.Sequence[int]");
SAMEBITS_CONVERTER(Dims, "samebits._types.Ints | None");
SAMEBITS_CONVERTER(std::vector<double>, "samebits._types.Number | collections.abc.Sequence[float]");
SAMEBITS_CONVERTER(DType, "samebits._types.dtype");
SAMEBITS_CONVERTER(Device, "samebits._types.device | str | int");
SAMEBITS_CONVERTER(Tensor, "Tensor");
SAMEBITS_CONVERTER(OptionalTensor, "Tensor | None");
SAMEBITS_CONVERTER(Operand, "Tensor | samebits._types.Number");
SAMEBITS_CONVERTER(std::vector<Tensor>, "collections.abc.Sequence[Tensor]");
SAMEBITS_CONVERTER(Generator, "Generator | None");
SAMEBITS_CONVERTER(OptionalGenerator, "Generator | None");
SAMEBITS_CONVERTER(nb::handle, "object");
#undef SAMEBITS_CONVERTER

template <class T>
struct Converter<std::optional<T>> {
  static constexpr auto kName = nb::detail::const_name(Converter<T>::kAnnotation) + nb::detail::const_name(" | None");
  static constexpr const char* kAnnotation = kName.text;
  static bool accepts(nb::handle value) { return value.is_none() || Converter<T>::accepts(value); }
  static std::optional<T> load(nb::handle value) {
    if (value.is_none()) return std::nullopt;
    return Converter<T>::load(value);
  }
};

template <class T>
bool accepts(nb::handle value) {
  return Converter<T>::accepts(value);
}
template <class T>
T load(nb::handle value) {
  return Converter<T>::load(value);
}

// The tensor inside a Python object, or null if it is none.
const Tensor* as_tensor(nb::handle value);
// Whether it is a bool, an int or a float, of Python's or of NumPy's.
bool is_number(nb::handle value);
bool is_numpy_array(nb::handle value);
bool is_numpy_scalar(nb::handle value);
// A short description for messages, such as "str" or "list of (int, float)".
std::string describe_type(nb::handle value);
// A member of a module, imported on first use into `cache`, a static, and never released.
nb::handle import_member(nb::handle& cache, const char* module, const char* name);

// The position of `value` among `choices`, or else an ArgumentError of `error_type`.
int find_choice(std::string_view name, std::string_view value, std::initializer_list<std::string_view> choices,
                PyObject* error_type);

// A copy of a number, a NumPy array, a tensor or nested sequences of them. Defined with from_numpy.
Tensor tensor_from_data(nb::handle data, std::optional<DType> dtype = {});

// An undefined tensor gives None.
nb::object to_python(Tensor tensor);
nb::object to_python(const std::vector<Tensor>& tensors);
nb::object to_python(const ValuesAndIndices& pair);
nb::object to_python(const Generator& generator);
nb::object to_python(const Scalar& scalar);
nb::object to_python(const Shape& shape);
nb::object to_python(const Size& size);
nb::object to_python(const std::string& text);
nb::object to_python(DType dtype);
nb::object to_python(Device device);
nb::object to_python(bool value);
nb::object to_python(std::int64_t value);
inline nb::object to_python(nb::object value) { return value; }

}  // namespace samebits::python
