#include "samebits/autograd/backward.h"

#include <pthread.h>

#include <list>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "samebits/autograd/pass.h"
#include "samebits/core/check.h"
#include "samebits/core/page_heap.h"
#include "samebits/core/thread_state.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/runtime/host.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/write.h"

namespace samebits::autograd {
namespace {

std::vector<Edge> edges_of(std::string_view op, std::string_view what, const std::vector<Tensor>& tensors) {
  std::vector<Edge> edges;
  edges.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    SAMEBITS_CHECK(tensor.requires_grad(), "{}: {} {} does not require grad and has no grad_fn", op, what,
                   edges.size());
    edges.push_back(gradient_edge(tensor));
  }
  return edges;
}

std::vector<Tensor> seeds_of(std::string_view op, const std::vector<Tensor>& roots, const std::vector<Tensor>& given) {
  SAMEBITS_CHECK(given.empty() || given.size() == roots.size(), "{}: expected {} gradients, one for each root, got {}",
                 op, roots.size(), given.size());
  std::vector<Tensor> seeds;
  seeds.reserve(roots.size());
  for (const Tensor& root : roots) {
    const Tensor seed = given.empty() ? Tensor() : given[seeds.size()];
    if (seed.defined()) {
      SAMEBITS_CHECK(seed.shape() == root.shape(), "{}: expected a gradient of the root's shape {}, got {}", op,
                     to_string(root.shape()), to_string(seed.shape()));
      SAMEBITS_CHECK(seed.dim() == 0 || seed.device() == root.device(),
                     "{}: expected a gradient on {} like the root, got one on {}", op, to_string(root.device()),
                     to_string(seed.device()));
    } else {
      SAMEBITS_CHECK(root.numel() == 1, "{}: only a scalar root has an implicit gradient; pass one for shape {}", op,
                     to_string(root.shape()));
      SAMEBITS_CHECK(!root.is_complex(), "{}: only a real root has an implicit gradient, got {}", op,
                     to_string(root.dtype()));
    }
    seeds.push_back(seed.defined() ? to(clone(seed), root.device(), root.dtype())
                                   : ones(root.shape(), root.dtype(), root.device()));
  }
  return seeds;
}

// The pass that a user asked for, with the callbacks queued during it.
class UserPass : ScopeGuard {
 public:
  explicit UserPass(BackwardOptions options)
      : options_(options), mode_(options.create_graph), outer_(std::exchange(innermost, this)) {}
  ~UserPass() { innermost = outer_; }

  Pass run(std::string_view op, const std::vector<Tensor>& roots, const std::vector<Tensor>& gradients,
           const std::vector<Tensor>& inputs) const {
    Pass pass(edges_of(op, "root", roots), edges_of(op, "input", inputs));
    pass.run(seeds_of(op, roots, gradients), options_.retain_graph.value_or(options_.create_graph));
    return pass;
  }

  // A callback may queue more.
  void run_callbacks() {
    for (; !callbacks_.empty(); callbacks_.pop_front()) callbacks_.front()();
  }

  static void queue(std::function<void()> callback) {
    SAMEBITS_CHECK(innermost != nullptr, "queue_callback: expected to be called during a backward pass");
    innermost->callbacks_.push_back(std::move(callback));
  }

 private:
  static inline constinit thread_local UserPass* innermost = nullptr;

