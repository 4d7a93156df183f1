#include "samebits/runtime/evaluate.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <optional>
#include <utility>

#include "samebits/backend/device.h"
#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/graph/lower_dtypes.h"
#include "samebits/runtime/host.h"
#include "samebits/runtime/op_callback.h"
#include "samebits/runtime/settings.h"
#include "samebits/runtime/shared_state.h"
#include "samebits/runtime/transfer.h"

namespace samebits::runtime {
namespace {

using Clock = std::chrono::steady_clock;
using graph::NodePtr;

constexpr std::chrono::milliseconds kInterruptPeriod{50};

// A graph of at most this many elements takes too little time to let other threads of the host run, or to interrupt.
constexpr std::int64_t kBriefElements = std::int64_t{1} << 16;

using TakeCapture = FunctionRef<void(graph::Capture&)>;

// Needs the lock.
bool may_start_plan(const SharedState& state) {
  return state.forking_thread == std::thread::id{} || state.forking_thread == std::this_thread::get_id();
}

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// Asks the host whether to stop, but not too often.
class InterruptPoll {
 public:
  explicit InterruptPoll(Clock::time_point start) : last_(start) {}

  bool operator()() {
    const Clock::time_point now = Clock::now();
    if (now - last_ < kInterruptPeriod) return false;
    last_ = now;
    return host().interrupt_pending();
  }

 private:
  Clock::time_point last_;
};

// Keeps a fork waiting, as an evaluation does.
class RunningPlan {
 public:
  RunningPlan() {
    std::unique_lock lock(state_.mutex);
    state_.changed.wait(lock, [&] { return may_start_plan(state_); });
    ++state_.running_plans;
  }
  ~RunningPlan() {
    const std::lock_guard lock(state_.mutex);
    --state_.running_plans;
    state_.changed.notify_all();
  }
  RunningPlan(const RunningPlan&) = delete;
  RunningPlan& operator=(const RunningPlan&) = delete;

 private:
  SharedState& state_ = shared_state();
};

// An evaluation's lists. Their memory passes to the thread's next one, unless the graph was unusually large.
struct Lists {
  static constexpr std::size_t kMostNodesKept = std::size_t{1} << 15;
  graph::Capture capture;
  std::vector<backend::Argument> arguments;
};
thread_local std::unique_ptr<Lists> spare_lists;

// One attempt to evaluate some roots. From its claim to its end their pending nodes are this thread's to run.
class Evaluation {
 public:
  Evaluation(Device device, TakeCapture take_capture, std::span<const BufferPtr> places)
      : use_cache_(get_mode() != Mode::Reference),
        on_gpu_(device.is_cuda() && use_cache_),
        backend_(on_gpu_ ? backend::gpu(device.index()).backend() : current_backend()),
        take_capture_(take_capture),
        places_(places) {}

  // Claims the nodes unless that means waiting. True if it did, and found a cached plan that is soon done.
  bool try_claim_brief() {
    const std::lock_guard lock(state_.mutex);
    if (try_capture()) claim();
    return is_brief_;
  }

  void await_claim() {
    if (is_claimed_) return;
    std::unique_lock lock(state_.mutex);
    while (!try_capture()) state_.changed.wait(lock);
    claim();
  }

  void end() noexcept {
    if (is_claimed_) publish();
    results_.reset();
    arguments_.clear();
    capture_.clear();
    if (capture_.nodes.capacity() <= Lists::kMostNodesKept) spare_ = std::move(lists_);
  }

  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;

  // The number of nodes run, or nothing if interrupted. If callbacks watch, `kernels` gets what they are to hear.
  std::optional<std::size_t> run(std::vector<OpEvent>& kernels) {
    if (capture_.outputs.empty()) return 0;
    const FloatEnvironmentGuard environment;
    if (plan_ == nullptr) compile();
    if (!on_gpu_ && is_gpu_in_use()) download_arguments();
    // Described beforehand, since nothing may fail once the plan has overwritten an input.
    if (is_observed()) kernels = describe_kernels();
    std::vector<Clock::time_point> times(kernels.empty() ? 0 : kernels.size() + 1);
    const Clock::time_point start = Clock::now();
    InterruptPoll poll(start);
    const auto interrupted = [&] { return !is_brief_ && poll(); };
    try {
      results_ =
          plan_->run(arguments_, {get_num_threads(), interrupted, times.empty() ? nullptr : times.data(), places_});
    } catch (const OutOfMemoryError& error) {
      fail<OutOfMemoryError>("{}: {}", describe_largest(), error.what());
    }
    execute_seconds_ = seconds_since(start);
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      kernels[i].begin = times[i];
      kernels[i].end = times[i + 1];
    }
    return results_ ? std::optional(pending_count_) : std::nullopt;
  }

