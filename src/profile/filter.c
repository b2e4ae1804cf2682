#include "profile/filter.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdio.h>

void sample_filter_deinit(struct sample_filter *filter)
{
    if (filter->test)
        filter->test->destroy(filter->test);
    VEC_FREE(&filter->comms);
    VEC_FREE(&filter->dsos);
    VEC_FREE(&filter->symbols);
    VEC_FREE(&filter->pids);
    VEC_FREE(&filter->tids);
    VEC_FREE(&filter->cpus);
    VEC_FREE(&filter->parallelisms);
    VEC_FREE(&filter->times);
    arena_deinit(&filter->arena);
}

/* "10%/2" is the second tenth; "10%-30%" and "10%" are what they say. */
static bool parse_shares(const char *text, double *from, double *to)
{
    char *rest;
    double first = strtod(text, &rest), second;
    if (rest == text || *rest++ != '%')
        return false;
    uint64_t slice = 1;
    if (*rest == '-') {
        second = strtod(rest + 1, &rest);
        if (!text_equals(rest, "%"))
            return false;
    } else if (!*rest || (*rest == '/' && parse_u64(rest + 1, &slice))) {
        second = first * (double)slice;
        first = second - first;
    } else {
        return false;
    }
    *from = first / 100;
    *to = second / 100;
    return first >= 0 && first < second && second <= 100;
}

static struct error *add_shares(struct sample_filter *filter, const char *text,
                                const struct recording *recording)
{
    double from, to, span = (double)(recording->last_time - recording->first_time);
    if (!parse_shares(text, &from, &to))
        return error_usage("--time: '%s' is not a share such as 10%%/2 or 0%%-10%%", text);
    if (!recording->last_time)
        return error_new("%s does not say when its samples start and end, so --time cannot take "
                         "percentages; give START,END in seconds, as 'sonde script' shows them",
                         recording->name);
    uint64_t start = recording->first_time + (uint64_t)(from * span + 0.5);
    uint64_t end = recording->first_time + (uint64_t)(to * span + 0.5);
    VEC_PUSH(&filter->times, (struct time_range){start, to < 1 ? end - 1 : recording->last_time});
    return NULL;
}

static struct error *add_seconds(struct sample_filter *filter, const char *text)
{
    char *end = arena_strdup(&filter->arena, text), *start = strsep(&end, ",");
    struct time_range range = {0, UINT64_MAX};
    if ((*start && !parse_duration(start, NS_PER_S, &range.start)) ||
        (end && *end && !parse_duration(end, NS_PER_S, &range.end)) || range.start > range.end)
        return error_usage("--time: '%s' is not START,END in seconds", text);
    VEC_PUSH(&filter->times, range);
    return NULL;
}

/* Ranges are split by spaces, but "1, 2" is one. */
static char *close_up_commas(const char *text, struct arena *arena)
{
    char *copy = arena_strdup(arena, text), *to = copy;
    for (const char *from = text; *from; from++) {
        const char *next = from + strspn(from, " ");
        bool inside_range =
            *from == ' ' && to > copy && to[-1] == ',' && next[strcspn(next, ", ")] != ',';
        if (!inside_range)
            *to++ = *from;
    }
    *to = '\0';
    return copy;
}

struct error *sample_filter_prepare(struct sample_filter *filter, const struct recording *recording)
{
    if (filter->test)
        TRY(filter->test->prepare(filter->test, recording));
    filter->times.count = 0;
    uint64_t sampled = 0;
    VEC_FOREACH (event, &recording->events)
        sampled |= (*event)->attr.base.sample_type;
    if (filter->cpus.count && !(sampled & PERF_SAMPLE_CPU))
        return error_new("the samples of %s do not say which CPU they were on; record with -a, -C "
                         "or --sample-cpu",
                         recording->name);
    if (filter->time && !(sampled & PERF_SAMPLE_TIME))
        return error_new("the samples of %s have no times; record with -T", recording->name);
    if (!filter->time)
        return NULL;
    bool shares = strchr(filter->time, '%');
    AUTO_VEC string_vec parts = {0};
    filter->time = close_up_commas(filter->time, &filter->arena);
    text_split(filter->time, shares ? ", " : " ", &filter->arena, &parts);
    VEC_FOREACH (part, &parts)
        TRY(shares ? add_shares(filter, *part, recording) : add_seconds(filter, *part));
    return NULL;
}

static bool has_number(const int_vec *numbers, int number)
{
    VEC_FOREACH (listed, numbers)
        if (*listed >= number)
            return *listed == number;
    return numbers->count == 0;
}

static bool has_name(const string_vec *names, const char *name)
{
    VEC_FOREACH (listed, names)
        if (text_equals(*listed, name))
            return true;
    return false;
}

bool sample_filter_in_scope(const struct sample_filter *filter, uint64_t time, int32_t cpu)
{
    bool in_time = filter->times.count == 0;
    VEC_FOREACH (range, &filter->times)
        in_time |= time >= range->start && time <= range->end;
    return in_time && has_number(&filter->cpus, cpu);
}

bool sample_filter_passes_task(const struct sample_filter *filter, const struct task *task)
{
    char buffer[TASK_NAME_SIZE];
    return has_number(&filter->pids, task->pid) && has_number(&filter->tids, task->tid) &&
           (!filter->comms.count || has_name(&filter->comms, task_name(task, buffer)));
}

bool sample_filter_passes_function(const struct sample_filter *filter,
                                   const struct code_function *function)
{
    if (filter->named_only && function->kind == FUNCTION_UNNAMED)
        return false;
    if (filter->dsos.count && !has_name(&filter->dsos, function_binary_name(function)) &&
        !(function->binary && has_name(&filter->dsos, binary_path(function->binary))))
        return false;
    if (filter->symbol_part && !strstr(function_name(function), filter->symbol_part))
        return false;
    return !filter->symbols.count || has_name(&filter->symbols, function_name(function)) ||
           (function->raw_name && has_name(&filter->symbols, function->raw_name));
}

bool sample_filter_passes_context(const struct sample_filter *filter, bool has_parent,
                                  int parallelism)
{
    return (has_parent || !filter->with_parent_only) &&
           has_number(&filter->parallelisms, parallelism);
}

bool sample_filter_passes(const struct sample_filter *filter, const struct sample *sample,
                          const struct pipeline_worker *worker, struct location_set *locations)
{
    struct sample_resolver *resolver = worker->resolver;
    return sample_filter_keeps(filter, worker, sample, locations) &&
           sample_filter_passes_task(filter, resolver_task(resolver)) &&
           (!sample_filter_looks_at_functions(filter) ||
            sample_filter_passes_function(filter,
                                          location_function(locations, resolver_leaf(resolver))));
}
