#pragma once

// Checks that this build, on this machine, gives the published bits. It changes the instruction set and the default
// generator while it runs, so no other thread may compute meanwhile.

#include <string>

#include "samebits/core/device.h"

namespace samebits::selftest {

struct Report {
  bool passed = false;
  std::string text;  // names what differs
};

// Runs every case on each available instruction set, with the present number of threads and in the present mode.
// On a GPU it runs them once, against the same digests.
Report run(Device device = Device::Cpu);

// What digests.inc should hold, as the present settings compute it.
std::string digest_table();

// Such as "GCC 12.2.0 for x86-64".
std::string build_description();

}  // namespace samebits::selftest
