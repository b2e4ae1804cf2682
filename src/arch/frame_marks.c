#include "arch/frame_marks.h"

#include "arch/arm64.h"
#include "arch/effects.h"

#include <string.h>

enum {
    MAX_ENTRY_BYTES = 160,
    MAX_EXIT_BYTES = 24,
    MAX_CLONE_BYTES = 48
};

static struct instruction decode(const struct frame_site *site, size_t at)
{
    return instruction_decode(site->arch, site->code + at, site->size - at, at);
}

static bool starts_with(const struct frame_site *site, size_t at, const char *bytes, size_t length)
{
    return at <= site->size && length <= site->size - at &&
           memcmp(site->code + at, bytes, length) == 0;
}

bool frame_is_signal_return(const struct frame_site *site)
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
        if (forms[i].arch == site->arch &&
            (starts_with(site, site->at, forms[i].bytes, forms[i].length) ||
             starts_with(site, site->at - forms[i].second, forms[i].bytes, forms[i].length)))
            return true;
    return false;
}

bool frame_is_entry_code(const struct frame_site *site, size_t entry, bool is_program)
{
    size_t at = site->at - site->returning;
    bool calls = false;
    for (size_t next = entry; next < site->size && at >= entry && next - entry < MAX_ENTRY_BYTES;) {
        struct instruction instruction = decode(site, next);
        next += instruction.length;
        calls |= instruction.kind == INSTRUCTION_CALL;
        if (instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_TRAP ||
            (is_program && instruction.kind == INSTRUCTION_RETURN))
            return calls && at < next;
        if (instruction.kind == INSTRUCTION_RETURN || instruction.kind == INSTRUCTION_INVALID)
            break;
    }
    return false;
}

bool frame_direct_callee(const struct frame_site *site, size_t *callee)
{
    size_t length = site->arch == ARCH_X86_64 ? 5 : 4;
    if (site->at < length || site->at > site->size)
        return false;
    struct instruction call = decode(site, site->at - length);
    *callee = call.target;
    return call.kind == INSTRUCTION_CALL && call.length == length &&
           call.target_kind == TARGET_CODE && call.target < site->size;
}

bool frame_follows_computed_call(const struct frame_site *site)
{
    size_t callee;
    return !frame_direct_callee(site, &callee) &&
           instruction_ends_in_call(site->arch, site->code, site->at);
}

static bool names_exit_call(const struct frame_site *site, size_t at)
{
    if (site->arch == ARCH_AARCH64) /* mov x8 or w8, #93 */
        return site->size - at >= 4 && (arm64_word(site->code + at) & 0x7fffffff) == 0x52800ba8;
    /* 60 into al, eax or rax */
    return starts_with(site, at, "\xb0\x3c", 2) || starts_with(site, at, "\xb8\x3c\0\0\0", 5) ||
           starts_with(site, at, "\x48\xc7\xc0\x3c\0\0\0", 7) ||
           starts_with(site, at, "\x6a\x3c\x58", 3);
}

/* Every C library's clone() calls the thread's function, and ends the thread with its result. */
static bool ends_thread(const struct frame_site *site)
{
    bool exits = false;
    for (size_t next = site->at; next < site->size && next - site->at < MAX_EXIT_BYTES;) {
        struct instruction_effects effects;
        struct instruction instruction = instruction_decode_effects(
            site->arch, site->code + next, site->size - next, next, &effects);
        if (effects.enters_kernel)
            return exits && frame_follows_computed_call(site);
        if (instruction.kind != INSTRUCTION_OTHER)
            break;
        exits |= names_exit_call(site, next);
        next += instruction.length;
    }
    return false;
}

bool frame_starts_thread(const struct frame_site *site)
{
    struct frame_site next = *site;
    bool follows_system_call = site->arch == ARCH_X86_64
                                   ? starts_with(site, site->at - 2, "\x0f\x05", 2)
                                   : starts_with(site, site->at - 4, "\x01\0\0\xd4", 4);
    while (follows_system_call && next.at < site->size && next.at - site->at < MAX_CLONE_BYTES) {
        struct instruction instruction = decode(site, next.at);
        next.at += instruction.length;
        if (instruction.kind == INSTRUCTION_CALL)
            return ends_thread(&next);
    }
    return false;
}

bool frame_is_stack_bottom(const struct frame_site *site)
{
    const uint8_t *code = site->code;
    size_t at = site->at;
    if (ends_thread(site))
        return true;
    /* glibc's __startcontext: nop or bti; mov x0, x19; cbnz x0, setcontext */
    if (site->arch == ARCH_AARCH64)
        return at <= site->size && site->size - at >= 12 &&
               (arm64_word(code + at) & 0xfffff01f) == 0xd503201f &&
               arm64_word(code + at + 4) == 0xaa1303e0 &&
               (arm64_word(code + at + 8) & 0xff00001f) == 0xb5000000;
    if (starts_with(site, at, "\xf3\x0f\x1e\xfa", 4)) /* endbr64 */
        at += 4;
    /* glibc's __start_context: mov %rbx,%rsp; mov (%rsp),%rdi */
    return starts_with(site, at, "\x48\x89\xdc\x48\x8b\x3c\x24", 7);
}

bool frame_is_unlinked(const struct frame_site *site, int64_t *rise)
{
    const struct register_roles *roles = register_roles(site->arch);
    *rise = 0;
    for (size_t at = site->at; at < site->size;) {
        struct instruction_effects effects;
        struct instruction instruction =
            instruction_decode_effects(site->arch, site->code + at, site->size - at, at, &effects);
        if (instruction.kind == INSTRUCTION_RETURN)
            return *rise >= 0;
        if (!instruction_falls_through(&instruction) || instruction.kind == INSTRUCTION_CALL ||
            instruction.kind == INSTRUCTION_INVALID)
            return false;
        for (const struct instruction_effect *e = effects.list; e < effects.list + effects.count;
             e++) {
            if (e->kind == EFFECT_STORE || (e->reg != roles->sp && e->reg != roles->fp))
                continue;
            if (e->kind != EFFECT_SET || e->base != roles->sp || e->bits != 64)
                return false;
            *rise += e->offset;
            if (e->reg == roles->fp)
                return (*rise += 8) >= 0 || site->arch != ARCH_X86_64;
        }
        at += instruction.length;
    }
    return false;
}
