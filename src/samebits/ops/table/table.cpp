#include "samebits/ops/table/table.h"

#include <algorithm>

#include "samebits/core/check.h"
#include "samebits/ops/shape/creation.h"

namespace samebits {
namespace table {

Op& Op::define(Forms forms, std::string declaration, Function function) {
  signatures.push_back({forms, std::move(declaration), function});
  return *this;
}

Op& Op::also(Forms forms) {
  signatures.at(0).forms |= forms;
  return *this;
}

Op& Op::doc(std::string_view summary, std::string_view value, std::string_view gradient) {
  documentation = {summary, value, gradient};
  return *this;
}

Op& Op::derivative(autograd::Rule rule) {
  traits.rule = std::move(rule);
  return *this;
}

Op& Op::aten(std::string names, AtenTraits how, Function function) {
  aten_mappings.push_back({std::move(names), how, function.invoke != nullptr ? function : signatures.at(0).function});
  return *this;
}

Op& Op::aten_backward(std::string names, AtenTraits how, Function forward) {
  aten(std::move(names), how, forward).aten_mappings.back().is_backward = true;
  return *this;
}

Op& Op::traced(std::string_view input_names, std::string_view kind) {
  traits.is_described = true;
  traits.input_names = input_names;
  traits.trace_kind = kind;
  return *this;
}

Op& Op::moves_only() {
  traits.moves_only = true;
  return *this;
}

Op& Table::add(std::string_view name) {
  Op& op = ops_.emplace_back();
  op.name = name;
  op.family = family_;
  SAMEBITS_CHECK(by_name_.emplace(op.name, &op).second, "the op table has two entries for {}", name);
  return op;
}

Op& Table::add(Forms forms, std::string declaration, Function function) {
  const std::size_t end = declaration.find_first_of("=|(");
  Op& op = add(std::string_view(declaration).substr(0, end));
  if (declaration[end] == '=') declaration.erase(0, end + 1);
  return op.define(forms, std::move(declaration), function);
}

void Table::accept_complex(OnComplex how, std::string_view names) {
  while (!names.empty()) {
    const std::string_view name = names.substr(0, names.find(' '));
    names.remove_prefix(std::min(name.size() + 1, names.size()));
    SAMEBITS_CHECK(by_name_.contains(name), "the op table has no entry for {}", name);
    by_name_.at(name)->traits.on_complex = how;
  }
}

const Op* Table::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

const Table& op_table() {
  // Never destroyed: other threads may still run ops at exit.
  static const Table* const table = [] {
    auto* ops = new Table;
#define SAMEBITS_ADD_ENTRIES(function, family) \
  ops->begin_family(family);                   \
  function(*ops);
    SAMEBITS_OP_FILES(SAMEBITS_ADD_ENTRIES)
#undef SAMEBITS_ADD_ENTRIES
    return ops;
  }();
  return *table;
}

const Function& function_of(std::string_view op, std::size_t signature) {
  const Op* entry = op_table().find(op);
  SAMEBITS_CHECK(entry != nullptr, "the op table has no entry for {}; run `make generate`", op);
  return entry->signatures.at(signature).function;
}

Tensor zero_gradient(C c) { return zeros_like(c.grad()); }

}  // namespace table

const OpTraits& traits_of(std::string_view op) {
  static const auto* const kDefaults = new OpTraits;
  const table::Op* entry = table::op_table().find(op);
  return entry != nullptr ? entry->traits : *kDefaults;
}

}  // namespace samebits
