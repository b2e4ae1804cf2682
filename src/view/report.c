/* From settings to keys and columns. */
#include "view/report.h"

#include "profile/fields.h"
#include "profile/metrics/sampled_metrics.h"

#include <strings.h>

static const double DEFAULT_THRESHOLD = 0.5;

static const char *const number_fields[COLUMN_KEY] = {
    [COLUMN_CHILDREN] = "overhead_children",
    [COLUMN_SELF] = "overhead",
    [COLUMN_KERNEL] = "overhead_sys",
    [COLUMN_USER] = "overhead_us",
    [COLUMN_LATENCY_CHILDREN] = "latency_children",
    [COLUMN_LATENCY] = "latency",
    [COLUMN_SAMPLES] = "sample",
    [COLUMN_PERIOD] = "period",
};

struct traits {
    bool stacks, branches, only_tracepoints;
};

static struct traits traits_of(const struct recording *recording)
{
    struct traits traits = {0};
    size_t tracepoints = 0, others = 0;
    VEC_FOREACH (event, &recording->events) {
        const struct perf_event_attr *attr = &(*event)->attr.base;
        traits.stacks |= event_has_stacks(*event);
        traits.branches |= (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
                           !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
        if ((*event)->format)
            tracepoints++;
        else if (!attr_is_software(attr, PERF_COUNT_SW_DUMMY))
            others++;
    }
    traits.only_tracepoints = tracepoints && !others;
    return traits;
}

static void add_column(struct report *report, enum column_kind kind, size_t key)
{
    VEC_FOREACH (column, &report->columns)
        if (column->kind == kind && column->key == key)
            return;
    if ((kind != COLUMN_CHILDREN && kind != COLUMN_LATENCY_CHILDREN) ||
        !report->settings.no_children)
        VEC_PUSH(&report->columns, (struct report_column){.kind = kind, .key = key});
}

static struct error *add_key_column(struct report *report, const char *name)
{
    size_t count = report->keys.count;
    TRY(sort_keys_parse(name, report->settings.branches, &report->arena, &report->keys));
    if (report->keys.count > count)
        add_column(report, COLUMN_KEY, count);
    return NULL;
}

static struct error *add_trace_fields(struct report *report, const struct recording *recording)
{
    AUTO_VEC string_vec names = {0};
    field_names(recording, &names);
    VEC_FOREACH (name, &names)
        TRY(add_key_column(report, arena_printf(&report->arena, ".%s", *name)));
    return NULL;
}

static struct error *add_named_columns(struct report *report, const char *text,
                                       const struct recording *recording)
{
    AUTO_VEC string_vec names = {0};
    text_split(text, ", ", &report->arena, &names);
    VEC_FOREACH (name, &names) {
        enum column_kind kind = COLUMN_CHILDREN;
        while (kind < COLUMN_KEY && strcasecmp(*name, number_fields[kind]) != 0)
            kind++;
        if (kind == COLUMN_SELF)
            add_column(report, COLUMN_CHILDREN, 0);
        if (kind < COLUMN_KEY)
            add_column(report, kind, 0);
        else if (text_equals(*name, "trace_fields"))
            TRY(add_trace_fields(report, recording));
        else
            TRY(add_key_column(report, *name));
    }
    return NULL;
}

static const char *default_sort(const struct report *report, struct traits traits)
{
    if (report->settings.memory)
        return "local_weight,mem,symbol,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,"
               "local_ins_lat,local_retire_lat";
    if (report->settings.branch_history)
        return "srcline,symbol,dso";
    if (report->settings.branches)
        return "comm,dso_from,symbol_from,symbol_to,cycles";
    if (traits.only_tracepoints)
        return WHOLE_TRACE_FIELD;
    return report->settings.usual_sort ? report->settings.usual_sort : "comm,dso,symbol";
}

/* Whether --sort or --fields has this name. */
static bool is_asked_for(struct report *report, const char *wanted)
{
    const struct report_settings *settings = &report->settings;
    AUTO_VEC string_vec names = {0};
    text_split(settings->sort ? settings->sort : "", "+, ", &report->arena, &names);
    text_split(settings->fields ? settings->fields : "", "+, ", &report->arena, &names);
    VEC_FOREACH (name, &names)
        if (strcasecmp(*name, wanted) == 0)
            return true;
    return false;
}

static bool names_latency(struct report *report)
{
    return is_asked_for(report, number_fields[COLUMN_LATENCY]) ||
           is_asked_for(report, number_fields[COLUMN_LATENCY_CHILDREN]);
}

static const char *default_shares(const struct report *report)
{
    if (report->settings.by_latency)
        return "latency_children,overhead_children,latency,overhead";
    if (report->ordered_by_columns)
        return "";
    return report->settings.shows_latency ? "overhead_children,latency_children,overhead,latency"
                                          : "overhead";
}

/* Latency leads if the first of the shares is one. */
static enum table_latency latency_of_columns(const struct report *report)
{
    bool leads = true;
    VEC_FOREACH (column, &report->columns) {
        if (column->kind == COLUMN_LATENCY || column->kind == COLUMN_LATENCY_CHILDREN)
            return leads ? LATENCY_LEADS : LATENCY_BESIDE;
        leads &= column->kind >= COLUMN_SAMPLES;
    }
    return report->settings.by_latency ? LATENCY_LEADS : LATENCY_NONE;
}

static struct error *choose_columns(struct report *report, const struct recording *recording,
                                    struct traits traits)
{
    const struct report_settings *settings = &report->settings;
    const char *fields = settings->fields ? settings->fields : "+";
    const char *sort = settings->sort ? settings->sort : "+";
    bool own_fields = *fields != '+';
    /* As in perf, keys that are named before "overhead" order the rows first. */
    report->ordered_by_columns =
        own_fields || strcasestr(sort, "overhead") || (!settings->fields && names_latency(report));
    TRY(add_named_columns(report, own_fields ? fields : default_shares(report), recording));
    if (settings->show_modes)
        TRY(add_named_columns(report, "overhead_sys,overhead_us", recording));
    if (settings->show_samples)
        add_column(report, COLUMN_SAMPLES, 0);
    if (settings->show_period)
        add_column(report, COLUMN_PERIOD, 0);
    if (!own_fields)
        TRY(add_named_columns(report, fields + 1, recording));
    if (*sort == '+' && (!own_fields || settings->sort))
        TRY(add_named_columns(report, default_sort(report, traits), recording));
    TRY(add_named_columns(report, sort + (*sort == '+'), recording));
    report->latency = latency_of_columns(report);
    return settings->patterns.parent ? add_key_column(report, "parent") : NULL;
}

static struct error *parse_widths(struct report *report)
{
    AUTO_VEC string_vec parts = {0};
    text_split(report->settings.widths ? report->settings.widths : "", ",", &report->arena, &parts);
    VEC_FOREACH (part, &parts)
        if (!parse_u64(*part, VEC_ADD(&report->widths)) || VEC_LAST(&report->widths) > UINT16_MAX)
            return error_usage("--column-widths: '%s' is not a width from 0 to %d", *part,
                               UINT16_MAX);
    return NULL;
}

static void settle_stacks(struct report *report, struct traits traits)
{
    struct report_settings *settings = &report->settings;
    struct call_graph_style *graph = &settings->call_graph;
    if (!traits.stacks || settings->branches)
        graph->form = GRAPH_NONE;
    settings->no_children |=
        !traits.stacks || settings->branches || settings->hierarchy || settings->memory;
    if (!graph->has_order)
        graph->order = (settings->no_children || settings->branch_history) && !settings->inverted
                           ? CALLEES_FIRST
                           : CALLERS_FIRST;
    /* As in perf, the parent is the first match in the order of the call graph. */
    settings->patterns.outermost_parent = graph->order == CALLERS_FIRST;
    if (!graph->has_threshold)
        graph->threshold =
            settings->percent_limit > 0 ? settings->percent_limit : DEFAULT_THRESHOLD;
}

/* What was asked for that looks at a sample's stack, or NULL. */
static const char *stack_option(struct report *report)
{
    if (report->settings.patterns.parent || is_asked_for(report, "parent"))
        return "finding a parent";
    return report->settings.patterns.ignored_callees ? "--ignore-callees" : NULL;
}

/* Decides between samples and branch records. */
static struct error *settle_branches(struct report *report, const struct recording *recording,
                                     struct traits *traits)
{
    struct report_settings *settings = &report->settings;
    bool joins_branches = settings->branch_history || settings->call_graph.with_branches;
    if ((settings->branches || settings->branch_history) && !traits->branches)
        return error_new("%s has no branch records; record with -b or -j", recording->name);
    settings->call_graph.with_branches = joins_branches && traits->branches;
    /* What ran before a sample did not call it, so branches alone give no children. */
    settings->no_children |= !traits->stacks;
    traits->stacks |= settings->call_graph.with_branches;
    if (stack_option(report) && !traits->stacks)
        return error_new("%s needs stacks, and %s has none; record with -g", stack_option(report),
                         recording->name);
    bool needs_samples = joins_branches || stack_option(report) || settings->by_latency ||
                         names_latency(report) || is_asked_for(report, "parallelism") ||
                         (report->filter && report->filter->parallelisms.count);
    if (needs_samples && settings->branches)
        return error_usage("--branch-stack counts branch records, which have no stack, history or "
                           "latency; leave it out");
    settings->branches =
        traits->branches && !settings->no_branches && !settings->memory && !needs_samples;
    settings->shows_latency &= !settings->branches && !settings->memory;
    return NULL;
}

struct error *report_init(struct report *report, const struct report_settings *settings,
                          const struct recording *recording, const struct sample_filter *filter)
{
    *report = (struct report){.settings = *settings, .filter = filter};
    struct traits traits = traits_of(recording);
    if (settings->hierarchy && settings->fields && *settings->fields != '+')
        return error_usage("--hierarchy takes its levels from --sort; leave out --fields");
    if (settings->memory && settings->branches)
        return error_usage("give either --mem-mode or --branch-stack");
    if (settings->memory)
        TRY(access_check(ACCESS_SOURCE | ACCESS_WEIGHT, recording, "a memory report"));
    TRY(settle_branches(report, recording, &traits));
    report->settings.group |= settings->ratios.count || settings->metrics.count;
    /* The leader that Intel's loads need has no samples. */
    report->settings.no_group |= settings->memory && !report->settings.group;
    settle_stacks(report, traits);
    TRY(parse_widths(report));
    TRY(choose_columns(report, recording, traits));
    return sort_keys_check(&report->keys, recording);
}

void report_deinit(struct report *report)
{
    VEC_FREE(&report->keys);
    VEC_FREE(&report->columns);
    VEC_FREE(&report->widths);
    VEC_FREE(&report->ratios);
    if (report->metrics)
        sampled_metrics_deinit(report->metrics);
    arena_deinit(&report->arena);
}

struct error *report_choose_ratios(struct report *report, const struct profile *profile)
{
    report->ratios.count = 0;
    if (report->settings.metrics.count) {
        BUG_UNLESS(!report->metrics);
        report->metrics = ARENA_NEW(&report->arena, struct sampled_metrics);
        TRY(sampled_metrics_choose(report->metrics, profile, &report->settings.metrics,
                                   &report->ratios));
    }
    return ratios_choose(profile, &report->settings.ratios, report->settings.group,
                         &report->ratios);
}

static bool has_groups(const struct profile *profile)
{
    VEC_FOREACH (event, &profile->events)
        if (event->member_count > 1)
            return true;
    return false;
}

bool report_next_span(const struct report *report, const struct profile *profile,
                      struct event_span *span)
{
    const struct report_settings *settings = &report->settings;
    const struct profile_event *events = profile->events.items;
    bool as_one = settings->group &&
                  (settings->ratios.count || settings->metrics.count || !has_groups(profile));
    while ((span->first += span->count) < profile->events.count) {
        span->count = 1;
        if (event_only_tracks(&events[span->first]))
            continue;
        if (as_one)
            span->count = (uint32_t)profile->events.count - span->first;
        else if (!settings->no_group)
            span->count = MAX(events[span->first].member_count, 1);
        while (span->count > 1 && event_only_tracks(&events[span->first + span->count - 1]))
            span->count--;
        for (uint32_t i = 0; i < span->count; i++)
            if (events[span->first + i].samples)
                return true;
    }
    return false;
}

void report_span_name(struct out *out, const struct profile *profile, struct event_span span)
{
    const struct profile_event *events = profile->events.items + span.first;
    bool real_group = span.count > 1 && events->member_count == span.count;
    const char *group = events->recorded->group_name;
    if (real_group)
        out_printf(out, "%s { ", group && *group != '{' ? group : "anon group");
    for (uint32_t i = 0; i < span.count; i++)
        out_printf(out, "%s%s", i ? ", " : "", events[i].name);
    out_string(out, real_group ? " }" : "");
}
