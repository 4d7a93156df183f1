#pragma once

// Memory for the few small objects that every op makes. A graph's nodes are made and freed by the hundred, and malloc
// is quick only for the last seven blocks of a size.

#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace samebits {
namespace detail {

// A thread's freed blocks of one size. A block may be given to another thread's list than it was taken from.
template <std::size_t kBytes>
class FreeBlocks {
 public:
  static void* take() {
    List& list = of_thread;
    if (list.first == nullptr) return ::operator new(kBytes);
    ++list.room;
    return std::exchange(list.first, list.first->next);
  }

  static void give(void* block) noexcept {
    List& list = of_thread;
    if (list.room == 0 && !open(list)) return ::operator delete(block);
    --list.room;
    list.first = new (block) Block{list.first};
  }

 private:
#if defined(__SANITIZE_ADDRESS__)
  static constexpr int kMostBlocks = 0;  // so that a use after free is seen
#else
  static constexpr int kMostBlocks = 4096;  // more would scatter a large graph beyond the cache
#endif

  struct Block {
    Block* next;
  };
  // Without a destructor, so that it can be used until the thread's very end.
  struct List {
    Block* first = nullptr;
    int room = 0;
    bool was_opened = false;
  };
  struct Closer {
    ~Closer() {
      while (of_thread.first != nullptr) ::operator delete(take());
      of_thread.room = 0;
    }
  };

  // Whether the list now has room, which it gets once.
  [[gnu::noinline]] static bool open(List& list) noexcept {
    if (std::exchange(list.was_opened, true)) return false;
    static thread_local const Closer closer;
    list.room = kMostBlocks;
    return list.room > 0;
  }

  static inline constinit thread_local List of_thread{nullptr, 0, false};
};

template <class T>
struct RecyclingAllocator {
  using value_type = T;

  RecyclingAllocator() = default;
  template <class Other>
  RecyclingAllocator(const RecyclingAllocator<Other>& /*other*/) {}
  bool operator==(const RecyclingAllocator&) const = default;

  // std::allocate_shared asks for one at a time.
  T* allocate(std::size_t /*count*/) { return static_cast<T*>(FreeBlocks<sizeof(T)>::take()); }
  void deallocate(T* block, std::size_t /*count*/) noexcept { FreeBlocks<sizeof(T)>::give(block); }
};

}  // namespace detail

// As std::make_shared.
template <class T, class... Arguments>
std::shared_ptr<T> make_recycled(Arguments&&... arguments) {
  return std::allocate_shared<T>(detail::RecyclingAllocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace samebits
