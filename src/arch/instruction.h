/*
 * Instruction boundaries and control flow, for x86-64 and arm64 on any host. Decoding keeps no
 * state, allocates nothing and may run on any thread. disassembler.h gives the text.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/arch.h"

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_CALL,
    INSTRUCTION_JUMP,   /* always taken; a tail call if it leaves its function */
    INSTRUCTION_BRANCH, /* conditional; compilers use it for tail calls too */
    INSTRUCTION_RETURN,
    INSTRUCTION_NOP,
    INSTRUCTION_TRAP, /* ud2, int3, hlt, brk, udf: the next instruction is not reached from here */
    INSTRUCTION_INVALID, /* not an instruction */
};

enum instruction_target {
    TARGET_NONE, /* for a call or a jump: it goes through a register or a table */
    TARGET_CODE, /* `target` is where a direct call, jump or branch goes */
    TARGET_DATA, /* `target` is a pc-relative operand; for a call or a jump, the slot that holds its
                    destination */
};

struct instruction {
    uint64_t address;
    uint64_t target;
    enum instruction_kind kind;
    enum instruction_target target_kind;
    unsigned length;
};

/*
 * Decodes the instruction in the first of the `size` (at least 1) bytes of `code`, which runs at
 * `address`. `length` is always within 1..size, also for INSTRUCTION_INVALID, so a loop can always
 * step by it.
 */
struct instruction instruction_decode(enum arch arch, const uint8_t *code, size_t size,
                                      uint64_t address);

/* Whether the `size` bytes of `code` can end in a call, which makes the address after them a return
 * address. */
bool instruction_ends_in_call(enum arch arch, const uint8_t *code, size_t size);

static inline bool instruction_jumps_directly(const struct instruction *instruction)
{
    return (instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_BRANCH) &&
           instruction->target_kind == TARGET_CODE;
}

static inline bool instruction_falls_through(const struct instruction *instruction)
{
    return instruction->kind != INSTRUCTION_JUMP && instruction->kind != INSTRUCTION_RETURN &&
           instruction->kind != INSTRUCTION_TRAP;
}

/* A bit for each of `size` addresses. */
struct target_map {
    uint64_t start, size;
    uint8_t *bits;
};

/* Marks where the direct calls, jumps and branches in `code` go, other than x86's short ones. It
 * needs no instruction boundaries, and so marks a few other addresses too. */
void instructions_mark_targets(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                               struct target_map *map);
/* Whether x86 bytes would be such a short one if an instruction started there. */
bool instruction_may_jump_short(const uint8_t *code, size_t size, uint64_t address,
                                uint64_t *target);
