/* Small eBPF programs, written instruction by instruction, so that neither building nor running
 * sonde needs a compiler for them. Errors carry the errno value. */
#pragma once

#include "base/vec.h"

#include <linux/bpf.h>

enum bpf_register {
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

/* A zeroed one is empty. */
struct bpf_code {
    VEC(struct bpf_insn) instructions;
};

void bpf_code_deinit(struct bpf_code *code);

/* `operation` is BPF_MOV, BPF_ADD..., on 64 bits. */
void bpf_with_number(struct bpf_code *code, int operation, int target, int32_t number);
void bpf_with_register(struct bpf_code *code, int operation, int target, int source);
void bpf_set_wide(struct bpf_code *code, int target, uint64_t number);
void bpf_set_map(struct bpf_code *code, int target, int map_fd);
/* target = base + offset */
void bpf_set_address(struct bpf_code *code, int target, int base, int offset);
/* `width` is BPF_B, BPF_H, BPF_W or BPF_DW. */
void bpf_load(struct bpf_code *code, int width, int target, int base, int offset);
void bpf_store(struct bpf_code *code, int width, int base, int offset, int source);
void bpf_store_number(struct bpf_code *code, int width, int base, int offset, int32_t number);
void bpf_call(struct bpf_code *code, enum bpf_func_id helper);
/* Calls a helper that takes a map and a key, which is on the stack. */
void bpf_call_on_key(struct bpf_code *code, enum bpf_func_id helper, int map_fd, int key_offset);
void bpf_return(struct bpf_code *code, int32_t result);

/* Jumps forward, if `condition` (BPF_JEQ..., or BPF_JA) holds, to where bpf_land() is called. */
MUST_USE size_t bpf_jump(struct bpf_code *code, int condition, int source, int32_t number);
void bpf_land(struct bpf_code *code, size_t jump);
/* Returns 0 from the program if the condition holds. */
void bpf_return_if(struct bpf_code *code, int condition, int source, int32_t number);

/* Descriptors are the caller's to close. */
MUST_USE struct error *bpf_map_open(enum bpf_map_type type, uint32_t key_size, uint32_t value_size,
                                    uint32_t capacity, int *fd);
MUST_USE struct error *bpf_map_set(int fd, const void *key, const void *value);
/* Runs the code at a raw tracepoint until the descriptor is closed. */
MUST_USE struct error *bpf_attach_raw(const struct bpf_code *code, const char *tracepoint, int *fd);
