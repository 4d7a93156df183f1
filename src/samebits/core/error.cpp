#include "samebits/core/error.h"

#include "samebits/core/thread_state.h"

namespace samebits {
namespace {

// A message that quotes another error has them already.
std::string with_tags(const std::string& message) {
  if (thread_context().tags.empty()) return message;
  const std::string suffix = " (in " + joined_tags() + ")";
  return message.ends_with(suffix) ? message : message + suffix;
}

}  // namespace

Error::Error(const std::string& message) : std::runtime_error(with_tags(message)) {}

}  // namespace samebits
