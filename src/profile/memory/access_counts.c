#include "profile/memory/access_counts.h"

#include "perfdata/data_source.h"

enum {
    BLOCKED_BY_DATA = 2,
    BLOCKED_BY_ADDRESS = 4,
};

static count_set when(unsigned condition, count_set set)
{
    return condition ? set : 0;
}

static count_set local_cache(const struct data_source *source, count_set clean)
{
    if (source->snoop & PERF_MEM_SNOOP_HITM)
        return COUNTS(LOCAL_HITM);
    return clean | when(source->snoop & SNOOP_PEER, COUNTS(LOCAL_PEER));
}

static count_set remote_cache(const struct data_source *source)
{
    if (source->snoop & PERF_MEM_SNOOP_HIT)
        return COUNTS(REMOTE_HIT);
    if (source->snoop & PERF_MEM_SNOOP_HITM)
        return COUNTS(REMOTE_HITM);
    return when(source->snoop & SNOOP_PEER, COUNTS(REMOTE_HIT) | COUNTS(REMOTE_PEER));
}

static count_set classify_load(const struct data_source *source)
{
    unsigned hit = source->level & PERF_MEM_LVL_HIT ? source->level : 0;
    /* Without a distance, "remote" does not say whether a cache or memory answered. */
    bool somewhere_remote = source->remote && !source->hops;
    count_set state = source->snoop & PERF_MEM_SNOOP_HIT ? COUNTS(SHARED) : COUNTS(EXCLUSIVE);
    return when(source->level & PERF_MEM_LVL_MISS, COUNTS(LOAD_MISS)) |
           when(hit & PERF_MEM_LVL_UNC, COUNTS(LOAD_UNCACHED)) |
           when(hit & PERF_MEM_LVL_IO, COUNTS(LOAD_IO)) |
           when(hit & PERF_MEM_LVL_LFB, COUNTS(FILL_BUFFER)) |
           when(hit & PERF_MEM_LVL_L1, COUNTS(L1)) |
           when(hit & PERF_MEM_LVL_L2, local_cache(source, COUNTS(L2))) |
           when(hit & PERF_MEM_LVL_L3, local_cache(source, COUNTS(LLC))) |
           when(hit & PERF_MEM_LVL_LOC_RAM, COUNTS(LOCAL_DRAM) | state) |
           when(hit & (PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2) || (hit && somewhere_remote),
                COUNTS(REMOTE_DRAM) | state) |
           when(source->level & (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2) || somewhere_remote,
                remote_cache(source));
}

static count_set classify_store(const struct data_source *source)
{
    unsigned hit = source->level & PERF_MEM_LVL_HIT ? source->level : 0;
    unsigned missed = source->level & PERF_MEM_LVL_MISS ? source->level : 0;
    return when(hit & PERF_MEM_LVL_UNC, COUNTS(STORE_UNCACHED)) |
           when(hit & PERF_MEM_LVL_L1, COUNTS(STORE_L1_HIT)) |
           when(missed & PERF_MEM_LVL_L1, COUNTS(STORE_L1_MISS)) |
           when(source->level & PERF_MEM_LVL_NA, COUNTS(STORE_NO_LEVEL));
}

count_set access_classify(const struct memory_access *access, bool code_is_mapped)
{
    struct data_source source = data_source_decode(access->source);
    count_set set = COUNTS(RECORDS) | when(source.lock & PERF_MEM_LOCK_LOCKED, COUNTS(LOCKED)) |
                    when(source.blocked & BLOCKED_BY_DATA, COUNTS(BLOCKED_BY_DATA)) |
                    when(source.blocked & BLOCKED_BY_ADDRESS, COUNTS(BLOCKED_BY_ADDRESS));
    count_set unmapped = when(!access->object || !code_is_mapped, COUNTS(UNMAPPED));
    if (source.operation & PERF_MEM_OP_LOAD)
        return set | COUNTS(LOADS) |
               (access->address ? classify_load(&source) | unmapped : COUNTS(LOAD_NO_ADDRESS));
    if (source.operation & PERF_MEM_OP_STORE)
        return set | COUNTS(STORES) |
               (access->address ? classify_store(&source) | unmapped : COUNTS(STORE_NO_ADDRESS));
    return set | COUNTS(UNPARSED);
}
