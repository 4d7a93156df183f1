// The call cache of a compiled graph that is one plan: a like call runs that plan, and records nothing.

#include <nanobind/stl/vector.h>

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "bindings.h"
#include "bridge/bridge.h"
#include "bridge/graph_values.h"
#include "samebits/aten/call_cache.h"
#include "samebits/aten/overloads.h"
#include "samebits/tensor/impl.h"

namespace samebits::python {
namespace {

// A call's inputs, which are tensors and numbers.
struct GraphInputs {
  std::vector<aten::Argument> arguments;
  std::vector<aten::CallTensor> tensors;

  // Nothing if an input is unusual.
  std::optional<aten::CallKey> load(const nb::list& inputs, aten::Caller& caller) {
    arguments.reserve(inputs.size() + 1);
    for (const nb::handle input : inputs) {
      const bool is_tensor = is_plain_tensor(input);
      if (is_tensor ? has_negative_bit(input) : !PyLong_Check(input.ptr()) && !PyFloat_Check(input.ptr())) return {};
      arguments.push_back(load_argument(input));
      if (is_tensor) tensors.push_back({&std::get<aten::TensorRef>(arguments.back()), tensors.size(), false});
    }
    arguments.emplace_back(aten::ScalarType::of(caller.default_dtype()));
    return aten::key_of(nullptr, arguments, tensors);
  }
};

// The interpreter's lock guards it.
class GraphCalls {
 public:
  // Returns a note and the new tensors, or None for a call that the cache cannot serve. The first time, `record` gets
  // the inputs as samebits' tensors. It returns the values to compute, their strides, and the note, which is None if
  // anything else is needed to repeat the call.
  nb::object run(const nb::list& inputs, nb::handle record) {
    const aten::LazyScope lazy;
    PyTorchCaller caller;
    GraphInputs given;
    const std::optional<aten::CallKey> key = given.load(inputs, caller);
    if (!key) return nb::none();
    const Key listed(key->begin(), key->end());
    const auto found = calls_.find(listed);
    if (found == calls_.end()) return record_and_run(inputs, record, listed);
    const Entry entry = found->second;  // another thread may drop it during the run
    if (entry.call == nullptr || !entry.call->accepts(given.tensors)) return nb::none();
    nb::list results;
    for (std::size_t i = 0, count = entry.call->run(given.tensors, caller); i < count; ++i)
      results.append(caller.result(i));
    return nb::make_tuple(entry.note, results);
  }

 private:
  using Key = std::vector<std::int64_t>;
  struct Entry {
    std::shared_ptr<const aten::CachedCall> call;  // null where there can be none
    nb::object note;
  };

  nb::object record_and_run(const nb::list& inputs, nb::handle record, const Key& key) {
    std::vector<BufferPtr> memory;
    nb::list borrowed;
    for (const nb::handle input : inputs) {
      const Tensor tensor = is_plain_tensor(input) ? borrow_and_hold(input) : Tensor();
      if (tensor.defined()) memory.push_back(tensor.impl().storage->value()->buffer());
      borrowed.append(tensor.defined() ? to_python(tensor) : nb::borrow(input));
    }
    const internal::IndexCheckLog checks;
    const std::uint64_t draws_before = PyTorchCaller::draw_count();
    const auto recorded = nb::cast<nb::tuple>(record(borrowed));
    Entry entry{nullptr, recorded[2]};
    const bool is_repeatable =
        !entry.note.is_none() && checks.has_every_read() && PyTorchCaller::draw_count() == draws_before;

    NewTensors made =
        compute_into_new(load<std::vector<Tensor>>(recorded[0]), nb::cast<std::vector<Shape>>(recorded[1]));
    memory.insert(memory.end(), made.memory.begin(), made.memory.end());
    if (is_repeatable) {
      entry.call = aten::CachedCall::from(std::move(made.delivery), memory, std::move(made.results),
                                          made.tensors.size(), checks);
    }
    if (calls_.size() >= kMostCalls) calls_.clear();
    calls_.emplace(key, entry);
    return nb::make_tuple(entry.note, made.tensors);
  }

  static constexpr std::size_t kMostCalls = 32;
  std::map<Key, Entry> calls_;
};

}  // namespace

void bind_bridge_graph_calls(nb::module_& module) {
  nb::class_<GraphCalls>(module, "_GraphCalls")
      .def(nb::init<>())
      .def("run", &GraphCalls::run,
           nb::sig("def run(self, inputs: list[typing.Any], record: object, /) -> "
                   "tuple[typing.Any, list[typing.Any]] | None"));
}

}  // namespace samebits::python
