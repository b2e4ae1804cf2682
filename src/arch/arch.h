/* The architectures whose recordings we unwind and whose code we decode, on any machine. */
#pragma once

enum arch {
    ARCH_OTHER, /* its recordings open, without unwinding or annotation */
    ARCH_X86_64,
    ARCH_AARCH64,
};

#ifdef __aarch64__
#define ARCH_HOST ARCH_AARCH64
#else
#define ARCH_HOST ARCH_X86_64
#endif
