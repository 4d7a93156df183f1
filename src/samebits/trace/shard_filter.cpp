#include "samebits/trace/shard_filter.h"

#include <numeric>

#include "samebits/trace/run.h"

namespace samebits::trace {
namespace {

std::uint64_t view_key(const Op& op, std::size_t output) {
  const Summary& value = op.outputs[output];
  const std::uint64_t text = mix(std::hash<std::string>{}(op.kind), std::hash<std::string>{}(op.attributes));
  return std::accumulate(value.shape.begin(), value.shape.end(), mix(mix(text, output), value.hash.low), mix);
}

// These take what they find, and bring back no op of another shard.
bool needs_no_operand(const Op& op) { return is_sink(op.role) || op.kind == kReductionKind; }

}  // namespace

ShardSelection::ShardSelection(const std::string& path, std::set<std::int64_t> wanted) : shards(std::move(wanted)) {
  std::vector<std::size_t> producers{0};                      // by value
  std::vector<std::size_t> needs, first_need{0};              // by op: the ops that made its operands
  std::unordered_map<std::uint64_t, ValueId> unwanted_views;  // of this step
  Reader reader(path);
  Shard shard;
  while (const Record* record = reader.next()) {
    read_shard_mark(*record, shard);
    if (std::holds_alternative<StepEnd>(*record)) unwanted_views.clear();
    const Op* op = std::get_if<Op>(record);
    if (op == nullptr) continue;
    if (!needs_no_operand(*op)) {
      for (const ValueId id : op->operands) needs.push_back(producers[resolve(id, producers.size())]);
    }
    first_need.push_back(needs.size());
    for (std::size_t i = 0; i < op->outputs.size(); ++i) {
      const ValueId id = producers.size();
      producers.push_back(stays.size());
      if (op->role != Role::Move || !shard) continue;
      if (!includes(shard)) {
        unwanted_views.try_emplace(view_key(*op, i), id);
      } else if (const auto earlier = unwanted_views.find(view_key(*op, i)); earlier != unwanted_views.end()) {
        repeats.try_emplace(earlier->second, id);
      }
    }
    stays.push_back(includes(shard));
  }
  for (std::size_t op = stays.size(); op-- > 0;) {
    for (std::size_t i = first_need[op]; stays[op] && i < first_need[op + 1]; ++i) stays[needs[i]] = true;
  }
}

ValueId ShardSelection::resolve(ValueId id, ValueId next_value) const {
  const auto repeat = repeats.find(id);
  return repeat != repeats.end() && repeat->second < next_value ? repeat->second : id;
}

bool ShardFilter::keep(Record& record) {
  read_shard_mark(record, shard_);
  Op* op = std::get_if<Op>(&record);
  if (op == nullptr) return true;
  // A run that is still going may have written more since the selection was made.
  bool stays = ops_ < selection_->stays.size() && selection_->stays[ops_];
  ++ops_;
  if (op->kind == kReductionKind) {
    op->role = Role::Compute;
    std::erase_if(op->operands, [&](ValueId id) { return !is_wanted_[id]; });
  }
  for (ValueId& id : op->operands) {
    id = new_ids_[selection_->resolve(id, new_ids_.size())];
    stays = stays && id != 0;
  }
  for (std::size_t i = 0; i < op->outputs.size(); ++i) {
    new_ids_.push_back(stays ? ++kept_values_ : 0);
    is_wanted_.push_back(selection_->includes(shard_));
  }
  return stays;
}

}  // namespace samebits::trace
