#include "samebits/backend/cuda/driver/nvrtc_search.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstdlib>

namespace samebits::cuda {
namespace {

using Paths = std::vector<std::filesystem::path>;

Paths entries_starting_with(const std::filesystem::path& folder, std::string_view start) {
  Paths found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().filename().native().starts_with(start)) found.push_back(entry->path());
  }
  std::sort(found.rbegin(), found.rend());
  return found;
}

// The program's name as it was started tells a virtual environment, whose Python is a link to another's.
Paths python_environments() {
  Paths found{path_from_environment("VIRTUAL_ENV"), path_from_environment("CONDA_PREFIX")};
  if (const auto* program = reinterpret_cast<const char*>(getauxval(AT_EXECFN))) {
    found.insert(found.begin(), std::filesystem::path(program).parent_path().parent_path());
  }
  std::erase(found, std::filesystem::path());
  return found;
}

Paths library_folders(int major) {
  Paths folders;
  const auto add_pip_folders = [&](const std::filesystem::path& packages) {
    folders.push_back(packages / fmt::format("nvidia/cu{}/lib", major));
    folders.push_back(packages / "nvidia/cuda_nvrtc/lib");
  };
  // In a wheel, this code is in a package beside NVIDIA's.
  const std::filesystem::path own_folder = file_of(reinterpret_cast<const void*>(&nvrtc_candidates)).parent_path();
  if (own_folder.filename() == "samebits") add_pip_folders(own_folder.parent_path());
  for (const std::filesystem::path& environment : python_environments()) {
    for (const auto& python : entries_starting_with(environment / "lib", "python3")) {
      add_pip_folders(python / "site-packages");
    }
    folders.push_back(environment / "lib");
  }
  Paths toolkits{path_from_environment("CUDA_HOME"), path_from_environment("CUDA_PATH"), "/usr/local/cuda",
                 "/opt/cuda"};
  for (const auto& toolkit : entries_starting_with("/usr/local", "cuda-")) toolkits.push_back(toolkit);
  std::erase(toolkits, std::filesystem::path());
  for (const std::filesystem::path& toolkit : toolkits) {
    folders.push_back(toolkit / "lib64");
    folders.push_back(toolkit / "lib");
  }
  return folders;
}

}  // namespace

std::filesystem::path path_from_environment(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? "" : text;
}

std::filesystem::path file_of(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
}

Paths nvrtc_candidates(int major) {
  const std::string name = fmt::format("libnvrtc.so.{}", major);
  Paths candidates{name};
  for (const std::filesystem::path& folder : library_folders(major)) {
    if (std::error_code error; std::filesystem::exists(folder / name, error)) candidates.push_back(folder / name);
  }
  return candidates;
}

}  // namespace samebits::cuda
