#pragma once

// Python keeps the thread state in a ContextVar, so that each thread and each asyncio task has its own. ModeGuard
// carries it into C++; what is here carries it back.

#include <memory>
#include <utility>

#include "bindings.h"

namespace samebits::python {

// Takes the interpreter lock on any thread, whether or not it has it already.
class InterpreterLock : ScopeGuard {
 public:
  InterpreterLock();
  ~InterpreterLock() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

// For calling Python from C++ on any thread. It takes the interpreter lock, and Python sees this thread's present
// state until it ends; whatever Python changes in the state is undone then. Throws once the interpreter is exiting.
class PythonCallGuard : ScopeGuard {
 public:
  PythonCallGuard();
  ~PythonCallGuard();

 private:
  InterpreterLock lock_;
  nb::object token_;
};

// A Python object that C++ keeps. Any thread may copy or destroy it, with or without the interpreter lock. One that
// outlives the interpreter is left alone. The garbage collector does not see through it.
class HeldObject {
 public:
  explicit HeldObject(nb::handle object);
  // Using the result needs the interpreter lock.
  nb::handle get() const { return object_.get(); }

 private:
  std::shared_ptr<PyObject> object_;
};

// A change made to the calling context's state, which Python knows as `_StateChange`; see samebits._scope.
class StateChange {
 public:
  // What a change owns even if it found it already set, and so restores in any case. Whatever else differs between
  // before and after is restored as well.
  enum Owns : unsigned {
    kNothing = 0,
    kGradMode = 1,
    kForwardGradMode = 2,
    kAllModes = 4,  // both grad modes, and inference mode
    kAnomalyMode = 8,
    kDevice = 16,
    kCurrentGpu = 32,
    kEverything = 64,
  };

  // Makes "the context's state under `Guard(arguments...)`" the context's state. The guard itself ends at once.
  template <class Guard, class... Arguments>
  static StateChange enter(Owns owns, Arguments&&... arguments) {
    const ModeGuard modes;
    ThreadLocalState before = ThreadLocalState::capture();
    const Guard guard(std::forward<Arguments>(arguments)...);
    return {owns, std::move(before), ThreadLocalState::capture()};
  }

  void undo() const;
  // Takes the change out while a generator is suspended, and puts it on top of whatever state resumes it.
  void suspend();
  void resume();

 private:
  StateChange(Owns owns, ThreadLocalState before, ThreadLocalState after);

  Owns owns_;
  ThreadLocalState before_;
  ThreadLocalState after_;
};

}  // namespace samebits::python
