// What the back end of torch.compile needs: overloads that record and compute nothing, borrowing, and delivery.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "bridge/bridge.h"
#include "bridge/graph_values.h"
#include "bridge/pytorch.h"
#include "samebits/aten/borrowing.h"
#include "samebits/aten/delivery.h"
#include "samebits/aten/overloads.h"
#include "samebits/core/check.h"
#include "samebits/core/lent_threads.h"
#include "samebits/tensor/impl.h"

namespace samebits::python {

Tensor borrow_and_hold(nb::handle tensor) {
  const aten::TensorRef described = describe_tensor(tensor);
  const auto release = [held = tensor.inc_ref()](const Buffer* buffer) {
    delete buffer;
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire lock;
    held.dec_ref();
  };
  return aten::borrow(described, BufferPtr(new Buffer(described.data, described.span_bytes()), release));
}

NewTensors compute_into_new(const std::vector<Tensor>& values, const std::vector<Shape>& strides) {
  const aten::LazyScope lazy;
  PyTorchCaller caller;
  NewTensors made;
  std::vector<Tensor> destinations;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Tensor& value = values[i];
    caller.allocate(i, value.shape(), strides.at(i), aten::ScalarType::of(value.dtype()), value.device());
    destinations.push_back(aten::borrow(describe_tensor(caller.result(i))));
    made.tensors.append(caller.result(i));
    made.results.push_back({i, value.shape(), strides[i], value.dtype()});
    made.memory.push_back(destinations.back().impl().storage->value()->buffer());
  }
  aten::deliver(values, destinations, &made.delivery);
  return made;
}

namespace {

nb::list computed_tensors(const nb::list& values, const std::vector<Shape>& strides) {
  return compute_into_new(load<std::vector<Tensor>>(values), strides).tensors;
}

// A graph's values are samebits' tensors, and its constants PyTorch's.
table::Value load_graph_value(table::Type type, nb::handle value) {
  if (type == table::Type::Ignored || type == table::Type::Generator) return {};
  if (const Tensor* tensor = as_tensor(value)) return *tensor;
  if (type == table::Type::Tensors) {
    std::vector<Tensor> tensors;
    for (const nb::handle item : value) tensors.push_back(item.is_none() ? Tensor() : nb::cast<Tensor>(item));
    return tensors;
  }
  return aten::as_value(load_argument(value));
}

nb::list apply_overload(const aten::Overload& overload, const nb::list& arguments) {
  const aten::LazyScope lazy;
  std::vector<table::Value> values;
  nb::handle generator;
  for (std::size_t i = 0; i < std::min(overload.argument_count(), arguments.size()); ++i) {
    values.push_back(load_graph_value(overload.argument_type(i), arguments[i]));
    if (overload.argument_type(i) == table::Type::Generator) generator = arguments[i];
  }
  PyTorchCaller caller(generator);
  nb::list results;
  try {
    for (Tensor& result : aten::apply(overload, std::move(values), caller))
      results.append(to_python(std::move(result)));
  } catch (const LinAlgError& error) {
    raise_as_pytorchs(error);
  }
  return results;
}

const char* exactness(const aten::Overload& overload) {
  if (overload.is_exact != nullptr) return "sometimes";
  if (overload.traits.exact == table::Exact::Never) return "never";
  return overload.traits.exact == table::Exact::Always ? "always" : "for integers";
}

// The arguments up to the last one that may not be None.
std::size_t required_count(const aten::Overload& overload) {
  std::span<const table::ValueType> parameters = overload.function.parameters;
  while (!parameters.empty() && parameters.back().is_optional) parameters = parameters.first(parameters.size() - 1);
  return parameters.size() + (overload.is_backward ? 1 : 0);
}

nb::dict all_overloads() {
  nb::dict by_name;
  for (const auto& [name, overload] : aten::overloads().by_name())
    by_name[name.c_str()] = nb::cast(&overload, nb::rv_policy::reference);
  return by_name;
}

nb::object call_lazily(nb::handle function, const nb::args& arguments) {
  const aten::LazyScope lazy;
  return function(*arguments);
}

nb::object call_on_lent_threads(std::uintptr_t launcher, int count, nb::handle function, const nb::args& arguments) {
  const LentThreads lent(reinterpret_cast<LentThreads::Launcher>(launcher), count);
  return call_lazily(function, arguments);
}

}  // namespace

void bind_bridge_graphs(nb::module_& module) {
  const nb::exception<table::NotCovered> registered(module, "_NotCovered");
  nb::class_<aten::Overload>(module, "_Overload")
      .def("apply", apply_overload, nb::sig("def apply(self, arguments: list[typing.Any], /) -> list[typing.Any]"))
      .def_prop_ro("exactness", exactness)
      .def_prop_ro("sees_halves", [](const aten::Overload& overload) { return overload.traits.sees_halves; })
      .def_prop_ro("argument_count", &aten::Overload::argument_count)
      .def_prop_ro("required_count", required_count)
      .def_ro("writes", &aten::Overload::writes)
      .def_ro("is_eager_only", &aten::Overload::is_eager_only);
  module.def("_overloads", all_overloads, nb::sig("def _overloads() -> dict[str, _Overload]"));
  module.def("_borrow", borrow_and_hold);
  module.def(
      "_compute_into_new", computed_tensors,
      nb::sig("def _compute_into_new(values: list[Tensor], strides: list[tuple[int, ...]], /) -> list[typing.Any]"));
  module.def("_call_lazily", call_lazily);
  module.def("_call_on_lent_threads", call_on_lent_threads);
}

}  // namespace samebits::python
