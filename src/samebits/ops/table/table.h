#pragma once

// The op table. Each op has one entry, at the end of its family's file, and all else that knows ops by name reads that:
// autograd, traces, the Python functions with their stubs and docstrings, the PyTorch bridge and the reference pages.
// docs/internals/architecture.md shows how to add one. This is not part of the public interface.

#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "samebits/ops/table/function.h"
#include "samebits/tensor/op_traits.h"

namespace samebits::table {

// A set of the forms in which users call an op.
using Forms = unsigned;
inline constexpr Forms kFunction = 1;         // samebits.NAME
inline constexpr Forms kFunctional = 2;       // samebits.nn.functional.NAME
inline constexpr Forms kSpecial = 4;          // samebits.special.NAME
inline constexpr Forms kLinalg = 8;           // samebits.linalg.NAME
inline constexpr Forms kMethod = 16;          // the first parameter is `self`
inline constexpr Forms kInPlace = 32;         // the method NAME_, which writes the result to `self`
inline constexpr Forms kFactory = 64;         // also takes `device`, its function's last parameter, and `requires_grad`
inline constexpr Forms kInplaceOption = 128;  // also takes `inplace=False`
inline constexpr Forms kFft = 256;            // samebits.fft.NAME
inline constexpr Forms kAnyFunction = kFunction | kFunctional | kSpecial | kLinalg | kFft;
inline constexpr Forms kFunctionAndMethod = kFunction | kMethod;
inline constexpr Forms kEveryForm = kFunction | kMethod | kInPlace;
inline constexpr Forms kActivation = kFunctional | kInplaceOption;

// One way to call an op. `declaration` is "name|alias(parameters)" as in Python; an annotation replaces the type's own
// in the stub. A call takes the first signature of its name that fits.
struct Signature {
  Forms forms;
  std::string declaration;
  Function function;
};

// How the bridge lays out an overload's new results in memory, which must be as PyTorch does.
enum class ResultLayout : std::uint8_t {
  Contiguous,
  AsComputed,         // in the order that the function gives them
  Pointwise,          // after the operands, the first of which decides
  PointwiseFromLast,  // after the operands, the last of which decides
  LikeFirstImages,    // channels last if the first argument is, and otherwise contiguous
  LikeSecondImages,   // the same for a backward overload
};

// When PyTorch's own kernel gives the same bits everywhere, so that the bridge may leave the call to it.
enum class Exact : std::uint8_t {
  Never,
  OnIntegers,      // if no floating-point tensor, number or dtype takes part
  OnIntegerInput,  // if its first argument is no floating-point tensor
  Always,          // the overload is mapped only so that a compiled graph can fuse across it
};

struct AtenTraits {
  ResultLayout layout = ResultLayout::Contiguous;
  Exact exact = Exact::Never;
  // The function gets float16 and bfloat16 as they are. Otherwise it gets float32, and its results are rounded once.
  bool sees_halves = false;
  // For the layouts that follow images: the rank of a batch of them, or 0 if it may be 4 or 5.
  std::size_t image_rank = 0;
};
inline constexpr AtenTraits kPlain{};
inline constexpr AtenTraits kPlainForFloats{.exact = Exact::OnIntegers};
inline constexpr AtenTraits kArranged{ResultLayout::AsComputed};
inline constexpr AtenTraits kPointwise{ResultLayout::Pointwise};
inline constexpr AtenTraits kPointwiseForFloats{ResultLayout::Pointwise, Exact::OnIntegers};
inline constexpr AtenTraits kExact{.exact = Exact::Always};
inline constexpr AtenTraits kExactMove{ResultLayout::AsComputed, Exact::Always, true};
constexpr AtenTraits like_images(std::size_t rank = 0) {
  return {.layout = ResultLayout::LikeFirstImages, .image_rank = rank};
}
constexpr AtenTraits like_saved_images(std::size_t rank = 0) {
  return {.layout = ResultLayout::LikeSecondImages, .image_rank = rank};
}

// Overloads of PyTorch's, separated by spaces and without "aten::". The function takes their arguments by position, and
// may leave out the last ones. Their in-place and `out=` forms follow.
struct AtenMapping {
  std::string names;
  AtenTraits traits;
  Function function;
  // The overloads take a gradient and then the function's arguments, and give the gradient of the first of those.
  bool is_backward = false;
};

// The dtypes that an elementwise formula is given.
enum class Takes : std::uint8_t {
  Floats,    // anything else is an error
  AsFloats,  // its tensors are promoted to one floating-point dtype
  Numbers,   // as they are
};

class Op {
 public:
  Op& define(Forms forms, std::string declaration, Function function);
  // Gives the first signature more forms.
  Op& also(Forms forms);
  // A sentence for users. The formulas are Markdown, in the notation of the reference pages.
  Op& doc(std::string_view summary, std::string_view value = {}, std::string_view gradient = {});

  // Without one, an op is either made of others, or calls run_formula and has that formula's derivative.
  Op& derivative(autograd::Rule rule);
  // For an elementwise entry, a function for each tensor. It takes the result's gradient, and then the op's arguments.
  Op& gradient(Function first, Function second = {});

  // Without a function, the overloads get the first signature's.
  Op& aten(std::string names, AtenTraits traits, Function function = {});
  Op& aten_backward(std::string names, AtenTraits traits, Function forward = {});

  // See OpTraits.
  Op& traced(std::string_view input_names = "input other", std::string_view kind = {});
  Op& moves_only();

