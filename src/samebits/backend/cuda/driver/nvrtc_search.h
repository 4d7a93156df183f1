#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace samebits::cuda {

// The value of an environment variable that names a path. It is empty if the variable is unset.
std::filesystem::path path_from_environment(const char* variable);

// The file from which the code at `address` was loaded.
std::filesystem::path file_of(const void* address);

// The folders from which this process's Python imports. A program without one looks where a Python would.
void set_python_path(std::vector<std::string> folders);

// What to hand to dlopen, in order, to find NVRTC of a major version: its bare name, and then the files that exist in
// pip's and conda's packages and in the toolkit's usual folders.
std::vector<std::filesystem::path> nvrtc_candidates(int major);

}  // namespace samebits::cuda
