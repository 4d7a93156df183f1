// Square brackets.

#include "samebits/ops/indexing/indexing.h"

#include "registry.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/shape/creation.h"

namespace samebits::python {
namespace {

std::int64_t load_position(nb::handle item) {
  try {
    return load<std::int64_t>(item);
  } catch (const ArgumentError& error) {
    throw ArgumentError(PyExc_IndexError, error.what());
  }
}

Slice load_slice(nb::handle item) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(item.ptr(), &start, &stop, &step) != 0) nb::raise_python_error();
  return {start, stop, step};
}

// An integer tensor without dimensions acts as the integer, so it gives a view.
Index tensor_index(const Tensor& tensor) {
  const bool is_integer = tensor.dtype() == DType::Int32 || tensor.dtype() == DType::Int64;
  if (is_integer && tensor.dim() == 0) return tensor.item().to_int();
  return tensor;
}

// An empty list has no type of its own, and NumPy has more integer types than samebits.
Tensor index_from_data(nb::handle item) {
  const DeviceGuard placed(Device::Cpu);
  if (is_numpy_array(item)) {
    const nb::object kind = item.attr("dtype").attr("kind");
    const bool is_signed = load<std::string_view>(kind) == "i";
    const bool is_wide_unsigned = load<std::string_view>(kind) == "u" && nb::cast<int>(item.attr("itemsize")) > 1;
    return tensor_from_data(item, is_signed || is_wide_unsigned ? std::optional(DType::Int64) : std::nullopt);
  }
  const Tensor tensor = tensor_from_data(item);
  return tensor.numel() == 0 ? to(tensor, DType::Int64) : tensor;
}

Index load_index(nb::handle item) {
  if (PyLong_CheckExact(item.ptr())) return load_position(item);
  if (PySlice_Check(item.ptr())) return load_slice(item);
  if (item.is_none()) return NewAxis{};
  if (item.is(Py_Ellipsis)) return Ellipsis{};
  if (const Tensor* tensor = as_tensor(item)) return tensor_index(*tensor);
  if (accepts<bool>(item)) return full({}, load<bool>(item), {}, Device::Cpu);
  if (accepts<std::int64_t>(item)) return load_position(item);
  if (PySequence_Check(item.ptr()) != 0 && !PyUnicode_Check(item.ptr())) return tensor_index(index_from_data(item));
  throw ArgumentError(
      PyExc_IndexError,
      "expected integers, slices, None, ..., or sequences or tensors of integers or bools, got " + describe_type(item));
}

std::vector<Index> load_indices(nb::handle key) {
  if (!PyTuple_Check(key.ptr())) return {load_index(key)};
  std::vector<Index> indices;
  indices.reserve(nb::len(key));
  for (const nb::handle item : nb::borrow<nb::tuple>(key)) indices.push_back(load_index(item));
  return indices;
}

}  // namespace

void bind_indexing(Registry& registry) {
  registry.define(kMethod, "__getitem__(self, key)",
                  [](const Tensor& self, nb::handle key) { return samebits::index(self, load_indices(key)); });
  registry.define(
      kMethod, "__setitem__(self, key, value)",
      [](const Tensor& self, nb::handle key, const Operand& value) { index_put_(self, load_indices(key), value); });
}

}  // namespace samebits::python
