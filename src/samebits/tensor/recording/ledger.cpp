#include "samebits/tensor/recording/ledger.h"

#include <algorithm>
#include <utility>

#include "samebits/tensor/impl.h"

namespace samebits::tracing {
namespace {

Place sequence_of(Layout layout) {
  collapse_dims(layout.shape, layout.strides);
  return place_of(layout);
}

Memo value_at(const std::map<Place, Memo>& values, const Place& place) {
  const auto found = values.find(place);
  return found == values.end() ? nullptr : found->second;
}

// From the first element to just past the last. A tensor's strides are never negative.
std::pair<std::int64_t, std::int64_t> extent_of(const Layout& layout) {
  if (numel(layout.shape) == 0) return {0, 0};
  std::int64_t last = layout.offset;
  for (std::size_t d = 0; d < layout.shape.size(); ++d) last += (layout.shape[d] - 1) * layout.strides[d];
  return {layout.offset, last + 1};
}

bool is_same_place(const Layout& a, const Layout& b) { return a.offset == b.offset && place_of(a) == place_of(b); }

}  // namespace

Elements Elements::of(const Tensor& tensor) { return {tensor.impl().storage->value(), tensor.impl().layout}; }

Place place_of(const Layout& layout) {
  const bool is_empty = numel(layout.shape) == 0;
  Place place;
  place.reserve(1 + 2 * layout.shape.size());
  place.push_back(is_empty ? 0 : layout.offset);
  for (std::size_t d = 0; d < layout.shape.size(); ++d) {
    place.push_back(layout.shape[d]);
    place.push_back(is_empty || layout.shape[d] == 1 ? 0 : layout.strides[d]);
  }
  return place;
}

Memo Account::find(const Layout& layout) const { return value_at(values_, place_of(layout)); }
Memo Account::find_reshaped(const Layout& layout) const { return value_at(sequences_, sequence_of(layout)); }

void Account::add(const Layout& layout, const Memo& value) {
  values_.emplace(place_of(layout), value);
  sequences_.emplace(sequence_of(layout), value);
}

void Account::replace(const Layout& layout, const Memo& value) { values_[place_of(layout)] = value; }

std::vector<Account::Part> Account::parts_under(const Layout& layout) const {
  const auto [begin, end] = extent_of(layout);
  std::vector<Part> found;
  for (const Part& part : parts) {
    const auto [part_begin, part_end] = extent_of(part.layout);
    if (part_begin >= end || begin >= part_end) continue;
    if (is_same_place(part.layout, layout)) found.clear();
    found.push_back(part);
  }
  return found;
}

void Account::cover(const Part& part, bool whole) {
  std::erase_if(parts, [&](const Part& older) { return whole || is_same_place(older.layout, part.layout); });
  parts.push_back(part);
}

Ledger::Entry& Ledger::entry_of(const graph::NodePtr& node) {
  if (entries_.size() >= prune_at_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.node.expired(); });
    prune_at_ = 2 * entries_.size() + 1024;
  }
  const auto [found, is_new] = entries_.try_emplace(node->sequence);
  Entry& entry = found->second;
  if (is_new) {
    entry = {node, std::make_shared<Account>()};
    entry.account->first_node = node->sequence;
  }
  return entry;
}

Account& Ledger::of(const graph::NodePtr& node) { return *entry_of(node).account; }

void Ledger::share(const graph::NodePtr& original, const graph::NodePtr& copy) {
  entries_[copy->sequence] = {copy, entry_of(original).account};
}

Memo Ledger::find(const Elements& elements) const {
  const auto found = entries_.find(elements.node->sequence);
  return found == entries_.end() ? nullptr : found->second.account->find(elements.layout);
}

}  // namespace samebits::tracing
