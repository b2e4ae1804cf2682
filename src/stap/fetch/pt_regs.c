#include "stap/fetch/pt_regs.h"

#include "arch/registers.h"
#include "base/text.h"

#include <stdio.h>
#include <strings.h>

#ifdef __aarch64__
static const char *const names[REGISTER_WORD_COUNT] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",    "x10", "x11",
    "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",   "x22", "x23",
    "x24", "x25", "x26", "x27", "x28", "x29", "lr",  "sp",  "pc",  "pstate"};
static const int syscall_arguments[] = {0, 1, 2, 3, 4, 5};
#else
static const char *const names[REGISTER_WORD_COUNT] = {
    "r15", "r14", "r13", "r12", "bp",      "bx", "r11", "r10",   "r9", "r8", "ax",
    "cx",  "dx",  "si",  "di",  "orig_ax", "ip", "cs",  "flags", "sp", "ss"};
static const int syscall_arguments[] = {14, 13, 12, 7, 9, 8};
#endif

int pt_regs_word(const char *name)
{
    for (int word = 0; word < REGISTER_WORD_COUNT; word++)
        if (text_equals(name, names[word]))
            return word;
    return text_equals(name, "x30") ? pt_regs_word("lr") : -1;
}

const char *pt_regs_name(int word)
{
    return names[word];
}

int pt_regs_find(const char *name, unsigned *bits)
{
    int word = pt_regs_word(name);
    *bits = 64;
    if (word >= 0 || !*name)
        return word;
    if (*name == 'e' || *name == 'w')
        *bits = 32;
    char other[16];
    (void)snprintf(other, sizeof other, "%s%s", *name == 'w' ? "x" : "", name + 1);
    return strchr("rew", *name) ? pt_regs_word(other) : -1;
}

int pt_regs_sample_bit(int word)
{
    for (int bit = 0; bit < 64; bit++) {
        const char *name = register_sample_name(ARCH_HOST, (unsigned)bit);
        if (name && strcasecmp(name, names[word]) == 0)
            return bit;
    }
    return -1;
}

int pt_regs_syscall_argument(size_t index)
{
    return syscall_arguments[index];
}
