#include "trace/plan.h"

#include "binary/elf/elf_file.h"
#include "trace/latency_request.h"
#include "trace/requests.h"
#include "trace/stored.h"

#include <asm/unistd.h>
#include <sys/ioctl.h>

struct trace_planner {
    struct trace_plan *plan;
    uint32_t request;
    bool wants_results, nested;
    struct event_list *list; /* to add to */
};

void trace_plan_deinit(struct trace_plan *plan)
{
    temporary_probes_destroy(STEAL(plan->probes));
    VEC_FREE(&plan->pids);
    VEC_FREE(&plan->events);
    VEC_FREE(&plan->filters);
    arena_deinit(&plan->arena);
}

static struct error *add_events(struct trace_planner *planner, const char *text,
                                enum event_role role, const char *label)
{
    TRY(event_list_parse(planner->list, text));
    temporary_probes_name_events(planner->plan->probes, planner->list);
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

static struct error *add_probe(struct trace_planner *planner, const char *spec, bool latency)
{
    static const enum event_role roles[] = {
        [PROBE_HIT] = ROLE_HIT, [PROBE_ENTRY] = ROLE_CALL_ENTRY, [PROBE_EXIT] = ROLE_CALL_EXIT};
    if (latency && (*spec == '%' || text_names_tracepoint(spec)))
        return error_usage("%s is no function, so it has no return; name the end with --until",
                           spec);
    if (planner->wants_results && (latency || strstr(spec, "%return")))
        spec = spec_with_result(spec, &planner->plan->arena);
    AUTO_VEC temporary_event_vec events = {0};
    TRY((latency ? temporary_probes_add_latency : temporary_probes_add)(planner->plan->probes, spec,
                                                                        &events));
    VEC_FOREACH (event, &events)
        TRY(add_events(planner, event->tracepoint, roles[event->role], event->label));
    planner->plan->has_latency |= latency;
    return NULL;
}

static struct error *add_span_end(struct trace_planner *planner, const char *text,
                                  enum event_role role, const struct span_match *match)
{
    event_use_vec *uses = &planner->plan->events;
    size_t first = uses->count;
    TRY(text_names_tracepoint(text) ? add_events(planner, text, role, NULL)
                                    : add_probe(planner, text, false));
    for (size_t i = first; i < uses->count; i++) {
        const char *tracepoint = planner->list->events.items[i].tracepoint;
        if (!tracepoint)
            return error_usage("%s is not a probe, a marker or a tracepoint", text);
        TRY(span_match_check(match, tracepoint, uses->items[i].label));
        uses->items[i].role = role;
        uses->items[i].match = *match;
    }
    return NULL;
}

static struct error *add_span(struct trace_planner *planner, const struct trace_request *request)
{
    struct arena *arena = &planner->plan->arena;
    struct span_match start, end;
    TRY(span_match_parse(request->match, arena, &start, &end));
    const char *from = text_trim(arena_strdup(arena, request->text));
    const char *to = text_trim(arena_strdup(arena, request->until));
    /* Two events in one place would come in either order. */
    size_t place = strcspn(from, " \t");
    start.restarts = place == strcspn(to, " \t") && strncmp(from, to, place) == 0 &&
                     (!start.field || text_equals(start.field, end.field));
    start.nests = planner->nested;
    planner->plan->has_latency = true;
    if (start.restarts && start.nests)
        return error_usage("--nested needs --latency and --until to name different places");
    if (start.restarts && to[place] && !text_equals(from, to))
        return error_usage("--latency and --until name one place, so give its arguments once");
    TRY(add_span_end(planner, from, ROLE_CALL_ENTRY, &start));
    return start.restarts
               ? NULL
               : error_context(add_span_end(planner, to, ROLE_CALL_EXIT, &end), "--until");
}

static struct error *unknown_name(struct error *error, const char *name)
{
    struct nearest_name nearest = {.wanted = name};
    syscalls_suggest(&nearest);
    return nearest.best ? error_hint(error, "the nearest system call is '%s'", nearest.best)
                        : error;
}

static struct error *add_list(struct trace_planner *planner, const char *text)
{
    struct request_list list = request_list_start(planner->plan, planner->request, text);
    for (const char *item; (item = request_list_next(&list));) {
        if (request_list_take_syscalls(&list, item))
            continue;
        TRY(unknown_name(list.negated ? error_usage("unknown system call '%s'", item)
                                      : add_events(planner, item, ROLE_HIT, NULL),
                         item));
    }
    return NULL;
}

static struct error *add_faults(struct trace_planner *planner, const struct fault_kind *kind)
{
    TRY(add_events(planner, kind->event, ROLE_HIT, kind->label));
    VEC_LAST(&planner->plan->events).is_fault = true;
    return NULL;
}

static struct error *add_syscalls(struct trace_planner *planner)
{
    planner->request = planner->plan->syscall_request;
    TRY(error_context(add_events(planner, "raw_syscalls:sys_enter", ROLE_SYSCALL_ENTRY, NULL),
                      "cannot trace system calls"));
    if (planner->plan->syscalls.has[__NR_execve])
        TRY(add_events(planner, "sched:sched_process_exec", ROLE_EXEC_PATH, NULL));
    return add_events(planner, "raw_syscalls:sys_exit", ROLE_SYSCALL_EXIT, NULL);
}

static void adjust_sampling(struct event *event, const struct event_use *use,
                            struct sampling_options *sampling)
{
    enum event_role role = use->role;
    bool has_rate = event->params.period || event->params.freq || event->default_period ||
                    sampling->period || sampling->frequency;
    bool is_clock = attr_is_clock(&event->attr);
    /* Pairs need every hit. Other things that happen one by one get it unless told otherwise. */
    if (role != ROLE_HIT || (!has_rate && event->attr.type == PERF_TYPE_SOFTWARE && !is_clock))
        event->params.period = 1;
    /* One stack serves a pair. That of an exit costs the call nothing, but an exec has none. */
    if ((role == ROLE_CALL_ENTRY && !use->match.restarts) || role == ROLE_SYSCALL_EXIT ||
        role == ROLE_EXEC_PATH)
        event->params.call_graph.mode = CALL_GRAPH_NONE;
    if (attr_has_data_address(&event->attr))
        sampling->sample_type |= PERF_SAMPLE_ADDR;
    sampling->data_mappings |= use->is_fault;
    /* This says where a call was made, and with it comes the word that tells a 32-bit program. */
    if (role == ROLE_SYSCALL_ENTRY)
        sampling->user_registers |= UINT64_C(1) << SAMPLED_PC;
}

static struct error *create_probes(struct trace_plan *plan, struct probe_options *options,
                                   const struct live_options *live)
{
    AUTO(target_deinit) struct target target = {0};
    TRY(target_init(&target, live->selection, live->command[0] != NULL));
    VEC_FOREACH (thread, &target.threads)
        if (!plan->pids.count || VEC_LAST(&plan->pids) != thread->pid)
            VEC_PUSH(&plan->pids, thread->pid);
    options->for_trace = true;
    options->quiet = live->run_control.quiet;
    options->verbose = live->verbose;
    plan->probes =
        temporary_probes_create(options, &(struct probe_targets){.command = live->command[0],
                                                                 .pids = plan->pids.items,
                                                                 .pid_count = plan->pids.count});
    return NULL;
}

/* Leaving out an entry, or one of a system call's samples, would mispair the rest. */
static struct error *add_stored_filter(struct trace_planner *planner, const char *text)
{
    const struct trace_plan *plan = planner->plan;
    size_t first = plan->events.count;
    uint32_t request = first ? VEC_LAST(&plan->events).function : 0;
    while (first && plan->events.items[first - 1].function == request &&
           plan->events.items[first - 1].role == ROLE_HIT)
        first--;
    if (first == plan->events.count || (plan->has_syscalls && plan->syscall_request >= request))
        return error_usage("while recording, --filter is for the tracepoints or the probe just "
                           "before it; filter calls and system calls with 'sonde trace -i'");
    planner->list->last_text_start = first;
    return event_list_filter(planner->list, text);
}

struct error *trace_plan_init(struct trace_plan *plan, struct plan_options *options,
                              struct live_options *live)
{
    const request_vec *requests = &options->requests;
    struct trace_planner planner = {.plan = plan, .list = &live->selection->events};
    VEC_EXTEND(&plan->filters, requests->count + 1);
    if (!options->stores)
        TRY(requests_parse_filters(plan, options));
    VEC_FOREACH (filter, &plan->filters)
        options->probe.addresses_unused &= !predicate_needs_places(*filter);
    TRY(create_probes(plan, &options->probe, live));
    plan->list = planner.list;
    planner.list->resolve_marker = temporary_probes_resolve_marker;
    planner.list->marker_context = plan->probes;
    planner.wants_results = options->wants_results;
    planner.nested = options->nested;
    bool has_spans = false;
    VEC_FOREACH (request, requests) {
        planner.wants_results |=
            request->kind == REQUEST_FILTER && strstr(request->text, "$retval");
        has_spans |= request->until != NULL;
    }
    if (options->nested && !has_spans)
        return error_usage("--nested is for the spans of --until; a function's calls always nest");
    bool has_probes = false;
    for (; planner.request < requests->count; planner.request++) {
        const struct trace_request *request = &requests->items[planner.request];
        has_probes |= request->kind == REQUEST_PROBE || request->kind == REQUEST_LATENCY;
        if (request->kind == REQUEST_EVENTS)
            TRY(add_list(&planner, request->text));
        else if (request_fault_kind(request->kind))
            TRY(add_faults(&planner, request_fault_kind(request->kind)));
        else if (request->kind == REQUEST_CGROUPS)
            TRY(selection_add_cgroups(live->selection, request->text));
        else if (request->until)
            TRY(add_span(&planner, request));
        else if (request->match)
            return error_usage("--match pairs the hits of --latency with those of --until");
        else if (request->kind != REQUEST_FILTER)
            TRY(add_probe(&planner, request->text, request->kind == REQUEST_LATENCY));
        else if (options->stores)
            TRY(add_stored_filter(&planner, request->text));
    }
    /* `perf trace record -e` adds to the system calls. */
    TRY(requests_settle_syscalls(plan, options->all_syscalls || !planner.list->asked ||
                                           (options->stores && !has_probes)));
    /* The way into the kernel tells nothing. */
    live->sampling.user_chains_only |= !plan->events.count && !live->sampling.kernel_chains_only;
    live->sampling.sample_type |= PERF_SAMPLE_CPU;
    if (plan->has_syscalls)
        TRY(add_syscalls(&planner));
    if (plan->has_syscalls && !plan->syscalls.has[SYSCALL_LIMIT - 1] && live->command[0] &&
        elf_program_is_32_bit(live->command[0]))
        notice("%s is a 32-bit program, whose system calls have no names here; leave out -e to see "
               "them",
               live->command[0]);
    for (size_t i = 0; i < plan->events.count; i++) {
        const struct event_use *use = &plan->events.items[i];
        struct event *event = &planner.list->events.items[i];
        adjust_sampling(event, use, &live->sampling);
        if (options->stores)
            stored_use_mark(&event->attr, use, use->label != event->logical_name);
    }
    return event_list_check(planner.list);
}

struct event_use trace_plan_use(const struct trace_plan *plan, const struct live_capture *live,
                                uint32_t event_index)
{
    for (size_t i = 0; i < plan->events.count; i++)
        if (live_counter_set(live, event_index)->event == &plan->list->events.items[i])
            return plan->events.items[i];
    return (struct event_use){0};
}

/* We test every hit ourselves, so a filter that the kernel refuses costs only time. Entries of
 * functions are never filtered there: an exit could then pair with an earlier call's entry. */
void trace_plan_filter_in_kernel(const struct trace_plan *plan, const struct event_use *use,
                                 const struct hit_type *type, const struct counter_set *set,
                                 int verbose)
{
    AUTO(out_deinit) struct out filter = {0};
    if (use->role == ROLE_HIT)
        predicate_for_kernel(use->filter, type, &filter);
    else if (use->role == ROLE_SYSCALL_ENTRY || use->role == ROLE_SYSCALL_EXIT)
        syscall_set_filter(&plan->syscalls, &filter);
    bool accepted = filter.length;
    VEC_FOREACH (counter, &set->counters)
        accepted =
            accepted && ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, out_peek(&filter)) == 0;
    if (verbose && accepted)
        notice("the kernel filters %s by: %s", use->label, out_peek(&filter));
}
