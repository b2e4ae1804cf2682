/* The kernel's perf ABI, with what is newer than the headers that we build against. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* A perf_event_attr of any size so far. Fields past `base` are reached by their offsets. */
struct event_attr {
    struct perf_event_attr base;
    uint64_t newer[8];
};

static inline bool attr_is_software(const struct perf_event_attr *attr, uint64_t config)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

/* A generic hardware event's config may name a kind of core in its high half. */
static inline bool attr_is_generic_hardware(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* Whether its branch records are a call stack. */
static inline bool attr_has_branch_calls(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
           attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

/* Such an event counts nanoseconds. */
static inline bool attr_is_clock(const struct perf_event_attr *attr)
{
    return attr_is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
           attr_is_software(attr, PERF_COUNT_SW_TASK_CLOCK);
}

static inline bool attr_is_page_fault(const struct perf_event_attr *attr)
{
    return attr_is_software(attr, PERF_COUNT_SW_PAGE_FAULTS) ||
           attr_is_software(attr, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
           attr_is_software(attr, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}
