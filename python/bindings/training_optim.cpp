// The arithmetic and state under samebits.optim. Python keeps the groups, and hands them over at each step.

#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "samebits/optim/lr_scheduler.h"
#include "samebits/optim/optimizer.h"
#include "samebits/tensor/pending_gradient.h"
#include "training.h"

namespace samebits::python {
namespace {

using namespace nb::literals;

// `Fields` are the types of the options' members, and `names` their keywords.
template <class Options, class... Fields, class... Names>
void bind_group(nb::module_& module, const char* name, Names... names) {
  using Group = optim::ParamGroup<Options>;
  nb::class_<Group>(module, name)
      .def(
          "__init__",
          [](Group* self, std::vector<Tensor> params, Fields... fields) {
            new (self) Group{std::move(params), Options{fields...}};
          },
          "params"_a, names...)
      .def_static("check", optim::check_groups<Options>, Guarded())
      .def_static("step", optim::step_groups<Options>, Guarded());
}

template <class Schedule, class... Fields>
void bind_schedule(nb::module_& module, const char* name) {
  module.def(name, [](double lr, double base_lr, std::int64_t epoch, Fields... fields) {
    return Schedule{fields...}({lr, base_lr, epoch});
  });
}

}  // namespace

void bind_optim(nb::module_& module) {
  nb::class_<optim::OptimizerState>(module, "_OptimizerState")
      .def(nb::init<>())
      .def("get", &optim::OptimizerState::get)
      .def("load", &optim::OptimizerState::load, Guarded());
  module.def("_mark_gradients_spent", [](const std::vector<Tensor>& params) {
    for (const Tensor& param : params) mark_gradient_spent(param);
  });
  bind_group<optim::SGDOptions, double, double, double, double, bool, bool>(
      module, "_SGDGroup", "lr"_a, "momentum"_a, "dampening"_a, "weight_decay"_a, "nesterov"_a, "maximize"_a);
  bind_group<optim::AdamOptions, double, std::array<double, 2>, double, double, bool, bool, bool>(
      module, "_AdamGroup", "lr"_a, "betas"_a, "eps"_a, "weight_decay"_a, "amsgrad"_a, "maximize"_a,
      "decoupled_weight_decay"_a);

  using namespace optim::lr_scheduler;
  bind_schedule<ConstantLR, double, std::int64_t>(module, "_constant_lr");
  bind_schedule<LinearLR, double, double, std::int64_t>(module, "_linear_lr");
  bind_schedule<CosineAnnealingLR, std::int64_t, double>(module, "_cosine_annealing_lr");
  bind_schedule<StepLR, std::int64_t, double>(module, "_step_lr");
  module.def("_lambda_lr", [](double base_lr, double factor) {
    return LambdaLR{[factor](std::int64_t /*epoch*/) { return factor; }}({.base_lr = base_lr});
  });
}

}  // namespace samebits::python
