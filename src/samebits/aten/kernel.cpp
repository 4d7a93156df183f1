#include "samebits/aten/kernel.h"

#include <algorithm>
#include <limits>

#include "samebits/aten/borrowing.h"
#include "samebits/aten/call_cache.h"
#include "samebits/aten/layouts.h"
#include "samebits/core/check.h"
#include "samebits/core/recycling.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/runtime/pending.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits::aten {
namespace {

using table::Exact;

bool is_integral(const Argument& argument) {
  if (const auto* tensor = std::get_if<TensorRef>(&argument)) return tensor->type.is_integral();
  if (const auto* type = std::get_if<ScalarType>(&argument)) return type->is_integral();
  const auto* number = std::get_if<Scalar>(&argument);
  return number == nullptr || !is_inexact(number->dtype());
}

// Elementwise work on these gives what PyTorch's kernel would, and saves the way back to it.
bool is_plain_int64(const Argument& argument) {
  if (const auto* tensor = std::get_if<TensorRef>(&argument)) return tensor->type.native() == DType::Int64;
  return !std::holds_alternative<HugeInteger>(argument);
}

// PyTorch's `can_cast` allows a conversion to the same rank or a higher one.
int cast_rank(ScalarType type) {
  return type.code == ScalarType::kBool ? 0 : (type.is_integral() ? 1 : (type.code == ScalarType::kComplex ? 3 : 2));
}

Destination describe_destination(const TensorRef& tensor) {
  const ScalarType type = tensor.type;
  const int value_bits = type.code == ScalarType::kBool ? 1 : type.bits - (type.code == ScalarType::kUInt ? 0 : 1);
  const auto highest =
      static_cast<std::int64_t>(std::numeric_limits<std::uint64_t>::max() >> (64 - std::clamp(value_bits, 1, 63)));
  return {tensor.shape, type.computed_as(), type.code == ScalarType::kInt ? -highest - 1 : 0, highest};
}

// Notes whether the overload asked for anything that a key lacks.
class WatchedCaller final : public Caller {
 public:
  explicit WatchedCaller(Caller& caller) : caller_(caller) {}

  std::byte* allocate(std::size_t position, const Shape& shape, const Shape& strides, ScalarType type,
                      Device device) override {
    return caller_.allocate(position, shape, strides, type, device);
  }
  Generator draw() override {
    was_asked = true;
    return caller_.draw();
  }
  DType default_dtype() override {
    was_asked = true;
    return caller_.default_dtype();
  }
  bool is_sequential() override { return caller_.is_sequential(); }

  bool was_asked = false;

 private:
  Caller& caller_;
};

struct CallTensors {
  InlineVector<CallTensor, 8> all;
  InlineVector<std::size_t, 16> first_of;  // for each argument, and one past the last

  CallTensors(Arguments arguments, const Form& form, const Overload& overload) {
    const auto among = [](const std::vector<std::size_t>& list, std::size_t i) {
      return std::find(list.begin(), list.end(), i) != list.end();
    };
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      first_of.push_back(all.size());
      const bool is_written = among(form.written, i) || among(overload.writes, i);
      if (const auto* tensor = std::get_if<TensorRef>(&arguments[i])) {
        std::size_t same = 0;
        while (same < all.size() && !all[same].ref->is_same(*tensor)) ++same;
        all.push_back({tensor, same, is_written});
      } else if (const auto* list = std::get_if<std::vector<TensorRef>>(&arguments[i])) {
        // A list may be long, so its repeats are not looked for. They count as overlapping tensors.
        for (const TensorRef& item : *list) all.push_back({&item, all.size(), is_written});
      }
    }
    first_of.push_back(all.size());
  }

  std::span<const CallTensor> span() const { return {all.data(), all.size()}; }
};

}  // namespace

// A call that is not in the cache.
class Kernel::Call {
 public:
  Call(const Kernel& kernel, Arguments arguments, const CallTensors& tensors, Caller& caller)
      : overload_(kernel.overload_),
        form_(kernel.form_),
        arguments_(arguments),
        tensors_(tensors),
        caller_(caller),
        memory_(tensors.all.size()),
        borrowed_(tensors.all.size()) {}

