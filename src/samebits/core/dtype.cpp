#include "samebits/core/dtype.h"

#include "samebits/core/check.h"

namespace samebits {

void detail::refuse_storage_type(DType dtype) {
  fail("this op is not defined for {}: convert it to compute with it", to_string(dtype));
}

}  // namespace samebits
