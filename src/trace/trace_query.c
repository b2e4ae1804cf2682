#include "trace/trace_query.h"

#include "base/clock.h"
#include "base/text.h"

static struct error *parse_keys(struct trace_query *trace_query, const char *list)
{
    AUTO_VEC string_vec names = {0};
    text_split(list, ", \t\r\n", &trace_query->arena, &names);
    if (!names.count)
        return error_usage("--by needs a key, such as comm, sym or a field");
    VEC_FOREACH (name, &names)
        VEC_PUSH(&trace_query->query.keys, key_named(*name, false));
    return NULL;
}

static struct query_key measured_key(struct trace_query *trace_query, const char *name)
{
    return name ? key_named(text_trim(arena_strdup(&trace_query->arena, name)), false)
                : (struct query_key){0};
}

struct error *trace_query_init(struct trace_query *trace_query,
                               const struct trace_query_options *options, bool has_latency)
{
    struct summary_query *query = &trace_query->query;
    trace_query->options = options;
    trace_query->summary.query = query;
    query->per_thread = options->per_thread || options->with_hits;
    bool asked = options->by.count || options->sum || options->hist;
    if (query->per_thread && asked)
        return error_usage("-s and -S have their own keys; for others, use --by without them");
    if (has_latency && options->hist)
        return error_usage("--latency draws the distribution of durations, so --hist cannot be "
                           "added; use --probe with it");
    if (query->per_thread)
        TRY(parse_keys(trace_query, "comm,tid,syscall"));
    VEC_FOREACH (list, &options->by)
        TRY(parse_keys(trace_query, *list));
    query->sum = measured_key(trace_query, options->sum);
    query->spread =
        measured_key(trace_query, has_latency || query->per_thread ? "duration" : options->hist);

    /* JSON is either hits or a summary, unless both are asked for in so many words. */
    bool implied = has_latency && !(options->json && options->slower_than);
    trace_query->counts_hits = asked || implied || query->per_thread || options->interval;
    trace_query->prints_hits =
        !trace_query->counts_hits || options->slower_than || options->with_hits;
    return NULL;
}

void trace_query_deinit(struct trace_query *trace_query)
{
    summary_clear(&trace_query->summary);
    VEC_FREE(&trace_query->query.keys);
    key_reader_deinit(&trace_query->reader);
    arena_deinit(&trace_query->arena);
}

bool trace_query_has_key(const struct trace_query *trace_query, enum key_kind least)
{
    VEC_FOREACH (key, &trace_query->query.keys)
        if (key->kind >= least)
            return true;
    return false;
}

/* Counts of different events must not be added up unasked. All system calls are one event here. */
static void separate_events(struct summary_query *query, const hit_type_vec *types)
{
    VEC_FOREACH (key, &query->keys)
        if (key->kind == KEY_EVENT)
            return;
    const struct hit_type *first = types->items[0];
    VEC_FOREACH (type, types) {
        bool both_syscalls = first->shape == HIT_SYSCALL && (*type)->shape == HIT_SYSCALL;
        if (!both_syscalls && !text_equals(first->name, (*type)->name)) {
            VEC_PUSH(&query->keys, key_named("event", false));
            return;
        }
    }
}

struct error *trace_query_check(struct trace_query *trace_query, const hit_type_vec *types)
{
    const struct trace_query_options *options = trace_query->options;
    struct summary_query *query = &trace_query->query;
    bool has_syscalls = false, has_durations = false;
    VEC_FOREACH (type, types) {
        has_syscalls |= (*type)->shape == HIT_SYSCALL;
        has_durations |= (*type)->shape >= HIT_CALL;
    }
    if (!has_syscalls && (query->per_thread || options->only_failures))
        return error_usage("-s, -S and --failure are about system calls, and none is traced; "
                           "count events with --by");
    if (!has_durations && options->slower_than)
        return error_usage("--slower-than needs --latency or system calls");
    VEC_FOREACH (key, &query->keys)
        TRY(error_context(key_check(key, types, false), "--by"));
    if (query->sum.name)
        TRY(error_context(key_check(&query->sum, types, true), "--sum"));
    if (query->spread.name)
        TRY(error_context(key_check(&query->spread, types, true), "--hist"));
    separate_events(query, types);
    return NULL;
}

void trace_query_start(struct trace_query *trace_query, struct out *out,
                       struct location_set *locations, bool stacks)
{
    const struct trace_query_options *options = trace_query->options;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    trace_query->reader.locations = locations;
    trace_query->printer = (struct hit_printer){.out = out,
                                                .reader = &trace_query->reader,
                                                .json = options->json,
                                                .stacks = stacks,
                                                .start_time = options->clock_times ? 0 : now};
    trace_query->interval_end = options->interval ? now + options->interval : UINT64_MAX;
}

static void print_and_reset(struct trace_query *trace_query, uint64_t time)
{
    summary_sort(&trace_query->summary);
    print_summary(&trace_query->printer, &trace_query->summary,
                  trace_query->lost - trace_query->lost_shown, time);
    trace_query->lost_shown = trace_query->lost;
    summary_clear(&trace_query->summary);
}

void trace_query_advance(struct trace_query *trace_query, uint64_t time)
{
    for (; time >= trace_query->interval_end;
         trace_query->interval_end += trace_query->options->interval)
        print_and_reset(trace_query, trace_query->interval_end);
}

bool trace_query_is_full(const struct trace_query *trace_query)
{
    return trace_query->options->max_events &&
           trace_query->taken >= trace_query->options->max_events;
}

static bool is_slow(const struct trace_query *trace_query, uint64_t duration)
{
    return duration != NO_DURATION && duration > trace_query->options->slower_than;
}

bool trace_query_wants_call(const struct trace_query *trace_query, uint64_t duration)
{
    return is_slow(trace_query, duration) || trace_query_has_key(trace_query, KEY_SYM);
}

void trace_query_take(void *context, const struct hit *hit)
{
    struct trace_query *trace_query = context;
    const struct trace_query_options *options = trace_query->options;
    const struct hit_type *type = hit->type;
    if (trace_query_is_full(trace_query) ||
        (type->filter && !predicate_passes(type->filter, &trace_query->reader, hit)) ||
        (options->only_failures && type->shape == HIT_SYSCALL &&
         hit->values[type->fields.count - 1].kind == VALUE_ABSENT))
        return;
    if (trace_query->counts_hits)
        summary_add(&trace_query->summary, &trace_query->reader, hit);
    if (options->slower_than && type->shape >= HIT_CALL && !is_slow(trace_query, hit->duration))
        return;
    if (trace_query->prints_hits)
        print_hit(&trace_query->printer, hit);
    trace_query->taken++;
}

void trace_query_finish(struct trace_query *trace_query)
{
    if (trace_query->counts_hits)
        print_and_reset(trace_query,
                        trace_query->options->interval ? clock_ns(CLOCK_MONOTONIC) : 0);
}
