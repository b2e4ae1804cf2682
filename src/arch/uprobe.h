/*
 * What the kernel does with the instruction under a uprobe. It replaces the instruction by a trap,
 * and on a hit either emulates it or single-steps a copy. It looks at the instruction only when the
 * file is mapped, and tells nobody if it then declines; and some instructions it gets wrong.
 *
 * The answer is the worst of Linux 5.10 to 7.2, so a definition is right on whichever it is used.
 */
#pragma once

#include "arch/instruction.h"

enum uprobe_handling {
    UPROBE_EMULATED,   /* one trap */
    UPROBE_STEPPED,    /* two traps, and up to ten times the cost */
    UPROBE_IGNORED,    /* there are no hits */
    UPROBE_REPEATED,   /* one run of the instruction gives many hits */
    UPROBE_MISHANDLED, /* the program computes something else, hangs or crashes */
};

struct uprobe_verdict {
    enum uprobe_handling handling;
    const char *reason; /* from UPROBE_IGNORED on, a clause such as "the kernel would skip it" */
};

static inline bool uprobe_is_safe(struct uprobe_verdict verdict)
{
    return verdict.handling <= UPROBE_STEPPED;
}

/* For the instruction at code[at]. The bytes around it are the rest of its section. */
struct uprobe_verdict uprobe_verdict_at(enum arch arch, const uint8_t *code, size_t size,
                                        size_t at);
