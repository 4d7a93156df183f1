#pragma once

// Kernel source as host code.

#include <cstddef>
#include <map>
#include <memory>
#include <string>

namespace stand_in {

// As in device.cuh.
struct Entry {
  void (*run)(const void* parameters);
  std::size_t parameter_bytes;
  long most_threads;
  char* shared_begin;  // of all the kernels in its unit
  char* shared_end;
};

// Writes the headers, by name, to a folder that only the same headers share. Returns its path.
std::string store_headers(const std::map<std::string, std::string>& headers);
std::string content_hash(const std::string& bytes);
// Another process sees all of the file or none.
void write_file(const std::string& path, const std::string& bytes);

class Program {
 public:
  // Compiles nothing yet.
  static std::shared_ptr<Program> create(const std::string& header_folder, const std::string& source);

  // Compiles all programs that wait for it, without optimising, which is far quicker for most kernels.
  const Entry& entry();
  // One that has run for long enough is then compiled again, optimised.
  void charge(double seconds);
  const std::string& source() const { return source_; }

 private:
  std::string file(const char* level) const;
  bool load(const char* level);
  std::string as_part_of_unit(std::string& includes) const;
  static void compile(const std::map<std::string, std::shared_ptr<Program>>& programs, const char* level);

  std::string folder_;
  std::string source_;
  std::string preamble_;  // what precedes its first #include
  std::string hash_;
  const Entry* entry_ = nullptr;
  bool is_optimized_ = false;
  double seconds_ = 0;
};

}  // namespace stand_in
