#include "samebits/backend/cuda/driver/pass_record.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "samebits/backend/cuda/driver/disk_cache.h"
#include "samebits/backend/cuda/driver/installation.h"

namespace samebits::cuda {

std::string PassRecord::text() const {
  constexpr int kFormat = 1;
  return fmt::format("samebits gpu self-test {}\nuuid {}\ngpu {}\ndriver {}\ncompiler {}\noptions {}\ntest {}\n",
                     kFormat, uuid, gpu, driver, compiler, options, test);
}

PassRecord pass_record_for(std::string test) {
  const Installation& found = installation(selected_gpu());
  return {found.uuid,
          found.info.name,
          fmt::format("CUDA {}, {}", found.info.cuda_version, found.driver_build),
          fmt::format("{} for {}", found.compiler.version(), found.compiler.target()),
          fmt::format("{}", fmt::join(found.compiler.options(), " ")),
          std::move(test)};
}

bool is_on_record(const PassRecord& record) { return DiskCache::shared().has_record(record.uuid, record.text()); }

void put_on_record(const PassRecord& record) { DiskCache::shared().write_record(record.uuid, record.text()); }

}  // namespace samebits::cuda
