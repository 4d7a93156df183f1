// An image is a line that names its headers' folder, and then the source.

#include <array>
#include <cstdlib>
#include <cstring>

#include "cuda/stand_in/calls.h"
#include "cuda/stand_in/control.h"
#include "cuda/stand_in/programs.h"

namespace stand_in {
namespace {

constexpr std::array kArchitectures{75, 80, 86, 89, 90};
constexpr int kCompilationFailed = 6;

struct Compilation {
  std::string source;
  std::string header_folder;
  std::string log;
  std::string ptx;
  std::string cubin;
};

template <std::string Compilation::*kPart>
int size_of_part(const char* symbol, const Compilation* compilation, std::size_t* size) {
  return serve(symbol, [&] { *size = (compilation->*kPart).size() + 1; });
}
template <std::string Compilation::*kPart>
int copy_part(const char* symbol, const Compilation* compilation, char* out) {
  return serve(symbol, [&] { std::memcpy(out, (compilation->*kPart).c_str(), (compilation->*kPart).size() + 1); });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

STAND_IN_EXPORT const char* nvrtcGetErrorString(int result) {
  return result == kCompilationFailed ? "NVRTC_ERROR_COMPILATION" : "NVRTC_ERROR_INTERNAL_ERROR";
}

STAND_IN_EXPORT int nvrtcVersion(int* major, int* minor) {
  return serve(__func__, [&] {
    *major = 13;
    *minor = 0;
  });
}

STAND_IN_EXPORT int nvrtcGetNumSupportedArchs(int* count) {
  return serve(__func__, [&] { *count = kArchitectures.size(); });
}

STAND_IN_EXPORT int nvrtcGetSupportedArchs(int* architectures) {
  return serve(__func__, [&] { std::memcpy(architectures, kArchitectures.data(), sizeof(kArchitectures)); });
}

STAND_IN_EXPORT int nvrtcCreateProgram(Compilation** compilation, const char* source, const char*, int count,
                                       const char* const* texts, const char* const* names) {
  return serve(__func__, [&] {
    std::map<std::string, std::string> headers;
    for (int i = 0; i < count; ++i) headers[names[i]] = texts[i];
    *compilation = new Compilation{source, store_headers(headers), "", "", ""};
  });
}

STAND_IN_EXPORT int nvrtcDestroyProgram(Compilation** compilation) {
  return serve(__func__, [&] { delete *compilation; });
}

STAND_IN_EXPORT int nvrtcCompileProgram(Compilation* compilation, int count, const char* const* options) {
  return serve(__func__, [&] {
    std::string lines;
    for (int i = 0; i < count; ++i) lines += fmt::format("{}\n", options[i]);
    if (const char* folder = std::getenv("STAND_IN_SOURCES")) {
      write_file(fmt::format("{}/{}.cu", folder, content_hash(compilation->source)), compilation->source);
      write_file(fmt::format("{}/options", folder), lines);
      write_file(fmt::format("{}/header_folder", folder), compilation->header_folder + "/include");
    }
    compilation->ptx = fmt::format("stand-in {}\n{}", compilation->header_folder, compilation->source);
    if (lines.find("--gpu-architecture=sm_") != std::string::npos) compilation->cubin = compilation->ptx;
  });
}

#define STAND_IN_PART(name, part)                                                               \
  STAND_IN_EXPORT int nvrtcGet##name##Size(const Compilation* compilation, std::size_t* size) { \
    return size_of_part<&Compilation::part>(__func__, compilation, size);                       \
  }                                                                                             \
  STAND_IN_EXPORT int nvrtcGet##name(const Compilation* compilation, char* out) {               \
    return copy_part<&Compilation::part>(__func__, compilation, out);                           \
  }
STAND_IN_PART(ProgramLog, log)
STAND_IN_PART(PTX, ptx)
STAND_IN_PART(CUBIN, cubin)

// NOLINTEND(readability-identifier-naming)

}  // namespace stand_in
