#include "samebits/nn/module.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <typeinfo>
#include <unordered_set>

#include "samebits/core/check.h"
#include "samebits/tensor/tracing.h"

namespace samebits::nn {
namespace {

const void* identity_of(const Tensor& tensor) { return &tensor.impl(); }
const void* identity_of(const Module* module) { return module; }

template <class Named>
Named each_once(const Named& all) {
  Named distinct;
  std::unordered_set<const void*> seen;
  for (const auto& entry : all) {
    if (seen.insert(identity_of(entry.second)).second) distinct.push_back(entry);
  }
  return distinct;
}

template <class Value>
std::vector<Value> values_of(const std::vector<std::pair<std::string, Value>>& named) {
  std::vector<Value> values;
  values.reserve(named.size());
  for (const auto& entry : named) values.push_back(entry.second);
  return values;
}

// Without namespaces and template arguments.
std::string class_name(const Module& module) {
  const char* mangled = typeid(module).name();
  const std::unique_ptr<char, decltype(&std::free)> readable(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr),
                                                             std::free);
  std::string name = readable != nullptr ? readable.get() : mangled;
  name = name.substr(0, name.find('<'));
  return name.substr(name.rfind(':') + 1);
}

}  // namespace

void Module::describe_layer(std::string class_name, LayerSettings settings) {
  layer_settings_ = std::move(settings);
  layer_settings_["class"] = std::move(class_name);
}

void Module::claim_name(const std::string& name) const {
  SAMEBITS_CHECK_AS(ValueError, !name.empty() && name.find('.') == std::string::npos,
                    "Module: expected a name that is not empty and has no dot, got \"{}\"", name);
  const bool is_taken =
      std::any_of(members_.begin(), members_.end(), [&](const Member& member) { return member.name == name; }) ||
      std::any_of(children_.begin(), children_.end(), [&](const auto& child) { return child.first == name; });
  SAMEBITS_CHECK_AS(ValueError, !is_taken, "Module: the name \"{}\" is already registered", name);
}

Tensor Module::register_parameter(std::string name, Tensor tensor) {
  claim_name(name);
  if (!tensor.defined()) return tensor;
  SAMEBITS_CHECK_AS(ValueError, tensor.is_leaf(), "register_parameter: expected a leaf as \"{}\", got a result of {}",
                    name, tensor.grad_fn_name());
  tensor.requires_grad_();
  if (tracing::is_on()) tracing::hold(name, tensor);
  const auto first_buffer = std::find_if(members_.begin(), members_.end(),
                                         [](const Member& member) { return member.role != Role::Parameter; });
  members_.insert(first_buffer, {std::move(name), tensor, Role::Parameter});
  return tensor;
}

Tensor Module::register_buffer(std::string name, Tensor tensor, bool persistent) {
  claim_name(name);
  if (!tensor.defined()) return tensor;
  if (tracing::is_on()) tracing::hold(name, tensor);
  members_.push_back({std::move(name), tensor, persistent ? Role::Buffer : Role::TransientBuffer});
  return tensor;
}

void Module::add_child(std::string name, std::shared_ptr<Module> child) {
  claim_name(name);
  SAMEBITS_CHECK_AS(ValueError, child != nullptr, "register_module: \"{}\" is a null pointer", name);
  const std::vector<Module*> below = child->modules();
  SAMEBITS_CHECK_AS(ValueError, std::find(below.begin(), below.end(), this) == below.end(),
                    "register_module: \"{}\" would make the module contain itself", name);
  if (tracing::is_on()) {
    NamedTensors held;
    child->collect(name + ".", {Role::Parameter, Role::Buffer, Role::TransientBuffer}, held);
    for (const auto& [label, tensor] : held) tracing::hold(label, tensor);
  }
  children_.emplace_back(std::move(name), std::move(child));
}

void Module::collect(const std::string& prefix, std::initializer_list<Role> roles, NamedTensors& found) const {
  for (const auto& [name, tensor, role] : members_) {
    if (std::find(roles.begin(), roles.end(), role) != roles.end()) found.emplace_back(prefix + name, tensor);
  }
  for (const auto& [name, child] : children_) child->collect(prefix + name + ".", roles, found);
}

NamedTensors Module::named_parameters() const {
  NamedTensors found;
  collect("", {Role::Parameter}, found);
  return each_once(found);
}

NamedTensors Module::named_buffers() const {
  NamedTensors found;
  collect("", {Role::Buffer, Role::TransientBuffer}, found);
  return each_once(found);
}

NamedTensors Module::state_dict() const {
  NamedTensors found;
  collect("", {Role::Parameter, Role::Buffer}, found);
  for (auto& entry : found) entry.second = entry.second.detach();
  return found;
}

IncompatibleKeys Module::load_state_dict(const NamedTensors& state, bool strict) const {
  return load_tensors(state_dict(), state, strict);
}

Module::NamedModules Module::named_children() {
  NamedModules found;
  for (const auto& [name, child] : children_) found.emplace_back(name, child.get());
  return each_once(found);
}

Module::NamedModules Module::named_modules() {
  NamedModules found{{"", this}};
  for (const auto& [name, child] : children_) {
    for (const auto& [path, module] : child->named_modules()) {
      found.emplace_back(path.empty() ? name : fmt::format("{}.{}", name, path), module);
    }
  }
  return each_once(found);
}

std::vector<Tensor> Module::parameters() const { return values_of(named_parameters()); }
std::vector<Tensor> Module::buffers() const { return values_of(named_buffers()); }
std::vector<Module*> Module::children() { return values_of(named_children()); }
std::vector<Module*> Module::modules() { return values_of(named_modules()); }

Module& Module::apply(const std::function<void(Module&)>& visit) {
  for (Module* child : children()) child->apply(visit);
  visit(*this);
  return *this;
}

Module& Module::train(bool mode) {
  return apply([mode](Module& module) { module.training_ = mode; });
}

std::vector<Tensor> Module::all_tensors() const {
  NamedTensors found;
  collect("", {Role::Parameter, Role::Buffer, Role::TransientBuffer}, found);
  return values_of(each_once(found));
}

Module& Module::to(DType dtype) {
  convert_tensors(all_tensors(), dtype);
  return *this;
}

Module& Module::to(Device device) {
  convert_tensors(all_tensors(), {}, device);
  return *this;
}

Module& Module::requires_grad_(bool enabled) {
  for (const Tensor& parameter : parameters()) parameter.requires_grad_(enabled);
  return *this;
}

std::string Module::repr() const {
  if (children_.empty()) return fmt::format("{}({})", class_name(*this), settings_);
  std::string body = settings_.empty() ? "" : "\n" + settings_;
  for (const auto& [name, child] : children_) body += fmt::format("\n({}): {}", name, child->repr());
  std::string text = class_name(*this) + "(";
  for (const char letter : body) text += letter == '\n' ? std::string("\n  ") : std::string(1, letter);
  return text + "\n)";
}

}  // namespace samebits::nn

std::string samebits::digest(const nn::Module& module) { return digest(nn::values_of(module.state_dict())); }
