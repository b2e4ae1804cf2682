#include "capture/sampling_plan.h"

#include "arch/registers.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "capture/coverage/pacer.h"
#include "capture/kernel_features.h"
#include "capture/ring/ring_record.h"
#include "event/access.h"
#include "perfdata/wait_mark.h"

#include <inttypes.h>
#include <time.h>

enum {
    /* The kernel fits the dump into a record without counting the fields that follow it. */
    ROOM_AFTER_DUMP = 4096,
};

#define BOTH_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define FIELDS_AFTER_DUMP                                                                          \
    (PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |                          \
     PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)

struct sampling_planner {
    const struct sampling_options *options;
    const struct target *target;
    struct kernel_features kernel;
    bool quiet, told_frequency, told_inheritance;
};

clockid_t sampling_clock(const struct sampling_options *options)
{
    return options->has_clock ? options->clock : CLOCK_MONOTONIC;
}

/* Some virtual PMUs count but cannot interrupt. */
static int try_sampling(struct event event)
{
    event.attr.sample_period = INT32_MAX;
    event.attr.precise_ip = 0;
    return event_try(&event);
}

static void tell_of_clock(bool has_period)
{
    notice("this machine has no hardware cycle counter, so the event is cpu-clock%s",
           has_period ? ", and its period is in nanoseconds" : "");
}

/* A precise sample's address is from an earlier moment than its stack. */
static struct error *add_default_event(struct event_list *list, bool takes_stacks, bool quiet)
{
    AUTO(event_list_deinit) struct event_list trial = {0};
    TRY(event_list_parse(&trial, "cycles"));
    int code = try_sampling(trial.events.items[0]);
    if (!open_failure_is_unsupported(code))
        return event_list_parse(list, code || takes_stacks ? "cycles" : "cycles:P");
    if (!quiet)
        tell_of_clock(false);
    return event_list_parse(list, "cpu-clock");
}

/* The clock stands in for cycles as a measure of time, but has no branch records. */
static bool needs_clock(const struct sampling_options *options, const struct event *event)
{
    return event->attr.type == PERF_TYPE_HARDWARE &&
           event->attr.config == PERF_COUNT_HW_CPU_CYCLES && !event->counter &&
           !options->branch_sample_type && event->params.branches != CHOICE_YES &&
           sampling_call_graph(options, event).mode != CALL_GRAPH_LBR &&
           open_failure_is_unsupported(try_sampling(*event));
}

static void turn_into_clock(struct event *event, struct arena *arena)
{
    struct perf_event_attr *attr = &event->attr;
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_CPU_CLOCK;
    attr->precise_ip = event->precise_max = false;
    event->pmu = NULL;
    event->name = "cpu-clock";
    if (attr->exclude_user != attr->exclude_kernel)
        event->name = event_name_with_modifiers(arena, event->name, attr->exclude_user ? "k" : "u");
    event->logical_name = event->name;
}

/* A wall profile is the first clock among the events, with the waits added to it. */
static struct error *add_wall_events(struct event_list *list, bool quiet)
{
    struct event *clock = NULL;
    VEC_FOREACH (event, &list->events)
        clock =
            !clock && attr_is_clock(&event->attr) && event->group_size == 1 && !event->sample_read
                ? event
                : clock;
    if (!clock) {
        TRY(event_list_parse(list, "cpu-clock"));
        clock = &VEC_LAST(&list->events);
    }
    clock->name = clock->logical_name = WALL_CLOCK_NAME;
    TRY(event_list_parse(list, "context-switches/period=1,name=" WALL_SWITCH_NAME "/"));
    VEC_LAST(&list->events).optional = true;
    return NULL;
}

struct error *sampling_add_events(const struct sampling_options *options,
                                  struct capture_selection *selection, bool quiet)
{
    struct event_list *list = &selection->events;
    TRY(event_list_check(list));
    struct event *first = list->events.items;
    if (options->clock_for_cycles && list->events.count == 1 && needs_clock(options, first)) {
        turn_into_clock(first, &list->arena);
        if (!quiet)
            tell_of_clock(first->params.period || (options->period && !first->params.freq));
    }
    if (options->wall)
        return add_wall_events(list, quiet);
    bool samples = false;
    VEC_FOREACH (event, &list->events)
        samples |= !event->counter;
    return samples ? NULL
                   : add_default_event(list, options->call_graph.mode > CALL_GRAPH_NONE, quiet);
}

