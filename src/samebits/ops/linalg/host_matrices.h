#pragma once

// How ops reach the factorisations of backend/cpu/linalg. Those run at the call and on the host, whatever the device:
// they branch on their data, and must report a bad matrix at its own line.

#include <initializer_list>
#include <string>
#include <vector>

#include "samebits/backend/cpu/linalg/routines.h"
#include "samebits/graph/node.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/layout.h"

namespace samebits::table {

namespace host = cpu::linalg;
using TensorList = std::vector<Tensor>;

// A batch of matrices, vectors or numbers in the host's memory.
class HostMatrices {
 public:
  // The last `item_rank` dimensions of `x`, whose others broadcast to `batch`. This evaluates `x`.
  static HostMatrices read(T x, const Shape& batch, std::size_t item_rank = 2);
  // Uninitialised. A matrix's columns are runs, as LAPACK leaves them.
  static HostMatrices allocate(DType dtype, const Shape& batch, const Shape& item);

  // The item at a row-major position of the batch.
  template <class Element>
  host::View<Element> at(std::int64_t position) const {
    Element* data = is_empty() ? nullptr : reinterpret_cast<Element*>(data_) + offset_of_item(position);
    return {data, item_.rows, item_.columns, item_.row_stride, item_.column_stride};
  }
  // From and to float64, whatever the array's own precision.
  template <class Element>
  void load(std::int64_t position, const host::View<Element>& to) const {
    if (real_type(dtype_) == DType::Float32) return host::convert(at<host::Narrow<Element>>(position), to);
    host::convert(at<Element>(position), to);
  }
  template <class Element>
  void store(const host::View<Element>& from, std::int64_t position) const {
    if (real_type(dtype_) == DType::Float32) return host::convert(from, at<host::Narrow<Element>>(position));
    host::convert(from, at<Element>(position));
  }

  bool is_empty() const { return data_ == nullptr; }
  // Of an array that was allocated and has been filled.
  Tensor finish() const;

 private:
  HostMatrices(DType dtype, Layout layout, std::size_t item_rank);
  std::int64_t offset_of_item(std::int64_t position) const;

  DType dtype_;
  Layout layout_;
  std::size_t batch_rank_;
  host::View<std::byte> item_;  // without data
  std::byte* data_ = nullptr;
  graph::NodePtr node_;  // this or the buffer holds the memory
  BufferPtr buffer_;
};

// Calls `body` for each position of the batch, unless all of `results` are empty, and returns those. `model` is a batch
// of matrices of the size that decides the work.
TensorList compute_each(const Shape& batch, T model, std::initializer_list<HostMatrices> results,
                        FunctionRef<void(std::int64_t position, host::Context&)> body);

// The same, for a `body` that takes a number of the model's dtype first.
template <class Body>
TensorList compute_each_typed(const Shape& batch, T model, std::initializer_list<HostMatrices> results,
                              const Body& body) {
  const DType dtype = model.dtype();
  return compute_each(batch, model, results, [&](std::int64_t position, host::Context& context) {
    if (dtype == DType::Float32) return body(float{}, position, context);
    if (dtype == DType::Float64) return body(double{}, position, context);
    if (dtype == DType::Complex64) return body(host::Complex<float>{}, position, context);
    return body(host::Complex<double>{}, position, context);
  });
}

// The same, with such a number in float64.
template <class Body>
TensorList compute_each_widened(const Shape& batch, T model, std::initializer_list<HostMatrices> results,
                                const Body& body) {
  const bool is_real = !model.is_complex();
  return compute_each(batch, model, results, [&](std::int64_t position, host::Context& context) {
    return is_real ? body(double{}, position, context) : body(host::Complex<double>{}, position, context);
  });
}

// As run_op, for several results. They get no history.
TensorList run_without_history(const OpCall& call, FunctionRef<TensorList()> compute);

// `values`, as the results of an op whose derivative is that of the entry `call.name`. A factorisation passes its own
// factors among the inputs, and its rule calls this again, which differentiates to any order and factors only once.
TensorList with_history(const OpCall& call, TensorList values);

// For the results of an op that PyTorch cannot differentiate either.
Rule no_derivative();

// Stores the outcome as an int32, and says whether it is Done.
inline bool note_outcome(host::Outcome outcome, const HostMatrices& outcomes, std::int64_t position) {
  outcomes.at<std::int32_t>(position)[0] = static_cast<std::int32_t>(outcome);
  return outcome == host::Outcome::Done;
}
// Throws unless all of those are.
void check_outcomes(std::string_view op, T outcomes);

// The first `info` that is not 0.
struct Failure {
  std::int32_t info;
  std::string place;  // "(Batch element 3): ", or nothing for a single matrix
};
std::optional<Failure> first_failure(T info);

}  // namespace samebits::table
