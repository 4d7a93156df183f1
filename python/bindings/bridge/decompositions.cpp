// PyTorch decomposes these ops above its kernels in a way that depends on strides, grad mode or compilation. Here the
// decomposition depends on shapes alone. Autograd and torch.compile see only the ops that it calls, so sizes are Python
// objects, which may be symbolic.

#include <algorithm>
#include <initializer_list>

#include "bridge/bridge.h"
#include "bridge/pytorch.h"
#include "samebits/core/check.h"
#include "samebits/ops/table/table.h"

namespace samebits::python {
namespace {

// The names and functions that every linear layer needs, looked up once and never released.
struct Frequent {
  static nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

  nb::handle shape = interned("shape");
  nb::handle ndim = interned("ndim");
  nb::handle reshape = interned("reshape");
  nb::handle t = interned("t");
  nb::handle requires_grad = interned("requires_grad");
  nb::handle mm = interned("mm");
  nb::handle addmm = pytorch("addmm");
  nb::handle unsafe_view = pytorch("unsafe_view");
};

const Frequent& frequent() {
  static const Frequent found;
  return found;
}

// A tensor's sizes, or some of them.
class Sizes {
 public:
  Sizes() = default;
  explicit Sizes(nb::handle tensor) {
    const auto shape = nb::borrow<nb::tuple>(tensor.attr(frequent().shape));
    sizes_.reserve(shape.size());
    for (const nb::handle size : shape) sizes_.push_back(nb::borrow(size));
  }

  std::size_t rank() const { return sizes_.size(); }
  Sizes first(std::size_t count) const { return {sizes_.begin(), sizes_.begin() + static_cast<std::ptrdiff_t>(count)}; }
  Sizes last(std::size_t count) const { return {sizes_.end() - static_cast<std::ptrdiff_t>(count), sizes_.end()}; }
  Sizes without_last(std::size_t count) const { return first(rank() - count); }

  // As one dimension.
  Sizes merged() const {
    Sizes one;
    nb::object& product = one.sizes_.emplace_back(nb::int_(1));
    for (const nb::object& size : sizes_) product = product * size;
    return one;
  }

  Sizes operator+(const Sizes& more) const {
    Sizes joined = *this;
    joined.sizes_.insert(joined.sizes_.end(), more.sizes_.begin(), more.sizes_.end());
    return joined;
  }

  nb::list list() const {
    nb::list all;
    for (const nb::object& size : sizes_) all.append(size);
    return all;
  }

 private:
  using Iterator = std::vector<nb::object>::const_iterator;
  Sizes(Iterator first, Iterator last) : sizes_(first, last) {}

