#pragma once

// Clang reaches this header of GCC's only by its full path, which would make it count as ours in warnings.
#pragma GCC system_header

#include SAMEBITS_BACKTRACE_HEADER
