#include "arch/registers.h"

#include <string.h>

static const uint8_t x86_64_signal_order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5,
                                              4, 6, 3,  1,  0,  2,  7,  16};
static const uint8_t arm64_order[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                      11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                      22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};

static const struct register_roles x86_64_roles = {
    .sp = 7,
    .fp = 6,
    .pc = 16,
    .return_address = 16,
    .count = 17,
    .word_size = 8,
    .preserved = 0xf048, /* rbx, rbp, r12 to r15 */
    .sample_mask = 0xff01ff,
    .signal_order = x86_64_signal_order,
    .signal_offset = 40, /* ucontext's uc_mcontext */
};

static const struct register_roles arm64_roles = {
    .sp = 31,
    .fp = 29,
    .pc = 32,
    .return_address = 30,
    .count = 33,
    .word_size = 8,
    .preserved = 0x3ff80000, /* x19 to x29 */
    .sample_mask = (UINT64_C(1) << 33) - 1,
    .signal_order = arm64_order,
    .signal_offset = 128 + 176 + 8, /* a siginfo, ucontext's uc_mcontext, its fault address */
};

const struct register_roles *register_roles(enum arch arch)
{
    if (arch == ARCH_X86_64)
        return &x86_64_roles;
    return arch == ARCH_AARCH64 ? &arm64_roles : NULL;
}

const struct register_roles *register_roles_32(enum arch arch)
{
    static const struct register_roles i386_roles = {
        .sp = 4, .fp = 5, .pc = 8, .return_address = 8, .count = 9, .word_size = 4};
    return arch == ARCH_X86_64 ? &i386_roles : NULL;
}

struct registers registers_narrow(const struct registers *registers)
{
    static const uint8_t x86_64_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 16};
    struct registers narrow = {0};
    for (unsigned i = 0; i < COUNT_OF(x86_64_numbers); i++)
        if (registers_have(registers, x86_64_numbers[i]))
            registers_set(&narrow, i, (uint32_t)registers->values[x86_64_numbers[i]]);
    return narrow;
}

void registers_from_sample(struct registers *registers, enum arch arch, uint64_t mask,
                           const void *words)
{
    /* By bit; the flags and the segment registers play no part in unwinding. */
    static const int8_t x86_64_numbers[] = {0,  3,  2,  1,  4, 5, 6,  7,  16, -1, -1, -1,
                                            -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15};
    registers->known = 0;
    mask &= (UINT64_C(1) << (arch == ARCH_X86_64 ? COUNT_OF(x86_64_numbers) : REGISTER_COUNT)) - 1;
    for (const char *word = words; mask; mask &= mask - 1, word += sizeof(uint64_t)) {
        int bit = __builtin_ctzll(mask), number = arch == ARCH_X86_64 ? x86_64_numbers[bit] : bit;
        uint64_t value;
        memcpy(&value, word, sizeof value);
        if (number >= 0)
            registers_set(registers, (unsigned)number, value);
    }
}

const char *register_sample_name(enum arch arch, unsigned bit)
{
    static const char x86_64[][6] = {"AX", "BX",    "CX",  "DX",  "SI",  "DI",  "BP",  "SP",
                                     "IP", "FLAGS", "CS",  "SS",  "DS",  "ES",  "FS",  "GS",
                                     "R8", "R9",    "R10", "R11", "R12", "R13", "R14", "R15"};
    static const char arm64[][4] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",
                                    "x9",  "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",
                                    "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26",
                                    "x27", "x28", "x29", "lr",  "sp",  "pc"};
    if (arch == ARCH_X86_64 && bit < COUNT_OF(x86_64))
        return x86_64[bit];
    return arch == ARCH_AARCH64 && bit < COUNT_OF(arm64) ? arm64[bit] : NULL;
}
