#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace samebits {

template <class Signature>
class FunctionRef;

// A borrowed callable. It must not outlive what it was made from, so it suits parameters, not members.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Callable>
  requires(!std::is_same_v<Callable, FunctionRef> && std::is_invocable_r_v<Result, const Callable&, Args...>)
      FunctionRef(const Callable& callable)
      : callable_(std::addressof(callable)), invoke_([](const void* erased, Args... args) -> Result {
          return (*static_cast<const Callable*>(erased))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return invoke_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*invoke_)(const void*, Args...);
};

}  // namespace samebits
