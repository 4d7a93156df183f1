#include "samebits/distributed/data_parallel.h"

#include "samebits/distributed/replica.h"

namespace samebits::distributed {
namespace {

internal::Members members_of(const nn::Module& model) { return {model.named_parameters(), model.named_buffers()}; }

}  // namespace

int get_rank() { return internal::world().rank(); }
int get_world_size() { return internal::world().size(); }

void barrier() {
  internal::refuse_within_shard("barrier");
  internal::world().roll_call({"at a barrier"}, internal::kDefaultPatience);
}

DataParallel::DataParallel(nn::Module& model, std::int64_t shards, const DataParallelOptions& options)
    : model_(&model),
      replica_(std::make_unique<internal::Replica>(internal::world(), members_of(model), shards, options)) {}

DataParallel::~DataParallel() = default;

Tensor DataParallel::backward(FunctionRef<Tensor(std::int64_t)> loss_of) {
  return replica_->backward(members_of(*model_), loss_of);
}

Tensor DataParallel::part(const Tensor& batch, std::int64_t shard) const { return replica_->part(batch, shard); }
void DataParallel::check() { replica_->check(members_of(*model_)); }
std::int64_t DataParallel::shards() const { return replica_->shards(); }
std::int64_t DataParallel::step() const { return replica_->step(); }
std::uint64_t DataParallel::bytes_sent() const { return replica_->bytes_sent(); }
void DataParallel::write_once(FunctionRef<void()> write) { replica_->write_once(members_of(*model_), write); }
void DataParallel::resume_at(std::int64_t step) { replica_->resume_at(step); }

}  // namespace samebits::distributed
