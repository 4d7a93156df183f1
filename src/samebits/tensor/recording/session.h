#pragma once

// Starts and stops the process's one recording. A forked child has none.
//
// SAMEBITS_TRACE=FILE asks for one. It is read, and taken out of the environment for the sake of child processes, when
// the library is loaded. The file is made by the first op, so a program that runs none overwrites nothing, and it is
// finished at exit.

#include <memory>
#include <utility>

#include "samebits/tensor/recording/recorder.h"

namespace samebits::tracing {

// Records into the caller's writer, in place of what the environment asked for. Throws if a recording is under way.
void start(std::shared_ptr<trace::Writer> writer, RecorderOptions options);

// Whether the environment asks for a recording that has not begun. Throws ValueError if it has a bad value.
bool is_requested();
// Gives that recording the host's options.
void configure_requested(RecorderOptions options);

// Returns the final values of what modules hold and of `variables`, for Writer::finish. A recording that the
// environment asked for uses them itself.
std::pair<Labelled, Labelled> stop(const NamedTensors& variables);

// Null if there is no recording.
std::shared_ptr<Recorder> current_recorder();
// Null too if what this thread does now is not to be seen.
std::shared_ptr<Recorder> watching_recorder();

// The innermost line outside samebits and the system's headers for which the program has debug information.
trace::Site native_call_site();

}  // namespace samebits::tracing
