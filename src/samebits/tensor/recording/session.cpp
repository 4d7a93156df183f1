#include "samebits/tensor/recording/session.h"

#include <pthread.h>

#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "samebits/core/check.h"
#include "samebits/core/launcher.h"
#include "samebits/runtime/settings.h"

namespace samebits::tracing {

constinit std::atomic<bool> detail::recording{false};

namespace {

// The variables' texts. An empty one counts as unset.
struct Request {
  std::string path;
  std::string steps;
  std::string values;
};

struct Session {
  std::mutex mutex;
  std::optional<Request> request;
  RecorderOptions requested_options{native_call_site, {}};
  std::shared_ptr<Recorder> recorder;
  std::shared_ptr<trace::Writer> own_writer;  // if the environment asked for it
  std::pair<Labelled, Labelled> final_values;
};

// Never destroyed. A forked child leaves it behind, since another thread may have been inside.
Session& session() {
  static Session* const instance = [] {
    pthread_atfork(nullptr, nullptr, [] {
      detail::recording = false;
      new (&session()) Session;
    });
    return new Session;
  }();
  return *instance;
}

std::string take_variable(const char* name) {
  const char* text = std::getenv(name);
  std::string value = text != nullptr ? text : "";
  unsetenv(name);
  return value;
}

[[maybe_unused]] const bool kEnvironmentWasRead = [] {
  const char* path = std::getenv("SAMEBITS_TRACE");
  if (path == nullptr || *path == '\0') return true;
  // The program may change its folder before its first op.
  std::error_code failure;
  const std::string given = take_variable("SAMEBITS_TRACE");
  const std::string absolute = std::filesystem::absolute(given, failure);
  session().request = {failure ? given : absolute, take_variable("SAMEBITS_TRACE_STEPS"),
                       take_variable("SAMEBITS_TRACE_VALUES")};
  detail::recording = true;
  return true;
}();

trace::StepRange parse_steps(std::string_view text) {
  trace::StepRange range;
  if (text.empty()) return range;
  const auto parse = [](std::string_view digits, std::uint64_t& number) {
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return digits.empty() || (error == std::errc{} && end == digits.data() + digits.size());
  };
  const std::size_t colon = text.find(':');
  SAMEBITS_CHECK_AS(ValueError,
                    colon != std::string_view::npos && parse(text.substr(0, colon), range.first) &&
                        parse(text.substr(colon + 1), range.end) && range.first <= range.end,
                    "SAMEBITS_TRACE_STEPS: expected A:B with A at most B, such as 3:5, or 0:0 for no detail, got '{}'",
                    text);
  return range;
}

trace::KeptValues parse_kept_values(std::string_view text) {
  if (text.empty() || text == "small") return trace::KeptValues::Small;
  SAMEBITS_CHECK_AS(ValueError, text == "none" || text == "all",
                    "SAMEBITS_TRACE_VALUES: unknown value '{}', expected none, small or all", text);
  return text == "none" ? trace::KeptValues::None : trace::KeptValues::All;
}

trace::WriterOptions writer_options_for(const Request& request) {
  const Launch launch = counted_launch();
  return {{static_cast<std::uint64_t>(launch.rank), parse_steps(request.steps)},
          parse_kept_values(request.values),
          get_num_threads(),
          static_cast<std::uint64_t>(launch.ranks)};
}

// Evaluates nothing, since this thread's own objects are already destroyed.
void finish_at_exit(int status, void* /*unused*/) {
  Session& self = session();
  const std::lock_guard lock(self.mutex);
  if (self.own_writer == nullptr) return;
  detail::recording = false;
  if (self.recorder != nullptr) self.recorder->update_environment();
  self.own_writer->finish(self.final_values.first, self.final_values.second, static_cast<std::uint8_t>(status));
}

void begin_requested(Session& self, const Request& request) {
  const trace::WriterOptions options = writer_options_for(request);
  try {
    self.own_writer = std::make_shared<trace::Writer>(request.path, options);
  } catch (const Error& error) {
    fail("SAMEBITS_TRACE: {}", error.what());
  }
  self.recorder = std::make_shared<Recorder>(self.own_writer, std::move(self.requested_options));
#if defined(__GLIBC__)
  on_exit(finish_at_exit, nullptr);
#else
  std::atexit([] { finish_at_exit(0, nullptr); });
#endif
}

}  // namespace

void start(std::shared_ptr<trace::Writer> writer, RecorderOptions options) {
  Session& self = session();
  const std::lock_guard lock(self.mutex);
  SAMEBITS_CHECK(self.recorder == nullptr, "cannot start a trace: this process is already being recorded");
  self.request.reset();
  self.recorder = std::make_shared<Recorder>(std::move(writer), std::move(options));
  detail::recording = true;
}

bool is_requested() {
  Session& self = session();
  const std::lock_guard lock(self.mutex);
  if (self.request) writer_options_for(*self.request);
  return self.request.has_value();
}

void configure_requested(RecorderOptions options) {
  Session& self = session();
  const std::lock_guard lock(self.mutex);
  std::swap(self.requested_options, options);
}

std::pair<Labelled, Labelled> stop(const NamedTensors& variables) {
  Session& self = session();
  std::shared_ptr<Recorder> recorder;
  {
    const std::lock_guard lock(self.mutex);
    detail::recording = false;
    self.request.reset();
    recorder.swap(self.recorder);
  }
  if (recorder == nullptr) return {};
  std::pair<Labelled, Labelled> values = recorder->final_values(variables);
  recorder->update_environment();
  const std::lock_guard lock(self.mutex);
  if (self.own_writer != nullptr && self.final_values.first.empty() && self.final_values.second.empty()) {
    self.final_values = values;
  }
  return values;
}

std::shared_ptr<Recorder> current_recorder() {
  Session& self = session();
  const std::lock_guard lock(self.mutex);
  if (self.request) {
    begin_requested(self, *self.request);
    self.request.reset();
  }
  return self.recorder;
}

}  // namespace samebits::tracing
