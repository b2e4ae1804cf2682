/* What a live trace and one of a recording read alike: filters, and the lists of -e. */
#pragma once

#include "trace/plan.h"

/* Gives each request its filter, in plan->filters. */
MUST_USE struct error *requests_parse_filters(struct trace_plan *plan,
                                              const struct plan_options *options);
/* With `all`, selects every system call unless some were named. */
MUST_USE struct error *requests_settle_syscalls(struct trace_plan *plan, bool all);

/* The text of one -e. As in perf, one that starts with '!' names the system calls to leave out. */
struct request_list {
    struct trace_plan *plan;
    uint32_t request;
    const char *rest; /* NULL after the last item */
    bool negated;
};

struct request_list request_list_start(struct trace_plan *plan, uint32_t request, const char *text);
/* NULL at the end. An item lasts as long as the plan. */
const char *request_list_next(struct request_list *list);
/* Selects, or leaves out, the system calls that an item names. False if it names none. */
bool request_list_take_syscalls(const struct request_list *list, const char *item);

/* The event behind REQUEST_MINOR_FAULTS or REQUEST_MAJOR_FAULTS, and what its hits are called. */
struct fault_kind {
    const char *event, *label;
    uint64_t config;
};

/* NULL for any other request. */
const struct fault_kind *request_fault_kind(enum request_kind kind);
