#include "trace/plan.h"

#include <asm/perf_regs.h>
#include <asm/unistd.h>

#ifdef __aarch64__
#define SAMPLED_PC PERF_REG_ARM64_PC
#else
#define SAMPLED_PC PERF_REG_X86_IP
#endif

struct trace_planner {
    struct trace_plan *plan;
    struct temporary_probes *probes;
    struct event_list *list;
    uint32_t request;
};

void trace_plan_deinit(struct trace_plan *plan)
{
    VEC_FREE(&plan->events);
    VEC_FREE(&plan->filters);
    arena_deinit(&plan->arena);
}

static struct error *parse_filters(struct trace_plan *plan, const request_vec *requests)
{
    VEC_EXTEND(&plan->filters, requests->count + 1); /* the last is for system calls by default */
    size_t first = 0, end = 0;                       /* the requests that a filter here is for */
    for (size_t i = 0; i < requests->count; i++) {
        if (requests->items[i].kind != REQUEST_FILTER) {
            first = end == i ? first : i;
            end = i + 1;
            continue;
        }
        const struct predicate *filter;
        TRY(predicate_parse(requests->items[i].text, &plan->arena, &filter));
        filter = predicate_both(plan->filters.items[first], filter, &plan->arena);
        for (size_t j = first; j < (end ? end : plan->filters.count); j++)
            plan->filters.items[j] = filter;
    }
    return NULL;
}

static struct error *add_events(struct trace_planner *planner, const char *text,
                                enum event_role role, const char *label)
{
    TRY(event_list_parse(planner->list, text));
    temporary_probes_name_events(planner->probes, planner->list);
    for (size_t i = planner->plan->events.count; i < planner->list->events.count; i++) {
        const char *name = label ? label : planner->list->events.items[i].logical_name;
        VEC_PUSH(&planner->plan->events,
                 (struct event_use){.role = role,
                                    .label = name,
                                    .function = planner->request,
                                    .filter = planner->plan->filters.items[planner->request]});
    }
    return NULL;
}

static struct error *add_probe(struct trace_planner *planner, const struct trace_request *request)
{
    static const enum event_role roles[] = {
        [PROBE_HIT] = ROLE_HIT, [PROBE_ENTRY] = ROLE_CALL_ENTRY, [PROBE_EXIT] = ROLE_CALL_EXIT};
    bool latency = request->kind == REQUEST_LATENCY;
    AUTO_VEC temporary_event_vec events = {0};
    TRY((latency ? temporary_probes_add_latency : temporary_probes_add)(planner->probes,
                                                                        request->text, &events));
    VEC_FOREACH (event, &events)
        TRY(add_events(planner, event->tracepoint, roles[event->role], event->label));
    planner->plan->has_latency |= latency;
    return NULL;
}

/* The length of a list's first item: up to a comma outside quotes, brackets and a PMU's terms. */
static size_t item_length(const char *text)
{
    const char *at = text;
    int depth = 0;
    bool in_terms = false;
    for (; *at && (*at != ',' || depth || in_terms); at++) {
        if ((*at == '"' || *at == '\'') && strchr(at + 1, *at))
            at = strchr(at + 1, *at);
        depth += (strchr("{([", *at) != NULL) - (strchr("})]", *at) != NULL);
        in_terms ^= *at == '/' && !depth;
    }
    return (size_t)(at - text);
}

static struct error *unknown_name(struct error *error, const char *name)
{
    struct nearest_name nearest = {.wanted = name};
    syscalls_offer(&nearest);
    return nearest.best ? error_hint(error, "the nearest system call is '%s'", nearest.best)
                        : error;
}

