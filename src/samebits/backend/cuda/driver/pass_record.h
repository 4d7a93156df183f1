#pragma once

// The record that a GPU has passed its short self-test. docs/guides/cuda.md has the format.

#include <string>

namespace samebits::cuda {

// Everything that the result depends on. A GPU has one record, and any change to it means another test.
struct PassRecord {
  std::string uuid;
  std::string gpu;
  std::string driver;
  std::string compiler;
  std::string options;
  std::string test;  // a hash of the test and its kernels

  std::string text() const;
};

// What the selected GPU's would say.
PassRecord pass_record_for(std::string test);

// These two use the kernel cache's folder, and keep nothing if that is off.
bool is_on_record(const PassRecord& record);
void put_on_record(const PassRecord& record);

}  // namespace samebits::cuda
