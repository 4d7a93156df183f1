/* An MPI library of two ranks whose other rank never answers. With STANDARD_ABI it has the handles of MPI 5's ABI, and
   otherwise MPICH's. It aborts at any other handle. STUCK_SENDS makes sends hang, and ALONE makes it a job of one. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef STANDARD_ABI
typedef uintptr_t Handle;
enum { kWorld = 0x101, kByte = 0x247, kSerialized = 2048 };
int MPI_Abi_get_version(int* major, int* minor) { return *major = 1, *minor = 0; }
#else
typedef int Handle;
enum { kWorld = 0x44000000, kByte = 0x4c00010d, kSerialized = 2 };
#endif
enum { kReceive = 1, kSend, kDone };

int open_receives = 0;

static int require(int condition) {
  if (!condition) abort();
  return 0;
}

int MPI_Initialized(int* flag) { return *flag = 0; }
int MPI_Finalized(int* flag) { return *flag = 0; }
int MPI_Finalize(void) { return 0; }
int MPI_Init_thread(int* count, char*** words, int level, int* given) {
  return require((*given = level) == kSerialized);
}
int MPI_Comm_dup(Handle world, Handle* copy) { return require((*copy = world) == kWorld); }
int MPI_Comm_rank(Handle world, int* rank) { return *rank = 0; }
int MPI_Comm_size(Handle world, int* size) { return *size = getenv("ALONE") ? 1 : 2, 0; }
int MPI_Abort(Handle world, int status) { _Exit(status); }

int MPI_Isend(const void* bytes, int count, Handle type, int peer, int tag, Handle world, Handle* request) {
  *request = getenv("STUCK_SENDS") ? kSend : kDone;
  return require(type == kByte);
}

int MPI_Irecv(void* bytes, int count, Handle type, int peer, int tag, Handle world, Handle* request) {
  *request = kReceive;
  ++open_receives;
  return require(type == kByte);
}

int MPI_Cancel(Handle* request) {
  require(*request == kReceive);
  *request = kDone;
  --open_receives;
  return 0;
}

int MPI_Test(Handle* request, int* is_done, void* status) { return *is_done = *request == kDone, 0; }