  Rerun rerun() const {
    const auto draws = [](const NodePtr& node) { return node->op == graph::Op::RandomBits; };
    if (!use_cache_ || std::any_of(capture_.nodes.begin(), capture_.nodes.end(), draws)) return {};
    return {plan_, arguments_, is_small_};
  }

  // Leaves the nodes pending.
  std::vector<BufferPtr> take_results() { return results_ ? std::exchange(*results_, {}) : std::vector<BufferPtr>{}; }

 private:
  // These two need the lock.
  bool try_capture() {
    if (!may_start_plan(state_)) return false;
    take_capture_(capture_);
    const auto is_running = [](const NodePtr& node) { return node->running; };
    if (state_.running_plans == 0 || std::none_of(capture_.nodes.begin(), capture_.nodes.end(), is_running))
      return true;
    capture_.clear();
    return false;
  }

  void claim() {
    arguments_.resize(capture_.nodes.size());
    if (use_cache_ && !capture_.outputs.empty()) {
      plan_ = state_.cache.find(capture_.key, backend_);
      if (plan_ != nullptr) ++state_.counters.cache_hits;
      if (plan_ == nullptr && get_log_compiles()) reason_ = state_.cache.explain_miss(capture_.key, backend_);
    }
    std::int64_t elements = 0;
    backend::Argument* argument = arguments_.data();
    for (const NodePtr& node : capture_.nodes) {
      argument->buffer = node->buffer();
      argument++->args = node->args;
      node->running = !node->is_evaluated();
      pending_count_ += node->running ? 1 : 0;
      if (elements <= kBriefElements) elements += node->device.is_cuda() ? 2 * kBriefElements : numel(node->shape);
    }
    ++state_.running_plans;
    is_claimed_ = true;
    is_small_ = elements <= kBriefElements;
    is_brief_ = is_small_ && plan_ != nullptr;
  }

  void publish() {
    const std::lock_guard lock(state_.mutex);
    if (results_) {
      for (std::size_t i = 0; i < results_->size(); ++i) {
        capture_.nodes[capture_.outputs[i]]->resolve(std::move((*results_)[i]));
      }
      state_.counters.kernels += plan_->kernel_count();
    }
    state_.counters.execute_seconds += execute_seconds_;
    for (const NodePtr& node : capture_.nodes) node->running = false;
    --state_.running_plans;
    state_.changed.notify_all();
  }

  void compile() {
    const Clock::time_point start = Clock::now();
    plan_ = backend_.compile(lower_dtypes(reorder(decode(capture_.key), capture_.creation_order())));
    if (!use_cache_) return;
    const double seconds = seconds_since(start);
    const std::lock_guard lock(state_.mutex);
    state_.cache.insert(capture_.key, backend_, plan_);
    ++state_.counters.compiles;
    state_.counters.compile_seconds += seconds;
    if (reason_.empty()) return;
    std::fputs(fmt::format("samebits: compile {} for {}: {} nodes into {} kernels in {:.2f} ms; {}\n",
                           state_.counters.compiles, backend_.name(), capture_.nodes.size(), plan_->kernel_count(),
                           seconds * 1e3, reason_)
                   .c_str(),
               stderr);
  }

  void download_arguments() {
    for (backend::Argument& argument : arguments_) {
      if (argument.buffer != nullptr && argument.buffer->is_on_gpu())
        argument.buffer = backend::gpu(argument.buffer->gpu()).download(*argument.buffer);
    }
  }

  std::vector<OpEvent> describe_kernels() const {
    std::vector<OpEvent> kernels;
    kernels.reserve(plan_->kernel_count());
    for (std::size_t i = 0; i < plan_->kernel_count(); ++i) {
      backend::KernelInfo kernel = plan_->kernel_info(i);
      kernels.push_back({std::move(kernel.name), capture_.nodes[kernel.cause]->origin, {}, {}});
    }
    return kernels;
  }

  // The likeliest cause of running out of memory.
  std::string describe_largest() const {
    const graph::Node* largest = capture_.nodes[capture_.outputs[0]].get();
    const auto rank = [](const graph::Node& node) {
      const bool takes_memory = node.origin != nullptr || node.op != graph::Op::View;
      return std::pair(takes_memory ? node.bytes() : 0, node.origin != nullptr);
    };
    for (const NodePtr& node : capture_.nodes) {
      if (!node->is_evaluated() && rank(*node) > rank(*largest)) largest = node.get();
    }
    return fmt::format("{} with a result of {}{}",
                       largest->origin ? largest->origin->describe() : std::string(info(largest->op).name),
                       to_string(largest->dtype), to_string(largest->shape));
  }

