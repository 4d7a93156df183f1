#pragma once

#include <optional>
#include <string_view>

#include "samebits/tensor/derivative.h"

namespace samebits {

// What an op does with complex tensors.
enum class OnComplex : std::uint8_t {
  Refused,
  AsWritten,
  Holomorphic,  // its rule is that for real numbers, and is given the conjugates of the values that it reads
};

// The part of an op's entry in the op table that the gate and its layers read.
struct OpTraits {
  std::optional<autograd::Rule> rule;
  // It works on float16 and bfloat16 as they are stored, so that a lookup does not widen its whole table.
  bool moves_only = false;
  OnComplex on_complex = OnComplex::Refused;

  // Whether its inputs and attributes say all that decides its result. A trace describes any other op by the constants
  // and ops that it is made of, which reads less well.
  bool is_described = false;
  std::string_view input_names = "input other";  // for the inputs that are numbers or absent
  std::string_view trace_kind;                   // if it is not the op's name
};

// Defaults for a name without an entry. Defined by the op table, which lies above this folder.
const OpTraits& traits_of(std::string_view op);

}  // namespace samebits
