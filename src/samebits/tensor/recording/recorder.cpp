// The dataflow: which value each operand is.

#include "samebits/tensor/recording/recorder.h"

#include <fmt/format.h>

#include <algorithm>

#include "samebits/graph/build.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/recording/op_text.h"

namespace samebits::tracing {
namespace {

std::string place_text(const Layout& layout) {
  const Place place = place_of(layout);
  Shape strides;
  for (std::size_t i = 2; i < place.size(); i += 2) strides.push_back(place[i]);
  return fmt::format("({}, {}, {})", to_string(layout.shape), to_string(strides), place[0]);
}

}  // namespace

bool Recorder::wants_ops() {
  if (!is_used_.load(std::memory_order_relaxed) && !is_used_.exchange(true)) update_environment();
  if (!writer_->is_detailed()) return false;
  std::call_once(detail_begun_, [&] {
    if (writer_->step() > 0) first_detailed_node_ = graph::scalar(0, DType::Int64)->sequence;
  });
  return true;
}

bool Recorder::is_number(const Tensor& tensor) {
  return tensor.defined() && tensor.dim() == 0 && tensor.impl().storage->value()->op == graph::Op::Scalar &&
         find(tensor) == nullptr;
}

Memo Recorder::find(const Tensor& tensor) {
  const std::lock_guard lock(mutex_);
  return ledger_.find(Elements::of(tensor));
}

bool Recorder::is_weights(const Tensor& tensor) const {
  // By storage, since a state_dict and `.data` give other handles.
  const auto found = held_storages_.find(tensor.impl().storage.get());
  return tensor.impl().leaf_requires_grad || (found != held_storages_.end() && !found->second.expired());
}

Memo Recorder::recall(const Tensor& tensor, const trace::Site& site) {
  const std::lock_guard lock(mutex_);
  return value_of(Elements::of(tensor), is_weights(tensor), site);
}

Memo Recorder::value_of(const Elements& elements, bool is_weights, const trace::Site& site) {
  Account& account = ledger_.of(elements.node);
  if (Memo value = account.find(elements.layout)) return value;
  std::vector<Account::Part> parts = account.parts_under(elements.layout);
  if (parts.empty()) {
    if (!account.parts.empty() || elements.is_whole_node()) return add_source(elements, is_weights, site);
    // Other views may follow, and should not be further sources.
    add_source({elements.node, Layout::contiguous(elements.node->shape)}, is_weights, site);
    parts = account.parts;
  }
  if (parts.size() == 1 && place_of(parts[0].layout) == place_of(elements.layout)) return parts[0].value;
  return add_alias(elements, parts, account.site.value_or(site));
}

Memo Recorder::add_source(const Elements& elements, bool is_weights, const trace::Site& site) {
  Account& account = ledger_.of(elements.node);
  const bool is_literal = numel(elements.node->shape) == 1 || elements.node->op == graph::Op::Iota;
  trace::Op op;
  op.role = account.first_node < first_detailed_node_ ? trace::Role::Carried
            : is_weights                              ? trace::Role::Weights
            : is_literal                              ? trace::Role::Constant
                                                      : trace::Role::Data;
  op.kind = op.role == trace::Role::Carried ? "carried" : "tensor";
  op.site = account.site.value_or(site);
  Memo value = queue_one(std::move(op), {}, elements);
  if (numel(elements.layout.shape) > 0) account.cover({value, elements.layout}, elements.is_whole_node());
  return value;
}

// What a tensor holds after writes through its other views. Each place is (shape, strides, offset) in their storage.
Memo Recorder::add_alias(const Elements& elements, const std::vector<Account::Part>& parts, const trace::Site& site) {
  trace::Op op;
  op.role = trace::Role::Move;
  op.kind = "alias";
  op.site = site;
  std::vector<Memo> operands;
  std::string places;
  for (const Account::Part& part : parts) {
    places += (operands.empty() ? "" : ", ") + place_text(part.layout);
    operands.push_back(part.value);
  }
  op.attributes = fmt::format("place={}, sources=[{}]", place_text(elements.layout), places);
  Account& account = ledger_.of(elements.node);
  Memo value = queue_one(std::move(op), std::move(operands), elements, account.find_reshaped(elements.layout));
  if (parts.size() > 1 && elements.is_whole_node()) account.cover({value, elements.layout}, true);
  return value;
}

Memo Recorder::queue_one(trace::Op op, std::vector<Memo> operands, const Elements& elements, Memo twin) {
  Memo value = std::make_shared<Slot>();
  Result result{value, {twin != nullptr ? nullptr : elements.node, elements.layout}, std::move(twin)};
  queue_.push_back(std::make_shared<Pending>(Pending{std::move(op), std::move(operands), {std::move(result)}}));
  ledger_.of(elements.node).add(elements.layout, value);
  return value;
}

void Recorder::add(trace::Op op, std::vector<Memo> operands, Inputs results) {
  auto pending = std::make_shared<Pending>(Pending{std::move(op), std::move(operands), {}});
  const bool is_copy = keeps_elements(pending->op.kind) && pending->operands.size() == 1;
  const std::lock_guard lock(mutex_);
  for (const Tensor& tensor : results) {
    Elements elements = Elements::of(tensor);
    Memo twin = is_copy ? pending->operands[0] : ledger_.of(elements.node).find_reshaped(elements.layout);
    if (twin != nullptr) elements.node = nullptr;
    pending->results.push_back({std::make_shared<Slot>(), std::move(elements), std::move(twin)});
  }
  queue_.push_back(pending);
  // Only now, so that no result is the twin of another of this op.
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Elements elements = Elements::of(results[i]);
    const Memo& value = pending->results[i].slot;
    Account& account = ledger_.of(elements.node);
    account.add(elements.layout, value);
    if (pending->op.role == trace::Role::Data) account.replace(elements.layout, value);
    if (numel(elements.layout.shape) > 0 && account.parts_under(elements.layout).empty()) {
      account.cover({value, elements.layout}, false);
    }
  }
}

