#pragma once

// PyTorch's overloads that samebits computes. Most map straight onto an entry of the op table. The adapters in this
// folder add those that need PyTorch's calling convention: output masks, saved statistics, memory formats, draws.

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "samebits/aten/argument.h"
#include "samebits/ops/table/table.h"
#include "samebits/runtime/pending.h"
#include "samebits/tensor/tracing.h"

namespace samebits::aten {

using DtypeCheck = void (*)(std::string_view op, std::span<const table::Value> arguments);

struct Overload {
  table::AtenTraits traits;
  table::Function function;
  bool is_backward = false;  // see AtenMapping
  // Says whether PyTorch's own kernel is exact for a call, in place of the traits.
  bool (*is_exact)(Arguments arguments, Caller& caller) = nullptr;
  // Arguments that it changes although the schema may not say so. Their new values follow the results.
  std::vector<std::size_t> writes = {};
  bool is_eager_only = false;  // a compiled graph calls the eager kernel
  // May do an eager call in a quicker way, and says whether it did. Not for an overload that returns a list.
  bool (*shortcut)(Arguments arguments, Caller& caller) = nullptr;
  bool takes_complex = false;
  // Raises for a mixture of dtypes that PyTorch refuses. The function cannot, since it gets halves as float32.
  DtypeCheck check_dtypes = nullptr;
  bool keeps_first_dtype = false;  // its result has the first tensor's dtype, where samebits' op promotes
  std::string_view name = {};      // without its namespace

  // How many of the schema's arguments it takes, and as what.
  std::size_t argument_count() const { return function.parameters.size() + (is_backward ? 1 : 0); }
  table::Type argument_type(std::size_t i) const {
    return is_backward && i == 0 ? table::Type::Tensor : function.parameters[i - (is_backward ? 1 : 0)].type;
  }
};

class Overloads {
 public:
  // As Op::aten. A function gives the new values of the lists that it writes one after another, and an undefined
  // tensor for what is None or stays as it is.
  void add(std::string_view names, const Overload& overload);
  void add(std::string_view names, table::AtenTraits traits, table::Function function) {
    add(names, {traits, function});
  }

  // For adapters that exist. An entry's overloads take complex tensors if the entry does.
  void accept_complex(std::string_view names);
  // For overloads that exist.
  void check_dtypes(std::string_view names, DtypeCheck check);
  void keep_first_dtype(std::string_view names);

  // By names such as "aten::add.Tensor".
  const std::map<std::string, Overload, std::less<>>& by_name() const { return by_name_; }

 private:
  std::map<std::string, Overload, std::less<>> by_name_;
};

const Overloads& overloads();

bool is_pointwise(const Overload& overload);

// While it lives, this thread's ops are in the default modes, and only what they read is evaluated. The rest of their
// work is one graph, whatever its size.
class LazyScope : ScopeGuard {
  ThreadLocalStateGuard default_modes_{ThreadLocalState{}};
  runtime::EvaluationPause no_evaluation_;
  runtime::SizeLimitPause no_size_limit_;
  tracing::Pause untraced_;  // a trace has PyTorch's op, and must not keep values in borrowed memory
};

// For any argument but a tensor. Throws NotCovered for a dtype that samebits lacks.
table::Value as_value(const Argument& argument);

// The lazy results of an overload, with PyTorch's rules for dtypes. Eager kernels and compiled graphs both come here.
std::vector<Tensor> apply(const Overload& overload, std::vector<table::Value> arguments, Caller& caller);

// The caller of the overload that this thread is applying.
Caller& caller();

[[gnu::cold]] void add_attention_adapters(Overloads& all);
[[gnu::cold]] void add_conversion_adapters(Overloads& all);
[[gnu::cold]] void add_dtype_adapters(Overloads& all);
[[gnu::cold]] void add_indexing_adapters(Overloads& all);
[[gnu::cold]] void add_irregular_adapters(Overloads& all);
[[gnu::cold]] void add_loss_adapters(Overloads& all);
[[gnu::cold]] void add_norm_adapters(Overloads& all);
[[gnu::cold]] void add_optimizer_adapters(Overloads& all);
[[gnu::cold]] void add_pointwise_adapters(Overloads& all);
[[gnu::cold]] void add_random_adapters(Overloads& all);
[[gnu::cold]] void add_recurrent_adapters(Overloads& all);
[[gnu::cold]] void add_window_adapters(Overloads& all);

// What adapters are written in.
using table::Destination;
using table::Ignored;
using table::kArranged;
using table::kPlain;
using table::kPointwise;
using table::NotCovered;
using table::OptionalDType;
using table::T;
using Optional = const table::OptionalTensor&;
using Tensors = std::vector<Tensor>;
inline constexpr table::AtenTraits kMoving{.layout = table::ResultLayout::AsComputed, .sees_halves = true};
inline constexpr table::AtenTraits kStored{.sees_halves = true};

}  // namespace samebits::aten
