/* Stacks and the names of addresses, as scripts show them. */
#pragma once

#include "stap/fetch/hit.h"

/* tapsets/stack.stp has these numbers too. */
enum stap_symbol_style {
    STYLE_NAME,        /* vfs_read */
    STYLE_BRIEF,       /* vfs_read+0x1a */
    STYLE_SIMPLE,      /* vfs_read+0x1a [kernel] */
    STYLE_DATA,        /* vfs_read+0x1a/0x140 [kernel] */
    STYLE_FULL,        /* the same after " 0xffffffff8134a21a : " */
    STYLE_FULL_SOURCE, /* and with " at FILE:LINE" */
    STYLE_MODULE,
    STYLE_FILE_LINE,
    STYLE_FILE,
    STYLE_LINE,
};

/* The addresses of the kernel's or the user's frames in hexadecimal, as many as a string holds. */
const char *symbols_list_stack(struct stap_hit *hit, bool user);
/* Writes all of those frames, each on a line. */
void symbols_put_stack(struct stap_hit *hit, bool user, enum stap_symbol_style style,
                       struct out *out);
/* An address without a name is written as a number. */
void symbols_put_address(struct stap_hit *hit, uint64_t address, enum stap_symbol_style style,
                         struct out *out);
/* Keeps the meaning that a user's address has at this hit. */
void symbols_take(struct stap_hit *hit, uint64_t address);
