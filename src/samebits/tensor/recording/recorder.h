#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <span>

#include "samebits/tensor/impl.h"
#include "samebits/tensor/recording/ledger.h"

namespace samebits::tracing {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;
using Labelled = std::vector<trace::LabelledValue>;

struct RecorderOptions {
  // The user's line and module. It may run the user's code, so no lock is held meanwhile.
  std::function<trace::Site()> site;
  // What the host adds to the library's own entries.
  trace::Environment environment;
  // If set, is called once each step has ended. What it throws comes out of the optimizer.
  std::function<void()> after_step = {};
};

// Turns tensors and ops into a trace's values and records, for any number of threads.
//
// Records wait in one queue until flush() has evaluated their results. The lock is never held during that, since
// evaluation may wait for the host's own lock.
class Recorder {
 public:
  Recorder(std::shared_ptr<trace::Writer> writer, RecorderOptions options)
      : writer_(std::move(writer)), options_(std::move(options)) {}

  trace::Writer& writer() const { return *writer_; }
  trace::Site ask_host() const { return options_.site(); }
  // Whether the step is one with detail. Call it before the program makes anything that is to be recorded.
  bool wants_ops();

  // These only queue.
  bool is_number(const Tensor& tensor);
  // Null if no record has made the tensor yet.
  Memo find(const Tensor& tensor);
  Memo recall(const Tensor& tensor, const trace::Site& site);
  void add(trace::Op op, std::vector<Memo> operands, Inputs results);
  // A tensor from outside becomes a record at its first use, when its role shows.
  void add_literal(const Tensor& tensor, trace::Site site);
  void add_write(std::string_view op, const Tensor& target, const Tensor& value, const graph::NodePtr& storage,
                 trace::Phase phase, const trace::Site& site);
  // `copy` is the same value on another device: with all of the original's storage, or packed.
  void add_copy(const Tensor& original, const Tensor& copy);
  void add_packed_copy(const Memo& value, const Tensor& copy);
  void hold(const std::string& label, const Tensor& tensor);
  // Empty if no module holds the tensor.
  std::string label_of(const Tensor& tensor);

  void flush();
  void output(const Tensor& tensor, const trace::Site& site);
  // A built-in optimizer is about to step. end_step() puts these facts into the trace.
  void begin_step(std::span<const StepScope::Kept> kept, std::string schedule, std::uint64_t generator);
  void end_step(std::span<const StepScope::Kept> kept, const trace::Site& site);
  // The values of what live modules hold, and of `variables`.
  std::pair<Labelled, Labelled> final_values(const NamedTensors& variables);
  // Writes the environment if it has changed, and if the program has used the library at all.
  void update_environment();

 private:
  struct Result {
    Memo slot;
    Elements elements;  // without a node if `twin` is there
    Memo twin;          // an earlier value with the same elements, whose summary serves
  };
  struct Pending {
    trace::Op op;
    std::vector<Memo> operands;
    std::vector<Result> results;
  };
  struct Held {
    std::weak_ptr<TensorImpl> tensor;
    std::string label;
    std::uint64_t order = 0;
    std::optional<std::uint64_t> node;  // with `hash`, as it was when a step last ended
    trace::Hash hash;
  };

  // These need the lock.
  Memo value_of(const Elements& elements, bool is_weights, const trace::Site& site);
  Memo add_source(const Elements& elements, bool is_weights, const trace::Site& site);
  Memo add_alias(const Elements& elements, const std::vector<Account::Part>& parts, const trace::Site& site);
  Memo queue_one(trace::Op op, std::vector<Memo> operands, const Elements& elements, Memo twin = nullptr);
  bool is_weights(const Tensor& tensor) const;
  void write(const Pending& pending, std::span<const trace::Summary> summaries);

  NamedTensors held_tensors();
  std::vector<trace::Gradient> gradients_of(const NamedTensors& params, const trace::Site& site);
  void append_changed_holdings(const NamedTensors& stepped, const trace::Site& site, Labelled& state);
  Labelled values_of(const NamedTensors& tensors, const trace::Site& site);
  std::vector<trace::Summary> summarize_all(const std::vector<const Elements*>& all, const trace::Site& site);

  const std::shared_ptr<trace::Writer> writer_;
  const RecorderOptions options_;
  std::atomic<bool> is_used_{false};
  std::once_flag detail_begun_;
  std::uint64_t first_detailed_node_ = 0;  // older ones may come from a step without detail

  std::mutex mutex_;
  Ledger ledger_;
  std::deque<std::shared_ptr<const Pending>> queue_;
  std::unordered_map<const TensorImpl*, Held> held_;
  std::unordered_map<const Storage*, std::weak_ptr<Storage>> held_storages_;
  std::uint64_t holds_ = 0;
  trace::Environment environment_;
  trace::StepFacts facts_;  // of the step under way
};

}  // namespace samebits::tracing
