/* How to get from an instruction of one binary to its caller. Each answer is worked out once, from
 * .eh_frame, .debug_frame or the machine code, and shared by all threads. */
#pragma once

#include "binary/binary.h"
#include "binary/dwarf/unwind_rule.h"

/* Opens nothing. */
ALLOCATOR struct unwind_table *unwind_table_create(struct binary *binary);
void unwind_table_destroy(struct unwind_table *table);

/* With `returning`, `offset` is a return address, and the call before it is what is running. */
union unwind_rule unwind_table_rule(struct unwind_table *table, uint64_t offset, bool returning);
/* What the machine code alone says, for when a table is wrong. */
union unwind_rule unwind_table_inferred_rule(struct unwind_table *table, uint64_t offset,
                                             bool returning);
/* The whole row behind either kind of rule, or NULL. It lasts as long as the table. */
const struct unwind_row *unwind_table_row(struct unwind_table *table, uint64_t offset,
                                          bool returning, bool inferred);
/* libdw's row for an address of the file, for the caller to free; or NULL. While it is being read,
 * no other thread may use the table. */
Dwarf_Frame *unwind_table_frame(struct unwind_table *table, uint64_t address);
/* False if no call can have left `offset` on a stack. */
bool unwind_table_is_return_address(struct unwind_table *table, uint64_t offset);
/* Whether that is what a coroutine library would put at the bottom of a stack: the start of a
 * function, or code that never returns. */
bool unwind_table_is_fake_return(struct unwind_table *table, uint64_t offset);
/* Whether it is where the system call of clone() returns to. */
bool unwind_table_starts_thread(struct unwind_table *table, uint64_t offset);
/* Where the call before `offset` went. False if it is indirect, or goes to a stub. */
bool unwind_table_direct_callee(struct unwind_table *table, uint64_t offset, uint64_t *callee);
/* Finds an instruction in the prologue of the function that the call before `offset` went to, where
 * the stack pointer is `bytes` below the CFA. */
bool unwind_table_find_in_callee(struct unwind_table *table, uint64_t offset, uint64_t bytes,
                                 uint64_t *found);
/* How far the frame pointer is above the stack pointer there. False if the code does not tell. */
bool unwind_table_frame_size(struct unwind_table *table, uint64_t offset, bool returning,
                             uint64_t *bytes);
