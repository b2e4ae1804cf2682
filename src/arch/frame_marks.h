/* Sequences of instructions that give a frame a special meaning. */
#pragma once

#include "arch/frame_shape.h"

/* Whether it is one of the two instructions that return from a signal handler. */
bool frame_is_signal_return(const struct frame_site *site);
/* Whether it belongs to the start-up code at code[entry], which calls and never returns.
 * In a library, which may have any function there, it must not look as if it could. */
bool frame_is_entry_code(const struct frame_site *site, size_t entry, bool is_program);
/* Whether it is what a C library puts at the bottom of a coroutine's or a thread's stack. */
bool frame_is_stack_bottom(const struct frame_site *site);
/* Whether it follows the system call of clone(), on the way to such a bottom. */
bool frame_starts_thread(const struct frame_site *site);

/* In code that keeps frame pointers: whether it is before the instruction that sets the function's
 * own, or after the one that restores the caller's. x86-64's return address is then `*rise` bytes
 * above the stack pointer. */
bool frame_is_unlinked(const struct frame_site *site, int64_t *rise);

/* Whether a call to code[*callee] comes just before it. */
bool frame_direct_callee(const struct frame_site *site, size_t *callee);
/* Whether a call through a register or memory does. */
bool frame_follows_computed_call(const struct frame_site *site);