static struct error *plan_frequency(struct sampling_planner *planner, uint64_t wanted,
                                    struct perf_event_attr *attr)
{
    uint64_t highest = planner->kernel.highest_frequency;
    if (wanted > highest && wanted != HIGHEST_FREQUENCY) {
        if (planner->options->strict_frequency)
            return error_new("%" PRIu64 " Hz is above kernel.perf_event_max_sample_rate, which is "
                             "%" PRIu64 "; ask for less, or raise that with sysctl",
                             wanted, highest);
        if (!planner->quiet && !planner->told_frequency)
            notice("sampling at %" PRIu64 " Hz, the most that kernel.perf_event_max_sample_rate "
                   "allows",
                   highest);
        planner->told_frequency = true;
    }
    attr->freq = 1;
    attr->sample_freq = MIN(wanted, highest);
    attr->sample_type |= PERF_SAMPLE_PERIOD;
    return NULL;
}

/* A fixed period leaves PERF_SAMPLE_PERIOD out: with it, software events sample every hit. */
static struct error *plan_rate(struct sampling_planner *planner, const struct event *event,
                               struct perf_event_attr *attr)
{
    const struct sampling_options *options = planner->options;
    bool own = event->params.period || event->params.freq;
    uint64_t period = own ? event->params.period : options->period;
    uint64_t frequency = own ? event->params.freq : options->frequency;
    if (!period && !frequency)
        period = event->default_period;
    if (!period && !frequency &&
        (attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT)) {
        period = 1;
        attr->sample_type |= attr->type == PERF_TYPE_TRACEPOINT ? PERF_SAMPLE_PERIOD : 0;
    }
    if (!period)
        return plan_frequency(planner, frequency ? frequency : DEFAULT_FREQUENCY, attr);
    attr->sample_period = period;
    if (options->wall && attr_is_clock(&event->attr))
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    return NULL;
}

struct call_graph sampling_call_graph(const struct sampling_options *options,
                                      const struct event *event)
{
    struct call_graph graph = options->call_graph, own = event->params.call_graph;
    /* Limits on a stack ask for one. */
    if (graph.mode == CALL_GRAPH_UNSET && (own.stack_size || own.max_stack || options->wall))
        graph.mode = CALL_GRAPH_DWARF;
    graph.mode = own.mode ? own.mode : graph.mode;
    graph.stack_size = own.stack_size ? own.stack_size : graph.stack_size;
    graph.max_stack = own.max_stack ? own.max_stack : graph.max_stack;
    return graph;
}

static void plan_dump(const struct sampling_options *options, struct call_graph graph,
                      struct perf_event_attr *attr)
{
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user |= register_roles(ARCH_HOST)->sample_mask;
    attr->sample_stack_user = graph.stack_size ? graph.stack_size : LARGEST_STACK_DUMP;
    if (attr->sample_type & FIELDS_AFTER_DUMP)
        attr->sample_stack_user =
            MIN(attr->sample_stack_user, LARGEST_STACK_DUMP - ROOM_AFTER_DUMP);
    /* Our unwinder goes on along the frame pointers where a dump ends; perf's would repeat them. */
    attr->exclude_callchain_user = options->keep_stacks;
}

static struct error *plan_stacks(const struct sampling_planner *planner, const struct event *event,
                                 struct perf_event_attr *attr)
{
    const struct sampling_options *options = planner->options;
    struct call_graph graph = sampling_call_graph(options, event);
    if (graph.mode == CALL_GRAPH_UNSET || graph.mode == CALL_GRAPH_NONE)
        return NULL;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->exclude_callchain_kernel = options->user_chains_only;
    attr->exclude_callchain_user = options->kernel_chains_only;
    attr->sample_max_stack = (uint16_t)MIN(graph.max_stack, planner->kernel.deepest_chain);
    if (graph.mode == CALL_GRAPH_FP && graph.max_stack > planner->kernel.deepest_chain)
        return error_new("%u frames are more than kernel.perf_event_max_stack, which is %u; raise "
                         "that with sysctl, or use -g, which has no such limit",
                         graph.max_stack, planner->kernel.deepest_chain);
    if (graph.mode == CALL_GRAPH_DWARF && !options->kernel_chains_only)
        plan_dump(options, graph, attr);
    if (graph.mode != CALL_GRAPH_LBR)
        return NULL;
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        return error_usage("'%s' cannot take both branches and an lbr call graph", event->name);
    attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                               PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS;
    return NULL;
}

