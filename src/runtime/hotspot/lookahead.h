/* Runs an interrupted thread a little further, on its sampled registers and stack, until a frame
 * that is being built or taken down has a shape that is known. Only moves and additions are carried
 * out, no branch is taken, and calls return at once. The code may be anything. */
#pragma once

#include "arch/registers.h"
#include "base/cursor.h"
#include "unwind/stack_memory.h"

/* By their DWARF numbers. */
enum {
    X86_RAX = 0,
    X86_RDX = 1,
    X86_RBX = 3,
    X86_RBP = 6,
    X86_RSP = 7,
    X86_R13 = 13
};

struct lookahead {
    /* The caller sets these, and zeroes the rest. */
    struct cursor code;
    uint64_t code_start, pc;
    struct registers registers; /* the stack pointer stays at its last known value */
    const struct stack_memory *memory;

    uint64_t missed; /* the last word of the stack that was wanted and not copied, or 0 */
    size_t store_count;
    struct lookahead_store {
        uint64_t address, value;
        bool is_known;
    } stores[48];
};

enum lookahead_event {
    LOOKAHEAD_STEPPED,
    LOOKAHEAD_CALLED,
    LOOKAHEAD_RETURNS, /* the return address is at the stack pointer */
    LOOKAHEAD_LEAVES,  /* by a direct jump out of the code */
    LOOKAHEAD_JUMPS,   /* indirectly; `pc` is the target, or 0 if that is not known */
    LOOKAHEAD_STUCK
};

enum lookahead_event lookahead_step(struct lookahead *run);
/* A word of the stack as it is by now. */
MUST_USE bool lookahead_read(struct lookahead *run, uint64_t address, uint64_t *word);

static inline uint64_t lookahead_sp(const struct lookahead *run)
{
    return run->registers.values[X86_RSP];
}
