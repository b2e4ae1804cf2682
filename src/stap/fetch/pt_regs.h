/* This architecture's struct pt_regs, by its words, which is how a program sees a hit. */
#pragma once

#include <stddef.h>

enum {
#ifdef __aarch64__
    WORD_RESULT = 0,
    WORD_SP = 31,
    WORD_IP = 32,
    WORD_MODE = 33,
    WORD_SYSCALL = 35,
    MODE_32_BIT_MASK = 0x10,
    MODE_32_BIT = 0x10,
    REGISTER_WORD_COUNT = 34,
    PARAMETER_REGISTERS = 8,
    PUSHED_BY_CALL = 0,
#else
    WORD_RESULT = 10,
    WORD_SYSCALL = 15,
    WORD_IP = 16,
    WORD_MODE = 17,
    WORD_SP = 19,
    MODE_32_BIT_MASK = 0xffff,
    MODE_32_BIT = 0x23,
    REGISTER_WORD_COUNT = 21,
    PARAMETER_REGISTERS = 6,
    PUSHED_BY_CALL = 8,
#endif
};

/* By the name that tracefs has for it, without the '%'; or -1. */
int pt_regs_word(const char *name);
const char *pt_regs_name(int word);
/* By any of its names, such as "eax", which also give the bits that are meant; or -1. */
int pt_regs_find(const char *name, unsigned *bits);
/* The word's bit in sample_regs_user, or -1. */
int pt_regs_sample_bit(int word);
int pt_regs_syscall_argument(size_t index);
