#include "trace/answer.h"

#include "base/clock.h"
#include "base/text.h"

static struct error *parse_keys(struct answer *answer, const char *list)
{
    AUTO_VEC string_vec names = {0};
    text_split(list, ", \t\r\n", &answer->arena, &names);
    if (!names.count)
        return error_usage("--by needs a key, such as comm, sym or a field");
    VEC_FOREACH (name, &names)
        VEC_PUSH(&answer->query.keys, key_named(*name, false));
    return NULL;
}

static struct key measured_key(struct answer *answer, const char *name)
{
    return name ? key_named(text_trim(arena_strdup(&answer->arena, name)), false) : (struct key){0};
}

struct error *answer_init(struct answer *answer, const struct answer_options *options,
                          bool has_latency)
{
    struct summary_query *query = &answer->query;
    answer->options = options;
    answer->summary.query = query;
    query->per_thread = options->per_thread || options->with_hits;
    bool asked = options->by.count || options->sum || options->hist;
    if (query->per_thread && asked)
        return error_usage("-s and -S have their own keys; for others, use --by without them");
    if (has_latency && options->hist)
        return error_usage("--latency draws the distribution of durations, so --hist cannot be "
                           "added; use --probe with it");
    if (query->per_thread)
        TRY(parse_keys(answer, "comm,tid,syscall"));
    VEC_FOREACH (list, &options->by)
        TRY(parse_keys(answer, *list));
    query->sum = measured_key(answer, options->sum);
    query->spread =
        measured_key(answer, has_latency || query->per_thread ? "duration" : options->hist);

    /* JSON is either hits or a summary, unless both are asked for in so many words. */
    bool implied = has_latency && !(options->json && options->slower_than);
    answer->counts_hits = asked || implied || query->per_thread || options->interval;
    answer->prints_hits = !answer->counts_hits || options->slower_than || options->with_hits;
    return NULL;
}

void answer_deinit(struct answer *answer)
{
    summary_clear(&answer->summary);
    VEC_FREE(&answer->query.keys);
    key_reader_deinit(&answer->reader);
    arena_deinit(&answer->arena);
}

bool answer_has_key(const struct answer *answer, enum key_kind least)
{
    VEC_FOREACH (key, &answer->query.keys)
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

struct error *answer_check(struct answer *answer, const hit_type_vec *types)
{
    const struct answer_options *options = answer->options;
    struct summary_query *query = &answer->query;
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

void answer_start(struct answer *answer, struct out *out, struct locations *locations, bool stacks)
{
    const struct answer_options *options = answer->options;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    answer->reader.locations = locations;
    answer->printer = (struct printer){out, &answer->reader, options->json, stacks,
                                       options->clock_times ? 0 : now};
    answer->interval_end = options->interval ? now + options->interval : UINT64_MAX;
}

static void print_and_reset(struct answer *answer, uint64_t time)
{
    summary_sort(&answer->summary);
    print_summary(&answer->printer, &answer->summary, answer->lost - answer->lost_shown, time);
    answer->lost_shown = answer->lost;
    summary_clear(&answer->summary);
}

void answer_advance(struct answer *answer, uint64_t time)
{
    for (; time >= answer->interval_end; answer->interval_end += answer->options->interval)
        print_and_reset(answer, answer->interval_end);
}

bool answer_is_full(const struct answer *answer)
{
    return answer->options->max_events && answer->taken >= answer->options->max_events;
}

static bool is_slow(const struct answer *answer, uint64_t duration)
{
    return duration != NO_DURATION && duration > answer->options->slower_than;
}

bool answer_wants_call(const struct answer *answer, uint64_t duration)
{
    return is_slow(answer, duration) || answer_has_key(answer, KEY_SYM);
}

void answer_take(void *context, const struct hit *hit)
{
    struct answer *answer = context;
    const struct answer_options *options = answer->options;
    const struct hit_type *type = hit->type;
    if (answer_is_full(answer) ||
        (type->filter && !predicate_passes(type->filter, &answer->reader, hit)) ||
        (options->only_failures && type->shape == HIT_SYSCALL &&
         hit->values[type->fields.count - 1].kind == VALUE_ABSENT))
        return;
    if (answer->counts_hits)
        summary_add(&answer->summary, &answer->reader, hit);
    if (options->slower_than && type->shape >= HIT_CALL && !is_slow(answer, hit->duration))
        return;
    if (answer->prints_hits)
        print_hit(&answer->printer, hit);
    answer->taken++;
}

void answer_finish(struct answer *answer)
{
    if (answer->counts_hits)
        print_and_reset(answer, answer->options->interval ? clock_ns(CLOCK_MONOTONIC) : 0);
}
