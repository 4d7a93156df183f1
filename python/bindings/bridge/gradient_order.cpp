// The walk over PyTorch's autograd graph that samebits/torch/_gradient_order.py makes before each backward pass.

#include <unordered_set>
#include <vector>

#include "bridge/bridge.h"
#include "bridge/pytorch.h"

namespace samebits::python {
namespace {

// The nodes under `roots`, operands first and from left to right. Leaves need no number, and are left out.
nb::list post_order(const nb::list& roots) {
  struct Visit {
    nb::handle node;
    nb::tuple edges;
    std::size_t next = 0;
  };
  const nb::str next_functions("next_functions");
  nb::list order;
  std::unordered_set<PyObject*> seen{Py_None};
  std::vector<nb::object> alive;  // PyTorch makes a node's object on demand, and could use its address again
  std::vector<Visit> path;
  const auto enter = [&](nb::handle node) {
    if (!seen.insert(node.ptr()).second) return;
    alive.push_back(nb::borrow(node));
    const auto edges = nb::cast<nb::tuple>(node.attr(next_functions));
    if (!edges.empty()) path.push_back({node, edges});
  };
  for (const nb::handle root : roots) {
    for (enter(root); !path.empty();) {
      Visit& visit = path.back();
      if (visit.next < visit.edges.size()) {
        enter(nb::cast<nb::tuple>(visit.edges[visit.next++])[0]);
      } else {
        order.append(visit.node);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

void bind_bridge_gradient_order(nb::module_& module) {
  module.def("_post_order", post_order, nb::sig("def _post_order(roots: list[typing.Any], /) -> list[typing.Any]"));
}

}  // namespace samebits::python
