#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "samebits/trace/records.h"

namespace samebits::trace {

// Which values' elements a trace holds beside their summaries.
enum class KeptValues : std::uint8_t { None, Small, All };

struct WriterOptions {
  Header header;
  KeptValues values = KeptValues::Small;
  int threads = 1;          // for hashing
  std::uint64_t ranks = 1;  // of the job
};

struct Value {
  ValueId id = 0;  // 0 if no recorded op made it
  Summary summary;
};

struct LabelledValue {
  std::string label;  // for people only, such as "head.weight"
  Value value;
};

// The hashes of what one optimizer holds.
struct OptimizerHashes {
  std::uint64_t identity = 0;  // tells the optimizers of a program apart
  std::vector<Hash> parameters;
  std::vector<Hash> state;
};

// What a recorder may know of a step beyond its state.
struct StepFacts {
  OptimizerHashes after;
  std::uint64_t generator = 0;
  std::string schedule;
  std::vector<Gradient> gradients;
};

// Streams a run to a file. Several threads may call it at once. In a forked child it does nothing.
//
// If the file cannot be written, the program is not disturbed: recording stops with a message on stderr, failure() has
// the reason, and the trace reads as incomplete.
class Writer {
 public:
  // Throws if the file cannot be created. One of several ranks writes its own file of the set `path`.
  Writer(const std::string& path, const WriterOptions& options);
  // Leaves the trace incomplete unless finish() was called.
  ~Writer();
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  std::uint64_t step() const;
  // Whether the present step wants its ops. In the others, call only environment, note, output, end_step and finish.
  bool is_detailed() const;
  std::string failure() const;

  // Summarises the array. Stores its elements too if the options and the step ask for that.
  Summary describe(const Array& array);

  void environment(Environment environment);
  // A note that was already given is dropped.
  void note(const Note& note);
  // Returns the id of the first output; the others follow it.
  ValueId op(const Op& op);
  // The program read this value.
  void output(const Value& value, const Site& site);
  // Call it before the run's first optimizer step. Each later step starts from the `after` of an earlier one.
  void begin_training(const OptimizerHashes& before);
  // An optimizer's step ended with this state. Its order plays no part.
  void end_step(std::span<const LabelledValue> state, const Site& site, StepFacts facts = {});
  // Keeps the elements of the values described next, in any step, up to the size of the last step's state. Called
  // before the final weights are described, it lets a comparison say how far apart two runs end.
  void keep_ending();
  // Ends the trace; later calls do nothing. Which modules a program still holds at its end is as incidental as which
  // variables, so both are recorded as variables.
  void finish(std::span<const LabelledValue> state, std::span<const LabelledValue> variables, std::uint64_t status);

 private:
  class Recording;
  std::unique_ptr<Recording> recording_;
};

}  // namespace samebits::trace
