// The walk over PyTorch's autograd graph that samebits/torch/_gradient_order.py makes before each backward pass, and
// the new numbers that it gives the nodes.

#include <algorithm>
#include <memory_resource>
#include <numeric>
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
  static const nb::handle next_functions = PyUnicode_InternFromString("next_functions");
  nb::list order;
  constexpr std::size_t kUsualNodes = 128;
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_set<PyObject*> seen(kUsualNodes, &memory);
  std::vector<nb::object> alive;  // PyTorch makes a node's object on demand, and could use its address again
  std::vector<Visit> path;
  const auto enter = [&](nb::handle node) {
    if (node.is_none() || !seen.insert(node.ptr()).second) return;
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

void set_number(nb::handle node, nb::handle number) {
  static const nb::handle setter = pytorch("number_setter_name");
  node.attr(setter)(number);
}

// Makes the nodes' sequence numbers rise, and returns those that they had.
nb::list renumber(const nb::list& nodes) {
  static const nb::handle getter = pytorch("number_getter_name");
  nb::list own;
  std::vector<std::uint64_t> old;
  old.reserve(nodes.size());
  for (const nb::handle node : nodes) {
    const nb::object number = node.attr(getter)();
    own.append(number);
    old.push_back(nb::cast<std::uint64_t>(number));
  }
  std::vector<std::uint64_t> rising = old;
  std::sort(rising.begin(), rising.end());
  // Each thread counts from 0, so numbers may repeat.
  if (std::adjacent_find(rising.begin(), rising.end()) != rising.end()) std::iota(rising.begin(), rising.end(), 0);
  for (std::size_t i = 0; i < old.size(); ++i) {
    if (rising[i] != old[i]) set_number(nodes[i], nb::int_(rising[i]));
  }
  return own;
}

void restore_numbers(const nb::list& nodes, const nb::list& numbers) {
  for (std::size_t i = 0; i < std::min(nodes.size(), numbers.size()); ++i) set_number(nodes[i], numbers[i]);
}

}  // namespace

void bind_bridge_gradient_order(nb::module_& module) {
  module.def("_post_order", post_order, nb::sig("def _post_order(roots: list[typing.Any], /) -> list[typing.Any]"));
  module.def("_renumber", renumber, nb::sig("def _renumber(nodes: list[typing.Any], /) -> list[int]"));
  module.def("_restore_numbers", restore_numbers,
             nb::sig("def _restore_numbers(nodes: list[typing.Any], numbers: list[int], /) -> None"));
}

}  // namespace samebits::python
