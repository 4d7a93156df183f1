// The order of batches and the file reader under samebits.utils.data.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "samebits/data/idx.h"
#include "samebits/data/loader.h"
#include "samebits/data/prefetcher.h"
#include "thread_state.h"
#include "training.h"

namespace samebits::python {

void bind_loading(nb::module_& module) {
  using namespace nb::literals;
  using utils::data::BatchOrder;

  const nb::class_<BatchOrder::Pass> pass(module, "_BatchPass");
  nb::class_<BatchOrder>(module, "_BatchOrder")
      .def(
          "__init__",
          [](BatchOrder* self, std::int64_t batch_size, bool shuffle, bool drop_last,
             const std::optional<Generator>& generator) {
            new (self) BatchOrder({batch_size, shuffle, drop_last, generator});
          },
          "batch_size"_a, "shuffle"_a, "drop_last"_a, "generator"_a.none())
      .def("batch_count", &BatchOrder::batch_count)
      .def("begin_pass", &BatchOrder::begin_pass, Guarded())
      .def("next", &BatchOrder::next, Guarded())
      .def("peek", &BatchOrder::peek, Guarded())
      .def("position",
           [](const BatchOrder& self) {
             const auto [epoch, batch, seed] = self.position();
             return std::tuple(epoch, batch, seed);
           })
      .def("restore",
           [](BatchOrder& self, std::int64_t epoch, std::int64_t batch, std::uint64_t seed, std::int64_t item_count) {
             self.restore({epoch, batch, seed}, item_count);
           });

  module.def(
      "_makes_same_batches",
      [](const ThreadLocalState& state) { return utils::data::makes_same_batches(state.modes, thread_modes()); },
      Guarded());
  module.def("_fetch_ahead", [](const ThreadLocalState& state, nb::handle fetch) {
    const ThreadLocalStateGuard guard(state);
    const PythonCallGuard call;
    nb::object batch;
    utils::data::fetch_ahead([&] { batch = fetch(); });
    return batch;
  });

  module.def("_check_dataset_tensors",
             [](std::vector<Tensor> tensors) { const utils::data::TensorDataset checked(std::move(tensors)); });
  module.def(
      "_read_idx",
      [](const nb::bytes& path) {
        return utils::data::read_idx({path.c_str(), path.size()});
      },
      Guarded());
}

}  // namespace samebits::python
