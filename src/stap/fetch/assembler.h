/* eBPF, written instruction by instruction: a script's programs are made as it starts. */
#pragma once

#include "base/vec.h"

#include <linux/bpf.h>

enum ebpf_register {
    R0, /* results */
    R1, /* R1 to R5 are arguments, and calls destroy them */
    R2,
    R3,
    R4,
    R5,
    R6,
    R7,
    R8,
    R9,
    FP,
};

typedef VEC(struct bpf_insn) ebpf_code;

/* `operation` is BPF_MOV, BPF_ADD..., on 64 bits. */
void asm_number(ebpf_code *code, int operation, int target, int32_t number);
void asm_register(ebpf_code *code, int operation, int target, int source);
void asm_set(ebpf_code *code, int target, int64_t number);
void asm_set_map(ebpf_code *code, int target, int map_fd);
/* The address of a byte in the only value of an array. */
void asm_set_value(ebpf_code *code, int target, int map_fd, size_t offset);
/* target = base + offset */
void asm_set_address(ebpf_code *code, int target, int base, int offset);
/* `width` is BPF_B, BPF_H, BPF_W or BPF_DW. */
void asm_load(ebpf_code *code, int width, int target, int base, int offset);
void asm_store(ebpf_code *code, int width, int base, int offset, int source);
void asm_store_number(ebpf_code *code, int width, int base, int offset, int32_t number);
/* Adds to a word atomically. It destroys R1. */
void asm_count(ebpf_code *code, int base, int offset, int32_t number);
void asm_atomic_add(ebpf_code *code, int base, int offset, int source);
void asm_call(ebpf_code *code, enum bpf_func_id helper);
/* Calls a helper that takes a map and a key, which is on the stack. */
void asm_call_on_key(ebpf_code *code, enum bpf_func_id helper, int map_fd, int key_offset);
void asm_return(ebpf_code *code, int32_t result);

/* These jump forward, if `condition` (BPF_JEQ..., or BPF_JA) holds, to where asm_land() is called.
 */
MUST_USE size_t asm_jump(ebpf_code *code, int condition, int source, int32_t number);
MUST_USE size_t asm_jump_by(ebpf_code *code, int condition, int source, int other);
void asm_land(ebpf_code *code, size_t jump);
/* Returns 0 from the program unless the condition holds. */
void asm_require(ebpf_code *code, int condition, int source, int32_t number);
