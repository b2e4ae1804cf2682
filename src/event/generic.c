#include "event/generic.h"

#include <strings.h>

#define HW(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SW(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

const struct generic_event generic_events[] = {
    {HW(CPU_CYCLES), "cycles", "cpu-cycles", "perf.hw.cpu_cycles", "CPU cycles while not halted"},
    {HW(INSTRUCTIONS), "instructions", NULL, "perf.hw.instructions", "instructions retired"},
    {HW(CACHE_REFERENCES), "cache-references", NULL, "perf.hw.cache_references",
     "cache accesses, usually of the last level"},
    {HW(CACHE_MISSES), "cache-misses", NULL, "perf.hw.cache_misses",
     "cache misses, usually of the last level"},
    {HW(BRANCH_INSTRUCTIONS), "branches", "branch-instructions", "perf.hw.branch_instructions",
     "branch instructions retired"},
    {HW(BRANCH_MISSES), "branch-misses", NULL, "perf.hw.branch_misses", "mispredicted branches"},
    {HW(BUS_CYCLES), "bus-cycles", NULL, "perf.hw.bus_cycles", "cycles of the bus clock"},
    {HW(STALLED_CYCLES_FRONTEND), "stalled-cycles-frontend", "idle-cycles-frontend", NULL,
     "cycles in which no instruction was issued"},
    {HW(STALLED_CYCLES_BACKEND), "stalled-cycles-backend", "idle-cycles-backend", NULL,
     "cycles in which execution waited for a resource"},
    {HW(REF_CPU_CYCLES), "ref-cycles", NULL, NULL, "cycles at the nominal frequency"},
    {SW(CPU_CLOCK), "cpu-clock", NULL, "perf.sw.cpu_clock", "time, by the CPU's timer"},
    {SW(TASK_CLOCK), "task-clock", NULL, "perf.sw.task_clock", "time that the task ran"},
    {SW(PAGE_FAULTS), "page-faults", "faults", "perf.sw.page_faults", "page faults of any kind"},
    {SW(CONTEXT_SWITCHES), "context-switches", "cs", "perf.sw.context_switches",
     "times that the task left a CPU"},
    {SW(CPU_MIGRATIONS), "cpu-migrations", "migrations", "perf.sw.cpu_migrations",
     "moves to another CPU"},
    {SW(PAGE_FAULTS_MIN), "minor-faults", NULL, "perf.sw.page_faults_min",
     "page faults served from memory"},
    {SW(PAGE_FAULTS_MAJ), "major-faults", NULL, "perf.sw.page_faults_maj",
     "page faults that waited for I/O"},
    {SW(ALIGNMENT_FAULTS), "alignment-faults", NULL, "perf.sw.alignment_faults",
     "unaligned accesses that the kernel fixed up"},
    {SW(EMULATION_FAULTS), "emulation-faults", NULL, "perf.sw.emulation_faults",
     "instructions that the kernel emulated"},
    {SW(DUMMY), "dummy", NULL, NULL, "counts nothing; carries the records about tasks"},
    {SW(BPF_OUTPUT), "bpf-output", NULL, NULL, "records that BPF programs write"},
    {SW(CGROUP_SWITCHES), "cgroup-switches", NULL, NULL, "switches to a task of another cgroup"},
    {SW(DUMMY), "duration_time", NULL, NULL, "time elapsed, for stat", TOOL_DURATION_TIME},
    {SW(DUMMY), "user_time", NULL, NULL, "CPU time in user space, for stat", TOOL_USER_TIME},
    {SW(DUMMY), "system_time", NULL, NULL, "CPU time in the kernel, for stat", TOOL_SYSTEM_TIME},
    {0},
};

const struct generic_event *generic_event_named(const char *name)
{
    for (const struct generic_event *event = generic_events; event->name; event++)
        if (strcasecmp(name, event->name) == 0 ||
            (event->alias && strcasecmp(name, event->alias) == 0))
            return event;
    return NULL;
}

enum {
    MOST_SPELLINGS = 5,
    READS = 1 << PERF_COUNT_HW_CACHE_OP_READ,
    WRITES = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
    PREFETCHES = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
    ALL_OPERATIONS = READS | WRITES | PREFETCHES,
};

struct cache_word {
    const char
        *spellings[MOST_SPELLINGS]; /* the usual one first; for operations, then its plural */
    const char *point;
    const char *description;
    unsigned operations;
};