  BackwardOptions options_;
  GradModeGuard mode_;
  tracing::PhaseScope phase_{tracing::PhaseScope::kBackward};
  UserPass* outer_;
  std::list<std::function<void()>> callbacks_;
};

// A gradient as a contiguous tensor of its own, with its history and tangent if it has any.
Tensor handed_out(const Tensor& gradient) {
  return is_recorded({&gradient, 1}) ? contiguous(clone(gradient)) : internal::packed(gradient);
}

// Everything that can fail comes before the first change.
void add_to_grads(const std::vector<std::pair<Tensor, Tensor>>& gradients) {
  Transaction additions;
  std::vector<std::pair<Tensor, Tensor>> replacements;
  for (const auto& [tensor, gradient] : gradients) {
    if (!gradient.defined() || !tensor.requires_grad()) continue;
    SAMEBITS_CHECK(gradient.shape() == tensor.shape() && gradient.dtype() == tensor.dtype(),
                   "backward: a tensor was {}{} in the forward pass, but is now {}{}", to_string(gradient.dtype()),
                   to_string(gradient.shape()), to_string(tensor.dtype()), to_string(tensor.shape()));
    SAMEBITS_CHECK(gradient.device() == tensor.device(),
                   "backward: a tensor was on {} in the forward pass, but is now on {}", to_string(gradient.device()),
                   to_string(tensor.device()));
    OwnTensorsGuard::check_change(tensor, "gave a gradient to");
    const Tensor earlier = tensor.grad();
    const Tensor total = earlier.defined() ? earlier + gradient : gradient;
    if (earlier.defined() && !is_recorded({&total, 1}) && !earlier.requires_grad()) {
      additions.write("backward", earlier, total);
    } else {
      replacements.emplace_back(tensor, handed_out(total));
    }
  }
  additions.commit();
  for (const auto& [tensor, gradient] : replacements) tensor.set_grad(gradient);
}

// Never destroyed, and never held across a fork.
std::mutex& accumulation_mutex() {
  static std::mutex* const mutex = [] {
    const auto unlock = [] { accumulation_mutex().unlock(); };
    PageHeap::instance();  // its handler must be the later to lock: accumulating frees buffers
    pthread_atfork([] { accumulation_mutex().lock(); }, unlock, unlock);
    return new std::mutex;
  }();
  return *mutex;
}

// Under the lock no plan runs and no callback is called: either could wait for a thread that wants the lock.
void accumulate(const std::vector<std::pair<Tensor, Tensor>>& gradients) {
  {
    const runtime::EvaluationPause pause;
    const tracing::PhaseScope phase(tracing::PhaseScope::kAccumulation);
    const ExcludeLayersGuard unobserved(DispatchSet(DispatchLayer::Trace) | DispatchLayer::Profiler);
    std::unique_lock lock(accumulation_mutex(), std::try_to_lock);
    if (!lock) runtime::host().run_blocking([&] { lock.lock(); });
    add_to_grads(gradients);
  }
  runtime::after_op();
}

}  // namespace

void queue_callback(std::function<void()> callback) { UserPass::queue(std::move(callback)); }

void backward(const std::vector<Tensor>& roots, const std::vector<Tensor>& gradients, BackwardOptions options,
              const std::vector<Tensor>& inputs) {
  UserPass user_pass(options);
  std::vector<std::pair<Tensor, Tensor>> found;
  {
    const Pass pass = user_pass.run("backward", roots, gradients, inputs);
    if (inputs.empty()) found = pass.collected();
    std::unordered_set<const TensorImpl*> seen;
    for (const Tensor& input : inputs) {
      if (seen.insert(&input.impl()).second) found.emplace_back(input, pass.gradient_of(gradient_edge(input)));
    }
  }
  accumulate(std::exchange(found, {}));
  user_pass.run_callbacks();
  runtime::after_backward();
}

std::vector<Tensor> grad(const std::vector<Tensor>& roots, const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& gradients, BackwardOptions options, bool allow_unused) {
  SAMEBITS_CHECK_AS(ValueError, !inputs.empty(), "grad: expected at least one input");
  UserPass user_pass(options);
  const Pass pass = user_pass.run("grad", roots, gradients, inputs);
  std::vector<Tensor> results;
  results.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    const Tensor gradient = pass.gradient_of(gradient_edge(input));
    SAMEBITS_CHECK(gradient.defined() || allow_unused,
                   "grad: input {} was not used in the graph; pass allow_unused=True if that is intended",
                   results.size());
    results.push_back(gradient.defined() ? handed_out(gradient) : gradient);
  }
  user_pass.run_callbacks();
  return results;
}

}  // namespace samebits::autograd
