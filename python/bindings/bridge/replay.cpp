// Makes again the nodes that a run of overloads made, without applying them again.

#include <bit>
#include <map>
#include <optional>
#include <unordered_map>

#include "bindings.h"
#include "bridge/bridge.h"
#include "samebits/graph/build.h"
#include "samebits/graph/graph.h"
#include "samebits/graph/watcher.h"
#include "samebits/runtime/op_callback.h"
#include "samebits/runtime/read_count.h"
#include "samebits/tensor/impl.h"

namespace samebits::python {
namespace {

// All that formulas can learn about their inputs without reading elements, and the distinct nodes of those inputs.
struct FormulaInputs {
  std::vector<std::int64_t> key;
  std::vector<graph::NodePtr> nodes;
  std::unordered_map<const graph::Node*, int> index_of;

  // False if the value is neither a tensor, a number nor None.
  bool add(nb::handle value) {
    enum Kind : std::int64_t { kTensor, kNone, kBool, kInteger, kFloat };
    if (const Tensor* tensor = as_tensor(value)) {
      const graph::NodePtr& node = tensor->impl().storage->value();
      const Layout& layout = tensor->impl().layout;
      const auto [entry, is_new] = index_of.try_emplace(node.get(), static_cast<int>(nodes.size()));
      if (is_new) nodes.push_back(node);
      key.insert(key.end(), {kTensor, entry->second, static_cast<std::int64_t>(node->dtype), layout.offset});
      // An op may choose its node by a scalar's value, as pooling does after a maximum with zero.
      const bool is_scalar = node->op == graph::Op::Scalar;
      key.insert(key.end(), {is_scalar ? 1 : 0, is_scalar ? std::bit_cast<std::int64_t>(node->args[0]) : 0});
      for (const Shape* list : {&node->shape, &layout.shape, &layout.strides}) {
        key.push_back(std::ssize(*list));
        key.insert(key.end(), list->begin(), list->end());
      }
    } else if (value.is_none()) {
      key.push_back(kNone);
    } else if (PyFloat_Check(value.ptr())) {
      key.insert(key.end(), {kFloat, std::bit_cast<std::int64_t>(PyFloat_AS_DOUBLE(value.ptr()))});
    } else if (PyLong_Check(value.ptr())) {
      int overflow = 0;
      const std::int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
      key.insert(key.end(), {PyBool_Check(value.ptr()) ? kBool : kInteger, number});
      return overflow == 0;
    } else {
      return false;
    }
    return true;
  }
};

// Nodes are numbered with the inputs' first, and then one for each step.
struct FormulaRecipe {
  struct Step {
    graph::Value value;
    bool is_needed = false;
  };
  struct Result {
    int node = -1;  // or -1 for None
    Layout layout;
  };
  std::vector<Step> steps;
  std::vector<Result> results;

  nb::list follow(std::vector<graph::NodePtr> nodes) const {
    nodes.reserve(nodes.size() + steps.size());
    for (const auto& [value, is_needed] : steps) {
      graph::NodePtr& node = nodes.emplace_back();
      if (!is_needed) continue;
      std::vector<graph::NodePtr> operands;
      operands.reserve(value.operands.size());
      for (const int operand : value.operands) operands.push_back(nodes[operand]);
      node = graph::make(value.op, value.dtype, value.shape, std::move(operands), value.attrs, value.args.fixed);
    }
    nb::list tensors;
    for (const auto& [node, layout] : results)
      tensors.append(to_python(node < 0 ? Tensor() : wrap(nodes[node], layout)));
    return tensors;
  }
};

class RecipeWriter final : graph::NodeWatcher {
 public:
  explicit RecipeWriter(const std::vector<graph::NodePtr>& inputs) : input_count_(static_cast<int>(inputs.size())) {
    for (const graph::NodePtr& node : inputs) number(*node);
  }

  // Nothing if the results depend on anything but the inputs' key: on elements, on draws, or on other nodes.
  std::optional<FormulaRecipe> finish(nb::handle results) {
    for (const nb::handle result : results) {
      const Tensor* tensor = as_tensor(result);
      if (tensor == nullptr && !result.is_none()) return std::nullopt;
      FormulaRecipe::Result& entry = recipe_.results.emplace_back();
      if (tensor != nullptr) entry = {find(*tensor->impl().storage->value()), tensor->impl().layout};
    }
    if (!is_repeatable_ || runtime::read_count() != reads_before_) return std::nullopt;
    for (const FormulaRecipe::Result& result : recipe_.results) need(result.node);
    for (std::size_t i = recipe_.steps.size(); i-- > 0;) {
      if (!recipe_.steps[i].is_needed) continue;
      for (const int operand : recipe_.steps[i].value.operands) need(operand);
    }
    return std::move(recipe_);
  }

 private:
  void on_node(const graph::NodePtr& node) override {
    if (node->op == graph::Op::Input || node->op == graph::Op::RandomBits) is_repeatable_ = false;
    graph::Value value{node->op, node->dtype, false, node->shape, node->attrs, {}, {-1, node->args}};
    for (const graph::NodePtr& operand : node->operands()) value.operands.push_back(find(*operand));
    recipe_.steps.push_back({std::move(value)});
    number(*node);
  }

  void number(const graph::Node& node) { numbers_.emplace(node.sequence, static_cast<int>(numbers_.size())); }

  int find(const graph::Node& node) {
    const auto found = numbers_.find(node.sequence);
    if (found != numbers_.end()) return found->second;
    is_repeatable_ = false;
    return -1;
  }

  void need(int node) {
    if (node >= input_count_) recipe_.steps[node - input_count_].is_needed = true;
  }

  int input_count_;
  std::uint64_t reads_before_ = runtime::read_count();
  bool is_repeatable_ = true;
  std::unordered_map<std::uint64_t, int> numbers_;  // by sequence number
  FormulaRecipe recipe_;
};

// The recipes for one run of formulas. The interpreter's lock guards it.
class Replayer {
 public:
  // Returns the results if a recipe has them. Otherwise calls `record`, which must apply the formulas to `inputs` and
  // return the results, and returns None.
  nb::object replay(const nb::list& inputs, nb::handle record) {
    FormulaInputs known;
    bool has_key = !runtime::is_observed();  // a profile is to show each op
    for (const nb::handle input : inputs) has_key = has_key && known.add(input);
    const auto found = has_key ? recipes_.find(known.key) : recipes_.end();
    if (found != recipes_.end() && found->second != nullptr) {
      const std::shared_ptr<const FormulaRecipe> recipe = found->second;  // a garbage collection may run any code
      return recipe->follow(std::move(known.nodes));
    }
    if (!has_key || found != recipes_.end()) {
      record();
      return nb::none();
    }
    RecipeWriter writer(known.nodes);
    std::optional<FormulaRecipe> recipe = writer.finish(record());
    if (recipes_.size() >= kMostRecipes) recipes_.clear();
    recipes_.emplace(std::move(known.key), recipe ? std::make_shared<FormulaRecipe>(std::move(*recipe)) : nullptr);
    return nb::none();
  }

 private:
  static constexpr std::size_t kMostRecipes = 32;
  std::map<std::vector<std::int64_t>, std::shared_ptr<const FormulaRecipe>> recipes_;  // null where there can be none
};

}  // namespace

void bind_bridge_replay(nb::module_& module) {
  nb::class_<Replayer>(module, "_Replayer")
      .def(nb::init<>())
      .def("replay", &Replayer::replay, nb::call_guard<ModeGuard>(),
           nb::sig("def replay(self, inputs: list[typing.Any], record: object, /) -> list[Tensor | None] | None"));
}

}  // namespace samebits::python
