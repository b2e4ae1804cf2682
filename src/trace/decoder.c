#include "trace/decoder.h"

#include "query/call_pairing.h"
#include "trace/fields.h"
#include "trace/syscalls.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct decoded_event {
    const struct planned_event *planned; /* NULL for one that the source added */
    const struct counter_set *set;
    struct event_fields fields;
    const struct tracepoint_field *sp, *sp_delta;
    bool has_stacks, needs_places;
};

struct decoder {
    const struct trace_plan *plan;
    struct live_capture *live;
    struct trace_query *trace_query;
    VEC(struct decoded_event) events; /* as in the recording */
    hit_type_vec types;
    struct syscalls *syscalls;
    struct open_calls calls;
    location_vec places;
    uint64_t doubtful_calls;
    pid_t own_pid;
    bool quiet;
};

void decoder_destroy(struct decoder *decoder)
{
    VEC_FOREACH (event, &decoder->events)
        event_fields_deinit(&event->fields);
    if (decoder->syscalls)
        syscalls_destroy(decoder->syscalls);
    open_calls_deinit(&decoder->calls);
    VEC_FREE(&decoder->events);
    VEC_FREE(&decoder->types);
    VEC_FREE(&decoder->places);
    free(decoder);
}

static struct error *describe_event(struct decoder *decoder, struct decoded_event *event,
                                    const struct recording_event *recorded)
{
    const struct trace_query *trace_query = decoder->trace_query;
    enum event_role role = event->planned->role;
    if (recorded->attr.base.type == PERF_TYPE_TRACEPOINT && !recorded->format)
        return error_new("cannot read the format of %s", recorded->name);
    event_fields_init(&event->fields, event->planned->label, recorded);
    struct hit_type *type = &event->fields.type;
    type->filter = decoder->plan->filters.items[event->planned->request];
    event->has_stacks = recorded->attr.base.sample_type & PERF_SAMPLE_CALLCHAIN;
    event->needs_places =
        trace_query_has_key(trace_query, KEY_SYM) || predicate_needs_places(type->filter) ||
        (trace_query->prints_hits && (event->has_stacks || type->shape == HIT_SAMPLE));
    if (role == ROLE_CALL_ENTRY || role == ROLE_CALL_EXIT) {
        type->shape = HIT_CALL;
        event->sp = tracepoint_field_find(recorded->format, PROBE_FIELD_SP);
        event->sp_delta = tracepoint_field_find(recorded->format, PROBE_FIELD_SP_DELTA);
        BUG_UNLESS(event->sp && event->sp_delta);
    }
    if (role == ROLE_HIT || role == ROLE_CALL_ENTRY)
        VEC_PUSH(&decoder->types, type);
    return NULL;
}

/* A filter must make sense for one of the types that share it. */
static struct error *check_filters(const hit_type_vec *types)
{
    const struct predicate *checked = NULL;
    VEC_FOREACH (type, types) {
        if ((*type)->filter == checked)
            continue;
        checked = (*type)->filter;
        AUTO_VEC hit_type_vec sharing = {0};
        VEC_FOREACH (other, types)
            if ((*other)->filter == checked)
                VEC_PUSH(&sharing, *other);
        TRY(predicate_check(checked, &sharing));
    }
    return NULL;
}

/* We test every hit ourselves, so a filter that the kernel refuses costs only time. Entries of
 * functions are never filtered there: an exit could then pair with an earlier call's entry. */
static void filter_in_kernel(const struct decoder *decoder, const struct decoded_event *event,
                             int verbose)
{
    enum event_role role = event->planned->role;
    AUTO(out_deinit) struct out filter = {0};
    if (role == ROLE_HIT)
        predicate_for_kernel(event->fields.type.filter, &event->fields.type, &filter);
    else if (role == ROLE_SYSCALL_ENTRY || role == ROLE_SYSCALL_EXIT)
        syscall_set_filter(&decoder->plan->syscalls, &filter);
    bool accepted = filter.length;
    VEC_FOREACH (counter, &event->set->counters)
        accepted =
            accepted && ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, out_peek(&filter)) == 0;
    if (verbose && accepted)
        notice("the kernel filters %s by: %s", event->planned->label, out_peek(&filter));
}

static void start_copying_strings(const struct decoder *decoder, const struct decoded_event *entry)
{
    const struct trace_query *trace_query = decoder->trace_query;
    if (trace_query->query.per_thread && !trace_query->prints_hits && !entry->fields.type.filter)
        return;
    AUTO_PTR(error_free) struct error *error = syscalls_copy_strings(decoder->syscalls, entry->set);
    if (error)
        notice(
            "paths are shown as addresses: %s\ncopying them needs Linux 5.8, and root or CAP_BPF",
            error->message);
}

