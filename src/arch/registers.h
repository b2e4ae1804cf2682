/* The general registers of a sampled thread, by their DWARF numbers. */
#pragma once

#include "arch/arch.h"
#include "base/memory.h"

enum {
    REGISTER_COUNT = 33
};

struct registers {
    uint64_t known; /* one bit for each number */
    uint64_t values[REGISTER_COUNT];
};

static inline bool registers_have(const struct registers *registers, uint64_t number)
{
    return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->known |= UINT64_C(1) << number;
    registers->values[number] = value;
}

struct register_roles {
    uint8_t sp, fp, pc;
    uint8_t return_address; /* its column in unwind tables; the link register, if there is one */
    uint8_t count, word_size;
    uint64_t preserved;   /* a bit for each register that a function gives back as it got it */
    uint64_t sample_mask; /* the attr.sample_regs_user that unwinding needs */
    /* The registers that the kernel saves for a signal handler, in its order, and where they start
     * above the stack pointer once the handler has returned. */
    const uint8_t *signal_order;
    unsigned signal_offset;
};

/* NULL for ARCH_OTHER. */
const struct register_roles *register_roles(enum arch arch);
/* For the 32-bit processes of that architecture. NULL if we do not unwind them. */
const struct register_roles *register_roles_32(enum arch arch);
/* Gives the registers of such a process the numbers that its tables use. */
struct registers registers_narrow(const struct registers *registers);

/* `words`, which need not be aligned, has one for each bit of `mask`, as a sample does. */
void registers_from_sample(struct registers *registers, enum arch arch, uint64_t mask,
                           const void *words);

/* perf's name for a bit of such a mask: "AX", "x29". NULL if it has none. */
const char *register_sample_name(enum arch arch, unsigned bit);
