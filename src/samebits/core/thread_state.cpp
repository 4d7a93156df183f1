#include "samebits/core/thread_state.h"

namespace samebits {
namespace {
constinit thread_local AutogradState autograd_state;
}

AutogradState AutogradState::current() { return autograd_state; }
void AutogradState::set_current(AutogradState state) { autograd_state = state; }

}  // namespace samebits
