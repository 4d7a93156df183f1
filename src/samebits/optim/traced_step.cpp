#include "samebits/optim/traced_step.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "samebits/ops/random/generator.h"
#include "samebits/tensor/recording/session.h"

namespace samebits::optim {

void TracedStep::add(const Tensor& param, const OptimizerState& state, std::string_view optimizer,
                     const std::string& options) {
  Update& update = updates_.emplace_back(Update{param, std::string(optimizer), options, {}});
  if (!param.grad().defined() || !tracing::wants_ops()) return;
  std::transform(update.kind.begin(), update.kind.end(), update.kind.begin(),
                 [](unsigned char letter) { return std::tolower(letter); });
  update.operands = {tracing::recall(param), tracing::recall(param.grad())};
  for (const auto& [name, tensor] : state.get(param)) {
    if (name != kStepName) update.operands.push_back(tracing::recall(tensor));
  }
}

void TracedStep::begin(const OptimizerState& state) {
  const std::shared_ptr<tracing::Recorder> recorder = tracing::watching_recorder();
  if (recorder == nullptr) return;
  std::vector<tracing::StepScope::Kept> kept;
  std::vector<std::string_view> groups;
  for (const Update& update : updates_) {
    if (groups.empty() || groups.back() != update.attributes) groups.emplace_back(update.attributes);
    kept.push_back({update.param, "", update.param});
    for (const auto& [name, tensor] : state.get(update.param)) {
      if (name != kStepName) kept.push_back({update.param, name, tensor});
    }
  }
  const Generator::State generator = default_generator().get_state();
  recorder->begin_step(kept, fmt::to_string(fmt::join(groups, ", ")),
                       trace::hash_bytes(std::as_bytes(std::span(&generator, 1))).low);
}

void TracedStep::end(const OptimizerState& state) {
  for (Update& update : updates_) {
    std::vector<Tensor> results{update.param};
    scope_.keep(update.param, "", update.param);
    for (const auto& [name, tensor] : state.get(update.param)) {
      if (name != kStepName) {
        results.push_back(tensor);
        scope_.keep(update.param, name, tensor);
      } else if (!update.operands.empty()) {
        const tracing::Pause own_read;
        update.attributes += fmt::format(", step={}", tensor.item().to_int());
      }
    }
    if (!update.operands.empty()) tracing::record(update.kind, std::move(update.attributes), update.operands, results);
  }
  scope_.end();
}

}  // namespace samebits::optim
