// The kernel of `_to_copy`, which autocast calls for nearly every product.

#include <cmath>
#include <cstring>

#include "bridge/bridge.h"
#include "bridge/pytorch.h"
#include "convert.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/layout.h"

namespace samebits::python {
namespace {

// The dtype, if the call asks for nothing else that the source does not have already. Otherwise null.
nb::handle only_dtype(const nb::kwargs& options) {
  static const nb::handle strided = pytorch("strided");
  static const nb::handle cpu = pytorch("cpu");
  nb::handle dtype;
  for (const auto [name, value] : options) {
    if (value.is_none() || value.is(Py_False) || value.is(strided)) continue;
    const auto option = load<std::string_view>(name);
    if (option == "dtype") {
      dtype = value;
    } else if (option != "device" || !value.equal(cpu)) {
      return {};
    }
  }
  return dtype;
}

bool is_real(aten::ScalarType type) { return type.native() && type.code != aten::ScalarType::kComplex; }

bool has_no_gaps(const aten::TensorRef& tensor) {
  const Layout layout{tensor.shape, tensor.strides};
  return numel(tensor.shape) > 0 && layout.permuted(layout.memory_order()).is_contiguous();
}

// Null unless the call converts a dense real tensor, whose strides the result then takes.
nb::object converted(nb::handle copy, nb::handle source, nb::handle dtype) {
  if (!dtype || !is_known_dtype(dtype) || !is_pytorch_tensor(source)) return {};
  aten::TensorRef from;
  try {
    from = describe_tensor(source);
  } catch (const table::NotCovered&) {
    return {};
  }
  if (!is_real(from.type) || from.data == nullptr || !has_no_gaps(from)) return {};
  nb::object result = allocate_tensor(from.shape, from.strides, dtype, from.device);
  if (!is_real(describe_tensor(result).type)) return {};
  copy(result, source);
  return result;
}

// A comparison with a number converts that first, and the dispatcher hands it over as Python's. Null for other calls.
nb::object converted_number(nb::handle source, nb::handle dtype) {
  if (!PyFloat_CheckExact(source.ptr()) || !dtype.is(pytorch_dtype(aten::ScalarType::of(DType::Float32)))) return {};
  const double number = PyFloat_AS_DOUBLE(source.ptr());
  if (std::isnan(number)) return {};
  const float rounded = in_default_float_environment([&] { return static_cast<float>(number); });
  nb::object result = allocate_tensor({}, {}, dtype, Device::Cpu);
  std::memcpy(describe_tensor(result).data, &rounded, sizeof(rounded));
  return result;
}

nb::object converting_kernel(const nb::object& copy, const nb::object& original) {
  return nb::cpp_function([=](const nb::args& args, const nb::kwargs& options) {
    const nb::handle dtype = only_dtype(options);
    if (nb::object result = converted(copy, args[0], dtype)) return result;
    if (nb::object result = converted_number(args[0], dtype)) return result;
    return nb::object(original(*args, **options));
  });
}

}  // namespace

void bind_bridge_conversion(nb::module_& module) {
  module.def("_converting_kernel", converting_kernel,
             nb::sig("def _converting_kernel(copy: object, original: object, /) -> typing.Any"));
}

}  // namespace samebits::python
