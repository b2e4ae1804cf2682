/* What the compiling of statements and of expressions share. */
#pragma once

#include "stap/run/machine.h"

#define STAP_NO_REGISTER UINT32_MAX

struct stap_compiler {
    struct stap_runtime *runtime;
    struct stap_routine *routine;
    struct stap_code *code;
    uint32_t top;                /* the first free register */
    u32_vec *breaks, *continues; /* the jumps out of the innermost loop */
    struct error *error;
};

/* Returns the instruction's number. */
uint32_t stap_emit(struct stap_compiler *compiler, const struct stap_node *node,
                   struct stap_instruction instruction);
#define STAP_EMIT(compiler, node, what, ...)                                                       \
    stap_emit(compiler, node, (struct stap_instruction){.opcode = STAP_DO_##what, __VA_ARGS__})
/* Makes a jump lead to the next instruction. */
void stap_land(struct stap_compiler *compiler, uint32_t jump);
/* The first of a run, which stays taken until `top` is set back. */
uint32_t stap_take_registers(struct stap_compiler *compiler, size_t count);
struct stap_store *stap_store_of(struct stap_compiler *compiler, const struct stap_node *node);
union stap_value stap_empty_value(enum stap_type type);

/* Returns the register with the value: a local's own, or one that it takes. */
uint32_t stap_compile_value(struct stap_compiler *compiler, const struct stap_node *node);
void stap_compile_into(struct stap_compiler *compiler, const struct stap_node *node,
                       uint32_t target);
void stap_compile_effect(struct stap_compiler *compiler, const struct stap_node *node);
/* Puts the node's children in a run of registers that it takes. */
uint32_t stap_compile_children(struct stap_compiler *compiler, const struct stap_node *node);
/* A bit for each key that is a *, or all bits for a whole array. */
uint32_t stap_wild_keys(const struct stap_node *node);
/* Stores a register in a scalar variable. */
void stap_compile_store(struct stap_compiler *compiler, const struct stap_node *symbol,
                        uint32_t from);
