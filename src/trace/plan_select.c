/* The plan for a recording, whose events are given. */
#include "trace/plan.h"

#include "trace/requests.h"
#include "trace/stored.h"

#include <fnmatch.h>

struct trace_selector {
    struct trace_plan *plan;
    uint32_t request;
    const struct recording *recording;
    event_use_vec recorded; /* what its events can be used for */
};

static void select_event(struct trace_selector *selector, size_t index, uint32_t request)
{
    struct event_use *use = &selector->plan->events.items[index];
    *use = selector->recorded.items[index];
    use->filter = selector->plan->filters.items[request];
    selector->plan->has_latency |= use->role == ROLE_CALL_ENTRY;
    for (size_t i = 0; use->role == ROLE_CALL_ENTRY && i < selector->recorded.count; i++)
        if (selector->recorded.items[i].role == ROLE_CALL_EXIT &&
            selector->recorded.items[i].function == use->function)
            select_event(selector, i, request);
}

static bool name_matches(const char *glob, const char *name)
{
    return name && (text_equals(glob, name) || fnmatch(glob, name, FNM_CASEFOLD) == 0);
}

/* The events behind system calls are hits of their own only when they are asked for in full. */
static bool select_recorded(struct trace_selector *selector, const char *glob)
{
    bool matched = false;
    for (size_t i = 0; i < selector->recorded.count; i++) {
        const struct recording_event *event = selector->recording->events.items[i];
        const struct event_use *use = &selector->recorded.items[i];
        AUTO_FREE char *unmodified = xstrndup(event->name, strcspn(event->name, ":/"));
        bool named = name_matches(glob, use->label) || name_matches(glob, event->name) ||
                     name_matches(glob, event->format ? event->tracepoint : unmodified);
        if (!named || use->role == ROLE_UNUSED || use->role == ROLE_CALL_EXIT ||
            (use->role >= ROLE_SYSCALL_ENTRY && !strchr(glob, ':')))
            continue;
        select_event(selector, i, selector->request);
        if (use->role >= ROLE_SYSCALL_ENTRY)
            selector->plan->events.items[i].role = ROLE_HIT;
        matched = true;
    }
    return matched;
}

static bool records_syscalls(const struct trace_selector *selector)
{
    VEC_FOREACH (use, &selector->recorded)
        if (use->role == ROLE_SYSCALL_ENTRY)
            return true;
    return false;
}

static struct error *not_recorded(const struct trace_selector *selector, const char *name)
{
    const char *file = selector->recording->name;
    struct nearest_name nearest = {.wanted = name};
    VEC_FOREACH (use, &selector->recorded)
        if (use->role == ROLE_HIT || use->role == ROLE_CALL_ENTRY)
            nearest_offer(&nearest, use->label);
    if (records_syscalls(selector))
        syscalls_suggest(&nearest);
    return nearest_hint(&nearest, error_new("%s has no event or system call named '%s'; see 'sonde "
                                            "evlist'",
                                            file, name));
}

static struct error *select_list(struct trace_selector *selector, const char *text)
{
    struct request_list list = request_list_start(selector->plan, selector->request, text);
    for (const char *item; (item = request_list_next(&list));) {
        bool is_event = !list.negated && select_recorded(selector, item);
        bool is_syscall = records_syscalls(selector) && request_list_take_syscalls(&list, item);
        if (!is_event && !is_syscall)
            return not_recorded(selector, item);
    }
    return NULL;
}

/* False if the recording has none of them, with their addresses. */
static bool select_faults(struct trace_selector *selector, const struct fault_kind *kind)
{
    bool found = false;
    VEC_FOREACH (event, &selector->recording->events) {
        if (!stored_use_as_fault(*event, kind, &selector->recorded.items[(*event)->index]))
            continue;
        select_event(selector, (*event)->index, selector->request);
        found = true;
    }
    return found;
}

static struct error *select_all(struct trace_selector *selector, const struct plan_options *options)
{
    struct trace_plan *plan = selector->plan;
    const char *file = selector->recording->name;
    bool named = false, wants_faults = false, has_faults = false;
    VEC_FOREACH (request, &options->requests) {
        selector->request = (uint32_t)(request - options->requests.items);
        if (request->kind == REQUEST_PROBE || request->kind == REQUEST_LATENCY)
            return error_usage("--probe and --latency are for 'sonde trace record'; choose among "
                               "what was recorded with -e");
        if (request->kind == REQUEST_CGROUPS)
            return error_usage("-G says what to trace, and cannot change a recording");
        const struct fault_kind *faults = request_fault_kind(request->kind);
        wants_faults |= faults != NULL;
        has_faults |= faults && select_faults(selector, faults);
        named |= request->kind == REQUEST_EVENTS || faults;
        if (request->kind == REQUEST_EVENTS)
            TRY(select_list(selector, request->text));
    }
    if (wants_faults && !has_faults)
        return error_new("%s has no such page faults; record them with 'sonde trace record --pf'",
                         file);
    if (options->nested)
        return error_usage("--nested is for 'sonde trace record', which notes it in the file");
    if (options->all_syscalls && !records_syscalls(selector))
        return error_new("%s has no system calls; record them with 'sonde trace record'", file);
    TRY(requests_settle_syscalls(plan,
                                 options->all_syscalls || (!named && records_syscalls(selector))));
    bool any = false;
    for (size_t i = 0; i < selector->recorded.count; i++) {
        enum event_role role = selector->recorded.items[i].role;
        bool is_taken = plan->events.items[i].role != ROLE_UNUSED;
        if (role >= ROLE_SYSCALL_ENTRY && plan->has_syscalls && is_taken)
            return error_usage("choose either system calls or %s", plan->events.items[i].label);
        if (role >= ROLE_SYSCALL_ENTRY && plan->has_syscalls)
            select_event(selector, i, plan->syscall_request);
        else if (!named)
            select_event(selector, i, (uint32_t)options->requests.count);
        role = plan->events.items[i].role;
        any |= role == ROLE_HIT || role == ROLE_CALL_ENTRY || role == ROLE_SYSCALL_ENTRY;
    }
    return any ? NULL : error_new("%s has no event that takes samples", file);
}

struct error *trace_plan_select(struct trace_plan *plan, const struct plan_options *options,
                                const struct recording *recording)
{
    VEC_EXTEND(&plan->events, recording->events.count);
    VEC_EXTEND(&plan->filters, options->requests.count + 1);
    TRY(requests_parse_filters(plan, options));
    struct trace_selector selector = {.plan = plan, .recording = recording};
    stored_uses_read(recording, &selector.recorded);
    struct error *error = select_all(&selector, options);
    VEC_FREE(&selector.recorded);
    return error;
}
