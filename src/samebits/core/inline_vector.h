#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <span>
#include <type_traits>

namespace samebits {

// A vector of plain values that allocates only beyond `N` of them. Shapes are made and copied for every op.
template <class T, std::size_t N>
class InlineVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  InlineVector() = default;
  InlineVector(std::initializer_list<T> values) { append(values.begin(), values.end()); }
  InlineVector(std::size_t count, T value) { resize(count, value); }
  template <std::forward_iterator Iterator>
  InlineVector(Iterator first, Iterator last) {
    append(first, last);
  }
  InlineVector(const InlineVector& other) { *this = other; }
  InlineVector(InlineVector&& other) noexcept { take(other); }
  ~InlineVector() { delete[] heap_; }

  InlineVector& operator=(const InlineVector& other) {
    if (this == &other) return *this;
    if (heap_ == nullptr && other.heap_ == nullptr) {
      inline_ = other.inline_;
      size_ = other.size_;
    } else {
      size_ = 0;
      append(other.begin(), other.end());
    }
    return *this;
  }
  InlineVector& operator=(InlineVector&& other) noexcept {
    if (this != &other) take(other);
    return *this;
  }

  T* data() { return heap_ != nullptr ? heap_ : inline_.data(); }
  const T* data() const { return heap_ != nullptr ? heap_ : inline_.data(); }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }
  T& back() { return data()[size_ - 1]; }
  const T& back() const { return data()[size_ - 1]; }

  void clear() { size_ = 0; }
  void pop_back() { --size_; }
  void push_back(T value) { resize(size_ + 1, value); }
  void resize(std::size_t count, T value = T{}) {
    reserve(count);
    for (std::size_t i = size_; i < count; ++i) data()[i] = value;
    size_ = count;
  }
  // The range must not lie in this vector.
  template <class Iterator>
  void append(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<T>(*first));
  }
  void insert_at(std::size_t position, T value) {
    push_back(value);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase_at(std::size_t position) {
    std::rotate(begin() + position, begin() + position + 1, end());
    pop_back();
  }

  friend bool operator==(const InlineVector& a, const InlineVector& b) {
    if (a.size_ != b.size_) return false;
    for (std::size_t i = 0; i < a.size_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  void reserve(std::size_t count) {
    if (count > capacity_) grow(std::max(count, 2 * capacity_));
  }
  [[gnu::noinline]] void grow(std::size_t capacity) {
    T* larger = new T[capacity];
    std::copy(begin(), end(), larger);
    delete[] heap_;
    heap_ = larger;
    capacity_ = capacity;
  }
  void take(InlineVector& other) {
    std::swap(heap_, other.heap_);
    std::swap(capacity_, other.capacity_);
    inline_ = other.inline_;
    size_ = other.size_;
    other.size_ = 0;
  }

  std::array<T, N> inline_{};
  T* heap_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = N;
};

}  // namespace samebits
