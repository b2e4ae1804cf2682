/* How to get from an instruction of one binary to its caller. Each answer is worked out once, from
 * .eh_frame, .debug_frame or the machine code, and shared by all threads. */
#pragma once

#include "arch/registers.h"
#include "binary/binary.h"

#include <elfutils/libdw.h>

enum unwind_rule_kind {
    RULE_NO_BINARY = 1, /* so that no rule is all zeros */
    RULE_NONE,          /* only a frame pointer can help */
    RULE_GO,            /* Go keeps frame pointers, and ends their chain with zero */
    RULE_FROM_SP,       /* the CFA is the stack pointer plus `cfa_words` */
    RULE_FROM_FP,
    RULE_ROW, /* too much for a rule: see unwind_table_row() */
    RULE_SIGNAL_RETURN,
    RULE_ROOT,
};

/* Nearly every row of an unwind table, reduced to what finds the next frame. The CFA is the
 * caller's stack pointer. */
union unwind_rule {
    struct {
        uint64_t kind : 4;
        uint64_t inferred : 1; /* from the code, so its result wants checking */
        uint64_t fp_saved : 1;
        uint64_t cfa_words : 24;
        uint64_t return_words : 24; /* below the CFA; 0 if it is still in the link register */
        int64_t fp_words : 10;      /* above the return address */
    };
    uint64_t bits;
};

struct unwind_expression {
    const Dwarf_Op *ops;
    size_t count;
};

/* A whole row. */
struct unwind_row {
    struct unwind_expression cfa;
    bool signal;    /* the "caller" was interrupted, and did not call */
    uint64_t saved; /* a bit for each register that is not the same in the caller */
    struct unwind_expression places[]; /* one for each such bit */
};

/* Opens nothing. */
ALLOCATOR struct unwind_table *unwind_table_create(struct binary *binary);
void unwind_table_destroy(struct unwind_table *table);

/* With `returning`, `offset` is a return address, and the call before it is what is running. */
union unwind_rule unwind_table_rule(struct unwind_table *table, uint64_t offset, bool returning);
/* NULL if the tables have none. It lasts as long as the table. */
const struct unwind_row *unwind_table_row(struct unwind_table *table, uint64_t offset,
                                          bool returning);
/* libdw's row for an address of the file, for the caller to free; or NULL. While it is being read,
 * no other thread may use the table. */
Dwarf_Frame *unwind_table_frame(struct unwind_table *table, uint64_t address);
/* False if no call can have left `offset` on a stack. */
bool unwind_table_is_return_address(struct unwind_table *table, uint64_t offset);
/* How far the frame pointer is above the stack pointer there. False if the code does not tell. */
bool unwind_table_frame_size(struct unwind_table *table, uint64_t offset, bool returning,
                             uint64_t *bytes);