static void plan_fields(const struct sampling_options *options, const struct event *event,
                        struct perf_event_attr *attr)
{
    attr->sample_type |= options->sample_type;
    if (attr->type == PERF_TYPE_TRACEPOINT)
        attr->sample_type |= PERF_SAMPLE_RAW;
    attr->sample_regs_user = options->user_registers;
    attr->sample_regs_intr = options->interrupt_registers;
    attr->sample_type |= (options->user_registers ? PERF_SAMPLE_REGS_USER : 0) |
                         (options->interrupt_registers ? PERF_SAMPLE_REGS_INTR : 0);
    if (event->params.branches != CHOICE_NO)
        attr->branch_sample_type = event->params.branches == CHOICE_YES
                                       ? event->params.branch_sample_type
                                       : options->branch_sample_type;
    if (attr->branch_sample_type)
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
}

static bool inherits(const struct sampling_planner *planner, enum tristate own)
{
    enum tristate choice = own ? own : planner->options->inherit;
    return choice ? choice == CHOICE_YES
                  : !planner->target->tids.count || planner->target->pids.count;
}

static void plan_common(const struct sampling_planner *planner, struct perf_event_attr *attr)
{
    attr->sample_type = RING_SAMPLE_TYPE;
    attr->sample_id_all = attr->use_clockid = 1;
    attr->clockid = sampling_clock(planner->options);
    attr->read_format = PERF_FORMAT_ID | (planner->kernel.lost_counts ? PERF_FORMAT_LOST : 0);
}

static struct error *plan_event(struct sampling_planner *planner, struct counter_set *set,
                                bool samples)
{
    const struct sampling_options *options = planner->options;
    const struct event *event = set->event;
    struct perf_event_attr *attr = &set->attr;
    if (event->tool != TOOL_NONE)
        return error_usage("'%s' cannot be sampled; 'sonde stat' measures it", event->name);
    plan_common(planner, attr);
    if (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
        attr->type != PERF_TYPE_BREAKPOINT)
        attr->read_format |= BOTH_TIMES;
    if (options->user_only || options->kernel_only) {
        attr->exclude_kernel = options->user_only;
        attr->exclude_user = options->kernel_only;
    }
    if (!samples)
        return NULL;
    plan_fields(options, event, attr);
    TRY(plan_rate(planner, event, attr));
    return plan_stacks(planner, event, attr);
}

static bool plan_inheritance(struct sampling_planner *planner, const struct counter_set *leader,
                             bool reads)
{
    if (!inherits(planner, leader->event->params.inherit))
        return false;
    if (!reads || planner->kernel.inherited_reads || planner->target->kind == TARGET_CPUS)
        return true;
    if (!planner->told_inheritance)
        notice("before Linux 6.12, samples that carry counts cannot follow new threads and "
               "children; '%s' covers only the threads that exist now (-a covers all)",
               leader->name);
    planner->told_inheritance = true;
    return false;
}

static struct error *plan_group(struct sampling_planner *planner, struct counter_set *leader,
                                size_t size)
{
    bool by_leader = leader->event->sample_read, reads = false;
    const struct counter_set *sampler = NULL;
    for (size_t i = size; i--;) {
        reads |= leader[i].event->sample_read || leader[i].event->counter;
        sampler = leader[i].event->counts_only ? sampler : &leader[i];
    }
    if (!sampler)
        return error_hint(error_usage("'%s' cannot be sampled", leader[size - 1].name),
                          "have it read with another event's samples, as in '{cycles,%s}:S', or "
                          "count it with 'sonde stat'",
                          leader[size - 1].event->logical_name);
    if (reads && planner->options->thread_counts)
        return error_usage("the samples of '%s' already carry counts; leave out -s", leader->name);
    bool inherit = plan_inheritance(planner, leader, reads);
    for (struct counter_set *set = leader; set < leader + size; set++) {
        const struct event *event = set->event;
        bool samples = !event->counter && !event->counts_only && (set == sampler || !by_leader);
        TRY(plan_event(planner, set, samples && !planner->options->no_samples));
        set->attr.inherit = inherit;
        set->attr.inherit_stat = planner->options->thread_counts &&
                                 planner->target->kind != TARGET_CPUS &&
                                 !text_equals(event->name, WALL_SWITCH_NAME);
        enum tristate own = event->params.inherit;
        if (set != leader && own &&
            inherits(planner, own) != inherits(planner, leader->event->params.inherit))
            return error_usage(
                "a group is inherited as a whole; give the inherit term of '%s' to its leader",
                event->name);
        if (!reads)
            continue;
        set->attr.sample_type |= PERF_SAMPLE_READ;
        set->attr.read_format = leader->attr.read_format | (size > 1 ? PERF_FORMAT_GROUP : 0);
        if (planner->options->running_time)
            set->attr.read_format |= BOTH_TIMES;
    }
    return NULL;
}

