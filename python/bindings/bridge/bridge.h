#pragma once

// What samebits.torch needs from the compiled module. It takes PyTorch's objects on trust, so none of it is public.

#include <nanobind/nanobind.h>

namespace samebits::python {

void bind_bridge_pytorch(nanobind::module_& module);
void bind_bridge_kernels(nanobind::module_& module);
void bind_bridge_decompositions(nanobind::module_& module);
void bind_bridge_conversion(nanobind::module_& module);
void bind_bridge_gradient_order(nanobind::module_& module);
void bind_bridge_graphs(nanobind::module_& module);
void bind_bridge_graph_calls(nanobind::module_& module);
void bind_bridge_replay(nanobind::module_& module);
void bind_bridge_tensor_heap(nanobind::module_& module);
void bind_bridge_tensor_lists(nanobind::module_& module);

inline void bind_bridge(nanobind::module_& module) {
  for (const auto bind : {bind_bridge_pytorch, bind_bridge_kernels, bind_bridge_decompositions, bind_bridge_conversion,
                          bind_bridge_gradient_order, bind_bridge_graphs, bind_bridge_graph_calls, bind_bridge_replay,
                          bind_bridge_tensor_heap, bind_bridge_tensor_lists}) {
    bind(module);
  }
}

}  // namespace samebits::python
