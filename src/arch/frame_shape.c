/*
 * A symbolic run of the code that is still to come. Running forwards needs no symbols and no
 * function start, and it treats prologues, bodies and epilogues alike: whatever a function does to
 * the stack, it undoes before it returns.
 */
#include "arch/frame_shape.h"

#include <string.h>

#include "arch/arm64.h"
#include "arch/effects.h"

enum {
    MAX_INSTRUCTIONS = 4000,
    MAX_PATHS = 48,
    MAX_STORES = 4,
    MAX_ENTRY_BYTES = 160
};

/* The three registers that locate a caller. */
enum frame_register {
    FRAME_SP,
    FRAME_FP,
    FRAME_LR,
    FRAME_OTHER
};

/* A register's value at the start, plus an offset; or the memory at that address. */
struct symbolic_value {
    enum frame_register base; /* FRAME_OTHER if unknown */
    bool loaded;
    int64_t offset;
};

static const struct symbolic_value unknown = {.base = FRAME_OTHER};

struct path {
    size_t at;
    struct symbolic_value registers[FRAME_OTHER + 1];
    struct {
        struct symbolic_value address, value;
    } stores[MAX_STORES];
    unsigned store_count;
    struct symbolic_value sp_at_doubtful_call;
};

struct path_search {
    enum arch arch;
    const uint8_t *code;
    size_t size;
    struct path paths[MAX_PATHS];
    size_t starts[MAX_PATHS];
    unsigned path_count, budget;
};

static bool same_value(struct symbolic_value a, struct symbolic_value b)
{
    return a.base != FRAME_OTHER && a.base == b.base && a.loaded == b.loaded &&
           a.offset == b.offset;
}

static struct symbolic_value plus(struct symbolic_value value, int64_t offset)
{
    return value.loaded
               ? unknown
               : (struct symbolic_value){.base = value.base, .offset = value.offset + offset};
}

static struct symbolic_value load(const struct path *path, struct symbolic_value address)
{
    for (unsigned i = path->store_count; i-- > 0;)
        if (same_value(path->stores[i].address, address))
            return path->stores[i].value;
    address.loaded = true;
    return address;
}

static enum frame_register frame_register(enum arch arch, unsigned number)
{
    const struct register_roles *roles = register_roles(arch);

    if (number == roles->sp)
        return FRAME_SP;
    if (number == roles->fp)
        return FRAME_FP;
    return number == roles->return_address ? FRAME_LR : FRAME_OTHER;
}

static void apply(enum arch arch, struct path *path, const struct instruction_effect *effect)
{
    enum frame_register reg = frame_register(arch, effect->reg);
    struct symbolic_value address =
        plus(path->registers[frame_register(arch, effect->base)], effect->offset);

    /* Signing the link register leaves the address in it. */
    if (reg == FRAME_OTHER || (reg == FRAME_LR && effect->base == effect->reg &&
                               effect->kind == EFFECT_SET && !effect->offset))
        return;
    if (effect->bits != 64)
        address = unknown;
    if (effect->kind == EFFECT_SET) {
        path->registers[reg] = address;
    } else if (effect->kind == EFFECT_LOAD) {
        path->registers[reg] = load(path, address);
    } else if (reg != FRAME_SP && address.base != FRAME_OTHER && path->store_count < MAX_STORES) {
        path->stores[path->store_count].address = address;
        path->stores[path->store_count++].value = path->registers[reg];
    }
}

/* Accepts a value that is either still in `reg`, or in a slot that the CFA locates. */
static bool locate(struct symbolic_value value, enum frame_register reg, struct symbolic_value cfa,
                   bool *saved, int64_t *offset)
{
    *saved = value.loaded;
    *offset = value.loaded ? value.offset - cfa.offset : 0;
    return value.loaded ? value.base == cfa.base && *offset < 0
                        : value.base == reg && value.offset == 0;
}

