/* The values of --call-graph and --branch-filter, which events also take as parameters. */
#pragma once

#include "base/memory.h"

enum call_graph_mode {
    CALL_GRAPH_UNSET,
    CALL_GRAPH_NONE, /* "no" */
    CALL_GRAPH_FP,
    CALL_GRAPH_DWARF,
    CALL_GRAPH_LBR,
};

enum {
    LARGEST_STACK_DUMP = 65528
};

struct call_graph {
    enum call_graph_mode mode;
    uint32_t stack_size; /* bytes of user stack to copy, a multiple of 8; 0 if not given */
    uint32_t max_stack;  /* frames; 0 if not given */
};

/* "fp[,FRAMES]", "dwarf[,BYTES]", "lbr" or "no". Parts that the text leaves out are kept. */
MUST_USE struct error *call_graph_parse(const char *text, struct call_graph *call_graph);
/* Bytes, up to LARGEST_STACK_DUMP once rounded up to a multiple of 8. */
MUST_USE struct error *stack_size_parse(const char *text, uint32_t *stack_size);
MUST_USE struct error *max_stack_parse(const char *text, uint32_t *max_stack);

/* "any_call,u" as PERF_SAMPLE_BRANCH_* bits. "any" is implied if no kind of branch is named. */
MUST_USE struct error *branch_filter_parse(const char *text, uint64_t *branch_sample_type);
