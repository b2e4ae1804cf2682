/* The events that the kernel defines for every machine, by their names in perf and SystemTap. */
#pragma once

#include "event/event.h"

struct generic_event {
    uint32_t type; /* PERF_TYPE_HARDWARE or PERF_TYPE_SOFTWARE */
    uint32_t config;
    const char *name;  /* as perf names such an attr */
    const char *alias; /* or NULL */
    const char *point; /* SystemTap's probe point, or NULL */
    const char *description;
    enum event_tool tool;
};

/* Ends with a NULL name. */
extern const struct generic_event generic_events[];

/* By name or alias, in either case; NULL if there is none. */
const struct generic_event *generic_event_named(const char *name);

/* Hardware cache events are every cache with every operation and every result. */
enum {
    CACHE_EVENT_COUNT = PERF_COUNT_HW_CACHE_MAX * PERF_COUNT_HW_CACHE_OP_MAX * 2
};

uint64_t cache_event_config(size_t index);
/* perf refuses some combinations, such as stores to the instruction cache. */
bool cache_event_is_meaningful(uint64_t config);
/* "L1-dcache-load-misses"; NULL if the config is out of range. */
const char *cache_event_name(uint64_t config, struct arena *arena);
/* "perf.hw_cache.l1d.read.miss"; NULL for a cache that SystemTap does not name. */
const char *cache_event_point(uint64_t config, struct arena *arena);
const char *cache_event_description(uint64_t config, struct arena *arena);
/* CACHE[-OPERATION][-RESULT] in any of perf's spellings. */
MUST_USE bool cache_event_parse(const char *name, uint64_t *config);