  std::size_t run(const std::optional<CallKey>& key) {
    const internal::IndexCheckLog checks;
    std::vector<table::Value> values;
    values.reserve(overload_.argument_count());
    for (std::size_t i = 0; i < std::min(overload_.argument_count(), form_.input_count); ++i) values.push_back(load(i));
    const Tensors results = apply(overload_, std::move(values), caller_);
    assign_places(results);

    Redelivery again;
    const bool is_repeatable = key && is_plain_ && !caller_.was_asked && checks.has_every_read();
    deliver(values_, destinations_, is_repeatable ? &again : nullptr);
    for (const auto& [value, destination] : narrowed_) store_narrowed(value, destination);
    if (is_repeatable) {
      if (auto call = CachedCall::from(std::move(again), memory_, std::move(new_results_), results.size(), checks)) {
        remember_call(*key, std::move(call));
      }
    }
    return results.size();
  }

 private:
  const Tensor& borrowed(std::size_t position) {
    position = tensors_.all[position].first_same;
    const TensorRef& tensor = *tensors_.all[position].ref;
    if (tensor.is_defined && !borrowed_[position].defined()) {
      memory_[position] = make_recycled<Buffer>(tensor.data, tensor.span_bytes());
      borrowed_[position] = borrow(tensor, memory_[position]);
    }
    return borrowed_[position];
  }

  table::Type type_of(std::size_t i) const {
    return i < overload_.argument_count() && i < form_.input_count ? overload_.argument_type(i) : table::Type::Ignored;
  }

  table::Value load(std::size_t i) {
    const Argument& argument = arguments_[i];
    const table::Type type = type_of(i);
    if (type == table::Type::Ignored) return {};
    if (const auto* tensor = std::get_if<TensorRef>(&argument)) {
      if (type == table::Type::Destination) return describe_destination(*tensor);
      return tensor->is_conjugated ? internal::conjugate(borrowed(tensors_.first_of[i]))
                                   : borrowed(tensors_.first_of[i]);
    }
    if (type == table::Type::Tensors) {
      Tensors list;
      list.reserve(tensors_.first_of[i + 1] - tensors_.first_of[i]);
      for (std::size_t at = tensors_.first_of[i]; at < tensors_.first_of[i + 1]; ++at) list.push_back(borrowed(at));
      return list;
    }
    return as_value(argument);
  }

  void assign_places(const Tensors& results) {
    std::size_t next = 0;
    const std::size_t new_count =
        !form_.written.empty() ? 0 : (overload_.writes.empty() ? results.size() : form_.return_count);
    for (; next < new_count; ++next) {
      if (results[next].defined()) send_to_new(results[next], next, new_type(results[next], next));
    }
    for (const std::vector<std::size_t>* arguments : {&form_.written, &overload_.writes}) {
      for (const std::size_t i : *arguments) {
        const bool is_list = std::holds_alternative<std::vector<TensorRef>>(arguments_[i]) ||
                             std::holds_alternative<Shape>(arguments_[i]);
        const std::size_t count = is_list ? tensors_.first_of[i + 1] - tensors_.first_of[i] : 1;
        for (std::size_t item = 0; item < count && next < results.size(); ++item, ++next) {
          if (!results[next].defined()) continue;
          if (!is_list) check_conversion(results[next].dtype(), i);
          send_to_argument(results[next], next, tensors_.first_of[i] + item, i >= form_.first_out);
        }
      }
    }
  }

  // Values that came as narrow integers go back as such.
  ScalarType new_type(const Tensor& result, std::size_t position) const {
    const auto* input = std::get_if<TensorRef>(arguments_.data());
    const bool narrows =
        position == 0 && result.dtype() == DType::Int64 && input != nullptr && input->type.is_narrow_integer();
    return narrows ? input->type : ScalarType::of(result.dtype());
  }

