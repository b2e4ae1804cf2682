#include "query/decoder.h"

#include "base/clock.h"
#include "profile/profile.h"

/* In a live source, an interval without later hits is closed once its own must have arrived. */
#define SETTLING_NS (100 * NS_PER_MS)

struct decoder_run {
    struct decoder *decoder;
    const struct pipeline *pipeline;
    uint64_t samples_at_pause;
};

void decoder_deinit(struct decoder *decoder)
{
    VEC_FOREACH (event, &decoder->events) {
        event_fields_deinit(&event->fields);
        timed_event_deinit(&event->timed);
    }
    open_syscalls_deinit(&decoder->syscalls);
    open_calls_deinit(&decoder->calls);
    VEC_FREE(&decoder->events);
    VEC_FREE(&decoder->types);
    VEC_FREE(&decoder->call_values);
    VEC_FREE(&decoder->places);
}

static struct error *describe_event(struct decoder *decoder, struct decoded_event *event,
                                    const struct recording_event *recorded)
{
    struct query *query = decoder->options.query;
    enum event_role role = event->use.role;
    if (recorded->attr.base.type == PERF_TYPE_TRACEPOINT && !recorded->format)
        return error_new("cannot read the format of %s", recorded->name);
    event_fields_init(&event->fields, event->use.label, recorded);
    if (event->use.is_fault)
        event_fields_add_fault(&event->fields);
    struct hit_type *type = &event->fields.type;
    type->filter = event->use.filter;
    query->has_stacks |= event->has_stacks = event_has_stacks(recorded);
    event->needs_places = query_has_key(query, KEY_SYM) || predicate_needs_places(type->filter) ||
                          query->options->min_stack ||
                          (query->shows_hits && (event->has_stacks || type->shape == HIT_SAMPLE));
    if (role == ROLE_CALL_ENTRY || role == ROLE_CALL_EXIT) {
        event->timed = (struct timed_event){
            .fields = &event->fields, .function = event->use.function, .match = event->use.match};
        TRY(timed_event_init(&event->timed, recorded));
    }
    if (role == ROLE_SYSCALL_ENTRY) {
        decoder->syscalls.table.filter = type->filter;
        decoder->syscalls.wants_arguments =
            !query->summary.query.per_thread || query->shows_hits || type->filter;
        decoder->syscalls.wants_paths = query->shows_hits || query_has_key_of(query, KEY_PATH) ||
                                        predicate_needs_paths(type->filter);
    }
    if (role == ROLE_HIT || role == ROLE_CALL_ENTRY)
        VEC_PUSH(&decoder->types, role == ROLE_HIT ? type : &event->timed.type);
    return NULL;
}

static void join_exits_to_entries(struct decoder *decoder)
{
    VEC_FOREACH (exit, &decoder->events) {
        if (exit->use.role != ROLE_CALL_EXIT || !exit->fields.type.fields.count)
            continue;
        VEC_FOREACH (entry, &decoder->events)
            if (entry->use.role == ROLE_CALL_ENTRY && entry->use.function == exit->use.function)
                timed_event_add_exit(&entry->timed, &exit->timed, &decoder->options.query->arena);
    }
}

struct error *decoder_init(struct decoder *decoder, const struct decoder_options *options)
{
    *decoder = (struct decoder){.options = *options,
                                .syscalls = {.wanted = options->syscalls,
                                             .losses = options->losses,
                                             .query = options->query},
                                .calls = {.untimed = &options->query->untimed}};
    VEC_EXTEND(&decoder->events, options->recording->events.count);
    VEC_FOREACH (recorded, &options->recording->events) {
        struct decoded_event *event = &decoder->events.items[(*recorded)->index];
        event->use = options->uses[(*recorded)->index];
        if (event->use.role)
            TRY(describe_event(decoder, event, *recorded));
    }
    join_exits_to_entries(decoder);
    const struct recording_feature *described =
        &options->recording->features[FEATURE_SONDE_SYSCALLS];
    if (described->size)
        decoder->syscalls.table.recorded =
            arena_copy(&decoder->syscalls.table.arena, described->data, described->size);
    syscall_table_list(&decoder->syscalls.table, options->syscalls, &decoder->types);
    return query_check(options->query, &decoder->types);
}

