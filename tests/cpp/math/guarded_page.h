#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <new>

namespace samebits::test {

// A page of memory with an unmapped one after it, so that an access past the end of `last(n)` crashes the test.
class GuardedPage {
 public:
  GuardedPage() : base_(mmap(nullptr, 2 * size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (base_ == MAP_FAILED || mprotect(base_, size_, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  }
  GuardedPage(const GuardedPage&) = delete;
  GuardedPage& operator=(const GuardedPage&) = delete;
  ~GuardedPage() { munmap(base_, 2 * size_); }

  template <class T>
  T* last(std::size_t count) const {
    return static_cast<T*>(base_) + size_ / sizeof(T) - count;
  }

 private:
  std::size_t size_ = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* base_;
};

}  // namespace samebits::test
