/*
 * Where the caller of an instruction is to be found, worked out from the machine code alone. This
 * is for code without unwind tables: the PLT stubs of most linkers, start-up files, hand-written
 * assembly, stripped Go.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/arch.h"

/* The CFA is the caller's stack pointer. */
struct frame_shape {
    bool cfa_from_fp;  /* else from the stack pointer */
    bool return_saved; /* else the return address is in the link register */
    bool fp_saved;     /* else the caller's frame pointer is still in its register */
    int64_t cfa_offset;
    int64_t return_offset, fp_offset; /* from the CFA */
};

/*
 * Follows the instructions from code[at] to a return or a tail call. Returns false if no path
 * within a few thousand instructions gets there with the stack accounted for. The result is very
 * likely but not certain.
 */
bool frame_shape_infer(enum arch arch, const uint8_t *code, size_t size, size_t at,
                       struct frame_shape *shape);

/* How far the prologue of the x86-64 function at code[start] leaves the stack pointer below the
 * frame pointer. False if it sets none before code[at], or the frame's size varies. */
bool frame_size_below_pointer(const uint8_t *code, size_t size, size_t start, size_t at,
                              uint64_t *bytes);

/* Whether code[at] is one of the two instructions that return from a signal handler. */
bool frame_is_signal_return(enum arch arch, const uint8_t *code, size_t size, size_t at);

/* Whether code[at] belongs to the start-up code at code[entry], which calls and never returns. */
bool frame_is_entry_code(enum arch arch, const uint8_t *code, size_t size, size_t entry, size_t at);

/* Whether code[at] is what a C library puts at the bottom of a coroutine's or a thread's stack. */
bool frame_is_stack_bottom(enum arch arch, const uint8_t *code, size_t size, size_t at);