static void find_places(struct decoder *decoder, const struct decoded_event *event,
                        struct sample_resolver *resolver)
{
    size_t most = (size_t)decoder->options.query->options->max_stack;
    places_resolve(&decoder->places, resolver, event->has_stacks);
    if (most)
        decoder->places.count = MIN(decoder->places.count, most);
}

/* `call` is NULL, or the innermost of the calls that the selected sample ended. */
static void give_calls(struct decoder *decoder, const struct decoded_event *event,
                       const struct open_call *call, struct sample_resolver *resolver,
                       struct hit *hit)
{
    struct query *query = decoder->options.query;
    for (; call; call = call->outer) {
        /* This call's exit and a later one's entry may both be among what was lost. */
        if (lost_intervals_overlap(decoder->options.losses, call->time, hit->time)) {
            query->untimed.doubtful++;
            continue;
        }
        timed_call_describe(call, &event->timed, event->fields.values.items, &decoder->call_values,
                            hit);
        hit->duration = hit->time - MIN(call->time, hit->time);
        if (event->needs_places && (hit->type->filter || query_wants_call(query, hit->duration)))
            find_places(decoder, event, resolver);
        query_take(query, hit);
    }
}

static void take_call_edge(struct decoder *decoder, struct decoded_event *event,
                           const struct sample *sample, struct sample_resolver *resolver,
                           struct hit *hit)
{
    const struct value *values = event_fields_read(&event->fields, sample, resolver);
    struct call_edge edge;
    if (!timed_event_edge(&event->timed, sample, values, &edge)) {
        struct untimed_calls *untimed = decoder->calls.untimed;
        ++*(event->use.role == ROLE_CALL_EXIT ? &untimed->unpaired : &untimed->unfinished);
        return;
    }
    if (event->use.role == ROLE_CALL_EXIT ||
        (event->use.match.restarts && open_calls_has(&decoder->calls, &edge)))
        give_calls(decoder, event, open_calls_exit(&decoder->calls, &edge), resolver, hit);
    if (event->use.role == ROLE_CALL_ENTRY)
        give_calls(decoder, event,
                   open_calls_enter(&decoder->calls, &edge, &event->timed, values,
                                    event->fields.values.count),
                   resolver, hit);
}

static void find_caller(struct decoder *decoder, const struct decoded_event *event,
                        const struct sample *sample, struct sample_resolver *resolver)
{
    uint64_t sampled = sample->event->attr.base.sample_regs_user, pc = UINT64_C(1) << SAMPLED_PC;
    if (event->has_stacks || !sample->user_registers || !(sampled & pc)) {
        find_places(decoder, event, resolver);
        return;
    }
    uint64_t address = sample->user_registers[__builtin_popcountll(sampled & (pc - 1))];
    VEC_PUSH(&decoder->places, resolver_address(resolver, address));
}

/* perf records no registers with a system call. */
static bool is_32_bit(const struct sample *sample, const struct sample_resolver *resolver)
{
    if (sample->user_abi)
        return sample->user_abi == PERF_SAMPLE_REGS_ABI_32;
    const struct task_view *view = resolver_view(resolver);
    return view->space && space_is_32_bit(view->space, view->moment);
}

