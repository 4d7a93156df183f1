#include "samebits/backend/cpu/program/jit/loop.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "samebits/backend/cpu/program/jit/x86.h"

namespace samebits::cpu::jit {
namespace {

// Keyed by the whole listing, so two loops share code only if they are the same.
class LiveCode {
 public:
  std::shared_ptr<const Code> find_or_generate(Listing listing, bool is_wide) {
    const std::lock_guard lock(mutex_);
    if (entries_.size() >= prune_at_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      prune_at_ = std::max(prune_at_, 2 * entries_.size());
    }
    auto& [key, known] = *entries_.try_emplace({is_wide, std::move(listing)}).first;
    std::shared_ptr<const Code> code = known.lock();
    if (code == nullptr) known = code = generate_x86(key.second, is_wide);
    return code;
  }

 private:
  std::mutex mutex_;  // held only while a plan compiles, which a fork waits for
  std::map<std::pair<bool, Listing>, std::weak_ptr<const Code>> entries_;
  std::size_t prune_at_ = 256;
};

}  // namespace

bool has_generator(std::string_view isa) { return isa == "avx2" || isa == "avx512"; }

std::shared_ptr<const Code> compile(std::span<const Statement> statements, std::string_view isa) {
  // Never destroyed: other threads may still compute while the process exits.
  static auto* const live = new LiveCode;
  const bool is_wide = isa == "avx512";
  return live->find_or_generate(to_listing(statements, is_wide), is_wide);
}

}  // namespace samebits::cpu::jit
