#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "samebits/autograd/zero_grad.h"
#include "samebits/nn/layer_settings.h"
#include "samebits/nn/state.h"
#include "samebits/ops/digest.h"
#include "samebits/tensor/tensor.h"

namespace samebits::nn {

// A tree of parameters, buffers and other modules, with PyTorch's names and order. A copy of a module shares its
// tensors and children.
//
//   struct Net : nn::Module {
//     nn::Linear& hidden = register_module("hidden", nn::Linear(784, 64));
//     nn::Linear& output = register_module("output", nn::Linear(64, 10));
//     Tensor operator()(const Tensor& x) { return output(relu(hidden(x))); }
//   };
class Module {
 public:
  using NamedModules = std::vector<std::pair<std::string, Module*>>;

  Module(const Module&) = default;
  Module(Module&&) = default;
  Module& operator=(const Module&) = delete;
  Module& operator=(Module&&) = delete;
  virtual ~Module() = default;

  // These list a tensor or module that is registered several times once.
  NamedTensors named_parameters() const;
  NamedTensors named_buffers() const;
  NamedModules named_children();
  NamedModules named_modules();
  std::vector<Tensor> parameters() const;
  std::vector<Tensor> buffers() const;
  std::vector<Module*> children();
  std::vector<Module*> modules();

  // Parameters and persistent buffers, under every name they have. They share the module's elements.
  NamedTensors state_dict() const;
  // Changes nothing if it throws.
  IncompatibleKeys load_state_dict(const NamedTensors& state, bool strict = true) const;

  bool training() const { return training_; }
  Module& train(bool mode = true);
  Module& eval() { return train(false); }
  // Calls `visit` on every module of the tree, children first.
  Module& apply(const std::function<void(Module&)>& visit);
  // Converts floating-point parameters and buffers in place.
  Module& to(DType dtype);
  // Moves parameters, their gradients and buffers. Their handles stay the same tensors.
  Module& to(Device device);
  Module& cuda() { return to(Device::Cuda); }
  Module& cpu() { return to(Device::Cpu); }
  Module& requires_grad_(bool enabled = true);
  void zero_grad(bool set_to_none = true) const { autograd::zero_grad(parameters(), set_to_none); }

  // The tree, as Python's repr shows it.
  std::string repr() const;
  // Of a built-in layer: its class and options. Empty for other modules.
  const LayerSettings& layer_settings() const { return layer_settings_; }

 protected:
  // `settings` is what repr() shows of the module itself.
  explicit Module(std::string settings = {}) : settings_(std::move(settings)) {}

  // For the built-in layers' constructors.
  void describe_layer(std::string class_name, LayerSettings settings = {});

  // Both return `tensor`, and skip an undefined one. A parameter must be a leaf, and is made to require grad.
  Tensor register_parameter(std::string name, Tensor tensor);
  Tensor register_buffer(std::string name, Tensor tensor, bool persistent = true);
  // The reference lasts as long as this module, or a copy of it.
  template <class M>
  M& register_module(const std::string& name, M module) {
    return register_module(name, std::make_shared<M>(std::move(module)));
  }
  template <class M>
  M& register_module(const std::string& name, std::shared_ptr<M> module) {
    add_child(name, module);
    return *module;
  }

 private:
  enum class Role : std::uint8_t { Parameter, Buffer, TransientBuffer };
  struct Member {
    std::string name;
    Tensor tensor;
    Role role;
  };

  std::vector<Tensor> all_tensors() const;
  void claim_name(const std::string& name) const;
  void add_child(std::string name, std::shared_ptr<Module> child);
  void collect(const std::string& prefix, std::initializer_list<Role> roles, NamedTensors& found) const;

  std::string settings_;
  LayerSettings layer_settings_;
  std::vector<Member> members_;  // parameters first
  std::vector<std::pair<std::string, std::shared_ptr<Module>>> children_;
  bool training_ = true;
};

// A module from one tensor to one tensor.
class UnaryModule : public Module {
 public:
  virtual Tensor forward(const Tensor& input) = 0;
  Tensor operator()(const Tensor& input) { return forward(input); }

 protected:
  using Module::Module;
};

}  // namespace samebits::nn

namespace samebits {

// The digest of the module's state_dict values, in order.
std::string digest(const nn::Module& module);

}  // namespace samebits
