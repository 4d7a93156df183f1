// What samebits.distributed wraps. Python keeps the model, and hands its tensors over at each call.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>

#include "samebits/core/launcher.h"
#include "samebits/distributed/rank_tree.h"
#include "samebits/distributed/replica.h"
#include "samebits/tensor/own_tensors.h"
#include "thread_state.h"
#include "training.h"

namespace samebits::python {
namespace {

// For the bridge, which keeps the memory at these addresses alive. The names are those of PyTorch's ReduceOp.
void bind_rank_tree(nb::module_& module) {
  using distributed::internal::RankReduction;
  nb::enum_<RankReduction>(module, "_RankReduction")
      .value("SUM", RankReduction::Sum)
      .value("AVG", RankReduction::Mean)
      .value("PRODUCT", RankReduction::Product)
      .value("MIN", RankReduction::Minimum)
      .value("MAX", RankReduction::Maximum);
  module.def(
      "_reduce_over_ranks",
      [](RankReduction reduction, DType dtype, const std::vector<std::uintptr_t>& addresses, std::uintptr_t result,
         std::int64_t count) {
        std::vector<const std::byte*> ranks(addresses.size());
        std::transform(addresses.begin(), addresses.end(), ranks.begin(),
                       [](std::uintptr_t address) { return std::bit_cast<const std::byte*>(address); });
        distributed::internal::reduce_over_ranks(reduction, dtype, ranks, std::bit_cast<std::byte*>(result), count);
      },
      nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace

void bind_distributed(nb::module_& module) {
  bind_rank_tree(module);
  using distributed::internal::Members;
  using distributed::internal::Replica;
  module.def("_launch", [] {
    const Launch launch = counted_launch();
    return std::pair(launch.rank, launch.ranks);
  });
  // None for a process that is alone, unless torchrun has given it what a process group needs.
  module.def("_launched_rank", []() -> std::optional<int> {
    const Launch launch = current_launch();
    if (launch.ranks == 1 && launch.family != Launch::Family::Torchrun) return std::nullopt;
    return launch.rank;
  });
  module.def("_get_rank", distributed::get_rank);
  module.def("_get_world_size", distributed::get_world_size);
  module.def("_barrier", distributed::barrier);
  module.def("_check_assignable", [](const Tensor& tensor) { OwnTensorsGuard::check_change(tensor, "assigned to"); });
  module.def("_shard_streams", [] { return distributed::internal::process_streams().taken(); });
  module.def("_restore_shard_streams",
             [](std::int64_t taken) { distributed::internal::process_streams().restore(taken); });
  nb::class_<Members>(module, "_Members").def(nb::init<nn::NamedTensors, nn::NamedTensors>());
  nb::class_<Replica>(module, "_Replica")
      .def(
          "__init__",
          [](Replica* self, const Members& members, std::int64_t shards, std::int64_t check_every, double timeout) {
            new (self) Replica(distributed::internal::world(distributed::internal::Seconds(timeout)), members, shards,
                               {check_every, timeout});
          },
          Guarded())
      .def_prop_ro("shards", &Replica::shards)
      .def_prop_ro("step", &Replica::step)
      .def_prop_ro("bytes_sent", &Replica::bytes_sent)
      .def_prop_ro("stream", &Replica::stream)
      .def("resume_at", &Replica::resume_at, nb::arg("step"), nb::arg("stream").none())
      .def("part", &Replica::part, Guarded())
      .def("check", &Replica::check, Guarded())
      .def(
          "backward",
          [](Replica& self, const Members& members, const nb::callable& loss_of, const nb::callable& inspect_model) {
            return self.backward(
                members,
                [&](std::int64_t shard) {
                  const PythonCallGuard call;
                  return Tensor(nb::cast<const Tensor&>(loss_of(shard)));
                },
                [&](std::int64_t shard) {
                  const PythonCallGuard call;
                  inspect_model(shard);
                });
          },
          Guarded())
      .def(
          "write_once",
          [](Replica& self, const Members& members, const nb::callable& write) {
            self.write_once(members, [&] { write(); });
          },
          Guarded());
}

}  // namespace samebits::python
