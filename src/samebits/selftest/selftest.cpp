#include "samebits/selftest/selftest.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "samebits/backend/device.h"
#include "samebits/core/error.h"
#include "samebits/core/thread_state.h"
#include "samebits/ops/complex/fft_tables.h"
#include "samebits/ops/digest.h"
#include "samebits/ops/random/generator.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/runtime/settings.h"
#include "samebits/runtime/transfer.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {
namespace {

// A line for each case: its name, a tab, and "dtype=digest" for each dtype.
constexpr std::string_view kStoredDigests =
#include "samebits/selftest/digests.inc"
    ;
constexpr std::size_t kStoredDigits = 12;
constexpr std::size_t kMostDifferencesShown = 20;

// Empty if there is none.
std::string_view stored_digest(const std::string& name, DType dtype) {
  const std::size_t start = kStoredDigests.find('\n' + name + '\t');
  if (start == std::string_view::npos) return {};
  std::string_view line = kStoredDigests.substr(start + 1 + name.size());
  line = line.substr(0, line.find('\n'));
  const std::string key = fmt::format(" {}=", to_string(dtype));
  const std::size_t found = line.find(key);
  return found == std::string_view::npos ? "" : line.substr(found + key.size(), kStoredDigits);
}

std::string computed_digest(const Case& subject, DType dtype, const std::vector<Tensor>& inputs) {
  Evaluation evaluation = evaluate(subject, dtype, inputs);
  evaluation.results.insert(evaluation.results.end(), evaluation.gradients.begin(), evaluation.gradients.end());
  return digest(evaluation.results).substr(0, kStoredDigits);
}

// Gives the cases a new thread's modes, and afterwards puts back what they change.
class CleanState : ScopeGuard {
 public:
  ~CleanState() {
    set_isa(isa_);
    default_generator().set_state(generator_);
  }

 private:
  std::string isa_ = get_isa();
  Generator::State generator_ = default_generator().get_state();
  ThreadLocalStateGuard modes_{ThreadLocalState{}};
};

struct Tally {
  std::string isa;
  std::string digests = {};
  std::vector<std::string> differences = {};
};

void check_case(const Case& subject, DType dtype, std::vector<Tally>& tallies) {
  const std::string name = subject.name();
  const std::string_view expected = stored_digest(name, dtype);
  const std::vector<Tensor> inputs = subject.sample_inputs(dtype);
  for (Tally& tally : tallies) {
    set_isa(tally.isa);
    std::string found;
    try {
      found = computed_digest(subject, dtype, inputs);
    } catch (const Error& error) {
      found = fmt::format("the error '{}'", error.what());
    }
    tally.digests += found;
    if (found == expected) continue;
    tally.differences.push_back(fmt::format("{} in {}: got {}, expected {}", name, to_string(dtype), found,
                                            expected.empty() ? "a stored digest, but there is none" : expected));
  }
}

std::string describe_tally(const Tally& tally, std::string_view title, std::size_t checks) {
  const std::size_t wrong = tally.differences.size();
  if (wrong == 0) return fmt::format("{:<10}all {} digests match\n", title, checks);
  std::string text = fmt::format("{:<10}{} of {} digests DIFFER\n", title, wrong, checks);
  for (std::size_t i = 0; i < std::min(wrong, kMostDifferencesShown); ++i) text += "  " + tally.differences[i] + '\n';
  if (wrong > kMostDifferencesShown) text += fmt::format("  and {} more\n", wrong - kMostDifferencesShown);
  return text;
}

}  // namespace

Report run(Device device) {
  device = runtime::find_device("selftest", device);
  if (device.is_cuda()) {
    const std::string refusal = backend::gpu(device.index()).why_refused();
    if (!refusal.empty()) return {false, fmt::format("FAILED: {}.\n", refusal)};
  }
  const CleanState clean;
  const DeviceGuard placed(runtime::use_device("selftest", device));
  internal::forget_fft_tables();  // computing them is part of what is tested
  // Neither the reference back end nor the GPU uses an instruction set.
  const bool is_reference = get_mode() == Mode::Reference;
  const std::string only_title = is_reference ? "reference" : (device.is_cuda() ? "cuda" : "");
  std::vector<Tally> tallies;
  for (const std::string& isa : !only_title.empty() ? std::vector{get_isa()} : available_isas())
    tallies.push_back({isa});
  std::size_t checks = 0;
  for (const Case& subject : all_cases()) {
    for (const DType dtype : subject.dtypes) check_case(subject, dtype, tallies);
    checks += subject.dtypes.size();
  }

  Report report{true, fmt::format("Built with {}; mode: {}; threads: {}\n", build_description(), to_string(get_mode()),
                                  get_num_threads())};
  if (device.is_cuda()) report.text += fmt::format("GPU: {}\n", backend::gpu(device.index()).description());
  for (const Tally& tally : tallies) {
    report.passed = report.passed && tally.differences.empty();
    report.text += describe_tally(tally, only_title.empty() ? tally.isa : only_title, checks);
  }
  if (!report.passed) {
    report.text += "FAILED: this build or this machine does not give the published bits.\n";
    return report;
  }
  const std::string& all = tallies[0].digests;
  report.text += fmt::format("Passed: every op and three training jobs give the published bits.\ndigest: {}\n",
                             digest(tensor(std::vector<std::uint8_t>(all.begin(), all.end()))));
  return report;
}

std::string digest_table() {
  const CleanState clean;
  std::string table =
      "// Written by `samebits-selftest --print-digests`. docs/guides/install.md says when that is right.\nR\"table(\n";
  for (const Case& subject : all_cases()) {
    table += subject.name() + '\t';
    const DebugTagGuard tag(subject.name());  // for the message of an error
    for (const DType dtype : subject.dtypes) {
      table += fmt::format(" {}={}", to_string(dtype), computed_digest(subject, dtype, subject.sample_inputs(dtype)));
    }
    table += '\n';
  }
  return table + ")table\"\n";
}

std::string build_description() {
#if defined(__clang__)
  const std::string compiler = fmt::format("Clang {}.{}.{}", __clang_major__, __clang_minor__, __clang_patchlevel__);
#else
  const std::string compiler = fmt::format("GCC {}.{}.{}", __GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__);
#endif
#if defined(__x86_64__)
  constexpr std::string_view kProcessor = "x86-64";
#else
  constexpr std::string_view kProcessor = "AArch64";
#endif
#if defined(__OPTIMIZE__)
  return fmt::format("{} for {}", compiler, kProcessor);
#else
  return fmt::format("{} for {}, unoptimised", compiler, kProcessor);
#endif
}

}  // namespace samebits::selftest