static bool conclude(enum arch arch, const struct path *path, struct frame_shape *shape)
{
    struct symbolic_value sp = path->registers[FRAME_SP];
    struct symbolic_value cfa = plus(sp, arch == ARCH_X86_64 ? 8 : 0);
    struct symbolic_value return_address =
        arch == ARCH_X86_64 ? load(path, plus(sp, 0)) : path->registers[FRAME_LR];

    if ((cfa.base != FRAME_SP && cfa.base != FRAME_FP) ||
        cfa.offset < (arch == ARCH_X86_64 ? 8 : 0) || same_value(sp, path->sp_at_doubtful_call))
        return false;
    shape->cfa_from_fp = cfa.base == FRAME_FP;
    shape->cfa_offset = cfa.offset;
    return locate(return_address, FRAME_LR, cfa, &shape->return_saved, &shape->return_offset) &&
           locate(path->registers[FRAME_FP], FRAME_FP, cfa, &shape->fp_saved, &shape->fp_offset);
}

/* The jump into the dynamic linker at the head of a PLT leaves two words on the stack, which its
 * target pops. */
static bool enters_lazy_binding(const struct path_search *search, size_t at)
{
    if (search->arch == ARCH_X86_64)
        return at >= 6 && memcmp(search->code + at - 6, "\xff\x35", 2) == 0; /* push GOT+8(%rip) */
    return at >= 16 &&
           arm64_word(search->code + at - 16) == 0xa9bf7bf0; /* stp x16, x30, [sp, #-16]! */
}

static void queue(struct path_search *search, const struct path *path, uint64_t at)
{
    if (at >= search->size || search->path_count == MAX_PATHS)
        return;
    for (unsigned i = 0; i < search->path_count; i++)
        if (search->starts[i] == at)
            return;
    search->starts[search->path_count] = at;
    search->paths[search->path_count] = *path;
    search->paths[search->path_count++].at = at;
}

/*
 * After a call that never returns comes the next function, whose return would be taken for ours. It
 * would find its return address where the stack pointer was at the call, so that result is refused
 * where a function may begin.
 */
static void note_call(const struct path_search *search, struct path *path, size_t next)
{
    if (next < search->size &&
        (next % 16 == 0 ||
         instruction_decode(search->arch, search->code + next, search->size - next, next).kind ==
             INSTRUCTION_NOP))
        path->sp_at_doubtful_call = path->registers[FRAME_SP];
}

static bool follow(struct path_search *search, struct path *path, struct frame_shape *shape)
{
    for (; search->budget && path->at < search->size; search->budget--) {
        struct instruction_effects effects;
        struct instruction instruction = instruction_decode_effects(
            search->arch, search->code + path->at, search->size - path->at, path->at, &effects);

        for (unsigned i = 0; i < effects.count; i++)
            apply(search->arch, path, &effects.list[i]);
        if (effects.leaves && enters_lazy_binding(search, path->at))
            path->registers[FRAME_SP] = plus(path->registers[FRAME_SP], 16);
        if (effects.leaves || instruction.kind == INSTRUCTION_RETURN)
            return conclude(search->arch, path, shape);
        path->at += instruction.length;
        if (instruction.target_kind == TARGET_CODE && instruction.kind != INSTRUCTION_CALL)
            queue(search, path, instruction.target);
        if (instruction.kind ==
            INSTRUCTION_CALL) { /* paths without calls are surer, so they go first */
            note_call(search, path, path->at);
            queue(search, path, path->at);
        }
        if (instruction.kind != INSTRUCTION_OTHER && instruction.kind != INSTRUCTION_NOP &&
            instruction.kind != INSTRUCTION_BRANCH)
            return false;
    }
    return false;
}

bool frame_shape_infer(enum arch arch, const uint8_t *code, size_t size, size_t at,
                       struct frame_shape *shape)
{
    struct path_search search = {
        .arch = arch, .code = code, .size = size, .budget = MAX_INSTRUCTIONS};
    struct path first = {
        .registers = {{.base = FRAME_SP}, {.base = FRAME_FP}, {.base = FRAME_LR}, unknown},
        .sp_at_doubtful_call = unknown,
    };

    if (at <= size && instruction_ends_in_call(arch, code, at))
        note_call(&search, &first, at);
    queue(&search, &first, at);
    for (unsigned i = 0; i < search.path_count; i++)
        if (follow(&search, &search.paths[i], shape))
            return true;
    return false;
}

