#include "samebits/aten/call_cache.h"

#include <algorithm>
#include <bit>
#include <string_view>
#include <unordered_map>

#include "samebits/aten/borrowing.h"
#include "samebits/runtime/op_callback.h"
#include "samebits/runtime/settings.h"

namespace samebits::aten {
namespace {

// The cache starts again when its calls and their plans take this much.
constexpr std::size_t kMostBytes = std::size_t{64} << 20;
// A call keeps constants of up to this size. One with larger ones is too long to gain from the cache.
constexpr std::size_t kMostConstantBytes = std::size_t{1} << 20;

struct KeyHash {
  std::size_t operator()(const CallKey& key) const {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    std::uint64_t hash = 0;
    for (const std::int64_t word : key) hash = (std::rotl(hash, 23) ^ static_cast<std::uint64_t>(word)) * kGoldenRatio;
    return hash;
  }
};

std::unordered_map<CallKey, std::shared_ptr<const CachedCall>, KeyHash>& cached_calls() {
  static auto* const calls = new std::unordered_map<CallKey, std::shared_ptr<const CachedCall>, KeyHash>;
  return *calls;
}

struct KeyWriter {
  CallKey& key;

  void operator()(std::monostate /*none*/) const {}
  void operator()(const Scalar& number) const {
    key.push_back(static_cast<std::int64_t>(number.dtype()));
    if (number.is_complex()) {
      (*this)(number.real());
      key.push_back(std::bit_cast<std::int64_t>(number.imag()));
      return;
    }
    key.push_back(number.is_floating() ? std::bit_cast<std::int64_t>(number.to_double()) : number.to_int());
  }
  void operator()(HugeInteger number) const { key.push_back(std::bit_cast<std::int64_t>(number.value)); }
  void operator()(ScalarType type) const { key.push_back(type.code << 8 | type.bits); }
  void operator()(const Shape& values) const {
    key.push_back(std::ssize(values));
    key.append(values.begin(), values.end());
  }
  void operator()(const std::vector<double>& values) const {
    key.push_back(std::ssize(values));
    for (const double value : values) key.push_back(std::bit_cast<std::int64_t>(value));
  }
  void operator()(std::string_view text) const {
    key.push_back(std::ssize(text));
    key.append(text.begin(), text.end());
  }
  void operator()(const TensorRef& tensor) const {
    const std::size_t start = key.size();
    key.resize(start + 3 + tensor.shape.size() + tensor.strides.size());
    std::int64_t* next = &key[start];
    *next++ = tensor.is_defined ? (tensor.device.is_cuda() ? 1 : 0) + (tensor.is_conjugated ? 2 : 0) : -1;
    *next++ = tensor.type.code << 8 | tensor.type.bits;
    *next++ = std::ssize(tensor.shape);
    for (const std::int64_t size : tensor.shape) *next++ = size;
    for (const std::int64_t stride : tensor.strides) *next++ = stride;
  }
  void operator()(const std::vector<TensorRef>& tensors) const {
    key.push_back(std::ssize(tensors));
    for (const TensorRef& tensor : tensors) (*this)(tensor);
  }
};

bool overlap(const TensorRef& a, const TensorRef& b) {
  return std::less{}(a.data, b.data + b.span_bytes()) && std::less{}(b.data, a.data + a.span_bytes());
}

// In the order of their addresses, a tensor overlaps an earlier one if it starts before the furthest end so far.
bool many_write_to_overlapped_memory(std::span<const CallTensor> tensors) {
  std::vector<const CallTensor*> by_start;
  by_start.reserve(tensors.size());
  for (const CallTensor& tensor : tensors) by_start.push_back(&tensor);
  std::sort(by_start.begin(), by_start.end(), [](auto* a, auto* b) { return std::less{}(a->ref->data, b->ref->data); });
  const std::byte* end_of_any = nullptr;
  const std::byte* end_of_written = nullptr;
  for (const CallTensor* tensor : by_start) {
    if (std::less{}(tensor->ref->data, tensor->is_written ? end_of_any : end_of_written)) return true;
    const std::byte* end = tensor->ref->data + tensor->ref->span_bytes();
    end_of_any = std::max(end_of_any, end, std::less{});
    if (tensor->is_written) end_of_written = std::max(end_of_written, end, std::less{});
  }
  return false;
}

bool writes_to_overlapped_memory(std::span<const CallTensor> tensors) {
  constexpr std::size_t kFew = 16;
  if (tensors.size() > kFew) return many_write_to_overlapped_memory(tensors);
  for (const CallTensor& written : tensors) {
    if (!written.is_written) continue;
    for (const CallTensor& other : tensors) {
      if (other.first_same != written.first_same && overlap(*written.ref, *other.ref)) return true;
    }
  }
  return false;
}

// The lists of a run. Their memory passes to the thread's next one.
struct RunLists {
  // Makes room for so many in `memory`, which is empty afterwards.
  void reserve(std::size_t count) {
    memory.clear();
    if (count > buffers.size()) buffers = std::vector<std::optional<Buffer>>(count);
  }
  // The pointer owns nothing, so that copying it counts nothing. None is used after the run.
  void borrow(std::byte* data, std::size_t bytes) {
    memory.emplace_back(BufferPtr(), &buffers[memory.size()].emplace(data, bytes));
  }

