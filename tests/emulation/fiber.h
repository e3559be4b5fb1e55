#pragma once

#if !defined(__x86_64__)
#include <ucontext.h>
#endif

namespace ingot::emulation {

/// A suspended flow of control.
struct Fiber {
#if defined(__x86_64__)
  void* stack_pointer = nullptr;
#else
  ucontext_t context;
#endif
};

/// Stacks have guard pages, and the last one given back is the next one taken, while it is still cached.
char* take_stack();
void give_back_stack(char* stack);

/// `entry` must never return.
void prepare_fiber(Fiber& fiber, char* stack, void (*entry)());
void switch_fiber(Fiber& from, Fiber& to);

}  // namespace ingot::emulation