/* Each table is in the order of the kernel's numbers. */
static const struct cache_word caches[] = {
    {{"L1-dcache", "l1-d", "l1d", "L1-data"}, "l1d", "the level 1 data cache", ALL_OPERATIONS},
    {{"L1-icache", "l1-i", "l1i", "L1-instruction"},
     "l1i",
     "the level 1 instruction cache",
     READS | PREFETCHES},
    {{"LLC", "L2"}, "ll", "the last level cache", ALL_OPERATIONS},
    {{"dTLB", "d-tlb", "Data-TLB"}, "dtlb", "the data TLB", ALL_OPERATIONS},
    {{"iTLB", "i-tlb", "Instruction-TLB"}, "itlb", "the instruction TLB", READS},
    {{"branch", "branches", "bpu", "btb", "bpc"}, "bpu", "the branch predictor", READS},
    {{"node"}, NULL, "the local memory node", ALL_OPERATIONS},
};
static const struct cache_word operations[] = {
    {{"load", "loads", "read"}, "read", "reads"},
    {{"store", "stores", "write"}, "write", "writes"},
    {{"prefetch", "prefetches", "speculative-read", "speculative-load"}, "prefetch", "prefetches"},
};
static const struct cache_word results[] = {
    {{"refs", "Reference", "ops", "access"}, "access", "reach"},
    {{"misses", "miss"}, "miss", "miss"},
};

struct cache_parts {
    const struct cache_word *cache, *operation, *result;
};

static bool split_config(uint64_t config, struct cache_parts *parts)
{
    size_t cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16 & 0xffff;
    if (cache >= COUNT_OF(caches) || operation >= COUNT_OF(operations) ||
        result >= COUNT_OF(results))
        return false;
    *parts = (struct cache_parts){
        .cache = &caches[cache], .operation = &operations[operation], .result = &results[result]};
    return true;
}

uint64_t cache_event_config(size_t index)
{
    size_t result = index % COUNT_OF(results), pair = index / COUNT_OF(results);
    return pair / COUNT_OF(operations) | pair % COUNT_OF(operations) << 8 | result << 16;
}

bool cache_event_is_meaningful(uint64_t config)
{
    struct cache_parts parts;
    return split_config(config, &parts) &&
           parts.cache->operations & 1U << (parts.operation - operations);
}

const char *cache_event_name(uint64_t config, struct arena *arena)
{
    struct cache_parts parts;
    if (!split_config(config, &parts))
        return NULL;
    bool accesses = parts.result == results;
    return arena_printf(arena, "%s-%s%s", parts.cache->spellings[0],
                        parts.operation->spellings[accesses], accesses ? "" : "-misses");
}

const char *cache_event_point(uint64_t config, struct arena *arena)
{
    struct cache_parts parts;
    if (!split_config(config, &parts) || !parts.cache->point)
        return NULL;
    return arena_printf(arena, "perf.hw_cache.%s.%s.%s", parts.cache->point, parts.operation->point,
                        parts.result->point);
}

const char *cache_event_description(uint64_t config, struct arena *arena)
{
    struct cache_parts parts;
    if (!split_config(config, &parts))
        return NULL;
    return arena_printf(arena, "%s that %s %s", parts.operation->description,
                        parts.result->description, parts.cache->description);
}

/* The index of the word that `*text` starts with, or -1. Moves past it and a dash before more. */
static int take_word(const char **text, const struct cache_word *words, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        for (size_t i = 0; i < MOST_SPELLINGS && words[index].spellings[i]; i++) {
            size_t size = strlen(words[index].spellings[i]);
            if (strncasecmp(*text, words[index].spellings[i], size) != 0)
                continue;
            const char *rest = *text + size;
            if (!*rest || (*rest == '-' && rest[1])) {
                *text = *rest ? rest + 1 : rest;
                return (int)index;
            }
        }
    }
    return -1;
}

bool cache_event_parse(const char *name, uint64_t *config)
{
    int cache = take_word(&name, caches, COUNT_OF(caches));
    int operation = take_word(&name, operations, COUNT_OF(operations));
    int result = take_word(&name, results, COUNT_OF(results));
    if (operation < 0)
        operation = take_word(&name, operations, COUNT_OF(operations));
    if (cache < 0 || *name)
        return false;
    *config = cache | MAX(operation, 0) << 8 | MAX(result, 0) << 16;
    return cache_event_is_meaningful(*config);
}
