#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "samebits/backend/backend.h"
#include "samebits/backend/cuda/array.h"

namespace samebits::cuda {

// The value of a kernel's parameter struct, as words of which some are completed at run time.
class Parameters {
 public:
  void add(std::uint64_t word) { words_.push_back(word); }
  void add(const Address& address);
  void add(const graph::ArgsRef& args, int word);
  void add(const Parameters& more);

  std::size_t bytes() const { return words_.size() * sizeof(std::uint64_t); }
  std::size_t footprint() const { return words_.capacity() * sizeof(std::uint64_t) + gaps_.capacity() * sizeof(Gap); }
  // Those that its addresses lie in.
  std::vector<int> slots() const;
  // Writes bytes() bytes, given where each slot starts.
  void complete(std::byte* out, std::span<std::byte* const> starts, std::span<const backend::Argument> arguments) const;

 private:
  // What a run adds to one word: the start of a slot, and a multiple of an argument's word, each unless negative.
  struct Gap {
    std::size_t position;
    int slot;
    int argument;
    int word;
    unsigned factor;
  };

  std::vector<std::uint64_t> words_;
  std::vector<Gap> gaps_;
};

// Writes a parameter struct's declaration and its value together, so the two cannot disagree: a kernel that names a
// member which the host did not give fails to compile. Every member takes whole words. Only `type`, `constant`, `code`
// and ranks make a new kernel; the types of the other members are those of kernels/common.cuh.
class Fields {
 public:
  Fields& type(std::string_view name, DType dtype);
  Fields& constant(std::string_view name, bool value) { return constant_text(name, value ? "true" : "false"); }
  Fields& constant(std::string_view name, int value) { return constant_text(name, std::to_string(value)); }
  Fields& constant(std::string_view name, graph::Op op);
  Fields& code(std::string_view text);

  // A member of any type that fits the low bytes of a word.
  Fields& value(std::string_view type, std::string_view name, std::int64_t value);
  Fields& flag(std::string_view name, bool on) { return value("bool", name, on ? 1 : 0); }
  Fields& index(std::string_view name, std::int64_t number) { return value("Index", name, number); }
  Fields& argument(std::string_view type, std::string_view name, const graph::ArgsRef& args, int word = 0);
  Fields& pointer(std::string_view name, const Address& address);
  Fields& divisor(std::string_view name, std::int64_t divisor);
  // Dimensions of size 1 make up `least_rank`, so that one kernel serves the common ranks.
  Fields& layout(std::string_view name, Shape shape, Shape strides, std::size_t least_rank);
  Fields& layout(std::string_view name, const Array& array, std::size_t least_rank) {
    return layout(name, array.shape, array.strides, least_rank);
  }
  Fields& lines(std::string_view name, const Array& array);
  Fields& nest(std::string_view name, const Fields& inner);

  // When nested, this is the base of the device's class template `name`, which adds behaviour but no data.
  Fields& extended_by(std::string_view name);

  const std::string& members() const { return members_; }
  const Parameters& parameters() const { return parameters_; }

 private:
  Fields& constant_text(std::string_view name, std::string_view text);
  Fields& declare(std::string_view type, std::string_view name);
  void add_divisor(std::int64_t divisor);

  std::string members_;
  std::string extension_;
  Parameters parameters_;
};

// As kernel source spells them.
std::string_view type_name(DType dtype);
std::string op_name(graph::Op op);

}  // namespace samebits::cuda
