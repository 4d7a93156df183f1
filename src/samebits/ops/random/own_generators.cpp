#include "samebits/ops/random/own_generators.h"

#include <utility>

#include "samebits/core/check.h"
#include "samebits/ops/random/generator.h"

namespace samebits {
namespace {
thread_local OwnGeneratorsGuard* innermost = nullptr;
}

OwnGeneratorsGuard::OwnGeneratorsGuard(std::string_view refusal) : refusal_(refusal) {
  default_generator();  // made on first use, which must not be taken for this thread's own
  previous_ = std::exchange(innermost, this);
}

OwnGeneratorsGuard::~OwnGeneratorsGuard() { innermost = previous_; }

void OwnGeneratorsGuard::allow(const Generator& generator) { own_.insert(generator.shared_); }

void OwnGeneratorsGuard::note_new(const std::shared_ptr<const void>& generator) {
  if (innermost != nullptr) innermost->own_.insert(generator);
}

void OwnGeneratorsGuard::check_use(const std::shared_ptr<const void>& generator) {
  SAMEBITS_CHECK(innermost == nullptr || innermost->own_.contains(generator), "{}", innermost->refusal_);
}

}  // namespace samebits