  void check_conversion(DType dtype, std::size_t argument) const {
    const ScalarType from = ScalarType::of(dtype);
    const ScalarType to = std::get<TensorRef>(arguments_[argument]).type;
    if (from == to || type_of(argument) == table::Type::Destination) return;
    SAMEBITS_CHECK(cast_rank(from) <= cast_rank(to), "result type {} can't be cast to the desired output type {}",
                   from.name(), to.name());
    // PyTorch's reductions would accumulate in the output's dtype.
    if (!is_pointwise(overload_) && real_type(to.native().value_or(dtype)) == DType::Float64 && is_inexact(dtype)) {
      throw NotCovered(fmt::format("with a result of {} and an output of {}", from.name(), to.name()));
    }
  }

  void send_to_argument(const Tensor& result, std::size_t position, std::size_t tensor, bool may_resize) {
    const TensorRef& target = *tensors_.all[tensor].ref;
    if (may_resize && target.shape != result.shape()) {
      is_plain_ = false;
      send_to_new(result, position, target.type);
    } else {
      send(result, target, target.type.is_narrow_integer() ? Tensor() : borrowed(tensor));
    }
  }

  void send_to_new(const Tensor& result, std::size_t position, ScalarType type) {
    const DType dtype = type.computed_as();
    InlineVector<const Layout*, 16> operands;
    std::vector<Layout> layouts;
    layouts.reserve(form_.input_count);
    for (const Argument& argument : arguments_.first(form_.input_count)) {
      const auto* tensor = std::get_if<TensorRef>(&argument);
      operands.push_back(tensor == nullptr ? nullptr : &layouts.emplace_back(Layout{tensor->shape, tensor->strides}));
    }
    TensorRef target{nullptr, type, result.device(), result.shape(),
                     result_strides(overload_.traits, result, {operands.data(), operands.size()})};
    target.data = caller_.allocate(position, target.shape, target.strides, type, target.device);
    new_results_.push_back({position, target.shape, target.strides, dtype});
    memory_.push_back(make_recycled<Buffer>(target.data, target.span_bytes()));
    send(result, target, type.is_narrow_integer() ? Tensor() : borrow(target, memory_.back()));
  }

  void send(const Tensor& result, const TensorRef& target, const Tensor& destination) {
    if (destination.defined()) {
      values_.push_back(target.is_conjugated ? internal::conjugate(result) : result);
      destinations_.push_back(destination);
    } else {
      is_plain_ = false;
      narrowed_.emplace_back(result, target);
    }
  }

  const Overload& overload_;
  const Form& form_;
  Arguments arguments_;
  const CallTensors& tensors_;
  WatchedCaller caller_;
  std::vector<BufferPtr> memory_;  // see CachedCall
  Tensors borrowed_;
  Tensors values_;
  Tensors destinations_;
  std::vector<NewResult> new_results_;
  std::vector<std::pair<Tensor, TensorRef>> narrowed_;
  bool is_plain_ = true;  // the delivery is all that happens
};

bool Kernel::is_exact(Arguments arguments, Caller& caller) const {
  if (overload_.is_exact != nullptr) return overload_.is_exact(arguments, caller);
  if (overload_.traits.exact == Exact::OnIntegerInput) return is_integral(arguments[0]);
  if (overload_.traits.exact != Exact::OnIntegers || !std::all_of(arguments.begin(), arguments.end(), is_integral))
    return false;
  return !is_pointwise(overload_) || !std::all_of(arguments.begin(), arguments.end(), is_plain_int64);
}

std::size_t Kernel::run(Arguments arguments, Caller& caller) const {
  if (overload_.shortcut != nullptr && overload_.shortcut(arguments, caller)) return 0;
  const CallTensors tensors(arguments, form_, overload_);
  const std::optional<CallKey> key = key_of(this, arguments, tensors.span());
  const std::shared_ptr<const CachedCall> cached = key ? find_call(*key) : nullptr;
  if (cached != nullptr && cached->accepts(tensors.span())) return cached->run(tensors.span(), caller);
  const LazyScope lazy;
  return Call(*this, arguments, tensors, caller).run(key);
}

}  // namespace samebits::aten
