// Learning-rate schedules as parts of a checkpoint.

#include <algorithm>

#include "samebits/core/check.h"
#include "samebits/io/checkpoint.h"
#include "samebits/io/part_codec.h"

namespace samebits {
namespace internal {
namespace {

namespace schedules = optim::lr_scheduler;

// Under Python's names. Of a function of the user's, nothing is known.
Json schedule_settings(const schedules::Schedule& schedule) {
  if (const auto* own = schedule.target<schedules::ConstantLR>()) {
    return {{"class", "ConstantLR"}, {"factor", own->factor}, {"total_iters", own->total_iters}};
  }
  if (const auto* own = schedule.target<schedules::LinearLR>()) {
    return {{"class", "LinearLR"},
            {"start_factor", own->start_factor},
            {"end_factor", own->end_factor},
            {"total_iters", own->total_iters}};
  }
  if (const auto* own = schedule.target<schedules::CosineAnnealingLR>()) {
    return {{"class", "CosineAnnealingLR"}, {"T_max", own->t_max}, {"eta_min", own->eta_min}};
  }
  if (const auto* own = schedule.target<schedules::StepLR>()) {
    return {{"class", "StepLR"}, {"step_size", own->step_size}, {"gamma", own->gamma}};
  }
  if (const auto* own = schedule.target<schedules::SequentialLR>()) {
    Json stages = Json::array();
    for (const schedules::Schedule& stage : own->schedulers) stages.push_back(schedule_settings(stage));
    return {{"class", "SequentialLR"}, {"milestones", own->milestones}, {"schedulers", stages}};
  }
  return {{"class", schedule.target<schedules::LambdaLR>() != nullptr ? "LambdaLR" : "function"}};
}

// `path` leads to a stage of a SequentialLR, as in "schedulers[1].".
void check_schedule_settings(const std::string& path, const Json& saved, const Json& present) {
  check_same(path + "class", field(saved, "class"), present["class"]);
  for (const auto& item : present.items()) {
    if (item.key() != "schedulers") check_same(path + item.key(), field(saved, item.key()), item.value());
  }
  if (!present.contains("schedulers")) return;
  const Json& stages = field(saved, "schedulers", Json::value_t::array);
  check_same("the number of " + path + "schedulers", stages.size(), present["schedulers"].size());
  for (std::size_t i = 0; i < stages.size(); ++i) {
    check_schedule_settings(fmt::format("{}schedulers[{}].", path, i), stages[i], present["schedulers"][i]);
  }
}

// A LambdaLR's function cannot be saved, but the one in charge must give the saved rate again.
void check_lambda(const schedules::Schedule& schedule, double base_lr, std::int64_t epoch, double saved_lr) {
  if (const auto* staged = schedule.target<schedules::SequentialLR>()) {
    const std::vector<std::int64_t>& milestones = staged->milestones;
    const auto passed = std::upper_bound(milestones.begin(), milestones.end(), epoch) - milestones.begin();
    check_lambda(staged->schedulers[passed], base_lr, epoch - (passed == 0 ? 0 : milestones[passed - 1]), saved_lr);
  } else if (schedule.target<schedules::LambdaLR>() != nullptr) {
    check_same(fmt::format("the rate from lr_lambda({})", epoch), real_to_json(saved_lr),
               real_to_json(schedule({saved_lr, base_lr, epoch})));
  }
}

template <class Scheduler>
class ScheduleCodec final : public PartCodec {
 public:
  explicit ScheduleCodec(Scheduler& scheduler) : scheduler_(&scheduler) {}

  std::string kind() const override { return "schedule"; }

  void save(Json& record, TensorsByName& /*tensors*/) const override {
    const typename Scheduler::StateDict& state = scheduler_->state_dict();
    // A state that the user put together may lack its rates.
    const bool has_rates = state.last_lrs.size() == state.base_lrs.size();
    record.update({{"settings", schedule_settings(scheduler_->schedule())},
                   {"last_epoch", state.last_epoch},
                   {"base_lrs", reals_to_json(state.base_lrs)},
                   {"last_lrs", reals_to_json(has_rates ? state.last_lrs : scheduler_->get_last_lr())}});
  }

  void prepare(const Json& record, const TensorsByName& /*tensors*/, Restoration& restoration) const override {
    const std::size_t groups = scheduler_->get_last_lr().size();
    const typename Scheduler::StateDict state{reals_from_json(field(record, "base_lrs"), "base_lrs", groups),
                                              count_field(record, "last_epoch"),
                                              reals_from_json(field(record, "last_lrs"), "last_lrs", groups)};
    if (record.contains("settings")) {
      check_schedule_settings("", record["settings"], schedule_settings(scheduler_->schedule()));
      for (std::size_t i = 0; restoration.strict && i < groups; ++i) {
        check_lambda(scheduler_->schedule(), state.base_lrs[i], state.last_epoch, state.last_lrs[i]);
      }
    }
    restoration.steps.emplace_back([scheduler = scheduler_, state] { scheduler->load_state_dict(state); });
  }

 private:
  Scheduler* scheduler_;
};

}  // namespace
}  // namespace internal

using optim::lr_scheduler::LRScheduler;

template <class Optimizer>
CheckpointPart::CheckpointPart(LRScheduler<Optimizer>& scheduler)
    : codec_(std::make_shared<internal::ScheduleCodec<LRScheduler<Optimizer>>>(scheduler)) {}

template CheckpointPart::CheckpointPart(LRScheduler<optim::SGD>&);
template CheckpointPart::CheckpointPart(LRScheduler<optim::Adam>&);
template CheckpointPart::CheckpointPart(LRScheduler<optim::AdamW>&);

}  // namespace samebits
