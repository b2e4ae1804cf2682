/*
 * Where the caller of an instruction is to be found, worked out from the machine code alone. This
 * is for code without unwind tables, or with wrong ones: the PLT stubs of most linkers, start-up
 * files, musl, hand-written assembly, stripped Go. Results are very likely but not certain.
 */
#pragma once

#include "arch/registers.h"

/* The instruction at code[at]. */
struct frame_site {
    enum arch arch;
    const uint8_t *code;
    size_t size, at;
    bool returning; /* the call before it is running */
};

/* The CFA is the caller's stack pointer: a register plus an offset or, if it is stored, the word at
 * the register plus `cfa_slot`, plus the offset. */
struct frame_shape {
    uint8_t cfa_register;
    bool cfa_is_stored;
    /* The stored word is the frame's size, so the register is added too. Slots but for the return
     * address's are then found from that register. */
    bool size_is_stored;
    int64_t cfa_slot, cfa_offset;
    uint64_t saved; /* a bit for each register that is in a slot; one is the return address's */
    int64_t offsets[REGISTER_COUNT]; /* of those slots, from the CFA */
};

enum frame_exit {
    EXIT_FOUND, /* some path surely gets there with the stack accounted for */
    EXIT_DOUBTFUL,
    EXIT_UNKNOWN,
    EXIT_NONE /* no path returns */
};

/* Follows a few thousand instructions at most, to a return or a tail call. */
enum frame_exit frame_shape_from_exit(const struct frame_site *site, struct frame_shape *shape);

enum frame_finding {
    FRAME_UNKNOWN,
    FRAME_FOUND,
    FRAME_OUTERMOST /* it calls with no way back to a caller, and never returns */
};

/* Goes on from the `leaving` and `shape` that the above gave: also follows the instructions from
 * the function's start at code[start], which is SIZE_MAX if unknown. */
enum frame_finding frame_shape_from_function(const struct frame_site *site, size_t start,
                                             enum frame_exit leaving, struct frame_shape *shape);

/* Whether every path ends in a trap, a loop or a call that does not come back. */
bool frame_never_returns(const struct frame_site *site);

/* How far the prologue of the x86-64 function at code[start] leaves the stack pointer below the
 * frame pointer. False if it sets none before code[at], or the frame's size varies. */
bool frame_size_below_pointer(const uint8_t *code, size_t size, size_t start, size_t at,
                              uint64_t *bytes);