bool frame_size_below_pointer(const uint8_t *code, size_t size, size_t start, size_t at,
                              uint64_t *bytes)
{
    bool has_pointer = false, in_prologue = false, has_locals = false;
    *bytes = 0;
    for (size_t next = start; next < MIN(at, size);) {
        struct instruction_effects effects;
        struct instruction instruction =
            instruction_decode_effects(ARCH_X86_64, code + next, size - next, next, &effects);
        if (instruction.kind == INSTRUCTION_INVALID)
            return false;
        next += instruction.length;
        in_prologue &= instruction.kind == INSTRUCTION_OTHER || instruction.kind == INSTRUCTION_NOP;
        for (unsigned i = 0; i < effects.count; i++) {
            const struct instruction_effect *e = &effects.list[i];
            enum frame_register reg = frame_register(ARCH_X86_64, e->reg),
                                base = frame_register(ARCH_X86_64, e->base);
            if (e->kind != EFFECT_SET)
                continue;
            if (e->bits != 64)
                base = FRAME_OTHER;
            if (!has_pointer && reg == FRAME_FP && base == FRAME_SP && !e->offset)
                has_pointer = in_prologue = true;
            if (reg == FRAME_SP && base == FRAME_OTHER)
                return false;
            /* A push after the room for the locals is an argument of the first call. */
            if (in_prologue && reg == FRAME_SP && e->offset < (has_locals ? -8 : 0)) {
                *bytes += (uint64_t)-e->offset;
                has_locals |= e->offset < -8;
            }
        }
    }
    return has_pointer;
}

static bool starts_with(const uint8_t *code, size_t size, size_t at, const char *bytes,
                        size_t length)
{
    return at <= size && length <= size - at && memcmp(code + at, bytes, length) == 0;
}

bool frame_is_signal_return(enum arch arch, const uint8_t *code, size_t size, size_t at)
{
    static const struct {
        enum arch arch;
        const char *bytes;
        size_t length, second;
    } forms[] = {
        {ARCH_X86_64, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9, 7}, /* mov $15,%rax; syscall */
        {ARCH_X86_64, "\xb8\x0f\0\0\0\x0f\x05", 7, 5},
        {ARCH_AARCH64, "\x68\x11\x80\xd2\x01\0\0\xd4", 8, 4}, /* mov x8, #139; svc #0 */
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (forms[i].arch == arch &&
            (starts_with(code, size, at, forms[i].bytes, forms[i].length) ||
             starts_with(code, size, at - forms[i].second, forms[i].bytes, forms[i].length)))
            return true;
    return false;
}

bool frame_is_entry_code(enum arch arch, const uint8_t *code, size_t size, size_t entry, size_t at)
{
    bool calls = false;
    for (size_t next = entry; next < size && at >= entry && next - entry < MAX_ENTRY_BYTES;) {
        struct instruction instruction = instruction_decode(arch, code + next, size - next, next);
        next += instruction.length;
        calls |= instruction.kind == INSTRUCTION_CALL;
        if (instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_TRAP)
            return calls && at < next;
        if (instruction.kind == INSTRUCTION_RETURN || instruction.kind == INSTRUCTION_INVALID)
            break;
    }
    return false;
}

bool frame_is_stack_bottom(enum arch arch, const uint8_t *code, size_t size, size_t at)
{
    /* glibc's __startcontext: nop or bti; mov x0, x19; cbnz x0, setcontext */
    if (arch == ARCH_AARCH64)
        return at <= size && size - at >= 12 &&
               (arm64_word(code + at) & 0xfffff01f) == 0xd503201f &&
               arm64_word(code + at + 4) == 0xaa1303e0 &&
               (arm64_word(code + at + 8) & 0xff00001f) == 0xb5000000;
    if (starts_with(code, size, at, "\xf3\x0f\x1e\xfa", 4)) /* endbr64 */
        at += 4;
    /* glibc's __start_context: mov %rbx,%rsp; mov (%rsp),%rdi. musl's __clone: exit(%eax). */
    return starts_with(code, size, at, "\x48\x89\xdc\x48\x8b\x3c\x24", 7) ||
           starts_with(code, size, at, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05", 8);
}