  std::vector<nb::object> sizes_;
};

nb::object unsafe_view(nb::handle x, const Sizes& sizes) { return frequent().unsafe_view(x, sizes.list()); }

nb::object as_rows(nb::handle x, const Sizes& sizes) {
  return x.attr(frequent().reshape)((sizes.without_last(1).merged() + sizes.last(1)).list());
}

// The batch that two stacks of matrices broadcast to. Empty corners of them find it, so that PyTorch adds no guard on a
// symbolic size that its own broadcasting would not.
Sizes common_batch(nb::handle a, nb::handle b) {
  Sizes batch = Sizes(a).without_last(2);
  if (batch.list().equal(Sizes(b).without_last(2).list())) return batch;
  const auto corner = [](nb::handle x) { return x.attr("detach")().attr("narrow")(-1, 0, 0).attr("narrow")(-2, 0, 0); };
  return Sizes(nb::object(pytorch("broadcast_tensors")(nb::make_tuple(corner(a), corner(b)))[0])).without_last(2);
}

nb::object decomposed_matmul(nb::handle a, nb::handle b) {
  const Sizes left(a);
  const Sizes right(b);
  SAMEBITS_CHECK(left.rank() > 0 && right.rank() > 0,
                 "both arguments to matmul need to be at least 1D, but they are {}D and {}D", left.rank(),
                 right.rank());
  if (right.rank() == 1 && left.rank() <= 2) return a.attr(left.rank() == 1 ? "dot" : "mv")(b);
  if (left.rank() == 2 && right.rank() == 2) return a.attr(frequent().mm)(b);
  const nb::object columns = right.rank() == 1 ? b.attr("unsqueeze")(1) : nb::borrow(b);
  const Sizes width = right.last(right.rank() > 1 ? 1 : 0);
  if (right.rank() <= 2)
    return unsafe_view(as_rows(a, left).attr(frequent().mm)(columns), left.without_last(1) + width);

  const nb::object rows = left.rank() == 1 ? a.attr("unsqueeze")(0) : nb::borrow(a);
  const Sizes batch = common_batch(rows, columns);
  const auto stacked = [&](nb::handle x) {
    const Sizes matrix = Sizes(x).last(2);
    return x.attr("expand")((batch + matrix).list()).attr("reshape")((batch.merged() + matrix).list());
  };
  const nb::object first = stacked(rows);
  const Sizes height = left.without_last(1).last(left.rank() > 1 ? 1 : 0);
  return unsafe_view(first.attr("bmm")(stacked(columns)), batch + height + width);
}

int rank_of(nb::handle tensor) { return nb::cast<int>(tensor.attr(frequent().ndim)); }

nb::object decomposed_linear(nb::handle x, nb::handle weight, nb::handle bias) {
  const int rank = rank_of(x);
  if (bias.is_none() || rank_of(bias) > 1 || rank_of(weight) != 2 || rank == 0) {
    nb::object product = decomposed_matmul(x, weight.attr(frequent().t)());
    return bias.is_none() ? product : product.attr("add")(bias);
  }
  if (rank == 2) return frequent().addmm(bias, x, weight.attr(frequent().t)());
  const Sizes input(x);
  const nb::object rows = as_rows(x, input);
  return unsafe_view(frequent().addmm(bias, rows, weight.attr(frequent().t)()),
                     input.without_last(1) + Sizes(weight).first(1));
}

// Whether nothing would see the ops of a decomposition: no autograd, no dispatch mode, no transform and no recording.
bool is_unwatched(nb::handle keys, std::initializer_list<nb::handle> tensors) {
  static const nb::handle is_grad_enabled = pytorch("is_grad_enabled");
  static const nb::handle forward_ad = pytorch("forward_ad");
  static const nb::handle level = pytorch("forward_level_name");
  static const nb::handle bits_of = pytorch("key_bits");
  static const auto plain = nb::cast<std::uint64_t>(bits_of(pytorch("plain_keys")));
  const auto needs_gradient = [](nb::handle x) { return !x.is_none() && x.attr(frequent().requires_grad).is(Py_True); };
  if (is_grad_enabled().is(Py_True) && std::any_of(tensors.begin(), tensors.end(), needs_gradient)) return false;
  return (nb::cast<std::uint64_t>(bits_of(keys)) & ~plain) == 0 && nb::cast<int>(forward_ad.attr(level)) < 0;
}

// Mistakes and unusual calls are left to the decomposition.
bool is_usual_linear(nb::handle x, nb::handle weight, nb::handle bias) {
  try {
    const aten::TensorRef input = describe_tensor(x);
    const aten::TensorRef matrix = describe_tensor(weight);
    const bool is_float = input.type.code == aten::ScalarType::kFloat || input.type.code == aten::ScalarType::kBFloat;
    if (!is_float || input.type != matrix.type || input.shape.empty() || matrix.shape.size() != 2 ||
        input.shape.back() != matrix.shape[1]) {
      return false;
    }
    if (bias.is_none()) return true;
    const aten::TensorRef added = describe_tensor(bias);
    return added.type == input.type && added.shape == Shape{matrix.shape[0]};
  } catch (const table::NotCovered&) {
    return false;
  }
}

// In inference, the decomposition's four ops would take longer than a small product. `whole` has their bits.
nb::object linear_kernel(const nb::object& whole) {
  const auto linear = [whole](nb::handle keys, nb::handle x, nb::handle weight, nb::handle bias) {
    const bool is_direct = is_unwatched(keys, {weight, x, bias}) && is_usual_linear(x, weight, bias);
    return is_direct ? whole(x, weight, bias) : decomposed_linear(x, weight, bias);
  };
  return nb::cpp_function(linear, nb::arg("keys"), nb::arg("input"), nb::arg("weight"),
                          nb::arg("bias").none() = nb::none());
}

nb::object decomposed_dropout(nb::handle x, nb::handle probability, bool train) {
  const double p = nb::cast<double>(nb::float_(probability));
  SAMEBITS_CHECK(p >= 0 && p <= 1, "dropout probability has to be between 0 and 1, but got {}", p);
  return train && p > 0 ? nb::object(pytorch("native_dropout")(x, p, true)[0]) : nb::borrow(x);
}

}  // namespace

void bind_bridge_decompositions(nb::module_& module) {
  module.def("_decomposed_matmul", decomposed_matmul, nb::arg("input"), nb::arg("other"));
  module.def("_decomposed_linear", decomposed_linear, nb::arg("input"), nb::arg("weight"),
             nb::arg("bias").none() = nb::none());
  module.def("_linear_kernel", linear_kernel, nb::sig("def _linear_kernel(whole: object, /) -> typing.Any"));
  module.def("_decomposed_dropout", decomposed_dropout, nb::arg("input"), nb::arg("p"), nb::arg("train"));
}

}  // namespace samebits::python
