#include "query/query.h"

#include "base/text.h"

enum {
    MOST_EMPTY_INTERVALS = 10000 /* in a row: a damaged time could ask for billions */
};

static struct error *parse_keys(struct query *query, const char *list)
{
    AUTO_VEC string_vec names = {0};
    text_split(list, ", \t\r\n", &query->arena, &names);
    if (!names.count)
        return error_usage("--by needs a key, such as comm, sym or a field");
    VEC_FOREACH (name, &names)
        VEC_PUSH(&query->summary.query.keys, key_named(*name, false));
    return NULL;
}

static struct query_key measured_key(struct query *query, const char *name)
{
    return name ? key_named(text_trim(arena_strdup(&query->arena, name)), false)
                : (struct query_key){0};
}

struct error *query_init(struct query *query, const struct query_options *options, bool has_latency)
{
    struct summary_query *counted = &query->summary.query;
    query->options = options;
    counted->per_thread = options->per_thread || options->with_hits;
    bool asked = options->by.count || options->sum || options->hist;
    if (counted->per_thread && asked)
        return error_usage("-s and -S have their own keys; for others, use --by without them");
    if (counted->per_thread && options->limit)
        return error_usage("-s and -S show every row; use --by syscall with --limit");
    if (has_latency && options->hist && measured_key(query, options->hist).kind != KEY_DURATION)
        return error_usage("--latency draws the distribution of durations, so --hist takes only "
                           "'duration'; use --probe for another field");
    if (options->max_stack && options->min_stack > options->max_stack)
        return error_usage("--min-stack is more than --max-stack, which leaves no hit");
    query->times_calls = has_latency;
    if (counted->per_thread)
        TRY(parse_keys(query, options->joins_threads ? "syscall" : "comm,tid,syscall"));
    VEC_FOREACH (list, &options->by)
        TRY(parse_keys(query, *list));
    counted->sum = measured_key(query, options->sum);
    counted->spread =
        measured_key(query, has_latency || counted->per_thread ? "duration" : options->hist);

    /* JSON is either hits or a summary, unless both are asked for in so many words. */
    bool implied = has_latency && !(options->json && options->slower_than);
    query->counts_hits = asked || implied || counted->per_thread || options->interval;
    query->shows_hits = !query->counts_hits || options->slower_than || options->with_hits;
    if (!options->view->hit &&
        (!query_has_key(query, KEY_STACK) || query->shows_hits || options->interval))
        return error_usage(
            "a flame graph needs --by stack, and cannot show what -I or "
            "--slower-than print\nkeep to slow calls with --filter 'duration > 5ms'");
    return NULL;
}

void query_deinit(struct query *query)
{
    summary_clear(&query->summary);
    VEC_FREE(&query->summary.query.keys);
    key_reader_deinit(&query->reader);
    out_deinit(&query->out);
    arena_deinit(&query->arena);
}

bool query_has_key(const struct query *query, enum key_kind least)
{
    VEC_FOREACH (key, &query->summary.query.keys)
        if (key->kind >= least)
            return true;
    return false;
}

bool query_has_key_of(const struct query *query, enum key_kind kind)
{
    VEC_FOREACH (key, &query->summary.query.keys)
        if (key->kind == kind)
            return true;
    return false;
}

bool query_options_name_result(const struct query_options *options)
{
    VEC_FOREACH (list, &options->by)
        if (strstr(*list, "$retval"))
            return true;
    return (options->sum && strstr(options->sum, "$retval")) ||
           (options->hist && strstr(options->hist, "$retval"));
}

