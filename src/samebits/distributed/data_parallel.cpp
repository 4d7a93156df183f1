#include "samebits/distributed/data_parallel.h"

#include <utility>
#include <vector>

#include "samebits/core/check.h"
#include "samebits/distributed/replica.h"

namespace samebits::distributed {
namespace {

internal::Members members_of(const nn::Module& model) { return {model.named_parameters(), model.named_buffers()}; }

// What a shard must leave as it is, since the next shard on its rank would see a change and those on others would not.
class ModelLayout : ScopeGuard {
 public:
  explicit ModelLayout(nn::Module& model)
      : model_(model), members_(members_of(model)), modules_(model.named_modules()) {
    for (const auto& entry : modules_) modes_.push_back(entry.second->training());
  }

  // A parent also sets its children, and one that is shared may have come before it.
  ~ModelLayout() {
    for (bool is_settled = false; !std::exchange(is_settled, true);) {
      for (std::size_t i = 0; i < modules_.size(); ++i) {
        if (modules_[i].second->training() == modes_[i]) continue;
        modules_[i].second->train(modes_[i]);
        is_settled = false;
      }
    }
  }

  const internal::Members& members() const { return members_; }

  void inspect(std::int64_t shard) const {
    const internal::Members now = members_of(model_);
    SAMEBITS_CHECK(now.parameters.size() == members_.parameters.size() &&
                       now.buffers.size() == members_.buffers.size() && model_.named_modules() == modules_,
                   "DataParallel.backward: shard {} added a parameter, buffer or module; do that before this call",
                   shard);
    for (std::size_t i = 0; i < modules_.size(); ++i) {
      SAMEBITS_CHECK(modules_[i].second->training() == modes_[i],
                     "DataParallel.backward: shard {} changed the training mode of {}; do that before this call", shard,
                     i == 0 ? "the model" : modules_[i].first);
    }
  }

 private:
  nn::Module& model_;
  internal::Members members_;
  nn::Module::NamedModules modules_;
  std::vector<bool> modes_;
};

}  // namespace

int get_rank() { return internal::world().rank(); }
int get_world_size() { return internal::world().size(); }

void barrier() {
  internal::refuse_within_shard("barrier");
  internal::world().roll_call({"at a barrier"}, internal::kDefaultPatience);
}

DataParallel::DataParallel(nn::Module& model, std::int64_t shards, const DataParallelOptions& options)
    : model_(&model),
      replica_(std::make_unique<internal::Replica>(internal::world(internal::Seconds(options.timeout)),
                                                   members_of(model), shards, options)) {}

DataParallel::~DataParallel() = default;

Tensor DataParallel::backward(FunctionRef<Tensor(std::int64_t)> loss_of) {
  const ModelLayout layout(*model_);
  return replica_->backward(layout.members(), loss_of, [&](std::int64_t shard) { layout.inspect(shard); });
}

Tensor DataParallel::part(const Tensor& batch, std::int64_t shard) const { return replica_->part(batch, shard); }
void DataParallel::check() { replica_->check(members_of(*model_)); }
std::int64_t DataParallel::shards() const { return replica_->shards(); }
std::int64_t DataParallel::step() const { return replica_->step(); }
std::uint64_t DataParallel::bytes_sent() const { return replica_->bytes_sent(); }
void DataParallel::write_once(FunctionRef<void()> write) { replica_->write_once(members_of(*model_), write); }
std::optional<std::int64_t> DataParallel::stream() const { return replica_->stream(); }
void DataParallel::resume_at(std::int64_t step, std::optional<std::int64_t> stream) {
  replica_->resume_at(step, stream);
}

}  // namespace samebits::distributed
