#include "samebits/data/loader.h"

#include "samebits/core/check.h"
#include "samebits/data/prefetcher.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/tracing.h"

namespace samebits::utils::data {

TensorDataset::TensorDataset(std::vector<Tensor> tensors) : tensors_(std::move(tensors)) {
  SAMEBITS_CHECK_AS(ValueError, !tensors_.empty(), "TensorDataset: expected at least one tensor");
  for (const Tensor& tensor : tensors_) {
    SAMEBITS_CHECK_AS(ValueError, tensor.dim() > 0, "TensorDataset: expected tensors with rows, got shape []");
    SAMEBITS_CHECK_AS(ValueError, tensor.size(0) == size(),
                      "TensorDataset: expected tensors with equally many rows, got shapes {} and {}",
                      to_string(tensors_.front().shape()), to_string(tensor.shape()));
  }
}

std::vector<Tensor> TensorDataset::operator[](std::int64_t item) const {
  std::vector<Tensor> rows;
  rows.reserve(tensors_.size());
  for (const Tensor& tensor : tensors_) rows.push_back(select(tensor, 0, item));
  return rows;
}

std::vector<Tensor> TensorDataset::batch(const Tensor& items) const {
  std::vector<Tensor> rows;
  rows.reserve(tensors_.size());
  for (const Tensor& tensor : tensors_) rows.push_back(index_select(tensor, 0, items.to(tensor.device())));
  return rows;
}

DataLoader::Iterator::Iterator(DataLoader& loader)
    : loader_(&loader), pass_([&] {
        const Generator::State before = default_generator().get_state();
        BatchOrder::Pass pass = [&] {
          const tracing::Pause untraced;
          return loader.order_.begin_pass(loader.dataset_.size());
        }();
        if (tracing::is_on() && default_generator().get_state() != before) tracing::shuffled(before.key, before.draws);
        return pass;
      }()) {
  if (loader.order_.options().prefetch > 0) prefetcher_ = std::make_unique<Prefetcher>();
  ++*this;
}

DataLoader::Iterator::Iterator(Iterator&& other) noexcept = default;
DataLoader::Iterator& DataLoader::Iterator::operator=(Iterator&& other) noexcept = default;
DataLoader::Iterator::~Iterator() = default;

// The next batch, and those that are to be made while it is used.
void DataLoader::Iterator::request_batches() {
  prefetcher_->drop_stale();
  while (prefetcher_->size() <= loader_->order_.options().prefetch) {
    const std::optional<Tensor> items = loader_->order_.peek(pass_, prefetcher_->size());
    if (!items) return;
    prefetcher_->request([dataset = loader_->dataset_, items = *items] { return dataset.batch(items); });
  }
}

DataLoader::Iterator& DataLoader::Iterator::operator++() {
  // A trace gets the batch as data, so that it does not depend on when, or on which thread, it was made.
  {
    const tracing::Pause untraced;
    if (prefetcher_ != nullptr) request_batches();
    if (const std::optional<Tensor> items = loader_->order_.next(pass_)) {
      batch_ = prefetcher_ != nullptr ? prefetcher_->take() : loader_->dataset_.batch(*items);
    } else {
      batch_.clear();
    }
  }
  if (tracing::is_on()) {
    const DataLoaderOptions& options = loader_->order_.options();
    const bool is_drawn = options.shuffle && !options.generator;
    const auto seed = is_drawn ? std::optional(default_generator().initial_seed()) : std::nullopt;
    for (const Tensor& tensor : batch_) tracing::batch(tensor, seed);
  }
  return *this;
}

}  // namespace samebits::utils::data
