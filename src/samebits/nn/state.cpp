#include "samebits/nn/state.h"

#include <map>
#include <string_view>

#include "samebits/core/check.h"
#include "samebits/core/thread_state.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/runtime/transfer.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/write.h"

namespace samebits::nn {
namespace {

std::string list_keys(std::string_view kind, const std::vector<std::string>& keys) {
  std::string text;
  for (const std::string& key : keys) {
    text += text.empty() ? fmt::format("\n  {} key(s): \"{}\"", kind, key) : fmt::format(", \"{}\"", key);
  }
  return text;
}

// The storages that several tensors share, each with its copy on another device once that is made.
using SharedStorages = std::map<const Storage*, Tensor>;

SharedStorages shared_storages(const std::vector<Tensor>& tensors) {
  SharedStorages shared;
  std::map<const Storage*, const TensorImpl*> first_users;
  for (const Tensor& tensor : tensors) {
    const auto [storage, first_user] = *first_users.emplace(tensor.impl().storage.get(), &tensor.impl()).first;
    if (first_user != &tensor.impl()) shared.emplace(storage, Tensor());
  }
  return shared;
}

// Apart, the tensors would stop seeing each other's writes, and the device would change the results.
Tensor view_of_moved(const Tensor& tensor, Device device, SharedStorages& shared) {
  const Storage& storage = *tensor.impl().storage;
  Tensor& moved = shared.at(&storage);
  if (!moved.defined()) moved = wrap(storage.value()).to(device);
  Tensor view = moved.detach();
  view.impl().layout = tensor.impl().layout;
  return view;
}

}  // namespace

IncompatibleKeys load_tensors(const NamedTensors& targets, const NamedTensors& given, bool strict) {
  std::map<std::string_view, Tensor> unused;
  for (const auto& [name, value] : given) {
    SAMEBITS_CHECK(value.defined(), "load_state_dict: \"{}\" is an undefined tensor", name);
    SAMEBITS_CHECK(unused.emplace(name, value).second, "load_state_dict: the key \"{}\" is given twice", name);
  }

  const NoGradGuard untracked;
  Transaction writes;
  IncompatibleKeys keys;
  std::string problems;
  for (const auto& [name, target] : targets) {
    const auto entry = unused.extract(name);
    if (entry.empty()) {
      keys.missing_keys.push_back(name);
    } else if (entry.mapped().shape() != target.shape()) {
      problems += fmt::format("\n  size mismatch for {}: expected shape {}, got {}", name, to_string(target.shape()),
                              to_string(entry.mapped().shape()));
    } else {
      writes.write("load_state_dict", target, to(entry.mapped(), target.dtype()));
    }
  }
  for (const auto& entry : given) {
    if (unused.contains(entry.first)) keys.unexpected_keys.push_back(entry.first);
  }
  if (strict) problems += list_keys("Missing", keys.missing_keys) + list_keys("Unexpected", keys.unexpected_keys);
  SAMEBITS_CHECK(problems.empty(), "load_state_dict: the state does not fit the module:{}", problems);
  writes.commit();
  return keys;
}

void convert_tensors(const std::vector<Tensor>& tensors, std::optional<DType> dtype, std::optional<Device> device) {
  SAMEBITS_CHECK_AS(ValueError, !dtype || is_inexact(*dtype), "Module.to: expected a floating-point dtype, got {}",
                    to_string(*dtype));
  if (device) device = runtime::find_device("Module.to", *device);
  struct Conversion {
    Tensor target;
    Tensor data;
    Tensor grad;
  };
  const NoGradGuard untracked;
  SharedStorages shared = shared_storages(tensors);
  std::vector<Conversion> conversions;
  for (const Tensor& tensor : tensors) {
    // A complex tensor keeps its imaginary parts, and takes only the precision of a real dtype.
    DType type = is_inexact(tensor.dtype()) ? dtype.value_or(tensor.dtype()) : tensor.dtype();
    if (tensor.is_complex()) type = complex_type(type);
    const Device place = device.value_or(tensor.device());
    if (tensor.dtype() == type && tensor.device() == place) continue;
    SAMEBITS_CHECK(tensor.is_leaf(), "Module.to: cannot convert a result of {} in place; detach() it first",
                   tensor.grad_fn_name());
    const bool stays_tied = type == tensor.dtype() && shared.contains(tensor.impl().storage.get());
    conversions.push_back({tensor, stays_tied ? view_of_moved(tensor, place, shared) : to(tensor, place, type),
                           tensor.grad().defined() ? to(tensor.grad(), place, type) : Tensor()});
  }
  for (const auto& [target, data, grad] : conversions) {
    target.set_grad({});
    target.set_data(data);
    target.set_grad(grad);
  }
}

}  // namespace samebits::nn