  std::string name;
  std::string_view family;
  OpTraits traits;
  std::vector<Signature> signatures;
  std::vector<AtenMapping> aten_mappings;
  struct {
    std::string_view summary, value, gradient;
  } documentation;
  // Set only by Table::elementwise.
  struct {
    Function formula;
    Takes takes = Takes::Numbers;
    std::vector<Function> gradients;
    std::vector<std::string> parameter_names;
  } elementwise;
};

class Table {
 public:
  // The entry that run_op and run_formula know by this name.
  Op& add(std::string_view name);
  // An entry with the first name of its first signature, unless the declaration starts with another, as "ENTRY=".
  Op& add(Forms forms, std::string declaration, Function function);
  // An op that is nothing but its entry. `formula` takes tensors, which broadcast, and numbers. It may compute on the
  // numbers. The op's C++ function is generated.
  Op& elementwise(Forms forms, std::string declaration, Takes takes, Function formula);

  // For entries that exist, whose names are separated by spaces.
  void accept_complex(OnComplex how, std::string_view names);

  // Names the reference page of the entries that follow.
  void begin_family(std::string_view family) { family_ = family; }

  const std::deque<Op>& ops() const { return ops_; }
  // Null if there is none.
  const Op* find(std::string_view name) const;

 private:
  std::deque<Op> ops_;
  std::unordered_map<std::string_view, Op*> by_name_;
  std::string_view family_;
};

const Table& op_table();

// The function of a signature, for the generated C++ functions.
const Function& function_of(std::string_view op, std::size_t signature);

// What entries are written in.
using T = const Tensor&;
using C = const autograd::Context&;
using OptionalDType = std::optional<DType>;
using OptionalDevice = std::optional<Device>;
using autograd::joint_rule;
using autograd::kAllInputs;
using autograd::kFirst;
using autograd::kNothing;
using autograd::kResult;
using autograd::kSecond;
using autograd::kThird;
using autograd::Partial;
using autograd::Rule;

// Rules from a function of the gradient and the input, or of the gradient and the result.
template <class Derivative>
Rule from_input(Derivative /*stateless*/) {
  return {{{kFirst, [](C c) { return Derivative{}(c.grad(), c.input(0)); }}}};
}
template <class Derivative>
Rule from_result(Derivative /*stateless*/) {
  return {{{kResult, [](C c) { return Derivative{}(c.grad(), c.result()); }}}};
}
// The gradient is the result's.
inline constexpr Partial kPassedOn{kNothing, [](C c) { return c.grad(); }};
Tensor zero_gradient(C c);
inline constexpr Partial kFlat{kNothing, zero_gradient};

// Differentiates a composite op as `kFormula`, which is its decomposition written in ops.
template <Tensor (*kFormula)(Inputs, C)>
Rule by_decomposition() {
  return joint_rule(kAllInputs, [](C c, std::span<Tensor> gradients) {
    differentiate_formula([&](Inputs in) { return kFormula(in, c); }, c, gradients);
  });
}

// Every file's entries, as X(function, family). They run once, so they are compiled for size.
#define SAMEBITS_OP_FILES(X)                  \
  X(declare_creation, "creation")             \
  X(declare_random, "random")                 \
  X(declare_distributions, "random")          \
  X(declare_rejection_samplers, "random")     \
  X(declare_arithmetic, "elementwise")        \
  X(declare_rounding, "elementwise")          \
  X(declare_functions, "elementwise")         \
  X(declare_derived_functions, "elementwise") \
  X(declare_logic, "elementwise")             \
  X(declare_in_place, "elementwise")          \
  X(declare_activations, "activations")       \
  X(declare_special, "special")               \
  X(declare_higher_functions, "special")      \
  X(declare_reductions, "reductions")         \
  X(declare_precise_sums, "reductions")       \
  X(declare_scans, "reductions")              \
  X(declare_ordering, "reductions")           \
  X(declare_views, "shapes")                  \
  X(declare_arrangements, "shapes")           \
  X(declare_placement, "indexing")            \
  X(declare_indexing, "indexing")             \
  X(declare_scatter_reductions, "indexing")   \
  X(declare_segments, "indexing")             \
  X(declare_histograms, "indexing")           \
  X(declare_sparse_products, "indexing")      \
  X(declare_products, "linalg")               \
  X(declare_decompositions, "linalg")         \
  X(declare_distances, "linalg")              \
  X(declare_softmax, "nn")                    \
  X(declare_normalization, "nn")              \
  X(declare_convolution, "nn")                \
  X(declare_more_convolutions, "nn")          \
  X(declare_pooling, "nn")                    \
  X(declare_gathered_pooling, "nn")           \
  X(declare_resampling, "nn")                 \
  X(declare_grid_sample, "nn")                \
  X(declare_embedding_bag, "nn")              \
  X(declare_regions, "nn")                    \
  X(declare_deform_conv, "nn")                \
  X(declare_attention, "nn")                  \
  X(declare_attention_gradients, "nn")        \
  X(declare_losses, "losses")                 \
  X(declare_margin_losses, "losses")          \
  X(declare_ctc_loss, "losses")               \
  X(declare_complex, "complex")               \
  X(declare_transforms, "fft")                \
  X(declare_fft, "fft")                       \
  X(declare_short_time, "fft")                \
  X(declare_complex_support, "complex")

#define SAMEBITS_DECLARE(function, family) [[gnu::cold]] void function(Table& ops);
SAMEBITS_OP_FILES(SAMEBITS_DECLARE)
#undef SAMEBITS_DECLARE

}  // namespace samebits::table
