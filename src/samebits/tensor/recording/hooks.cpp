// The hooks of tensor/tracing.h: what each thread is doing, and whether a recording should hear of it.

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "samebits/graph/watcher.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/recording/op_text.h"
#include "samebits/tensor/recording/session.h"

namespace samebits::tracing {

constinit thread_local int detail::pauses = 0;

namespace {

constinit thread_local Call* innermost_call = nullptr;
constinit thread_local const PhaseScope* innermost_phase = nullptr;
constinit thread_local StepScope* outermost_step = nullptr;
thread_local std::optional<std::string> next_arguments;

bool is_accumulating() { return innermost_phase != nullptr && innermost_phase->kind() == PhaseScope::kAccumulation; }

std::shared_ptr<Recorder> detailed_recorder() {
  std::shared_ptr<Recorder> recorder = watching_recorder();
  return recorder != nullptr && recorder->wants_ops() ? recorder : nullptr;
}

trace::Phase present_phase() {
  if (innermost_phase == nullptr) return trace::Phase::Forward;
  return innermost_phase->kind() == PhaseScope::kUpdate ? trace::Phase::Update : trace::Phase::Backward;
}

trace::Site site_of(const Origin& origin) {
  trace::Site site{{}, 0, origin.tags};
  if (const std::size_t colon = origin.site.rfind(':'); colon != std::string::npos) {
    site.file = origin.site.substr(0, colon);
    std::from_chars(origin.site.data() + colon + 1, origin.site.data() + origin.site.size(), site.line);
  }
  return site;
}

// Where the host knows no module, that of a parameter among `inputs` serves.
trace::Site present_site(Recorder& recorder, Inputs inputs = {}) {
  if (innermost_phase != nullptr && innermost_phase->forward() != nullptr) return site_of(*innermost_phase->forward());
  trace::Site site = [&] {
    const Pause pause;
    return recorder.ask_host();
  }();
  for (const Tensor& input : inputs) {
    if (!site.module.empty() || !input.defined()) continue;
    const std::string label = recorder.label_of(input);
    if (const std::size_t dot = label.rfind('.'); dot != std::string::npos) site.module = label.substr(0, dot);
  }
  if (const std::string tags = joined_tags(); !tags.empty()) {
    site.module = site.module.empty() ? tags : tags + " > " + site.module;
  }
  return site;
}

void add_and_flush(Recorder& recorder, trace::Op op, std::vector<Memo> operands, Inputs results) {
  recorder.add(std::move(op), std::move(operands), results);
  if (!is_accumulating()) recorder.flush();
}

}  // namespace

// An op under way. One that the program called has a recorder; one within it only adds to that one's description.
class Call final : graph::NodeWatcher {
 public:
  Call(const OpCall& call, std::shared_ptr<Recorder> recorder, std::optional<std::string> arguments)
      : call_(call),
        recorder_(std::move(recorder)),
        is_sealed_(arguments || is_described_by_attributes(call)),
        outer_(std::exchange(innermost_call, this)),
        top_(recorder_ != nullptr ? this : outer_->top_) {
    observed_.arguments = std::move(arguments);
  }
  ~Call() { innermost_call = outer_; }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  bool is_sealed() const { return is_sealed_; }

  void end(Inputs outputs) {
    if (recorder_ == nullptr) {
      top_->observed_.inner += inner_text(call_, observed_, outputs);
    } else if (call_.name == "tensor") {
      recorder_->add_literal(outputs[0], present_site(*recorder_));
    } else if (!outputs.empty()) {
      record(outputs);
    }
  }

 private:
  void on_node(const graph::NodePtr& node) override {
    if (node->op == graph::Op::RandomBits && !observed_.draw) observed_.draw = {node->args[0], node->args[1]};
    if (node->op == graph::Op::Scalar && recorder_ != nullptr && !innermost_call->is_sealed_) {
      observed_.constants.push_back(number_text(*node));
    }
  }

  void record(Inputs outputs) {
    std::vector<bool> is_number;
    for (const Tensor& input : call_.inputs) is_number.push_back(recorder_->is_number(input));
    // The library broadcasts whatever it writes, which is no news if the shape stays.
    if (call_.name == "expand" && !is_number[0] && outputs[0].shape() == call_.inputs[0].shape()) return;
    trace::Op op = describe_op(call_, observed_, is_number, outputs);
    op.phase = present_phase();
    if (op.phase == trace::Phase::Update && needs_gradient(call_.inputs))
      op.phase = trace::Phase::Forward;  // a closure
    op.site = present_site(*recorder_, call_.inputs);
    std::vector<Memo> operands;
    for (std::size_t i = 0; i < is_number.size(); ++i) {
      if (call_.inputs[i].defined() && !is_number[i]) operands.push_back(recorder_->recall(call_.inputs[i], op.site));
    }
    add_and_flush(*recorder_, std::move(op), std::move(operands), outputs);
  }

