#pragma once

// Records as bytes. Operands are stored as distances from `next_value`, the id of the record's first output.

#include <string>
#include <string_view>

#include "samebits/trace/records.h"

namespace samebits::trace {

void encode(const Op& op, ValueId next_value, std::string& out);
void encode(const Record& record, ValueId next_value, std::string& out);

// Takes one record off the front of `bytes`. Throws Error if it is malformed, and allocates in proportion to the bytes.
void decode(std::string_view& bytes, std::uint32_t version, ValueId next_value, Record& record);

}  // namespace samebits::trace
