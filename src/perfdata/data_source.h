/* PERF_SAMPLE_DATA_SRC: what kind of access a sample was, and what served it. */
#pragma once

#include "base/out.h"

/* The kernel's union perf_mem_data_src. Most members are sets of its PERF_MEM_ flags. */
struct data_source {
    unsigned operation, level, snoop, lock, tlb, blocked;
    unsigned level_number, hops; /* newer than `level`, which the drivers still fill in */
    bool remote;
};

/* The kernel keeps these apart; here they follow the PERF_MEM_SNOOP_ flags. */
enum {
    SNOOP_FORWARD = 1 << 5,
    SNOOP_PEER = 1 << 6,
};

struct data_source data_source_decode(uint64_t word);

enum source_part {
    SOURCE_OPERATION,
    SOURCE_LEVEL,
    SOURCE_SNOOP,
    SOURCE_TLB,
    SOURCE_LOCK,
    SOURCE_BLOCKED,
    SOURCE_PART_COUNT
};

/* The bits of the word that a part's text depends on. */
uint64_t source_part_mask(enum source_part part);
/* In perf's words: "L3 hit". */
void source_part_write(struct out *out, uint64_t word, enum source_part part);