static void add_tracking(const struct sampling_planner *planner, struct counters *counters)
{
    static const struct event dummy = {.attr = {.type = PERF_TYPE_SOFTWARE,
                                                .config = PERF_COUNT_SW_DUMMY,
                                                .exclude_kernel = 1,
                                                .exclude_hv = 1},
                                       .name = "dummy:u",
                                       .logical_name = "dummy:u"};
    const struct sampling_options *options = planner->options;
    bool inherit = false, data_mappings = options->data_mappings;
    VEC_FOREACH (set, &counters->sets) {
        inherit |= set->attr.inherit;
        /* perf's unwinder finds a binary's base by its first mapping, which holds no code. */
        data_mappings |= options->keep_stacks && set->attr.sample_type & PERF_SAMPLE_STACK_USER;
    }
    struct counter_set *set = counters_add(counters, &dummy);
    struct perf_event_attr *attr = &set->attr;
    set->tracking = true;
    plan_common(planner, attr);
    attr->read_format |= BOTH_TIMES;
    /* A software event ignores it. It tells an eBPF program which threads are the target's. */
    attr->config1 = hash_u64(clock_ns(CLOCK_MONOTONIC)) | 1;
    attr->inherit = inherit;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
    attr->mmap_data = data_mappings;
    attr->namespaces = options->namespaces;
    attr->build_id = planner->kernel.build_ids;
    attr->ksymbol = planner->kernel.kernel_symbols && planner->kernel.kernel_sampling;
}

/* Switches can be as many as samples, so they go where samples go. */
static void plan_switches(const struct sampling_options *options, struct counters *counters)
{
    struct counter_set *carrier = counters->sets.items;
    VEC_FOREACH (set, &counters->sets)
        carrier = text_equals(set->name, WALL_CLOCK_NAME) ? set : carrier;
    /* On a hybrid CPU each part of the event serves its own cores. */
    VEC_FOREACH (set, &counters->sets)
        set->attr.context_switch = (options->switch_events || options->wall) &&
                                   set->event->logical == carrier->event->logical;
}

struct error *sampling_plan(const struct sampling_options *options, struct counters *counters,
                            bool quiet)
{
    if (options->period && options->frequency)
        return error_usage("-F and -c both set the rate; give one of them");
    if (options->user_only && options->kernel_only)
        return error_usage("--all-user and --all-kernel leave nothing to measure");
    if (options->wall && (counters->target->cpus_given || counters->sets.items[0].cgroup))
        return error_usage("--wall must see each thread on every CPU, so it cannot take -C or -G");
    if (options->namespaces && !access_read().privileged)
        return error_new("--namespaces needs root or CAP_PERFMON, whatever "
                         "kernel.perf_event_paranoid is");
    if (options->thread_counts && counters->target->kind == TARGET_CPUS && !quiet)
        notice("-s records no counts of whole CPUs; it needs a command, -p, -t or -u");
    struct sampling_planner planner = {.options = options,
                                       .target = counters->target,
                                       .kernel = kernel_features_probe(),
                                       .quiet = quiet};
    struct counter_set *sets = counters->sets.items;

    /* A counter is read with the samples of its group, so all events become one. */
    bool has_counter = false;
    VEC_FOREACH (set, &counters->sets)
        has_counter |= set->event->counter && set->event->group_size == 1;
    VEC_FOREACH (set, &counters->sets)
        set->leader = has_counter ? 0 : set->leader;

    for (size_t leader = 0, end; leader < counters->sets.count; leader = end) {
        end = counters_group_end(counters, leader);
        TRY(plan_group(&planner, &sets[leader], end - leader));
    }
    plan_switches(options, counters);
    if (options->paced)
        pacer_plan(counters);
    add_tracking(&planner, counters);
    return NULL;
}
