#include "capture/bpf/assembler.h"

#include "base/file.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

void bpf_code_deinit(struct bpf_code *code)
{
    VEC_FREE(&code->instructions);
}

static void emit(struct bpf_code *code, int opcode, int target, int source, int offset,
                 int32_t number)
{
    VEC_PUSH(&code->instructions, (struct bpf_insn){(uint8_t)opcode, (uint8_t)target,
                                                    (uint8_t)source, (int16_t)offset, number});
}

void bpf_with_number(struct bpf_code *code, int operation, int target, int32_t number)
{
    emit(code, BPF_ALU64 | operation | BPF_K, target, 0, 0, number);
}

void bpf_with_register(struct bpf_code *code, int operation, int target, int source)
{
    emit(code, BPF_ALU64 | operation | BPF_X, target, source, 0, 0);
}

static void emit_wide(struct bpf_code *code, int target, int meaning, uint64_t number)
{
    emit(code, BPF_LD | BPF_DW | BPF_IMM, target, meaning, 0, (int32_t)number);
    emit(code, 0, 0, 0, 0, (int32_t)(number >> 32));
}

void bpf_set_wide(struct bpf_code *code, int target, uint64_t number)
{
    emit_wide(code, target, 0, number);
}

void bpf_set_map(struct bpf_code *code, int target, int map_fd)
{
    emit_wide(code, target, BPF_PSEUDO_MAP_FD, (uint64_t)map_fd);
}

void bpf_set_address(struct bpf_code *code, int target, int base, int offset)
{
    bpf_with_register(code, BPF_MOV, target, base);
    bpf_with_number(code, BPF_ADD, target, offset);
}

void bpf_load(struct bpf_code *code, int width, int target, int base, int offset)
{
    emit(code, BPF_LDX | BPF_MEM | width, target, base, offset, 0);
}

void bpf_store(struct bpf_code *code, int width, int base, int offset, int source)
{
    emit(code, BPF_STX | BPF_MEM | width, base, source, offset, 0);
}

void bpf_store_number(struct bpf_code *code, int width, int base, int offset, int32_t number)
{
    emit(code, BPF_ST | BPF_MEM | width, base, 0, offset, number);
}

void bpf_call(struct bpf_code *code, enum bpf_func_id helper)
{
    emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void bpf_call_on_key(struct bpf_code *code, enum bpf_func_id helper, int map_fd, int key_offset)
{
    bpf_set_map(code, R1, map_fd);
    bpf_set_address(code, R2, FP, key_offset);
    bpf_call(code, helper);
}

void bpf_return(struct bpf_code *code, int32_t result)
{
    bpf_with_number(code, BPF_MOV, R0, result);
    emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

size_t bpf_jump(struct bpf_code *code, int condition, int source, int32_t number)
{
    emit(code, BPF_JMP | condition | BPF_K, source, 0, 0, number);
    return code->instructions.count - 1;
}

void bpf_land(struct bpf_code *code, size_t jump)
{
    code->instructions.items[jump].off = (int16_t)(code->instructions.count - jump - 1);
}

void bpf_return_if(struct bpf_code *code, int condition, int source, int32_t number)
{
    emit(code, BPF_JMP | condition | BPF_K, source, 0, 1, number);
    size_t onwards = bpf_jump(code, BPF_JA, 0, 0);
    bpf_return(code, 0);
    bpf_land(code, onwards);
}

/* The kernel insists that every byte past the command's own members is zero. */
static union bpf_attr *cleared(union bpf_attr *attr)
{
    return memset(attr, 0, sizeof *attr);
}

static struct error *request(enum bpf_cmd command, union bpf_attr *attr, const char *what,
                             int *result)
{
    *result = (int)syscall(SYS_bpf, command, attr, sizeof *attr);
    return *result < 0 ? error_errno(errno, "cannot %s", what) : NULL;
}

struct error *bpf_map_open(enum bpf_map_type type, uint32_t key_size, uint32_t value_size,
                           uint32_t capacity, int *fd)
{
    union bpf_attr attr;
    cleared(&attr)->map_type = type;
    attr.key_size = key_size;
    attr.value_size = value_size;
    attr.max_entries = capacity;
    return request(BPF_MAP_CREATE, &attr, "create an eBPF map", fd);
}

struct error *bpf_map_set(int fd, const void *key, const void *value)
{
    union bpf_attr attr;
    cleared(&attr)->map_fd = (uint32_t)fd;
    attr.key = (uintptr_t)key;
    attr.value = (uintptr_t)value;
    return request(BPF_MAP_UPDATE_ELEM, &attr, "fill an eBPF map", &(int){0});
}

static struct error *bpf_program_open(const struct bpf_code *code, enum bpf_prog_type type, int *fd)
{
    union bpf_attr attr;
    cleared(&attr)->prog_type = type;
    attr.insns = (uintptr_t)code->instructions.items;
    attr.insn_cnt = (uint32_t)code->instructions.count;
    /* The helpers that read memory are only for programs under a GPL-compatible licence. */
    attr.license = (uintptr_t) "Dual MIT/GPL";
    memcpy(attr.prog_name, "sonde", sizeof "sonde");
    return request(BPF_PROG_LOAD, &attr, "load an eBPF program", fd);
}

struct error *bpf_attach_raw(const struct bpf_code *code, const char *tracepoint, int *fd)
{
    AUTO_CLOSE int program = -1;
    TRY(bpf_program_open(code, BPF_PROG_TYPE_RAW_TRACEPOINT, &program));
    union bpf_attr attr;
    cleared(&attr)->raw_tracepoint.name = (uintptr_t)tracepoint;
    attr.raw_tracepoint.prog_fd = (uint32_t)program;
    return request(BPF_RAW_TRACEPOINT_OPEN, &attr, "attach an eBPF program", fd);
}