/* Counts of different events must not be added up unasked. All system calls are one event here. */
static void separate_events(struct summary_query *counted, const hit_type_vec *types)
{
    VEC_FOREACH (key, &counted->keys)
        if (key->kind == KEY_EVENT)
            return;
    const struct hit_type *first = types->items[0];
    VEC_FOREACH (type, types) {
        bool both_syscalls = first->shape == HIT_SYSCALL && (*type)->shape == HIT_SYSCALL;
        if (!both_syscalls && !text_equals(first->name, (*type)->name)) {
            VEC_PUSH(&counted->keys, key_named("event", false));
            return;
        }
    }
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

struct error *query_check(struct query *query, const hit_type_vec *types)
{
    const struct query_options *options = query->options;
    struct summary_query *counted = &query->summary.query;
    TRY(check_filters(types));
    bool has_syscalls = false, has_durations = false;
    VEC_FOREACH (type, types) {
        has_syscalls |= (*type)->shape == HIT_SYSCALL;
        has_durations |= (*type)->shape >= HIT_CALL;
    }
    if (!has_syscalls && (counted->per_thread || options->only_failures))
        return error_usage("-s, -S and --failure are about system calls, and none is traced; "
                           "count events with --by");
    if (!query->has_stacks && query_has_key(query, KEY_STACK))
        return error_new("--by stack needs stacks, and these samples have none; record with -g");
    if (!query->has_stacks && options->min_stack)
        return error_new("--min-stack needs stacks, and these samples have none; record with -g");
    if (!has_durations && options->slower_than)
        return error_usage(
            "--slower-than needs --latency or system calls, as does perf's --duration");
    /* Whoever asks about files wants to know which of them take the time. */
    if (has_syscalls && query_has_key_of(query, KEY_PATH) && !options->sum && !options->hist &&
        options->view->hit)
        counted->sum = counted->spread = key_named("duration", false);
    VEC_FOREACH (key, &counted->keys)
        TRY(error_context(key_check(key, types, false), "--by"));
    if (counted->sum.name)
        TRY(error_context(key_check(&counted->sum, types, true), "--sum"));
    if (counted->spread.name)
        TRY(error_context(key_check(&counted->spread, types, true), "--hist"));
    separate_events(counted, types);
    return NULL;
}

void query_start(struct query *query, uint64_t time)
{
    query->has_started = true;
    query->start_time = query->options->clock_times ? 0 : time;
    query->interval_end = time + query->options->interval;
}

static void show_and_reset(struct query *query, uint64_t time)
{
    summary_sort(&query->summary);
    query->options->view->summary(query, query->lost - query->lost_shown, time);
    query->lost_shown = query->lost;
    if (query->options->view->hit)
        query->untimed = (struct untimed_calls){0};
    summary_clear(&query->summary);
}

void query_advance(struct query *query, uint64_t time)
{
    uint64_t interval = query->options->interval;
    for (int shown = 0; interval && time >= query->interval_end; shown++) {
        if (shown == MOST_EMPTY_INTERVALS)
            query->interval_end += (time - query->interval_end) / interval * interval;
        show_and_reset(query, query->interval_end);
        if (__builtin_add_overflow(query->interval_end, interval, &query->interval_end))
            return;
    }
}

bool query_is_full(const struct query *query)
{
    return query->options->max_events && query->taken >= query->options->max_events;
}

static bool is_slow(const struct query *query, uint64_t duration)
{
    return duration != NO_DURATION && duration > query->options->slower_than;
}

bool query_wants_call(const struct query *query, uint64_t duration)
{
    return is_slow(query, duration) || query_has_key(query, KEY_SYM) || query->options->min_stack;
}

void query_take(struct query *query, const struct hit *hit)
{
    const struct query_options *options = query->options;
    const struct hit_type *type = hit->type;
    if (query_is_full(query) ||
        (options->min_stack && (!hit->places || hit->places->count < (size_t)options->min_stack)) ||
        (type->filter && !predicate_passes(type->filter, &query->reader, hit)) ||
        (options->only_failures && type->shape == HIT_SYSCALL &&
         hit->values[type->fields.count - 1].kind == VALUE_ABSENT))
        return;
    if (query->counts_hits)
        summary_add(&query->summary, &query->reader, hit);
    if (options->slower_than && type->shape >= HIT_CALL && !is_slow(query, hit->duration))
        return;
    if (query->shows_hits)
        options->view->hit(query, hit);
    query->taken++;
}

struct error *query_finish(struct query *query, uint64_t time)
{
    if (query->counts_hits)
        show_and_reset(query, query->options->interval ? time : 0);
    return out_finish(&query->out);
}
