#pragma once

// The header of a safetensors file. Not part of the public interface.

#include <cstdint>
#include <string>
#include <vector>

#include "samebits/io/file.h"
#include "samebits/io/safetensors.h"

namespace samebits::internal {

struct Header {
  struct Entry {
    std::string name;
    DType dtype;
    Shape shape;
    std::uint64_t begin;
    std::uint64_t end;
  };

  std::string bytes;           // all that comes before the data: the length, the JSON and its padding
  std::vector<Entry> entries;  // in the order of their data, which has no gaps
  Metadata metadata;
};

// Orders the tensors as the safetensors package does: wider dtypes first, so that all are aligned, and then by name.
Header make_header(const nn::NamedTensors& tensors, const Metadata& metadata);

// What `bytes` would be if samebits had written these entries and this metadata.
std::string canonical_bytes(const Header& header);

// Reads up to the data. Every size in the result has been checked against the file's.
Header read_header(InputFile& file);

}  // namespace samebits::internal
