#include "cli/report_options.h"

#include "profile/processes/running_threads.h"
#include "profile/stacks/name_matcher.h"

#include <strings.h>

struct error *percentage_parse(void *relative, const char *text)
{
    *(bool *)relative = strcasecmp(text, "relative") == 0;
    if (!*(bool *)relative && strcasecmp(text, "absolute") != 0)
        return error_usage("expected relative or absolute, not '%s'", text);
    return NULL;
}

struct error *percent_parse(void *field, const char *text)
{
    AUTO_FREE char *number = xstrndup(text, strcspn(text, "%"));
    double *percent = field;
    if (!parse_double(number, percent) || *percent < 0)
        return error_usage("expected a percentage of 0 or more, not '%s'", text);
    return NULL;
}

struct error *separator_parse(void *field, const char *text)
{
    *(const char **)field = text;
    return *text ? NULL : error_usage("the separator cannot be empty");
}

struct error *pattern_parse(void *field, const char *text)
{
    *(const char **)field = text;
    return name_pattern_check(text);
}

static int find_word(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] && strncasecmp(words[i], word, strlen(word)) == 0)
            return (int)i;
    return -1;
}

struct error *call_graph_style_parse(void *field, const char *text)
{
    static const char *const forms[] = {"graph", "fractal", "flat", "folded", "none"};
    static const char *const orders[] = {[CALLERS_FIRST] = "caller", [CALLEES_FIRST] = "callee"};
    static const char *const details[] = {[STACKS_BY_FUNCTION] = "function",
                                          [STACKS_BY_LINE] = "srcline",
                                          [STACKS_BY_ADDRESS] = "address"};
    static const char *const values[] = {"percent", "period", "count"};
    struct call_graph_style *style = field;
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec words = {0};
    text_split(text ? text : "", ",", &arena, &words);
    bool has_threshold = false;
    VEC_FOREACH (word, &words) {
        int index;
        double number;
        if ((index = find_word(*word, forms, COUNT_OF(forms))) >= 0) {
            style->form = (enum call_graph_form)index;
        } else if ((index = find_word(*word, orders, COUNT_OF(orders))) >= 0) {
            style->order = (enum call_order)index;
            style->has_order = true;
        } else if ((index = find_word(*word, details, COUNT_OF(details))) >= 0) {
            style->detail = (enum stack_detail)index;
        } else if ((index = find_word(*word, values, COUNT_OF(values))) >= 0) {
            style->value = (enum call_graph_value)index;
        } else if (strcasecmp(*word, "branch") == 0) {
            style->with_branches = true;
        } else if (!has_threshold && parse_double(*word, &number) && number >= 0) {
            style->threshold = number;
            style->has_threshold = has_threshold = true;
        } else if (!has_threshold || !parse_u64(*word, &style->limit)) {
            return error_usage("'%s' is not supported; expected graph, fractal, flat, folded or "
                               "none, a threshold and a limit, caller or callee, function, srcline "
                               "or address, branch, and percent, period or count",
                               *word);
        }
    }
    return NULL;
}

#define SETTINGS struct report_settings

const struct option report_options[] = {
    {OPTION(STRING, 's', "sort", sort), "KEYS",
     "group by comm, pid, tgid, host, cgroup, cgroup_id, cpu, time, dso, symbol, symoff, "
     "symbol_size, srcline, srcfile, parent, parallelism, trace, trace_fields or a tracepoint's "
     "[EVENT.]FIELD; with branches also dso_from, "
     "dso_to, symbol_from, symbol_to, srcline_from, srcline_to, mispredict, in_tx, abort, cycles; "
     "with --wall also waiter, waited_on, waker, waker_comm, holder; for memory accesses also mem, "
     "snoop, tlb, locked, blocked, symbol_daddr, dso_daddr, "
     "dcacheline, phys_daddr, symbol_iaddr, data_page_size, code_page_size, and weight, ins_lat "
     "and retire_lat, each also with local_"},
    {OPTION(FLAG, 0, "no-children", no_children), NULL,
     "show only each row's own cost, not that of what it called"},
    {OPTION(CUSTOM, 0, "ignore-callees", patterns.ignored_callees), "REGEX",
     "count what the matching functions call as their own", .parse = pattern_parse},
    {OPTION(FLAG, 'H', "hierarchy", hierarchy), NULL, "nest the rows, one level for each key"},
    {OPTION(FLAG, 'n', "show-nr-samples", show_samples), NULL, "add a column of sample counts"},
    {OPTION(FLAG, 0, "show-total-period", show_period), NULL, "add a column of summed periods"},
    {OPTION(FLAG, 0, "show-cpu-utilization", show_modes), NULL,
     "add columns for the shares in the kernel and outside it"},
    {OPTION(FLAG, 0, "showcpuutilization", show_modes)},
    {OPTION(FLAG, 0, "group", group), NULL,
     "show the events side by side, even if they were not recorded as a group"},
    {OPTION(FLAG, 0, "no-group", no_group), NULL, "show a group's events one after another"},
    {OPTION(INT, 0, "group-sort-idx", group_sort_index), "N",
     "order by a group's Nth event, from 0"},
    {OPTION(STRINGS, 0, "ratio", ratios), "A/B", "add a column of event A divided by event B"},
    {OPTION(CUSTOM, 0, "percent-limit", percent_limit), "PERCENT",
     "leave out rows and branches under PERCENT", .parse = percent_parse},
    {OPTION(CUSTOM, 0, "percentage", relative), "HOW",
     "absolute: shares of all samples (the default); relative: of those that pass the filters",
     .parse = percentage_parse},
    {OPTION(STRING, 'w', "column-widths", widths), "WIDTHS", "the columns' widths; 0 fits one"},
    {0},
};

struct error *report_prepare(struct report *report, struct report_settings *settings,
                             const struct recording *recording, struct input_settings *input,
                             bool browses)
{
    settings->bare = input->quiet;
    settings->shows_latency = input->paths.count == 1 && recording_is_for_latency(recording);
    if (input->filter.with_parent_only && !settings->patterns.parent)
        settings->patterns.parent = DEFAULT_PARENT_PATTERN;
    TRY(report_init(report, settings, recording, &input->filter));
    const struct report_settings *settled = &report->settings;
    struct profile_options *options = &input->profile;
    options->filter = &input->filter;
    options->branches = settled->branches;
    options->weighing = settled->memory ? WEIGH_LATENCY_OR_ONE : WEIGH_PERIOD;
    input_expect_events(input, settled->ratios.items, settled->ratios.count);
    options->branch_history = settled->call_graph.with_branches;
    options->patterns = settled->patterns;
    options->parallelism = report->latency != LATENCY_NONE || input->filter.parallelisms.count;
    enum stack_detail detail = settled->call_graph.detail;
    if (settled->branch_history && detail == STACKS_NONE)
        detail = STACKS_BY_ADDRESS;
    if (settled->call_graph.form != GRAPH_NONE || !settled->no_children ||
        settled->patterns.ignored_callees)
        options->stacks = MAX(detail, STACKS_BY_FUNCTION);
    /* The terminal UI can zoom and annotate, whatever the keys are. */
    options->functions_only = !browses;
    options->merges_threads = !browses && !input->filter.tids.count;
    options->no_symbols = !browses && options->stacks == STACKS_NONE &&
                          !sample_filter_looks_at_functions(&input->filter);
    sort_keys_require(&report->keys, &report->arena, options);
    return NULL;
}
