// Stand-ins that tell Python when a function is first called, and otherwise only jump to it, whatever its signature.
#include <atomic>
#include <cstdint>

#include "arrays/kernels.h"

#define SAMEBITS_STAND_INS 8192
#define SAMEBITS_TEXT(x) SAMEBITS_TEXT_OF(x)
#define SAMEBITS_TEXT_OF(x) #x

namespace samebits::arrays {

// What several watched functions share. Python owns it, and declares the same fields.
struct Watch {
  int (*schedule)(int (*)(void*), void*);  // Py_AddPendingCall, which any thread may call without the GIL
  int (*on_first_call)(void*);
  int (*get_threads)();  // if the functions are OpenBLAS's, which must stay on one thread
  void (*set_threads)(int);
  std::atomic<int> was_called;
};

namespace {

constexpr int kStandInSize = 16;

struct Target {
  void* function;
  Watch* watch;
};
Target targets[SAMEBITS_STAND_INS];
std::atomic<int> used{0};

}  // namespace

extern "C" __attribute__((visibility("hidden"))) const char kStandIns[] __asm__("samebits_stand_ins");

extern "C" __attribute__((visibility("hidden"), used)) void* samebits_before_call(int index) {
  Watch& watch = *targets[index].watch;
  if (watch.was_called.load(std::memory_order_relaxed) == 0 && watch.was_called.exchange(1) == 0) {
    if (watch.schedule(watch.on_first_call, nullptr) != 0) watch.was_called = 0;  // Python's queue was full
  }
  if (watch.get_threads != nullptr && watch.get_threads() != 1) watch.set_threads(1);
  return targets[index].function;
}

// A stand-in for `function`, or null if none is left. It keeps vector arguments only up to 128 bits.
SAMEBITS_PUBLIC const void* samebits_watch(void* function, Watch* watch) {
  const int index = used++;
  if (index >= SAMEBITS_STAND_INS) return nullptr;
  targets[index] = {function, watch};
  return kStandIns + index * kStandInSize;
}

// Each stand-in loads its index. The common part saves the argument registers around samebits_before_call.
// clang-format off
__asm__(
    ".pushsection .text\n"
    ".balign 16\n"
    "samebits_stand_ins:\n"
    ".set .Lindex, 0\n"
    ".rept " SAMEBITS_TEXT(SAMEBITS_STAND_INS) "\n"
#if defined(__x86_64__)
    "  endbr64\n"
    "  movl $.Lindex, %r11d\n"
    "  jmp .Lcommon\n"
#else
    "  hint 34\n"  // bti c
    "  mov w17, #.Lindex\n"
    "  b .Lcommon\n"
#endif
    "  .balign 16\n"
    "  .set .Lindex, .Lindex + 1\n"
    ".endr\n"
    ".Lcommon:\n"
#if defined(__x86_64__)
    ".irp r, rdi, rsi, rdx, rcx, r8, r9, rax\n  pushq %\\r\n.endr\n"
    "  subq $128, %rsp\n"
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n  movups %xmm\\n, 16 * \\n(%rsp)\n.endr\n"
    "  movl %r11d, %edi\n"
    "  call samebits_before_call\n"
    "  movq %rax, %r11\n"
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n  movups 16 * \\n(%rsp), %xmm\\n\n.endr\n"
    "  addq $128, %rsp\n"
    ".irp r, rax, r9, r8, rcx, rdx, rsi, rdi\n  popq %\\r\n.endr\n"
    "  jmp *%r11\n"
#else
    ".irp r, x0, x1, x2, x3, x4, x5, x6, x7, x8, x30, q0, q1, q2, q3, q4, q5, q6, q7\n  str \\r, [sp, #-16]!\n.endr\n"
    "  mov w0, w17\n"
    "  bl samebits_before_call\n"
    "  mov x17, x0\n"
    ".irp r, q7, q6, q5, q4, q3, q2, q1, q0, x30, x8, x7, x6, x5, x4, x3, x2, x1, x0\n  ldr \\r, [sp], #16\n.endr\n"
    "  br x17\n"
#endif
    ".popsection\n");
// clang-format on

}  // namespace samebits::arrays