  std::vector<std::optional<Buffer>> buffers;
  std::vector<BufferPtr> memory;
  std::vector<backend::Argument> arguments;
  std::vector<BufferPtr> offered;
  std::vector<Place> places;
};
thread_local std::unique_ptr<RunLists> spare_run_lists;

}  // namespace

std::optional<CallKey> key_of(const void* kernel, Arguments arguments, std::span<const CallTensor> tensors) {
  std::optional<CallKey> key;
  const auto lacks_memory = [](const CallTensor& tensor) { return tensor.ref->data == nullptr; };
  if (runtime::is_observed() || std::any_of(tensors.begin(), tensors.end(), lacks_memory) ||
      writes_to_overlapped_memory(tensors))
    return key;
  key.emplace({reinterpret_cast<std::intptr_t>(kernel), reinterpret_cast<std::intptr_t>(&runtime::current_backend())});
  for (const CallTensor& tensor : tensors) key->push_back(static_cast<std::int64_t>(tensor.first_same));
  for (const Argument& argument : arguments) {
    key->push_back(static_cast<std::int64_t>(argument.index()));
    std::visit(KeyWriter{*key}, argument);
  }
  return key;
}

std::shared_ptr<const CachedCall> CachedCall::from(Redelivery delivery, std::span<const BufferPtr> memory,
                                                   std::vector<NewResult> results, std::size_t result_count,
                                                   const internal::IndexCheckLog& checks) {
  if (delivery.rerun.plan == nullptr) return nullptr;
  std::unordered_map<const Buffer*, std::size_t> positions;
  for (std::size_t i = 0; i < memory.size(); ++i) positions.emplace(memory[i].get(), i);
  bool knows_all = true;
  const auto forget = [&](BufferPtr& buffer) {
    if (buffer == nullptr || (buffer->is_constant() && buffer->size() <= kMostConstantBytes)) return kNone;
    const auto found = positions.find(std::exchange(buffer, nullptr).get());
    knows_all = knows_all && found != positions.end();
    return found != positions.end() ? found->second : kNone;
  };
  auto call = std::make_shared<CachedCall>();
  for (backend::Argument& argument : delivery.rerun.arguments) call->inputs_.push_back(forget(argument.buffer));
  for (Place& place : delivery.places) call->places_.push_back(forget(place.memory));
  for (BufferPtr& offered : delivery.offered) call->is_offered_.push_back(forget(offered) != kNone);
  for (const auto& [buffer, check] : checks.entries()) {
    const auto found = positions.find(buffer.get());
    if (found == positions.end()) return nullptr;
    call->checks_.emplace_back(found->second, check);
  }
  call->delivery_ = std::move(delivery);
  call->new_results_ = std::move(results);
  call->result_count_ = result_count;
  return knows_all ? call : nullptr;
}

bool CachedCall::accepts(std::span<const CallTensor> tensors) const {
  return std::all_of(checks_.begin(), checks_.end(),
                     [&](const auto& entry) { return entry.second.holds_for(tensors[entry.first].ref->data); });
}

std::size_t CachedCall::run(std::span<const CallTensor> tensors, Caller& caller) const {
  std::unique_ptr<RunLists> lists =
      spare_run_lists != nullptr ? std::move(spare_run_lists) : std::make_unique<RunLists>();
  auto& [buffers, memory, arguments, offered, places] = *lists;
  lists->reserve(tensors.size() + new_results_.size());
  for (const CallTensor& tensor : tensors) lists->borrow(tensor.ref->data, tensor.ref->span_bytes());
  for (const auto& [position, shape, strides, dtype] : new_results_) {
    lists->borrow(caller.allocate(position, shape, strides, ScalarType::of(dtype), Device::Cpu),
                  numel(shape) * size_of(dtype));
  }
  arguments = delivery_.rerun.arguments;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] != kNone) arguments[i].buffer = memory[inputs_[i]];
  }
  places = delivery_.places;
  offered.clear();
  for (std::size_t i = 0; i < places.size(); ++i) {
    places[i].memory = memory[places_[i]];
    offered.push_back(is_offered_[i] ? places[i].memory : nullptr);
  }
  std::vector<BufferPtr> results = runtime::compute(delivery_.rerun, arguments, offered);
  move_into_places(results, places);
  spare_run_lists = std::move(lists);
  return result_count_;
}

std::size_t CachedCall::footprint() const {
  std::size_t constants = 0;
  for (const backend::Argument& kept : delivery_.rerun.arguments) constants += kept.buffer ? kept.buffer->size() : 0;
  return sizeof(*this) + constants + delivery_.rerun.plan->footprint() +
         inputs_.size() * (sizeof(backend::Argument) + sizeof(std::size_t));
}

std::shared_ptr<const CachedCall> find_call(const CallKey& key) {
  const auto found = cached_calls().find(key);
  return found == cached_calls().end() ? nullptr : found->second;
}

void remember_call(const CallKey& key, std::shared_ptr<const CachedCall> call) {
  static std::size_t bytes = 0;
  const std::size_t added = sizeof(CallKey) + key.size() * sizeof(std::int64_t) + call->footprint();
  if (added > kMostBytes) return;
  if ((bytes += added) > kMostBytes) {
    cached_calls().clear();
    bytes = added;
  }
  cached_calls().emplace(key, std::move(call));
}

}  // namespace samebits::aten
