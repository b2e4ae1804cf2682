#include "perfdata/data_source.h"

#include <linux/perf_event.h>

/* Not all of these are in the oldest headers that we build against. */
enum {
    BLOCKED_SHIFT = 40,
    HOPS_SHIFT = 43,
    BLOCKED_UNKNOWN = 1,
};

#define BITS(shift, count) (((UINT64_C(1) << (count)) - 1) << (shift))

struct data_source data_source_decode(uint64_t word)
{
    return (struct data_source){
        .operation = word & 0x1f,
        .level = word >> PERF_MEM_LVL_SHIFT & 0x3fff,
        .snoop = (word >> PERF_MEM_SNOOP_SHIFT & 0x1f) | (word >> 38 & 3) * SNOOP_FORWARD,
        .lock = word >> PERF_MEM_LOCK_SHIFT & 3,
        .tlb = word >> PERF_MEM_TLB_SHIFT & 0x7f,
        .blocked = word >> BLOCKED_SHIFT & 7,
        .level_number = word >> PERF_MEM_LVLNUM_SHIFT & 0xf,
        .hops = word >> HOPS_SHIFT & 7,
        .remote = word >> PERF_MEM_REMOTE_SHIFT & 1,
    };
}

uint64_t source_part_mask(enum source_part part)
{
    static const uint64_t masks[SOURCE_PART_COUNT] = {
        [SOURCE_OPERATION] = BITS(0, 5),
        [SOURCE_LEVEL] =
            BITS(PERF_MEM_LVL_SHIFT, 14) | BITS(PERF_MEM_LVLNUM_SHIFT, 5) | BITS(HOPS_SHIFT, 3),
        [SOURCE_SNOOP] = BITS(PERF_MEM_SNOOP_SHIFT, 5) | BITS(38, 2),
        [SOURCE_TLB] = BITS(PERF_MEM_TLB_SHIFT, 7),
        [SOURCE_LOCK] = BITS(PERF_MEM_LOCK_SHIFT, 2),
        [SOURCE_BLOCKED] = BITS(BLOCKED_SHIFT, 3),
    };
    return masks[part];
}

/* `names` has one for each bit, or NULL. Returns whether any flag had a name. */
static bool put_flags(struct out *out, unsigned flags, const char *const *names,
                      const char *separator)
{
    bool any = false;
    for (; flags; flags &= flags - 1) {
        const char *name = names[__builtin_ctz(flags)];
        if (!name)
            continue;
        out_string(out, any ? separator : "");
        out_string(out, name);
        any = true;
    }
    if (!any)
        out_string(out, "N/A");
    return any;
}

static void put_numbered_level(struct out *out, const struct data_source *source)
{
    static const char *const distances[8] = {"", "core, same node ", "node, same socket ",
                                             "socket, same board ", "board "};
    static const char *const names[PERF_MEM_LVLNUM_NA] = {[1] = "L1",
                                                          "L2",
                                                          "L3",
                                                          "L4",
                                                          "L2 MHB",
                                                          "Memory-side Cache",
                                                          "Unknown level 7",
                                                          "Uncached",
                                                          "CXL",
                                                          "I/O",
                                                          "Any cache",
                                                          "LFB/MAB",
                                                          "RAM",
                                                          "PMEM"};
    out_string(out, source->remote ? "Remote " : "");
    out_string(out, distances[source->hops] ? distances[source->hops] : "");
    out_string(out, names[source->level_number]);
}

static void put_level(struct out *out, const struct data_source *source)
{
    static const char *const names[] = {[3] = "L1",
                                        "LFB/MAB",
                                        "L2",
                                        "L3",
                                        "Local RAM",
                                        "Remote RAM (1 hop)",
                                        "Remote RAM (2 hops)",
                                        "Remote Cache (1 hop)",
                                        "Remote Cache (2 hops)",
                                        "I/O",
                                        "Uncached"};
    if (source->level_number && source->level_number != PERF_MEM_LVLNUM_NA)
        put_numbered_level(out, source);
    else if (!put_flags(out, source->level, names, " or "))
        return;
    out_char(out, ' ');
    if (source->level & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS))
        out_string(out, source->level & PERF_MEM_LVL_HIT ? "hit" : "miss");
}

/* Of flags that exclude each other, the lowest counts. */
static void put_first(struct out *out, unsigned flags, const char *const *names)
{
    out_string(out, flags ? names[__builtin_ctz(flags)] : "No");
}

void source_part_write(struct out *out, uint64_t word, enum source_part part)
{
    static const char *const operations[] = {"N/A", "LOAD", "STORE", "PFETCH", "EXEC"};
    static const char *const snoops[] = {"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"};
    static const char *const tlbs[] = {"N/A", [3] = "L1", "L2", "Walker", "Fault"};
    static const char *const locks[] = {"N/A", "Yes"};
    static const char *const blocks[] = {NULL, "Data", "Addr"};
    struct data_source source = data_source_decode(word);
    switch (part) {
    case SOURCE_OPERATION:
        put_first(out, source.operation, operations);
        break;
    case SOURCE_LEVEL:
        put_level(out, &source);
        break;
    case SOURCE_SNOOP:
        put_flags(out, source.snoop, snoops, " or ");
        break;
    case SOURCE_TLB:
        put_flags(out, source.tlb, tlbs, " or ");
        out_string(out, source.tlb & PERF_MEM_TLB_HIT ? " hit" : "");
        out_string(out, source.tlb & PERF_MEM_TLB_MISS ? " miss" : "");
        break;
    case SOURCE_LOCK:
        put_first(out, source.lock, locks);
        break;
    default:
        put_flags(out, source.blocked & BLOCKED_UNKNOWN ? 0 : source.blocked, blocks, " ");
    }
}
