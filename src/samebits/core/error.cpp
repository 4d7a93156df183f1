#include "samebits/core/error.h"

#include "samebits/core/thread_state.h"

namespace samebits {

Error::Error(const std::string& message)
    : std::runtime_error(thread_context().tags.empty() ? message : message + " (in " + joined_tags() + ")") {}

}  // namespace samebits
