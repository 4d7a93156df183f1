// The kernel of `_to_copy`, which autocast calls for nearly every product.

#include "bridge/bridge.h"
#include "bridge/pytorch.h"
#include "convert.h"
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

nb::object converting_kernel(const nb::object& copy, const nb::object& original) {
  return nb::cpp_function([=](const nb::args& args, const nb::kwargs& options) {
    if (nb::object result = converted(copy, args[0], only_dtype(options))) return result;
    return nb::object(original(*args, **options));
  });
}

}  // namespace

void bind_bridge_conversion(nb::module_& module) {
  module.def("_converting_kernel", converting_kernel,
             nb::sig("def _converting_kernel(copy: object, original: object, /) -> typing.Any"));
}

}  // namespace samebits::python