/* As in perf, a list that starts with '!' names the system calls to leave out. */
static struct error *add_list(struct trace_planner *planner, const char *text)
{
    struct trace_plan *plan = planner->plan;
    text += strspn(text, " \t");
    text = text_after(text, "trace=") ? text_after(text, "trace=") : text;
    bool negated = *text == '!';
    if (negated && !plan->has_syscalls)
        syscall_set_match(&plan->syscalls, "*", true);
    for (const char *next = text + negated;; next++) {
        size_t length = item_length(next);
        char *item = text_trim(arena_copy(&plan->arena, next, length));
        if (syscall_set_match(&plan->syscalls, item, !negated)) {
            plan->has_syscalls = true;
            plan->syscall_request = planner->request;
        } else if (negated) {
            return unknown_name(error_usage("unknown system call '%s'", item), item);
        } else {
            TRY(unknown_name(add_events(planner, item, ROLE_HIT, NULL), item));
        }
        next += length;
        if (!*next)
            return NULL;
    }
}

static struct error *add_syscalls(struct trace_planner *planner)
{
    if (!memchr(planner->plan->syscalls.has, true, SYSCALL_LIMIT))
        return error_usage("-e leaves out every system call");
    planner->request = planner->plan->syscall_request;
    TRY(error_context(add_events(planner, "raw_syscalls:sys_enter", ROLE_SYSCALL_ENTRY, NULL),
                      "cannot trace system calls"));
    if (planner->plan->syscalls.has[__NR_execve])
        TRY(add_events(planner, "sched:sched_process_exec", ROLE_EXEC_PATH, NULL));
    return add_events(planner, "raw_syscalls:sys_exit", ROLE_SYSCALL_EXIT, NULL);
}

static void adjust_sampling(struct event *event, enum event_role role,
                            struct sampling_options *sampling)
{
    bool has_rate = event->params.period || event->params.freq || event->default_period ||
                    sampling->period || sampling->frequency;
    bool is_clock = attr_is_clock(&event->attr);
    /* Pairs need every hit. Other things that happen one by one get it unless told otherwise. */
    if (role != ROLE_HIT || (!has_rate && event->attr.type == PERF_TYPE_SOFTWARE && !is_clock))
        event->params.period = 1;
    /* One stack serves a pair. That of an exit costs the call nothing, but an exec has none. */
    if (role == ROLE_CALL_ENTRY || role == ROLE_SYSCALL_EXIT || role == ROLE_EXEC_PATH)
        event->params.call_graph.mode = CALL_GRAPH_NONE;
    if (samples_address(&event->attr))
        sampling->sample_type |= PERF_SAMPLE_ADDR;
    /* This says where a call was made, and with it comes the word that tells a 32-bit program. */
    if (role == ROLE_SYSCALL_ENTRY)
        sampling->user_registers = UINT64_C(1) << SAMPLED_PC;
}

struct error *trace_plan_init(struct trace_plan *plan, const request_vec *requests,
                              bool all_syscalls, struct temporary_probes *probes,
                              struct live_options *live)
{
    struct trace_planner planner = {
        .plan = plan, .probes = probes, .list = &live->selection->events};
    planner.list->resolve_marker = temporary_probes_resolve_marker;
    planner.list->marker_context = probes;
    TRY(parse_filters(plan, requests));
    for (; planner.request < requests->count; planner.request++) {
        const struct trace_request *request = &requests->items[planner.request];
        if (request->kind == REQUEST_EVENTS)
            TRY(add_list(&planner, request->text));
        else if (request->kind != REQUEST_FILTER)
            TRY(add_probe(&planner, request));
    }
    if (!plan->has_syscalls && (all_syscalls || !planner.list->asked)) {
        plan->has_syscalls = syscall_set_match(&plan->syscalls, "*", true);
        plan->syscall_request = (uint32_t)requests->count;
    }
    live->sampling.user_chains_only =
        !plan->events.count; /* the way into the kernel tells nothing */
    if (plan->has_syscalls)
        TRY(add_syscalls(&planner));
    for (size_t i = 0; i < plan->events.count; i++)
        adjust_sampling(&planner.list->events.items[i], plan->events.items[i].role,
                        &live->sampling);
    return event_list_check(planner.list);
}