static void take_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    struct decoder *decoder = ((struct decoder_run *)context)->decoder;
    struct sample_resolver *resolver = worker->resolver;
    struct decoded_event *event = &decoder->events.items[sample->event->index];
    enum event_role role = event->use.role;
    if (UNLIKELY(!decoder->options.query->has_started))
        query_start(decoder->options.query, sample->time);
    query_advance(decoder->options.query, decoder->time = sample->time);
    struct hit hit = hit_of_sample(&event->fields.type, sample, resolver, &decoder->places);
    decoder->places.count = 0;
    if (role >= ROLE_SYSCALL_ENTRY && sample->pid && sample->pid == decoder->options.ignored_pid)
        return;
    switch (role) {
    case ROLE_UNUSED:
        break;
    case ROLE_HIT:
        if (event->needs_places)
            find_places(decoder, event, resolver);
        hit.values = event_fields_read(&event->fields, sample, resolver);
        query_take(decoder->options.query, &hit);
        break;
    case ROLE_CALL_ENTRY:
    case ROLE_CALL_EXIT:
        take_call_edge(decoder, event, sample, resolver, &hit);
        break;
    case ROLE_SYSCALL_ENTRY:
        if (event->needs_places)
            find_caller(decoder, event, sample, resolver);
        open_syscalls_enter(&decoder->syscalls, sample, &hit, is_32_bit(sample, resolver));
        break;
    case ROLE_SYSCALL_EXIT:
        open_syscalls_exit(&decoder->syscalls, sample, &hit, is_32_bit(sample, resolver));
        break;
    case ROLE_EXEC_PATH:
        open_syscalls_note_exec(&decoder->syscalls, sample,
                                event_fields_read(&event->fields, sample, resolver)->text);
        break;
    }
}

static void take_record(void *context, struct pipeline_worker *worker,
                        const struct sideband *record)
{
    struct decoder *decoder = ((struct decoder_run *)context)->decoder;
    bool exec = record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
    if (exec || (record->type == PERF_RECORD_EXIT && record->pid == record->tid))
        open_calls_forget(&decoder->calls, call_owner(SPAN_NONE, record->pid));
    if (record->type == PERF_RECORD_EXIT)
        open_calls_forget(&decoder->calls, call_owner(SPAN_THREAD, record->tid));
    struct cursor note;
    if (trace_note_open(record, NOTE_LOSS, &note))
        lost_intervals_add(decoder->options.losses, cursor_u64(&note), record->time);
    if (decoder->syscalls.wants_arguments)
        string_queue_add_stored(&decoder->syscalls.strings, record);
}

static void forget(struct decoder *decoder, struct recorded_system *system)
{
    struct query *query = decoder->options.query;
    system_forget(system);
    query->reader.locations = system->locations;
    summary_adopt(&query->summary, system->locations);
    open_syscalls_adopt(&decoder->syscalls, system);
    system_release_past(system);
}

static struct error *between_batches(void *context, bool *stop)
{
    struct decoder_run *run = context;
    struct open_syscalls *syscalls = &run->decoder->syscalls;
    struct query *query = run->decoder->options.query;
    const struct pipeline_totals *totals = &run->pipeline->totals;
    query->lost = pipeline_lost(totals);
    if (run->decoder->options.recording->origin.live && totals->samples == run->samples_at_pause)
        query_advance(query, clock_ns(CLOCK_MONOTONIC) - SETTLING_NS);
    run->samples_at_pause = totals->samples;
    open_syscalls_expire(syscalls, run->decoder->time);
    out_flush(&query->out);
    if (system_should_forget(run->pipeline->system))
        forget(run->decoder, run->pipeline->system);
    *stop = query_is_full(query) || query->out.failure;
    return NULL;
}

struct error *decoder_run(struct decoder *decoder, struct pipeline *pipeline)
{
    struct decoder_run run = {.decoder = decoder, .pipeline = pipeline};
    decoder->options.query->reader.locations = pipeline->system->locations;
    struct error *error = pipeline_run(pipeline, &(struct pipeline_sink){.order = ORDER_TIME,
                                                                         .serial = true,
                                                                         .context = &run,
                                                                         .sample = take_sample,
                                                                         .record = take_record,
                                                                         .pause = between_batches});
    open_syscalls_flush(&decoder->syscalls);
    open_calls_deinit(&decoder->calls);
    return error;
}