void Recorder::add_literal(const Tensor& tensor, trace::Site site) {
  const std::lock_guard lock(mutex_);
  ledger_.of(tensor.impl().storage->value()).site = std::move(site);
}

void Recorder::add_write(std::string_view op, const Tensor& target, const Tensor& value, const graph::NodePtr& storage,
                         trace::Phase phase, const trace::Site& site) {
  if (target.numel() == 0) return;
  const Elements before = Elements::of(target);
  const Elements after{storage, before.layout};
  const std::lock_guard lock(mutex_);
  const bool weights = is_weights(target);
  Memo written = value_of(Elements::of(value), weights || is_weights(value), site);
  if (op == "copy_") {
    trace::Op copy;
    copy.role = trace::Role::Move;
    copy.phase = phase;
    copy.kind = "copy";
    copy.name = op;
    copy.site = site;
    written = queue_one(std::move(copy), {written}, after, written);
  }
  Account& account = ledger_.of(storage);
  if (!before.is_whole_node()) {
    const Account& older = ledger_.of(before.node);
    if (older.parts.empty()) add_source({before.node, Layout::contiguous(before.node->shape)}, weights, site);
    account.parts = older.parts;
  }
  account.add(after.layout, written);
  // A whole write may hand over the value's own node, whose account is then already right.
  if (storage == value.impl().storage->value()) return;
  account.cover({written, after.layout}, before.is_whole_node());
  account.site = site;
}

void Recorder::add_copy(const Tensor& original, const Tensor& copy) {
  const std::lock_guard lock(mutex_);
  ledger_.share(original.impl().storage->value(), copy.impl().storage->value());
  if (is_weights(original)) held_storages_[copy.impl().storage.get()] = copy.impl().storage;
}

void Recorder::add_packed_copy(const Memo& value, const Tensor& copy) {
  const Elements elements = Elements::of(copy);
  const std::lock_guard lock(mutex_);
  Account& account = ledger_.of(elements.node);
  account.add(elements.layout, value);
  if (numel(elements.layout.shape) > 0) account.cover({value, elements.layout}, true);
}

void Recorder::hold(const std::string& label, const Tensor& tensor) {
  const std::lock_guard lock(mutex_);
  if (++holds_ % 1024 == 0) {
    std::erase_if(held_, [](const auto& entry) { return entry.second.tensor.expired(); });
    std::erase_if(held_storages_, [](const auto& entry) { return entry.second.expired(); });
  }
  held_storages_[tensor.impl().storage.get()] = tensor.impl().storage;
  Held& held = held_[&tensor.impl()];
  if (held.tensor.expired()) held = {tensor.shared_impl(), {}, holds_, {}, {}};
  held.label = label;
}

std::string Recorder::label_of(const Tensor& tensor) {
  const std::lock_guard lock(mutex_);
  const auto found = held_.find(&tensor.impl());
  return found == held_.end() || found->second.tensor.expired() ? std::string() : found->second.label;
}

}  // namespace samebits::tracing
