#pragma once

// The transport over MPI, whose library is loaded at run time. Not part of the public interface.

#include <memory>

#include "samebits/core/launcher.h"
#include "samebits/distributed/transport.h"

namespace samebits::distributed::internal {

class Mpi : public Transport {
 public:
  // False once the program, which had started MPI itself, has ended it.
  virtual bool is_running() const = 0;
  // For when every rank is ending.
  virtual void finalize() = 0;
  // Ends every rank.
  virtual void abort(int status) = 0;
};

// Throws unless it finds a library that joins the launcher's ranks.
std::unique_ptr<Mpi> start_mpi(const Launch& launch);

}  // namespace samebits::distributed::internal