  SharedState& state_ = shared_state();
  bool use_cache_;
  bool on_gpu_;  // reference mode computes on the host, whatever the device
  const backend::Backend& backend_;
  TakeCapture take_capture_;
  std::span<const BufferPtr> places_;
  std::unique_ptr<Lists>& spare_ = spare_lists;
  std::unique_ptr<Lists> lists_ = spare_ != nullptr ? std::move(spare_) : std::make_unique<Lists>();
  graph::Capture& capture_ = lists_->capture;
  std::vector<backend::Argument>& arguments_ = lists_->arguments;
  bool is_claimed_ = false;
  bool is_small_ = false;
  bool is_brief_ = false;
  std::size_t pending_count_ = 0;
  PlanCache::Plan plan_;
  std::string reason_;
  std::optional<std::vector<BufferPtr>> results_;
  double execute_seconds_ = 0;
};

struct Ending {
  Evaluation& evaluation;
  ~Ending() { evaluation.end(); }
};

// Runs until no interruption comes between. If `results` is given, they go there and not into the nodes.
std::size_t run_to_the_end(Device device, TakeCapture take_capture, std::span<const BufferPtr> places,
                           std::vector<BufferPtr>* results, Rerun* rerun = nullptr) {
  for (;;) {
    std::optional<std::size_t> count;
    std::vector<OpEvent> kernels;
    Evaluation evaluation(device, take_capture, places);
    const auto complete = [&] {
      const Ending ending{evaluation};  // before the host takes its lock again, which a fork may hold while it waits
      evaluation.await_claim();
      count = evaluation.run(kernels);
      if (results != nullptr) *results = evaluation.take_results();
      if (rerun != nullptr) *rerun = evaluation.rerun();
    };
    if (evaluation.try_claim_brief()) {
      complete();
    } else {
      host().run_blocking(complete);
    }
    if (count) {
      for (const OpEvent& kernel : kernels) notify(&OpCallback::on_kernel, kernel);
      return *count;
    }
    host().handle_interrupt();
  }
}

// The CPU's run comes first, and then each GPU's. Only the last may overwrite what is released, since the caller needs
// that if any fails.
std::size_t evaluate_by_device(std::span<const NodePtr> roots, std::span<const NodePtr> released) {
  std::map<int, std::vector<NodePtr>> by_index;
  for (const NodePtr& root : roots) {
    if (!root->is_evaluated()) by_index[root->device.index()].push_back(root);
  }
  std::size_t count = 0;
  for (const auto& [index, own] : by_index) {
    count += evaluate(own, index == by_index.rbegin()->first ? released : std::span<const NodePtr>());
  }
  return count;
}

}  // namespace

Host& host() {
  static Host instance;
  return instance;
}

std::size_t evaluate(std::span<const NodePtr> roots, std::span<const NodePtr> released) {
  const auto is_pending = [](const NodePtr& root) { return !root->is_evaluated(); };
  const auto first = std::find_if(roots.begin(), roots.end(), is_pending);
  if (first == roots.end()) return 0;
  const Device device = (*first)->device;
  const auto is_pending_elsewhere = [&](const NodePtr& root) { return root->device != device && is_pending(root); };
  if (is_gpu_in_use() && std::any_of(first, roots.end(), is_pending_elsewhere)) {
    return evaluate_by_device(roots, released);
  }
  return run_to_the_end(
      device, [&](graph::Capture& capture) { capture.take(roots, released); }, {}, nullptr);
}

std::vector<NodePtr> pending_operands(const graph::Node& node) {
  const std::lock_guard lock(shared_state().mutex);
  return {node.operands().begin(), node.operands().end()};
}

std::vector<BufferPtr> compute(const Order& order, Rerun* rerun) {
  std::vector<BufferPtr> results;
  run_to_the_end(
      Device::Cpu, [&](graph::Capture& capture) { capture.take_exactly(order.roots, order.expendable); }, order.places,
      &results, rerun);
  return results;
}

std::vector<BufferPtr> compute(const Rerun& rerun, std::span<const backend::Argument> arguments,
                               std::span<const BufferPtr> places) {
  std::optional<std::vector<BufferPtr>> results;
  const auto run = [&](FunctionRef<bool()> interrupted) {
    const FloatEnvironmentGuard environment;
    results = rerun.plan->run(arguments, {get_num_threads(), interrupted, nullptr, places});
  };
  // A brief run keeps the host's lock, and so needs no other protection from a fork.
  if (rerun.is_brief) run([] { return false; });
  while (!results) {
    host().run_blocking([&] {
      const RunningPlan running;
      InterruptPoll poll(Clock::now());
      run([&] { return poll(); });
    });
    if (!results) host().handle_interrupt();
  }
  return std::move(*results);
}

}  // namespace samebits::runtime
