// The operands of a product. Both are seen as [batch, row, depth], where the rows of the second are the result's
// columns. `row` and `step` each do the index arithmetic of one axis, and `at` joins them.
#pragma once

#include "samebits/backend/cuda/kernels/common.cuh"

namespace samebits::cuda::device {

// Elements of float16 and bfloat16 are widened as they are read.
template <class F>
struct Matrix : F {
  using Stored = typename F::T;
  using Element = std::conditional_t<Half<Stored>, float, Stored>;
  static constexpr bool kHasPacks = true;
  using Row = Index;

  __forceinline__ Row row(Index batch, Index i) const { return this->batches.offset(batch) + i * this->row_stride; }
  __forceinline__ Index step(Index k) const { return this->steps.offset(k); }
  __forceinline__ Element at(Row row, Index step) const { return convert<Element>(this->data[row + step]); }

  __forceinline__ bool has_packs() const {
    return this->strides_allow_packs && reinterpret_cast<std::uint64_t>(this->data) % alignof(Pack<Stored>) == 0;
  }
  __forceinline__ Pack<Element> pack_at(Row row, Index step) const {
    const auto stored = *reinterpret_cast<const Pack<Stored>*>(this->data + (row + step));
    if constexpr (Half<Stored>) {
      return {
          {half::widen(stored.at[0]), half::widen(stored.at[1]), half::widen(stored.at[2]), half::widen(stored.at[3])}};
    } else {
      return stored;
    }
  }
};

// The windows over some images, as a matrix of pixels (image, y, x) and taps (y, x, channel) that is never stored. The
// batch is the group of channels. With kSpread, the images' elements are `spacing` apart. What lies between or around
// them is +0.
template <class F>
struct Patches : F {
  static constexpr bool kHasPacks = false;
  struct Row {
    Index offset, y, x;
  };

  __forceinline__ Row row(Index group, Index i) const {
    Row result = F::kRowsAreTaps ? tap(i) : pixel(i);
    result.offset += group * this->group_stride;
    return result;
  }
  __forceinline__ Row step(Index k) const { return F::kRowsAreTaps ? pixel(k) : tap(k); }

  __forceinline__ typename F::T at(const Row& row, const Row& step) const {
    Index y = row.y + step.y;
    Index x = row.x + step.x;
    if (y < 0 || x < 0) return 0;
    if constexpr (F::kSpread) {
      if (this->y.spacing.take(y) != 0 || this->x.spacing.take(x) != 0) return 0;
    }
    if (y >= this->y.size || x >= this->x.size) return 0;
    return this->data[row.offset + step.offset + y * this->y.stride + x * this->x.stride];
  }

 private:
  __forceinline__ Row pixel(Index i) const {
    const Index x = this->x.pixels.take(i) * this->x.pixel_step + this->x.origin;
    const Index y = this->y.pixels.take(i) * this->y.pixel_step + this->y.origin;
    return {i * this->image_stride, y, x};
  }
  __forceinline__ Row tap(Index i) const {
    const Index channel = this->channels.take(i);
    const Index x = this->x.taps.take(i) * this->x.tap_step;
    return {channel * this->channel_stride, i * this->y.tap_step, x};
  }
};

// The first operand of a masked product marks the terms to leave out with a NaN that is kept from all other uses.
template <class T>
inline constexpr math::BitsOf<T> kHiddenBits = ~math::BitsOf<T>{0};

template <class T>
__forceinline__ T marked(bool visible, T value) {
  const math::BitsOf<T> bits = math::to_bits(value);
  return math::from_bits(!visible ? kHiddenBits<T> : bits == kHiddenBits<T> ? bits - 1 : bits);
}

template <class T>
__forceinline__ bool is_hidden(T a) {
  return math::to_bits(a) == kHiddenBits<T>;
}

// Counts a term of a masked product that is not hidden, and says whether it is the last of its chunk.
template <class T>
__forceinline__ bool ends_chunk(T a, int chunk, int& count) {
  if (a == T{0} || chunk < 0 || ++count < chunk) return false;
  count = 0;
  return true;
}

// A masked product's sum over the total of its weights, which is 0 if all terms are hidden.
template <class T>
__forceinline__ T weighted_mean(T sum, T total) {
  return total == 0 ? T{0} : sum / total;
}

template <class T>
__forceinline__ T multiply_add(T a, T b, T chain) {
  if constexpr (std::is_floating_point_v<T>) {
    return math::fma(a, b, chain);
  } else {
    return apply<Op::Add>(apply<Op::Mul>(a, b), chain);
  }
}

}  // namespace samebits::cuda::device
