#include "stap/fetch/assembler.h"

static void put(ebpf_code *code, int opcode, int target, int source, int offset, int32_t number)
{
    BUG_UNLESS(offset >= INT16_MIN && offset <= INT16_MAX);
    VEC_PUSH(code, (struct bpf_insn){.code = (uint8_t)opcode,
                                     .dst_reg = target & 15,
                                     .src_reg = source & 15,
                                     .off = (int16_t)offset,
                                     .imm = number});
}

void asm_number(ebpf_code *code, int operation, int target, int32_t number)
{
    put(code, BPF_ALU64 | operation | BPF_K, target, 0, 0, number);
}

void asm_register(ebpf_code *code, int operation, int target, int source)
{
    put(code, BPF_ALU64 | operation | BPF_X, target, source, 0, 0);
}

static void put_wide(ebpf_code *code, int target, int meaning, uint64_t number)
{
    put(code, BPF_LD | BPF_DW, target, meaning, 0, (int32_t)number);
    put(code, 0, 0, 0, 0, (int32_t)(number >> 32));
}

void asm_set(ebpf_code *code, int target, int64_t number)
{
    if (number == (int32_t)number)
        asm_number(code, BPF_MOV, target, (int32_t)number);
    else
        put_wide(code, target, 0, (uint64_t)number);
}

void asm_set_map(ebpf_code *code, int target, int map_fd)
{
    put_wide(code, target, BPF_PSEUDO_MAP_FD, (uint32_t)map_fd);
}

void asm_set_value(ebpf_code *code, int target, int map_fd, size_t offset)
{
    put_wide(code, target, BPF_PSEUDO_MAP_VALUE, (uint64_t)offset << 32 | (uint32_t)map_fd);
}

void asm_set_address(ebpf_code *code, int target, int base, int offset)
{
    asm_register(code, BPF_MOV, target, base);
    asm_number(code, BPF_ADD, target, offset);
}

void asm_load(ebpf_code *code, int width, int target, int base, int offset)
{
    put(code, BPF_LDX | BPF_MEM | width, target, base, offset, 0);
}

void asm_store(ebpf_code *code, int width, int base, int offset, int source)
{
    put(code, BPF_STX | BPF_MEM | width, base, source, offset, 0);
}

void asm_store_number(ebpf_code *code, int width, int base, int offset, int32_t number)
{
    put(code, BPF_ST | BPF_MEM | width, base, 0, offset, number);
}

void asm_atomic_add(ebpf_code *code, int base, int offset, int source)
{
    put(code, BPF_STX | BPF_ATOMIC | BPF_DW, base, source, offset, BPF_ADD);
}

void asm_count(ebpf_code *code, int base, int offset, int32_t number)
{
    asm_set(code, R1, number);
    asm_atomic_add(code, base, offset, R1);
}

void asm_call(ebpf_code *code, enum bpf_func_id helper)
{
    put(code, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void asm_call_on_key(ebpf_code *code, enum bpf_func_id helper, int map_fd, int key_offset)
{
    asm_set_map(code, R1, map_fd);
    asm_set_address(code, R2, FP, key_offset);
    asm_call(code, helper);
}

void asm_return(ebpf_code *code, int32_t result)
{
    asm_set(code, R0, result);
    put(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

size_t asm_jump(ebpf_code *code, int condition, int source, int32_t number)
{
    put(code, BPF_JMP | condition | BPF_K, source, 0, 0, number);
    return code->count - 1;
}

size_t asm_jump_by(ebpf_code *code, int condition, int source, int other)
{
    put(code, BPF_JMP | condition | BPF_X, source, other, 0, 0);
    return code->count - 1;
}

void asm_land(ebpf_code *code, size_t jump)
{
    size_t distance = code->count - jump - 1;
    /* A jump to itself has the kernel refuse a program that is too long. */
    code->items[jump].off = (int16_t)(distance <= INT16_MAX ? (int)distance : -1);
}

void asm_require(ebpf_code *code, int condition, int source, int32_t number)
{
    size_t holds = asm_jump(code, condition, source, number);
    asm_return(code, 0);
    asm_land(code, holds);
}
