#include "samebits/trace/writer.h"

#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <set>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/trace/encoding.h"
#include "samebits/trace/frames.h"
#include "samebits/trace/limit.h"
#include "samebits/trace/ranks.h"

namespace samebits::trace {
namespace {

// What KeptValues::Small keeps. Each value is charged its frame too.
constexpr std::size_t kSmallValue = std::size_t{64} << 10;
constexpr std::size_t kSmallValuesInAll = std::size_t{16} << 20;
constexpr std::size_t kChargePerValue = 64;

// Records go out one by one at first, and whenever they come slowly. A burst shares frames, which compresses it.
constexpr std::uint64_t kPromptRecords = 1024;
constexpr auto kLongestWait = std::chrono::milliseconds(1);
constexpr std::size_t kMostWaitingBytes = std::size_t{256} << 10;

struct CompressorDeleter {
  void operator()(ZSTD_CCtx* context) const { ZSTD_freeCCtx(context); }
};
using Compressor = std::unique_ptr<ZSTD_CCtx, CompressorDeleter>;

Compressor make_compressor(int level) {
  Compressor compressor(ZSTD_createCCtx());
  if (compressor == nullptr) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_windowLog, kWindowLog);
  return compressor;
}

void compress_onto(std::string& packed, ZSTD_CCtx& compressor, std::string_view bytes, ZSTD_EndDirective end) {
  const std::size_t start = packed.size();
  packed.resize(start + ZSTD_compressBound(bytes.size()) + 64);
  ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
  ZSTD_outBuffer out{packed.data(), packed.size(), start};
  const std::size_t left = ZSTD_compressStream2(&compressor, &out, &in, end);
  SAMEBITS_CHECK(left == 0, "cannot compress the trace: {}", ZSTD_getErrorName(left));
  packed.resize(out.pos);
}

Hash hash_in_any_order(std::vector<Hash> hashes) {
  std::sort(hashes.begin(), hashes.end());
  return hash_bytes(std::as_bytes(std::span(hashes)));
}

Hash hash_of_state(std::span<const LabelledValue> state) {
  std::vector<Hash> hashes;
  hashes.reserve(state.size());
  for (const LabelledValue& entry : state) hashes.push_back(entry.value.summary.hash);
  return hash_in_any_order(std::move(hashes));
}

std::size_t bytes_of(std::span<const LabelledValue> state) {
  std::size_t bytes = 0;
  for (const LabelledValue& entry : state) {
    bytes += static_cast<std::size_t>(numel(entry.value.summary.shape)) * info(entry.value.summary.type).size;
  }
  return bytes;
}

}  // namespace

class Writer::Recording {
 public:
  Recording(const std::string& path, const WriterOptions& writer_options)
      : options(writer_options), file_(options.ranks > 1 ? path_of_rank(path, options.header.rank) : path) {
    add(options.header);
    if (options.ranks > 1) add(Environment{{{kRanksEntry, std::to_string(options.ranks)}}});
  }

  // Runs `work` alone, unless recording has stopped. A failure stops it.
  template <class Work>
  void attempt(Work work) {
    if (!is_own_process()) return;
    const std::lock_guard lock(mutex_);
    if (stopped) return;
    try {
      work();
    } catch (const Error& error) {
      stopped = true;
      failure_ = error.what();
      std::fprintf(stderr, "samebits: %s; the program goes on unrecorded\n", failure_.c_str());
    }
  }

  bool is_own_process() const { return ::getpid() == process_; }
  bool is_detailed() const { return !stopped && options.header.detail.contains(step) && is_own_process(); }
  std::string failure() {
    if (!is_own_process()) return {};
    const std::lock_guard lock(mutex_);
    return failure_;
  }

  void add(const Record& record) {
    append(record);
    flush();
  }

  void end(std::uint64_t status) {
    add(Record(RunEnd{status}));
    stopped = true;
    file_.unlock();
  }

  ValueId add(const Op& op) {
    append(op);
    if (++ops_ <= kPromptRecords || records_.size() >= kMostWaitingBytes ||
        std::chrono::steady_clock::now() - last_flush_ >= kLongestWait) {
      flush();
    }
    return std::exchange(next_value_, next_value_ + op.outputs.size());
  }

  void add_sink(Role role, const std::string& kind, const Value& value, const Site& site, const char* name = "") {
    Op op;
    op.site = site;
    ValueId id = value.id;
    if (id == 0) {
      op.role = Role::Carried;
      op.kind = "carried";
      op.outputs = {value.summary};
      id = add(op);
    }
    op.role = role;
    op.kind = kind;
    op.name = name;
    op.operands = {id};
    op.outputs.clear();
    add(op);
  }

  void add_note(const Note& note) {
    if (notes_.emplace(note.text, note.site.file, note.site.line).second) add(Record(note));
  }

  void keep_elements(const Array& array, const Hash& hash) {
    const std::size_t bytes = array.bytes();
    const bool is_small = bytes <= kSmallValue && small_bytes_ + bytes <= kSmallValuesInAll;
    const bool is_wanted =
        is_detailed() && options.values != KeptValues::None && (options.values == KeptValues::All || is_small);
    const bool is_ending = bytes <= ending_bytes && ending_bytes > 0;
    if (is_ending) ending_bytes -= bytes;
    if (!(is_wanted || is_ending) || !kept_.insert(hash).second) return;
    small_bytes_ += bytes + kChargePerValue;
    elements_.resize(bytes);
    copy_canonical(array, std::as_writable_bytes(std::span(elements_)));
    for (std::size_t start = 0; start < std::max<std::size_t>(bytes, 1); start += kPieceOfElements) {
      const std::string_view piece = std::string_view(elements_).substr(start, kPieceOfElements);
      packed_.assign(reinterpret_cast<const char*>(&hash), sizeof hash);
      compress_onto(packed_, *element_compressor_, piece, ZSTD_e_end);
      file_.add(FrameKind::Elements, piece.size(), packed_);
      if (file_.waiting_bytes() >= kMostWaitingBytes) file_.flush();
    }
  }

