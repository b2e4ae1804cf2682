/* The way from one instruction to its caller, made from a table's row or from a frame's shape. */
#pragma once

#include "arch/frame_shape.h"
#include "base/arena.h"

#include <elfutils/libdw.h>

enum unwind_rule_kind {
    RULE_NO_BINARY = 1, /* so that no rule is all zeros */
    RULE_NONE,          /* only a frame pointer can help */
    RULE_GO,            /* as in Go, frame pointers lead from stack to stack, and end with zero */
    RULE_FROM_SP,       /* the CFA is the stack pointer plus `cfa_words` */
    RULE_FROM_FP,
    RULE_ROW, /* too much for a rule: see unwind_table_row() */
    RULE_SIGNAL_RETURN,
    RULE_ROOT,
    RULE_PROBE_PAGE, /* where the kernel steps probed instructions, and catches returns */
    RULE_PROBE_CALL, /* what a probed nop calls, once the kernel has optimised it */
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

static inline union unwind_rule unwind_rule_of_kind(enum unwind_rule_kind kind)
{
    return (union unwind_rule){.kind = kind};
}

union unwind_rule unwind_rule_of_frame(const struct register_roles *roles, Dwarf_Frame *frame);
union unwind_rule unwind_rule_of_shape(const struct register_roles *roles,
                                       const struct frame_shape *shape);
/* NULL if the frame has no CFA. */
const struct unwind_row *unwind_row_of_frame(const struct register_roles *roles, Dwarf_Frame *frame,
                                             struct arena *arena);
const struct unwind_row *unwind_row_of_shape(const struct register_roles *roles,
                                             const struct frame_shape *shape, struct arena *arena);