struct error *decoder_create(const struct trace_plan *plan, const struct live_options *options,
                             struct live_capture *live, struct trace_query *trace_query,
                             struct decoder **result)
{
    AUTO_PTR(decoder_destroy) struct decoder *decoder = NEW(struct decoder);
    *decoder = (struct decoder){.plan = plan,
                                .live = live,
                                .trace_query = trace_query,
                                .own_pid = getpid(),
                                .quiet = options->run_control.quiet};
    const struct recording *recording = live_source(live)->recording;
    VEC_EXTEND(&decoder->events, recording->events.count);
    for (uint32_t i = 0; i < recording->events.count; i++) {
        struct decoded_event *event = &decoder->events.items[i];
        event->set = live_counter_set(live, i);
        for (size_t j = 0; j < plan->events.count; j++)
            if (event->set->event == &options->selection->events.events.items[j])
                event->planned = &plan->events.items[j];
        if (event->planned)
            TRY(describe_event(decoder, event, recording->events.items[i]));
    }
    if (plan->has_syscalls)
        decoder->syscalls = syscalls_create(
            &(struct syscall_options){.wanted = &plan->syscalls,
                                      .filter = plan->filters.items[plan->syscall_request],
                                      .live = live,
                                      .sink = {trace_query_take, trace_query}},
            &decoder->types);
    TRY(check_filters(&decoder->types));
    TRY(trace_query_check(trace_query, &decoder->types));
    VEC_FOREACH (event, &decoder->events) {
        if (event->planned)
            filter_in_kernel(decoder, event, options->verbose);
        if (event->planned && event->planned->role == ROLE_SYSCALL_ENTRY)
            start_copying_strings(decoder, event);
    }
    *result = STEAL(decoder);
    return NULL;
}

bool decoder_has_stacks(const struct decoder *decoder)
{
    VEC_FOREACH (event, &decoder->events)
        if (event->has_stacks)
            return true;
    return false;
}

static void take_call_edge(struct decoder *decoder, struct decoded_event *event,
                           const struct sample *sample, struct sample_resolver *resolver,
                           struct hit *hit)
{
    struct call_edge edge = {.pid = sample->pid,
                             .function = event->planned->request,
                             .sp = 0,
                             .ip = sample->ip,
                             .time = sample->time};
    edge.sp = tracepoint_field_number(event->sp, sample_raw(sample)) +
              tracepoint_field_number(event->sp_delta, sample_raw(sample));
    const struct open_call *call =
        event->planned->role == ROLE_CALL_EXIT
            ? open_calls_exit(&decoder->calls, &edge)
            : open_calls_enter(&decoder->calls, &edge, &event->fields.type,
                               event_fields_read(&event->fields, sample));
    if (!call)
        return;
    /* This call's exit and a later one's entry may both be among what was lost. */
    if (live_lost_between(decoder->live, call->time, sample->time)) {
        decoder->doubtful_calls++;
        return;
    }
    hit->type = call->type;
    hit->values = call->arguments.items;
    hit->duration = sample->time - MIN(call->time, sample->time);
    if (event->needs_places &&
        (hit->type->filter || trace_query_wants_call(decoder->trace_query, hit->duration)))
        places_resolve(&decoder->places, resolver, event->has_stacks);
    trace_query_take(decoder->trace_query, hit);
}

void decoder_take_sample(struct decoder *decoder, const struct sample *sample,
                         struct sample_resolver *resolver)
{
    struct decoded_event *event = &decoder->events.items[sample->event->index];
    if (!event->planned)
        return;
    enum event_role role = event->planned->role;
    struct hit hit = {.type = &event->fields.type,
                      .time = sample->time,
                      .duration = NO_DURATION,
                      .task = *resolver_task(resolver),
                      .cpu = sample->cpu,
                      .places = &decoder->places};
    decoder->places.count = 0;
    if (role == ROLE_CALL_ENTRY || role == ROLE_CALL_EXIT) {
        take_call_edge(decoder, event, sample, resolver, &hit);
        return;
    }
    if (role == ROLE_EXEC_PATH) {
        syscalls_note_exec(decoder->syscalls, sample,
                           event_fields_read(&event->fields, sample)->text);
        return;
    }
    /* Printing our own system calls would make more of them, without end. */
    if (role != ROLE_HIT && sample->pid == decoder->own_pid)
        return;
    if (event->needs_places && role == ROLE_SYSCALL_ENTRY && !event->has_stacks &&
        sample->user_registers)
        VEC_PUSH(&decoder->places, resolver_address(resolver, sample->user_registers[0]));
    else if (event->needs_places && role != ROLE_SYSCALL_EXIT)
        places_resolve(&decoder->places, resolver, event->has_stacks);
    if (role == ROLE_HIT) {
        hit.values = event_fields_read(&event->fields, sample);
        trace_query_take(decoder->trace_query, &hit);
    } else {
        (role == ROLE_SYSCALL_ENTRY ? syscalls_enter : syscalls_exit)(decoder->syscalls, sample,
                                                                      &hit);
    }
}

void decoder_take_record(struct decoder *decoder, const struct sideband *record)
{
    bool exec = record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
    if (exec || (record->type == PERF_RECORD_EXIT && record->pid == record->tid))
        open_calls_forget(&decoder->calls, record->pid);
}

void decoder_expire(struct decoder *decoder)
{
    if (decoder->syscalls)
        syscalls_expire(decoder->syscalls);
}

void decoder_finish(struct decoder *decoder)
{
    if (decoder->syscalls)
        syscalls_flush(decoder->syscalls);
    if (decoder->doubtful_calls && !decoder->quiet)
        notice("%" PRIu64 " calls were left out, because events were lost while they ran",
               decoder->doubtful_calls);
}
