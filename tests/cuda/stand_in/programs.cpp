#include "cuda/stand_in/programs.h"

#define XXH_INLINE_ALL
#include <dlfcn.h>
#include <unistd.h>
#include <xxhash.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "cuda/stand_in/calls.h"

namespace stand_in {
namespace {

namespace fs = std::filesystem;

constexpr const char* kQuick = "O0";
constexpr const char* kOptimized = "O2";
constexpr double kSecondsWorthOptimizing = 0.5;
constexpr std::chrono::hours kKeptUnused{24};

// ThreadSanitizer's instrumentation calls accesses.cpp before each access. Its own library is not linked.
std::string compiler_command() {
  std::string command =
      "g++ -std=c++20 -pipe -w -shared -fPIC -fno-plt -fvisibility=hidden -nostdinc -nostdlib -fno-exceptions "
      "-fno-rtti "
      "-fno-asynchronous-unwind-tables -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fsanitize=thread "
      "--param tsan-instrument-func-entry-exit=0 -fmax-errors=5 -s";
#if defined(__x86_64__)
  if (__builtin_cpu_supports("fma")) command += " -mfma";
#endif
  return command;
}

std::string read_file(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

fs::path cache_folder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME")) return fs::path(cache) / "samebits/stand-in";
  const char* home = std::getenv("HOME");
  return (home != nullptr ? home : fs::temp_directory_path()) / ".cache/samebits/stand-in";
}

std::string own_library() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&own_library), &info);
  return info.dli_fname;
}

// By what a unit's programs must share, and then by hash.
std::map<std::string, std::map<std::string, std::shared_ptr<Program>>>& waiting_programs() {
  static auto* const programs = new std::remove_reference_t<decltype(waiting_programs())>;
  return *programs;
}

}  // namespace

std::string content_hash(const std::string& bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

void write_file(const std::string& path, const std::string& bytes) {
  const std::string staged = fmt::format("{}.{}", path, getpid());
  std::error_code error;
  fs::create_directories(fs::path(path).parent_path(), error);
  require(!(std::ofstream(staged) << bytes << std::flush).fail(), kInvalidValue, "cannot write {}", staged);
  fs::rename(staged, path);
}

std::string store_headers(const std::map<std::string, std::string>& headers) {
  static const std::string device_header = read_file(STAND_IN_DEVICE_HEADER);
  std::string everything = compiler_command() + device_header;
  for (const auto& [name, text] : headers) everything += fmt::format("{} {}\n{}", name, text.size(), text);
  const fs::path folder = cache_folder() / content_hash(everything);
  std::error_code error;
  const auto now = fs::file_time_type::clock::now();
  fs::last_write_time(folder, now, error);
  if (fs::exists(folder / "device.cuh")) return folder;

  for (const auto& [name, text] : headers) write_file(folder / "include" / name, text);
  write_file(folder / "device.cuh", device_header);
  for (const fs::directory_entry& other : fs::directory_iterator(cache_folder())) {
    if (const auto used = fs::last_write_time(other, error); !error && used < now - kKeptUnused)
      fs::remove_all(other, error);
  }
  return folder;
}

std::shared_ptr<Program> Program::create(const std::string& header_folder, const std::string& source) {
  auto program = std::make_shared<Program>();
  program->folder_ = header_folder;
  program->source_ = source;
  program->hash_ = content_hash(source);
  if (const std::size_t first = source.find("#include"); first != std::string::npos)
    program->preamble_ = source.substr(0, first);
  if (!program->load(kOptimized) && !program->load(kQuick)) {
    waiting_programs()[header_folder + program->preamble_][program->hash_] = program;
  }
  return program;
}

std::string Program::file(const char* level) const { return fmt::format("{}/{}.{}", folder_, hash_, level); }

// A program's file is a link to its unit.
bool Program::load(const char* level) {
  std::error_code error;
  const fs::path unit = fs::canonical(file(level), error);
  if (error) return false;
  void* library = dlopen(unit.c_str(), RTLD_NOW);
  if (library == nullptr) throw Failure{kInvalidImage, dlerror()};
  entry_ = static_cast<const Entry*>(dlsym(library, ("entry_" + hash_).c_str()));
  is_optimized_ = level == kOptimized;
  return true;
}

const Entry& Program::entry() {
  if (entry_ != nullptr || load(kQuick)) return *entry_;
  auto programs = std::exchange(waiting_programs()[folder_ + preamble_], {});
  std::erase_if(programs, [](const auto& other) { return other.second->load(kQuick); });
  programs[hash_] = std::make_shared<Program>(*this);
  compile(programs, kQuick);
  load(kQuick);
  return *entry_;
}

void Program::charge(double seconds) {
  if (is_optimized_ || (seconds_ += seconds) < kSecondsWorthOptimizing) return;
  compile({{hash_, std::make_shared<Program>(*this)}}, kOptimized);
  load(kOptimized);
}

std::string Program::as_part_of_unit(std::string& includes) const {
  std::string body;
  std::istringstream lines(source_.substr(preamble_.size()));
  for (std::string line; std::getline(lines, line);) {
    line += '\n';
    if (!line.starts_with("#include")) {
      body += line;
    } else if (includes.find(line) == std::string::npos) {
      includes += line;
    }
  }
  constexpr std::string_view kLinkage = "extern \"C\"";
  constexpr std::string_view kBounds = "__launch_bounds__";
  require(body.find(kLinkage) != std::string::npos, kNotFound, "no kernel is {} in:\n{}", kLinkage, source_);
  body.erase(body.find(kLinkage), kLinkage.size());
  std::string bounds = "()";
  if (const std::size_t start = body.find(kBounds); start != std::string::npos) {
    bounds.clear();
    for (int depth = 0; bounds.empty() || depth > 0; depth += (bounds.back() == '(') - (bounds.back() == ')')) {
      bounds += body.at(start + kBounds.size() + bounds.size());
    }
  }
  return fmt::format(
      "namespace kernel_{0} {{\n{1}extern \"C\" __attribute__((visibility(\"default\"))) constinit const "
      "::stand_in::Entry "
      "entry_{0} = ::stand_in::entry_of<kernel>{2};\n}}\n",
      hash_, body, bounds);
}

void Program::compile(const std::map<std::string, std::shared_ptr<Program>>& programs, const char* level) {
  ++counter("units");
  const std::string& folder = programs.begin()->second->folder_;
  std::string includes = "#include \"device.cuh\"\n" + programs.begin()->second->preamble_;
  std::string bodies;
  for (const auto& [hash, program] : programs) bodies += program->as_part_of_unit(includes);
  const std::string unit = fmt::format("{}/unit-{}-{}-{}", folder, content_hash(bodies), level, getpid());
  write_file(unit + ".cpp", includes + bodies);
  const std::string command =
      fmt::format("{0} -{1} -I'{2}/include' '{3}.cpp' -o '{3}.so' '{4}' -lm -lc -lgcc 2>'{3}.log'", compiler_command(),
                  level, folder, unit, own_library());
  const bool compiled = std::system(command.c_str()) == 0;
  require(compiled, kInvalidImage, "g++ failed:\n{}", read_file(unit + ".log").substr(0, 4000));
  std::error_code error;  // another process may have compiled the same kernel
  for (const auto& [hash, program] : programs) fs::create_symlink(unit + ".so", program->file(level), error);
  fs::remove(unit + ".log");
  fs::remove(unit + ".cpp");
}

}  // namespace stand_in