  const OpCall& call_;
  std::shared_ptr<Recorder> recorder_;
  bool is_sealed_;  // its inside adds nothing
  Call* outer_;
  Call* top_;
  Observed observed_;
};

void OpScope::Deleter::operator()(Call* call) const { delete call; }

void OpScope::begin(const OpCall& call) {
  std::optional<std::string> arguments = std::exchange(next_arguments, {});
  if (thread_modes().inside_op) {
    if (innermost_call == nullptr || innermost_call->is_sealed()) return;
    call_.reset(new Call(call, nullptr, std::move(arguments)));
  } else if (std::shared_ptr<Recorder> recorder = detailed_recorder()) {
    call_.reset(new Call(call, std::move(recorder), std::move(arguments)));
  }
}

void OpScope::record(Inputs outputs) {
  call_->end(outputs);
  call_.reset();
}

bool wants_ops() { return detailed_recorder() != nullptr; }

void detail::set_arguments(std::string arguments) { next_arguments = std::move(arguments); }

void detail::derived(std::string_view kind, Inputs inputs, const Tensor& result) {
  const std::shared_ptr<Recorder> recorder = detailed_recorder();
  if (recorder == nullptr) return;
  std::vector<Memo> operands;
  for (const Tensor& input : inputs) {
    if (input.defined() && !recorder->is_number(input)) operands.push_back(recall(input));
  }
  record(kind, {}, operands, {&result, 1});
}

void detail::wrote(std::string_view op, const Tensor& target, const Tensor& value, const graph::NodePtr& storage) {
  if (const std::shared_ptr<Recorder> recorder = detailed_recorder()) {
    recorder->add_write(op, target, value, storage, present_phase(), present_site(*recorder, {&target, 1}));
  }
}

void detail::read(const Tensor& tensor) {
  if (const std::shared_ptr<Recorder> recorder = watching_recorder()) recorder->output(tensor, present_site(*recorder));
}

Memo recall(const Tensor& tensor) {
  const std::shared_ptr<Recorder> recorder = detailed_recorder();
  if (recorder == nullptr) return nullptr;
  if (Memo known = recorder->find(tensor)) return known;
  Memo value = recorder->recall(tensor, present_site(*recorder, {&tensor, 1}));
  if (!is_accumulating()) recorder->flush();
  return value;
}

void record(std::string_view kind, std::string attributes, const std::vector<Memo>& operands, Inputs results) {
  const std::shared_ptr<Recorder> recorder = detailed_recorder();
  if (recorder == nullptr) return;
  trace::Op op;
  op.phase = present_phase();
  op.site = present_site(*recorder, results);
  if (std::find(operands.begin(), operands.end(), nullptr) != operands.end()) {
    op.role = trace::Role::Carried;
    op.kind = "carried";
    return add_and_flush(*recorder, std::move(op), {}, results);
  }
  op.role = operands.empty() ? trace::Role::Constant : role_of(kind);
  op.kind = kind;
  op.attributes = std::move(attributes);
  add_and_flush(*recorder, std::move(op), operands, results);
}

void moved(const Tensor& original, const Tensor& copy) {
  const std::shared_ptr<Recorder> recorder = current_recorder();
  if (recorder == nullptr) return;
  const Elements before = Elements::of(original);
  const Elements after = Elements::of(copy);
  if (before.node->shape == after.node->shape && place_of(before.layout) == place_of(after.layout)) {
    recorder->add_copy(original, copy);
  } else if (const Memo value = recall(original)) {
    recorder->add_packed_copy(value, copy);
  }
}

void shuffled(std::uint64_t key, std::uint64_t draws) {
  const std::shared_ptr<Recorder> recorder = detailed_recorder();
  if (recorder == nullptr) return;
  trace::Op op;
  op.kind = "shuffle";
  op.site = present_site(*recorder);
  mark_draw(op, {key, draws});
  add_and_flush(*recorder, std::move(op), {}, {});
}

void batch(const Tensor& tensor, std::optional<std::uint64_t> seed) {
  const std::shared_ptr<Recorder> recorder = detailed_recorder();
  if (recorder == nullptr) return;
  trace::Op op;
  op.role = trace::Role::Data;
  op.kind = "tensor";
  op.name = "batch";
  if (seed) op.seed = std::to_string(*seed);
  op.site = present_site(*recorder);
  add_and_flush(*recorder, std::move(op), {}, {&tensor, 1});
}

void hold(const std::string& label, const Tensor& tensor) {
  if (const std::shared_ptr<Recorder> recorder = current_recorder()) recorder->hold(label, tensor);
}

std::shared_ptr<const Origin> origin(std::string_view op, Inputs inputs) {
  const std::shared_ptr<Recorder> recorder = detailed_recorder();
  if (recorder == nullptr) return nullptr;
  trace::Site site = present_site(*recorder, inputs);
  const std::string line = site.file.empty() ? "" : fmt::format("{}:{}", site.file, site.line);
  return std::make_shared<Origin>(Origin{std::string(op), line, std::move(site.module), {}});
}

void PhaseScope::enter() {
  if (kind_ == kAccumulation) {
    own_origin_ = origin("backward", {});
    if (own_origin_ == nullptr) return;
    forward_ = own_origin_.get();
  }
  outer_ = std::exchange(innermost_phase, this);
  entered_ = true;
}

void PhaseScope::leave() { innermost_phase = outer_; }

std::shared_ptr<Recorder> watching_recorder() {
  const ThreadModes& modes = thread_modes();
  const bool is_excluded = modes.excluded.has(DispatchLayer::Trace) && !is_accumulating();
  return !is_on() || modes.inside_op || detail::pauses > 0 || is_excluded ? nullptr : current_recorder();
}

StepScope::StepScope() : outermost_(outermost_step != nullptr ? outermost_step : this) { outermost_step = outermost_; }

StepScope::~StepScope() {
  if (outermost_ == this) outermost_step = nullptr;
}

void StepScope::keep(const Tensor& param, std::string_view name, const Tensor& tensor) {
  outermost_->state_.push_back({param, std::string(name), tensor});
}

void StepScope::end() {
  const std::shared_ptr<Recorder> recorder = outermost_ == this ? watching_recorder() : nullptr;
  if (recorder != nullptr) recorder->end_step(state_, present_site(*recorder));
}

}  // namespace samebits::tracing
