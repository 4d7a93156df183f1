#include "samebits/backend/cuda/driver/nvrtc_search.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <utility>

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

std::vector<std::string>& given_python_path() {
  static auto* const folders = new std::vector<std::string>;  // never destroyed: other threads may still run at exit
  return *folders;
}

// Where pip installs under a prefix. Debian's Python has dist-packages, and Red Hat's has lib64.
void add_package_folders(Paths& folders, const std::filesystem::path& prefix) {
  for (const char* libraries : {"lib", "lib64"}) {
    for (const auto& python : entries_starting_with(prefix / libraries, "python3")) {
      folders.push_back(python / "site-packages");
      folders.push_back(python / "dist-packages");
    }
  }
}

// In the order in which Python imports: PYTHONPATH, the environment, `pip install --user`, and the system.
Paths guessed_python_path() {
  Paths folders;
  std::istringstream listed(path_from_environment("PYTHONPATH").native());
  for (std::string folder; std::getline(listed, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  Paths prefixes = python_environments();
  if (const auto user = path_from_environment("PYTHONUSERBASE"); !user.empty()) {
    prefixes.push_back(user);
  } else if (const auto home = path_from_environment("HOME"); !home.empty()) {
    prefixes.push_back(home / ".local");
  }
  prefixes.insert(prefixes.end(), {"/usr/local", "/usr"});
  for (const std::filesystem::path& prefix : prefixes) add_package_folders(folders, prefix);
  return folders;
}

Paths library_folders(int major) {
  const std::vector<std::string>& given = given_python_path();
  Paths folders;
  for (const auto& packages : given.empty() ? guessed_python_path() : Paths(given.begin(), given.end())) {
    folders.push_back(packages / fmt::format("nvidia/cu{}/lib", major));
    folders.push_back(packages / "nvidia/cuda_nvrtc/lib");
  }
  for (const std::filesystem::path& environment : python_environments()) folders.push_back(environment / "lib");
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

void set_python_path(std::vector<std::string> folders) { given_python_path() = std::move(folders); }

Paths nvrtc_candidates(int major) {
  const std::string name = fmt::format("libnvrtc.so.{}", major);
  Paths candidates{name};
  for (const std::filesystem::path& folder : library_folders(major)) {
    if (std::error_code error; std::filesystem::exists(folder / name, error)) candidates.push_back(folder / name);
  }
  return candidates;
}

}  // namespace samebits::cuda
