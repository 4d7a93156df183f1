// samebits-selftest: the check that `samebits selftest` makes, without Python.

#include <exception>
#include <iostream>
#include <string_view>

#include "samebits/selftest/selftest.h"

namespace {

constexpr int kDiffers = 1, kTrouble = 2;
constexpr std::string_view kUsage = R"(usage: samebits-selftest [--help | --device DEVICE | --print-digests]

Runs every op and three small training jobs on each instruction set of this machine, and compares their digests with
the published ones. The exit status is 0 if all match, 1 if not, and 2 for trouble.

  --device DEVICE  cpu, the default, or cuda or cuda:N to run them on a GPU
  --print-digests  print this build's table of digests instead
)";

int check(samebits::Device device) {
  const samebits::selftest::Report report = samebits::selftest::run(device);
  std::cout << report.text;
  return report.passed ? 0 : kDiffers;
}

int respond(std::string_view option) {
  constexpr std::string_view kDeviceIs = "--device=";
  if (option.empty()) return check(samebits::Device::Cpu);
  if (option.starts_with(kDeviceIs)) return check(option.substr(kDeviceIs.size()));
  if (option == "--print-digests") {
    std::cout << samebits::selftest::digest_table();
  } else if (option == "--help" || option == "-h") {
    std::cout << kUsage;
  } else {
    std::cerr << "samebits-selftest: unknown argument '" << option << "'\n" << kUsage;
    return kTrouble;
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const bool names_device = argc > 1 && std::string_view(argv[1]) == "--device";
  if (names_device ? argc != 3 : argc > 2) {
    std::cerr << "samebits-selftest: expected "
              << (names_device ? "one device after --device\n" : "at most one argument\n") << kUsage;
    return kTrouble;
  }
  try {
    return names_device ? check(argv[2]) : respond(argc == 2 ? argv[1] : "");
  } catch (const std::exception& error) {
    std::cerr << "samebits-selftest: " << error.what() << '\n';
    return kTrouble;
  }
}
