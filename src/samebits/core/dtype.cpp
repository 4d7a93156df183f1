#include "samebits/core/dtype.h"

#include "samebits/core/check.h"

namespace samebits {

void detail::refuse_storage_type(DType dtype) {
  fail("{} is a storage type: widen it to float32 to compute with it", to_string(dtype));
}

}  // namespace samebits
