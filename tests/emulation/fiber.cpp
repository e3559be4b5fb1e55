#include "emulation/fiber.h"

#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <vector>

#if defined(__x86_64__)
// swapcontext would make a system call for the signal mask, and a warp-wide operation switches 32 times.
extern "C" void ingot_switch_stack(void** save, void* resume);
asm(R"(
  .text
  .globl ingot_switch_stack
  .hidden ingot_switch_stack
ingot_switch_stack:
  pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
  ret
)");
#endif

namespace ingot::emulation {
namespace {

constexpr std::size_t kStackBytes = 256 << 10;
constexpr std::size_t kStackGuardBytes = 64 << 10;

std::vector<char*> free_stacks;

}  // namespace

char* take_stack() {
  if (!free_stacks.empty()) {
    char* stack = free_stacks.back();
    free_stacks.pop_back();
    return stack;
  }
  // Each top is a few cache lines from the last, or the tops of a warp would fall in one cache set.
  static std::size_t made = 0;
  const std::size_t stagger = made++ % 64 * 448;
  const std::size_t usable = kStackBytes + (32 << 10);
  void* mapping =
      mmap(nullptr, kStackGuardBytes + usable, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  char* bottom = static_cast<char*>(mapping) + kStackGuardBytes;
  if (mprotect(bottom, usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  return bottom + stagger;
}

void give_back_stack(char* stack) { free_stacks.push_back(stack); }

#if defined(__x86_64__)

void prepare_fiber(Fiber& fiber, char* stack, void (*entry)()) {
  // Six saved registers, the entry as their return address, and the empty slot that a call would have filled.
  void** frame = reinterpret_cast<void**>(stack + kStackBytes) - 8;
  frame[6] = reinterpret_cast<void*>(entry);
  frame[7] = nullptr;
  fiber.stack_pointer = frame;
}

void switch_fiber(Fiber& from, Fiber& to) { ingot_switch_stack(&from.stack_pointer, to.stack_pointer); }

#else

void prepare_fiber(Fiber& fiber, char* stack, void (*entry)()) {
  getcontext(&fiber.context);
  fiber.context.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = kStackBytes};
  makecontext(&fiber.context, entry, 0);
}

void switch_fiber(Fiber& from, Fiber& to) { swapcontext(&from.context, &to.context); }

#endif

}  // namespace ingot::emulation
