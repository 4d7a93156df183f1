#pragma once

// How each kind of object goes into a checkpoint and comes back. python/samebits/_checkpoint/ writes the same layout,
// which docs/guides/files.md describes. Not part of the public interface.

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "samebits/io/json.h"
#include "samebits/nn/state.h"
#include "samebits/tensor/write.h"

namespace samebits::internal {

using TensorsByName = std::map<std::string, Tensor>;

// Changes that have been checked, and are made once all parts have passed.
struct Restoration {
  bool strict = true;  // as given to load_checkpoint
  Transaction writes;
  std::vector<std::function<void()>> steps;
};

// Tensors are named within their part.
class PartCodec {
 public:
  virtual ~PartCodec() = default;
  virtual std::string kind() const = 0;
  virtual void save(Json& record, TensorsByName& tensors) const = 0;
  // Throws if the saved part does not fit, and changes nothing.
  virtual void prepare(const Json& record, const TensorsByName& tensors, Restoration& restoration) const = 0;
  // The tensors whose gradients belong to the run.
  virtual nn::NamedTensors trainable() const { return {}; }
  virtual bool spans_ranks() const { return false; }
  // Checks that the ranks agree, and has one of them call `write`.
  virtual void write_once(FunctionRef<void()> write) const { write(); }
};

// JSON has no infinities and no NaN, so those are tagged.
Json real_to_json(double value);
double real_from_json(const Json& value);
Json reals_to_json(std::span<const double> values);
// Throws unless the list, which is called `name`, has `count` numbers.
std::vector<double> reals_from_json(const Json& list, const std::string& name, std::size_t count);

// Throws unless the checkpoint's value of `what` is this run's.
void check_same(const std::string& what, const Json& saved, const Json& present);
// Throws unless the saved tensor has the dtype and shape of the one that it is for.
void check_alike(const std::string& name, const Tensor& saved, const Tensor& present);

}  // namespace samebits::internal
