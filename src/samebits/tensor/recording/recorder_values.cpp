// Evaluating and summarising values, and the records that end at one.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "samebits/core/error.h"
#include "samebits/core/version.h"
#include "samebits/runtime/evaluate.h"
#include "samebits/runtime/host.h"
#include "samebits/runtime/settings.h"
#include "samebits/tensor/device.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/recording/recorder.h"

namespace samebits::tracing {
namespace {

// Below this, letting go of the host's lock costs more than it gives.
constexpr std::size_t kBlockingBytes = std::size_t{256} << 10;

// What it downloads goes into `copies`.
trace::Array array_of(const Elements& elements, std::vector<BufferPtr>& copies) {
  const auto width = static_cast<std::int64_t>(size_of(elements.node->dtype));
  // Traces lack the float8 kinds, and have their raw bits instead.
  const auto type = trace::element_type_named(to_string(elements.node->dtype)).value_or(trace::ElementType::UInt8);
  trace::Array array{nullptr, type, elements.layout.shape, elements.layout.strides};
  for (std::int64_t& stride : array.strides) stride *= width;
  if (elements.node->is_evaluated() && array.bytes() > 0) {
    runtime::HostBytes bytes = host_elements(*elements.node, elements.layout);
    array.data = bytes.data;
    if (bytes.copy != nullptr) copies.push_back(std::move(bytes.copy));
  }
  return array;
}

bool try_to_evaluate(std::span<const graph::NodePtr> nodes) {
  try {
    runtime::evaluate(nodes);
    return true;
  } catch (const OutOfMemoryError&) {
    return false;
  }
}

// Two handles of the same elements count once.
class DistinctTensors {
 public:
  bool insert(const Tensor& tensor) {
    return seen_.emplace(tensor.impl().storage.get(), place_of(tensor.impl().layout)).second;
  }

 private:
  std::set<std::pair<const Storage*, Place>> seen_;
};

std::uint64_t identity_of(std::span<const StepScope::Kept> kept) {
  return kept.empty() ? 0 : reinterpret_cast<std::uintptr_t>(&kept[0].param.impl());
}

}  // namespace

std::vector<trace::Summary> Recorder::summarize_all(const std::vector<const Elements*>& all, const trace::Site& site) {
  std::vector<graph::NodePtr> nodes;
  for (const Elements* elements : all) {
    if (!elements->node->is_evaluated()) nodes.push_back(elements->node);
  }
  // Fusion may spare the program a value that does not fit, and then recording must not fail it.
  if (!try_to_evaluate(nodes) && nodes.size() > 1) {
    for (const graph::NodePtr& node : nodes) try_to_evaluate({&node, 1});
  }
  std::vector<BufferPtr> copies;
  std::vector<trace::Array> arrays;
  arrays.reserve(all.size());
  std::size_t bytes = 0;
  for (const Elements* elements : all) bytes += arrays.emplace_back(array_of(*elements, copies)).bytes();

  std::vector<trace::Summary> summaries;
  summaries.reserve(all.size());
  const auto summarize = [&] {
    for (const trace::Array& array : arrays) {
      if (array.bytes() == 0 || (array.data != nullptr && array.bytes() <= memory_limit())) {
        summaries.push_back(writer_->describe(array));
        continue;
      }
      writer_->note({fmt::format("a value of shape {} is too large to hold, so its elements are not compared",
                                 to_string(array.shape)),
                     site});
      summaries.push_back({{}, array.type, array.shape, {}});
    }
  };
  bytes < kBlockingBytes ? summarize() : runtime::host().run_blocking(summarize);
  return summaries;
}

// Threads that flush at once may summarise the same values. Whichever finishes first writes them.
void Recorder::flush() {
  std::vector<std::shared_ptr<const Pending>> batch;
  {
    const std::lock_guard lock(mutex_);
    batch.assign(queue_.begin(), queue_.end());
  }
  if (batch.empty()) return;
  std::vector<const Elements*> fresh;
  for (const auto& pending : batch) {
    for (const Result& result : pending->results) {
      if (result.twin == nullptr) fresh.push_back(&result.elements);
    }
  }
  const std::vector<trace::Summary> summaries = summarize_all(fresh, batch.back()->op.site);

  const std::lock_guard lock(mutex_);
  std::span<const trace::Summary> rest = summaries;
  for (const auto& pending : batch) {
    if (!queue_.empty() && queue_.front() == pending) {
      write(*pending, rest);
      queue_.pop_front();
    }
    rest = rest.subspan(std::count_if(pending->results.begin(), pending->results.end(),
                                      [](const Result& result) { return result.twin == nullptr; }));
  }
}

// `summaries` starts with those of the results that have no twin.
void Recorder::write(const Pending& pending, std::span<const trace::Summary> summaries) {
  trace::Op op = pending.op;
  for (const Memo& operand : pending.operands) op.operands.push_back(operand->value.id);
  auto next = summaries.begin();
  for (const Result& result : pending.results) {
    op.outputs.push_back(result.twin != nullptr ? result.twin->value.summary : *next++);
    op.outputs.back().shape = result.elements.layout.shape;
  }
  const trace::ValueId first = writer_->op(op);
  for (std::size_t i = 0; i < op.outputs.size(); ++i) {
    pending.results[i].slot->value = {first + i, std::move(op.outputs[i])};
  }
}

Labelled Recorder::values_of(const NamedTensors& tensors, const trace::Site& site) {
  Labelled values;
  if (tensors.empty()) return values;
  values.reserve(tensors.size());
  if (wants_ops()) {
    std::vector<Memo> memos;
    memos.reserve(tensors.size());
    for (const auto& entry : tensors) memos.push_back(recall(entry.second, site));
    flush();
    for (std::size_t i = 0; i < tensors.size(); ++i) values.push_back({tensors[i].first, memos[i]->value});
    return values;
  }
  std::vector<Elements> elements;
  std::vector<const Elements*> all;
  elements.reserve(tensors.size());
  all.reserve(tensors.size());
  for (const auto& entry : tensors) all.push_back(&elements.emplace_back(Elements::of(entry.second)));
  std::vector<trace::Summary> summaries = summarize_all(all, site);
  for (std::size_t i = 0; i < tensors.size(); ++i) values.push_back({tensors[i].first, {0, std::move(summaries[i])}});
  return values;
}

void Recorder::output(const Tensor& tensor, const trace::Site& site) {
  writer_->output(values_of({{"", tensor}}, site)[0].value, site);
}

NamedTensors Recorder::held_tensors() {
  std::map<std::uint64_t, std::pair<std::string, Tensor>> by_order;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [address, held] : held_) {
      if (Tensor tensor(held.tensor.lock()); tensor.defined()) by_order[held.order] = {held.label, std::move(tensor)};
    }
  }
  NamedTensors tensors;
  DistinctTensors distinct;
  for (const auto& [order, entry] : by_order) {
    if (distinct.insert(entry.second)) tensors.push_back(entry);
  }
  return tensors;
}

