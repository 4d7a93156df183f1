#include "samebits/backend/cuda/driver/api.h"

#include <dlfcn.h>

#include "samebits/core/check.h"

namespace samebits::cuda::api {
namespace {

template <class Signature>
void bind_function(Function<Signature>& function, void* library, const char* description) {
  function.call = reinterpret_cast<Signature*>(dlsym(library, function.symbol));
  SAMEBITS_CHECK(function.call != nullptr, "{} is too old: it has no {}, and CUDA 12 or later is needed", description,
                 function.symbol);
}

}  // namespace

#define SAMEBITS_CUDA_BIND(name, ...) bind_function(functions.name, library, description);

Driver bind_driver(void* library, const char* description) {
  Driver functions;
  SAMEBITS_CUDA_DRIVER_FUNCTIONS(SAMEBITS_CUDA_BIND)
  return functions;
}

Nvrtc bind_nvrtc(void* library, const char* description) {
  Nvrtc functions;
  SAMEBITS_CUDA_COMPILER_FUNCTIONS(SAMEBITS_CUDA_BIND)
  return functions;
}

#undef SAMEBITS_CUDA_BIND

}  // namespace samebits::cuda::api