  // Returns what the optimizer held until now.
  TrainingState remember(const OptimizerHashes& held) {
    if (held.parameters.empty()) return {};
    return std::exchange(optimizers_[held.identity],
                         {hash_in_any_order(held.parameters).low, hash_in_any_order(held.state).low, 0, {}});
  }

  void flush() {
    if (!records_.empty()) {
      packed_.clear();
      compress_onto(packed_, *record_compressor_, records_, ZSTD_e_flush);
      // The padding comes first, so that the file is within the limit wherever it is cut.
      for (limit_.add_frame(packed_.size()); limit_.is_exceeded(); limit_.add_frame(0)) {
        file_.add(FrameKind::Records, 0, {});
      }
      file_.add(FrameKind::Records, records_.size(), packed_);
      records_.clear();
    }
    file_.flush();
    last_flush_ = std::chrono::steady_clock::now();
  }

  const WriterOptions options;
  std::atomic<std::uint64_t> step = 0;
  std::atomic<bool> stopped = false;
  std::size_t state_bytes = 0;                // at the end of the last step
  std::atomic<std::size_t> ending_bytes = 0;  // what is left of keep_ending()'s allowance

 private:
  template <class OpOrRecord>
  void append(const OpOrRecord& record) {
    const std::size_t start = records_.size();
    encode(record, next_value_, records_);
    limit_.add_record(record, records_.size() - start);
  }

  const pid_t process_ = ::getpid();
  std::mutex mutex_;
  std::string failure_;
  FrameWriter file_;
  UnpackLimit limit_;
  Compressor record_compressor_ = make_compressor(3);
  Compressor element_compressor_ = make_compressor(-1);  // most elements are noise: only look for repeats
  std::string records_, elements_, packed_;
  ValueId next_value_ = 1;
  std::uint64_t ops_ = 0;
  std::chrono::steady_clock::time_point last_flush_;
  std::unordered_set<Hash, HashOfHash> kept_;
  std::size_t small_bytes_ = 0;
  std::map<std::uint64_t, TrainingState> optimizers_;
  std::set<std::tuple<std::string, std::string, std::uint64_t>> notes_;
};

Writer::Writer(const std::string& path, const WriterOptions& options)
    : recording_(std::make_unique<Recording>(path, options)) {}

Writer::~Writer() {
  recording_->attempt([&] { recording_->flush(); });
}

std::uint64_t Writer::step() const { return recording_->step; }
bool Writer::is_detailed() const { return recording_->is_detailed(); }
std::string Writer::failure() const { return recording_->failure(); }

Summary Writer::describe(const Array& array) {
  Summary summary = summarize(array, recording_->options.threads);
  if ((recording_->options.values != KeptValues::None && is_detailed()) || recording_->ending_bytes > 0) {
    recording_->attempt([&] { recording_->keep_elements(array, summary.hash); });
  }
  return summary;
}

void Writer::environment(Environment environment) {
  recording_->attempt([&] { recording_->add(Record(std::move(environment))); });
}

void Writer::note(const Note& note) {
  recording_->attempt([&] { recording_->add_note(note); });
}

ValueId Writer::op(const Op& op) {
  ValueId first = 0;
  recording_->attempt([&] { first = recording_->add(op); });
  return first;
}

void Writer::output(const Value& value, const Site& site) {
  recording_->attempt([&] { recording_->add_sink(Role::Output, "output", value, site); });
}

void Writer::begin_training(const OptimizerHashes& before) {
  recording_->attempt([&] { recording_->remember(before); });
}

void Writer::keep_ending() {
  recording_->attempt([&] { recording_->ending_bytes = recording_->state_bytes; });
}

void Writer::end_step(std::span<const LabelledValue> state, const Site& site, StepFacts facts) {
  recording_->attempt([&] {
    if (is_detailed()) {
      for (const LabelledValue& entry : state) {
        recording_->add_sink(Role::State, "state", entry.value, {site.file, site.line, entry.label});
      }
    }
    StepEnd end{hash_of_state(state), site, recording_->remember(facts.after), std::move(facts.gradients)};
    end.training.generator = facts.generator;
    end.training.schedule = std::move(facts.schedule);
    end.gradients.resize(std::min(end.gradients.size(), kMostGradients));
    recording_->add(Record(std::move(end)));
    recording_->state_bytes = bytes_of(state);
    ++recording_->step;
  });
}

void Writer::finish(std::span<const LabelledValue> state, std::span<const LabelledValue> variables,
                    std::uint64_t status) {
  recording_->attempt([&] {
    for (const auto& [held, name] : {std::pair(state, kWeightsName), std::pair(variables, "")}) {
      for (const LabelledValue& entry : held) {
        recording_->add_sink(Role::Variable, "variable", entry.value, {"", 0, entry.label}, name);
      }
    }
    recording_->end(status);
  });
}

}  // namespace samebits::trace
