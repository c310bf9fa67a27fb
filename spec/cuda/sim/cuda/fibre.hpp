// A stack and the place at which its code was left. Only threads.cpp includes this.
#pragma once

#include <cstddef>
#include <ucontext.h>

namespace sim {

#ifdef __x86_64__

// swapcontext makes a system call, and a longjmp spoils the prediction of every return after it.
struct Fibre {
  void **top;

  void prepare(char *stack, size_t bytes, void (*entry)()) {
    top = reinterpret_cast<void **>(stack + bytes) - 8;
    top[6] = reinterpret_cast<void *>(entry); // above the six registers that `swap` pops
  }
};

[[gnu::naked, gnu::noipa]] static void swap(Fibre * /* from */, Fibre * /* to */) {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
      "mov %rsp, (%rdi); mov (%rsi), %rsp;"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

#else

struct Fibre {
  ucontext_t context;

  void prepare(char *stack, size_t bytes, void (*entry)()) {
    getcontext(&context);
    context.uc_stack.ss_sp = stack, context.uc_stack.ss_size = bytes;
    makecontext(&context, entry, 0);
  }
};

static void swap(Fibre *from, Fibre *to) { swapcontext(&from->context, &to->context); }

#endif

} // namespace sim
