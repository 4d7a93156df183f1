#include "samebits/distributed/reduction.h"

#include <algorithm>
#include <string>
#include <utility>

#include "samebits/core/thread_state.h"
#include "samebits/graph/expression.h"
#include "samebits/runtime/pending.h"
#include "samebits/runtime/transfer.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits::distributed::internal {
namespace {

using graph::NodePtr;
using Rule = Quantity::Rule;

NodePtr widened_node(const Tensor& tensor) { return graph::cast(node_of(tensor), compute_type(tensor.dtype())); }

// The tree's sum of `count` shards that all have `value`.
NodePtr sum_of_equals(const NodePtr& value, std::int64_t count) {
  if (count == 1) return value;
  const std::int64_t on_left = left_size(count);
  const NodePtr left = sum_of_equals(value, on_left);
  return left + (count == 2 * on_left ? left : sum_of_equals(value, count - on_left));
}

// A node whose elements are still to be written.
NodePtr blank_like(const Tensor& like, DType dtype) {
  return graph::input(dtype, like.shape(), std::make_shared<Buffer>(like.numel() * size_of(dtype)));
}

}  // namespace

Reduction::Reduction(std::vector<Quantity> quantities, std::int64_t shards)
    : quantities_(std::move(quantities)), shards_(shards), fold_(shards) {}

NodePtr Reduction::stand_in(std::size_t quantity, Range node) const {
  const Quantity& own = quantities_[quantity];
  return own.rule == Rule::MeanOfState ? sum_of_equals(widened_node(own.like), node.size()) : nullptr;
}

void Reduction::add(std::int64_t shard, std::vector<Tensor> values, double weight) {
  Values leaf(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i].defined()) continue;
    leaf[i] = widened_node(values[i]);
    if (weight != 1 && quantities_[i].rule == Rule::Mean) {
      const DeviceGuard placed(values[i].device());
      leaf[i] = leaf[i] * graph::constant(weight, leaf[i]);
    }
  }
  values.clear();  // so that the additions can fuse with what makes the values
  fold_.push({shard, shard + 1}, std::move(leaf), [&](auto& left, auto& right) {
    for (std::size_t i = 0; i < quantities_.size(); ++i) {
      NodePtr &a = left.value[i], &b = right.value[i];
      if (a == nullptr && b == nullptr) continue;
      if (a == nullptr) a = stand_in(i, left.node);
      if (b == nullptr) b = stand_in(i, right.node);
      if (a == nullptr) {
        a = std::move(b);
      } else if (b != nullptr && quantities_[i].rule != Rule::First) {
        a = std::move(a) + std::move(b);
      }
    }
  });
  evaluate_sums();
}

void Reduction::evaluate_sums() {
  Values pending;
  for (const auto& entry : fold_.entries()) {
    std::copy_if(entry.value.begin(), entry.value.end(), std::back_inserter(pending),
                 [](const NodePtr& sum) { return sum != nullptr && !sum->is_evaluated(); });
  }
  runtime::sync_with(pending, {});
}

NodePtr Reduction::first_value(std::size_t quantity) {
  for (const auto& entry : fold_.entries()) {
    if (entry.value[quantity] != nullptr) return entry.value[quantity];
  }
  return nullptr;
}

std::vector<int> Reduction::first_givers(Group& group, Seconds patience) {
  std::string own((quantities_.size() + 7) / 8, '\0');
  for (std::size_t i = 0; i < quantities_.size(); ++i) {
    if (first_value(i) != nullptr) own[i / 8] = static_cast<char>(own[i / 8] | 1 << i % 8);
  }
  const std::vector<std::string> all = group.gather(own, patience);
  std::vector<int> givers(quantities_.size(), -1);
  for (int rank = group.size(); rank-- > 0;) {
    for (std::size_t i = 0; i < quantities_.size(); ++i) {
      if ((all[rank][i / 8] >> i % 8 & 1) != 0) givers[i] = rank;
    }
  }
  return givers;
}

void Reduction::bring_to_host(bool with_means, const std::vector<int>& givers) {
  std::vector<NodePtr*> places;
  Values values;
  for (auto& entry : fold_.entries()) {
    for (std::size_t i = 0; i < quantities_.size(); ++i) {
      if (givers[i] < 0 || (!with_means && quantities_[i].rule != Rule::First)) continue;
      NodePtr value = entry.value[i] != nullptr ? entry.value[i] : stand_in(i, entry.node);
      if (value == nullptr) continue;
      places.push_back(&entry.value[i]);
      values.push_back(std::move(value));
    }
  }
  values = runtime::gather_on_host(values);
  for (std::size_t k = 0; k < places.size(); ++k) *places[k] = std::move(values[k]);
}

void Reduction::average(Group& group, const Traffic& traffic, DType dtype, const std::vector<int>& givers,
                        Values& results) {
  std::vector<PartialSums> arrays;
  Values sent;
  for (std::size_t i = 0; i < quantities_.size(); ++i) {
    const Tensor& like = quantities_[i].like;
    if (givers[i] < 0 || quantities_[i].rule == Rule::First || compute_type(real_type(like.dtype())) != dtype) continue;
    results[i] = blank_like(like, compute_type(like.dtype()));
    const std::int64_t count = like.numel() * (like.is_complex() ? 2 : 1);
    PartialSums& array = arrays.emplace_back(PartialSums{count, {}, results[i]->buffer()->data()});
    for (auto& entry : fold_.entries()) {
      array.nodes.push_back(entry.value[i] != nullptr ? sent.emplace_back(std::move(entry.value[i]))->data() : nullptr);
    }
  }
  average_across_ranks(group, shards_, dtype, arrays, traffic);
}

void Reduction::share_firsts(Group& group, Seconds patience, const std::vector<int>& givers, Values& results) {
  Exchange exchange;
  for (std::size_t i = 0; i < quantities_.size(); ++i) {
    if (givers[i] < 0 || quantities_[i].rule != Rule::First) continue;
    // A new node on the giver too, or a trace would take it for that shard's own value.
    results[i] = blank_like(quantities_[i].like, quantities_[i].like.dtype());
    const std::span bytes(results[i]->buffer()->data(), results[i]->bytes());
    if (givers[i] != group.rank()) {
      exchange.receives.push_back({givers[i], bytes});
      continue;
    }
    std::copy_n(first_value(i)->data(), bytes.size(), bytes.data());
    for (int peer = 0; peer < group.size(); ++peer) {
      if (peer != group.rank()) exchange.sends.push_back({peer, bytes});
    }
  }
  group.exchange(exchange, patience);
}

std::vector<Tensor> Reduction::finish(Group& group, const Traffic& traffic) {
  const tracing::Pause untraced;
  Values results(quantities_.size());
  const std::vector<int> givers = first_givers(group, traffic.patience);
  bring_to_host(group.size() > 1, givers);
  share_firsts(group, traffic.patience, givers, results);
  if (group.size() > 1) {
    for (const DType dtype : {DType::Float32, DType::Float64}) average(group, traffic, dtype, givers, results);
  } else {
    for (std::size_t i = 0; i < results.size(); ++i) {
      const NodePtr total = first_value(i);
      if (total != nullptr && quantities_[i].rule != Rule::First) results[i] = total / graph::constant(shards_, total);
    }
  }
  fold_.entries().clear();

  std::vector<Tensor> tensors(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Tensor& like = quantities_[i].like;
    if (results[i] != nullptr) tensors[i] = wrap(graph::cast(std::move(results[i]), like.dtype())).to(like.device());
  }
  return tensors;
}

}  // namespace samebits::distributed::internal
