// Moves boxes of images to and from a kernel's scratch memory, converting and transposing them on the way. This is
// what lets one kernel serve every layout and stored type. Only the box's own elements are read and written.
#pragma once

#include <cstddef>

#include "samebits/backend/cpu/kernels/images/driver/images.h"
#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// The images are of T, or of bfloat16 if T is float. The scratch memory starts at the box's first element.
template <class T>
void read_box(const Images& from, const Box& box, T* to, const PerAxis& to_strides);
template <class T>
void write_box(const T* from, const PerAxis& from_strides, const Images& to, const Box& box);

// For a box that may reach into the padding, whose places are left as they are.
template <class T>
void read_inside(const Images& from, const Box& box, T* to, const PerAxis& to_strides);
// For such a box of one image and at most a vector of channels. Each position becomes a vector, in rows that are
// `width` vectors apart. The padding and the lanes without a channel become +0.
template <class T>
void read_padded_vectors(const Images& from, const Box& box, T* to, std::int64_t width);

// For images of bfloat16. Each two neighbours along `axis` become one word, the first in its upper half, and the
// stride for that axis counts words. A last element without a neighbour gets +0 for one.
void read_box_in_pairs(const Images& from, const Box& box, std::size_t axis, float* to, const PerAxis& to_strides);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
