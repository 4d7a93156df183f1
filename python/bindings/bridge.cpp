// What samebits.torch needs beyond the public ops. It takes addresses on trust, so none of it is public.

#include "bridge.h"

#include <nanobind/stl/optional.h>

#include "bindings.h"
#include "samebits/core/check.h"
#include "samebits/core/lent_threads.h"
#include "samebits/graph/build.h"
#include "samebits/ops/attention.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/fused_norm.h"
#include "samebits/ops/internal/moments.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/runtime/pending.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits::python {
namespace {

// The tensor holds `owner`, so one that lingers in a traceback is still safe to look at. Weights mapped from a
// file may be misaligned, which the kernels bear as PyTorch's do: no vector access of theirs needs alignment.
Tensor borrow(nb::handle owner, std::uintptr_t address, DType dtype, Shape shape, Shape strides) {
  if (numel(shape) == 0) return wrap(graph::input(dtype, std::move(shape), std::make_shared<Buffer>(0)));
  SAMEBITS_CHECK(address != 0, "a tensor of shape {} has no memory", to_string(shape));
  std::int64_t span = 1;
  for (std::size_t d = 0; d < shape.size(); ++d) span += (shape[d] - 1) * strides[d];
  const auto release = [held = owner.inc_ref()](const Buffer* buffer) {
    delete buffer;
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire lock;
    held.dec_ref();
  };
  BufferPtr buffer(new Buffer(reinterpret_cast<std::byte*>(address), span * size_of(dtype)), release);
  if (is_contiguous(shape, strides)) return wrap(graph::input(dtype, std::move(shape), std::move(buffer)));
  return wrap(graph::input(dtype, {span}, std::move(buffer)), {std::move(shape), std::move(strides), 0});
}

std::vector<Tensor> load_tensors(nb::handle list) {
  SAMEBITS_CHECK(accepts<std::vector<Tensor>>(list), "expected tensors, got {}", describe_type(list));
  return load<std::vector<Tensor>>(list);
}

// Only what the function reads is evaluated: the rest of its work is one graph, whatever its size.
nb::object call_lazily(nb::handle function, const nb::args& arguments) {
  const runtime::EvaluationPause no_evaluation;
  const runtime::SizeLimitPause no_size_limit;
  const tracing::Pause untraced;  // a trace has PyTorch's op, and must not keep values in borrowed memory
  return function(*arguments);
}

nb::object call_on_lent_threads(std::uintptr_t launcher, int count, nb::handle function, const nb::args& arguments) {
  const LentThreads lent(reinterpret_cast<LentThreads::Launcher>(launcher), count);
  return call_lazily(function, arguments);
}

nb::tuple batch_statistics(const Tensor& input, double eps) {
  const internal::BatchStatistics found = internal::batch_statistics(input, eps);
  return nb::make_tuple(found.mean, found.inverse_deviation, found.unbiased_variance);
}

// Over the last `count` dimensions.
nb::tuple center(const Tensor& input, std::int64_t count) {
  SAMEBITS_CHECK(count > 0 && count <= input.dim(), "expected {} dimensions or more, got {}", count, input.dim());
  Shape axes;
  for (std::int64_t axis = input.dim() - count; axis < input.dim(); ++axis) axes.push_back(axis);
  const internal::Center found = internal::center_of(input, axes);
  return nb::make_tuple(found.estimate, found.correction);
}

// The sizes and strides of memory without gaps for the tensor: row-major, or in the tensor's own order.
nb::tuple dense_layout(const Tensor& tensor, bool keeps_order) {
  const Layout& layout = tensor.impl().layout;
  Shape strides = contiguous_strides(layout.shape);
  if (keeps_order && !layout.is_contiguous() && !layout.overlaps_itself()) {
    const Shape order = layout.memory_order();
    strides = Layout::contiguous(layout.permuted(order).shape).permuted(inverse_permutation(order)).strides;
  }
  return nb::make_tuple(to_python(layout.shape), to_python(strides));
}

Tensor softmax_gradient(const Tensor& gradient, const Tensor& result, std::int64_t dim, bool is_log) {
  constexpr std::string_view kOp = "softmax_backward";
  internal::check_floating(kOp, result);
  internal::check_same_dtype(kOp, "a gradient", gradient, result);
  SAMEBITS_CHECK(gradient.shape() == result.shape(), "{}: expected a gradient of shape {}, got {}", kOp,
                 to_string(result.shape()), to_string(gradient.shape()));
  return internal::along_axis(is_log ? graph::Op::LogSoftmaxGrad : graph::Op::SoftmaxGrad, {gradient, result},
                              wrap_dim(kOp, dim, result.dim()));
}

// The caller has checked the shapes and dtypes.
nb::tuple batch_norm_gradients(const Tensor& gradient, const Tensor& x, const Tensor& mean, const Tensor& scale,
                               const Tensor& inverse_deviation) {
  const std::array<Tensor, 3> found = internal::batch_norm_grads(gradient, x, mean, scale, inverse_deviation);
  return nb::make_tuple(to_python(found[0]), to_python(found[1]), to_python(found[2]));
}

Tensor channel_sums(const Tensor& gradient) {
  if (Tensor known = internal::known_channel_sums(gradient); known.defined()) return known;
  Shape axes{0};
  for (std::int64_t axis = 2; axis < gradient.dim(); ++axis) axes.push_back(axis);
  return sum(gradient, axes);
}

Generator generator_at(std::uint64_t key, std::uint64_t draws) {
  Generator generator;
  generator.set_state({key, draws});
  return generator;
}

Tensor attend_with(const Tensor& query, const Tensor& key, const Tensor& value, const OptionalTensor& mask,
                   double dropout_p, bool is_causal, std::optional<double> scale, bool enable_gqa,
                   const Generator& generator) {
  return scaled_dot_product_attention(query, key, value, {mask, dropout_p, is_causal, scale, enable_gqa}, generator);
}

}  // namespace

void bind_bridge(nb::module_& module) {
  using Guard = nb::call_guard<ModeGuard>;
  module.def("_borrow", borrow, Guard());
  module.def(
      "_deliver",
      [](nb::handle values, nb::handle destinations) { deliver(load_tensors(values), load_tensors(destinations)); },
      Guard());
  module.def("_call_lazily", call_lazily);
  module.def("_call_on_lent_threads", call_on_lent_threads);
  bind_bridge_replay(module);
  module.def("_dense_layout", dense_layout);
  module.def("_softmax_gradient", softmax_gradient, Guard());
  module.def("_has_fused_norm", internal::has_fused_norm, Guard());
  module.def("_batch_statistics", batch_statistics, Guard());
  module.def("_center", center, Guard());
  module.def("_batch_norm_gradients", batch_norm_gradients, Guard());
  module.def("_channel_sums", channel_sums, Guard());
  module.def("_generator_at", generator_at, Guard());
  module.def("_attention", attend_with, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg(), nb::arg(), Guard());
}

}  // namespace samebits::python