// What modules hold beyond the optimizer's tensors is part of a step's state if it is new or has changed. So frozen
// weights are hashed once, and it does not matter when the host frees a discarded model.
void Recorder::append_changed_holdings(const NamedTensors& stepped, const trace::Site& site, Labelled& state) {
  DistinctTensors distinct;
  for (const auto& entry : stepped) distinct.insert(entry.second);
  const NamedTensors held = held_tensors();
  NamedTensors written;
  {
    const std::lock_guard lock(mutex_);
    std::copy_if(held.begin(), held.end(), std::back_inserter(written), [&](const auto& entry) {
      const TensorImpl& tensor = entry.second.impl();
      return distinct.insert(entry.second) && held_[&tensor].node != tensor.storage->value()->sequence;
    });
  }
  const Labelled values = values_of(written, site);
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const TensorImpl& tensor = written[i].second.impl();
    Held& last = held_[&tensor];
    last.node = tensor.storage->value()->sequence;
    if (std::exchange(last.hash, values[i].value.summary.hash) != values[i].value.summary.hash) {
      state.push_back(values[i]);
    }
  }
}

std::vector<trace::Gradient> Recorder::gradients_of(const NamedTensors& params, const trace::Site& site) {
  NamedTensors tensors;
  for (const auto& [label, param] : params) {
    if (param.grad().defined() && find(param.grad()) != nullptr) tensors.emplace_back(label, param.grad());
  }
  std::vector<trace::Gradient> gradients;
  for (const auto& [label, value] : values_of(tensors, site)) gradients.push_back({label, value.summary.hash});
  return gradients;
}

void Recorder::begin_step(std::span<const StepScope::Kept> kept, std::string schedule, std::uint64_t generator) {
  if (writer_->step() == 0 && !kept.empty()) {
    trace::OptimizerHashes before{identity_of(kept), {}, {}};
    for (const auto& [param, name, tensor] : kept) {
      const Elements elements = Elements::of(tensor);
      (name.empty() ? before.parameters : before.state).push_back(summarize_all({&elements}, {})[0].hash);
    }
    writer_->begin_training(before);
  }
  const std::lock_guard lock(mutex_);
  facts_ = {{}, generator, std::move(schedule), {}};
}

void Recorder::end_step(std::span<const StepScope::Kept> kept, const trace::Site& site) {
  NamedTensors stepped, params;
  std::vector<bool> is_param;
  DistinctTensors distinct;
  for (const auto& [param, name, tensor] : kept) {
    if (!distinct.insert(tensor)) continue;
    std::string label = label_of(param);
    if (label.empty()) label = fmt::format("parameter {}", params.size() - (name.empty() ? 0 : 1));
    stepped.emplace_back(name.empty() ? label : fmt::format("{}.{}", label, name), tensor);
    is_param.push_back(name.empty());
    if (name.empty()) params.push_back(stepped.back());
  }
  Labelled state = values_of(stepped, site);
  trace::StepFacts facts;
  {
    const std::lock_guard lock(mutex_);
    facts = std::exchange(facts_, {});
  }
  facts.after.identity = identity_of(kept);
  for (std::size_t i = 0; i < state.size(); ++i) {
    (is_param[i] ? facts.after.parameters : facts.after.state).push_back(state[i].value.summary.hash);
  }
  if (wants_ops()) facts.gradients = gradients_of(params, site);
  append_changed_holdings(stepped, site, state);
  update_environment();
  writer_->end_step(state, site, std::move(facts));
  if (options_.after_step) options_.after_step();
}

std::pair<Labelled, Labelled> Recorder::final_values(const NamedTensors& variables) {
  flush();
  Labelled state = values_of(held_tensors(), {});
  return {std::move(state), values_of(variables, {})};
}

void Recorder::update_environment() {
  if (!is_used_) return;
  trace::Environment now = options_.environment;
  now.entries["samebits"] = SAMEBITS_VERSION;
  now.entries["numerics"] = std::to_string(kNumericsVersion);
  now.entries["compiler"] = __VERSION__;
  now.entries["threads"] = std::to_string(get_num_threads());
  now.entries["instruction set"] = get_isa();
  now.entries["mode"] = to_string(get_mode());
  const std::lock_guard lock(mutex_);
  if (now.entries == environment_.entries) return;
  environment_ = now;
  writer_->environment(std::move(now));
}

}  // namespace samebits::tracing
