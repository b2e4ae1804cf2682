#include "base/output/file.h"
#include "cli/input.h"
#include "cli/overwriting.h"
#include "cli/report_options.h"
#include "view/export/flame_graph.h"
#include "view/text/diff_text.h"

enum {
    STATUS_OVER_LIMIT = 2
};

struct diff_settings {
    struct input_settings input;
    struct comparison_method method;
    struct diff_style style;
    const char *sort, *svg;
    double fail_over;
};

#define SETTINGS struct diff_settings

static const struct option options[] = {
    {OPTION(CUSTOM, 'c', "compute", method), "HOW",
     "delta-abs (the default) or delta, of the shares; ratio or wdiff:A,B, of the weights",
     .parse = comparison_measure_parse},
    {OPTION(CUSTOM, 0, "fail-over", fail_over), "PERCENT",
     "exit with status 2 if a row's share grew by more than PERCENT points, beyond noise; with -c "
     "ratio, if its weight grew by more than PERCENT",
     .parse = percent_parse},
    {OPTION(STRING, 's', "sort", sort), "KEYS", "compare by report's keys; dso,symbol by default"},
    {OPTION(FLAG, 'b', "baseline-only", method.baseline_only), NULL,
     "leave out the rows that the baseline lacks"},
    {OPTION(INT, 'o', "order", method.order), "N",
     "order by the change in the Nth file after the baseline, or with 0 by the baseline"},
    {OPTION(FLAG, 'p', "period", style.periods), NULL, "add columns of summed periods"},
    {OPTION(CUSTOM, 't', "field-separator", style.separator), "SEP",
     "put SEP between unpadded columns", .parse = separator_parse},
    {OPTION(CUSTOM, 0, "percentage", method.relative), "HOW",
     "absolute: shares of all samples (the default); relative: of those that pass the filters",
     .parse = percentage_parse},
    {OPTION(STRING, 0, "svg", svg), "FILE",
     "also write a differential flame graph of the first event, for the last file"},
    {OPTIONS_OF(input, name_options)},
    {OPTION(CUSTOM, 'C', NULL, input.filter.comms), "NAMES", "the same as --comms, as in perf diff",
     .parse = comms_parse},
    {OPTIONS_OF(input, filter_options)},
    {0},
};

static bool warn_of_growth(const struct comparison *comparison, double limit)
{
    bool grew = false;
    const struct profile_table *table = comparison->table;
    VEC_FOREACH (row, &comparison->rows)
        for (size_t i = 1; i < table->query.event_count; i++) {
            double growth = comparison_growth(comparison, *row, i);
            if (growth <= limit)
                continue;
            AUTO(out_deinit) struct out name = {0};
            out_text(&name, (*row)->cells[table->query.key_count - 1]);
            notice("%s grew by %.2f%% in %s, over the limit of %g%%", out_peek(&name), growth,
                   table->profile->inputs.items[i].recording->name, limit);
            grew = true;
        }
    return grew;
}

static struct error *write_svg(const char *path, const struct profile *profile,
                               const uint32_t *events)
{
    AUTO(out_deinit) struct out out = {0};
    TRY(refuse_overwriting_sampled(profile, path, false));
    TRY(out_open(&out, path));
    flame_graph_write_diff(&out, profile, events[0], events[profile->inputs.count - 1]);
    return out_finish(&out);
}

static struct error *compare(const struct diff_settings *settings, struct profile *profile,
                             const sort_key_vec *keys, struct invocation *invocation)
{
    AUTO_VEC renaming_vec renamings = {0};
    comparison_pair_binaries(profile, &renamings);
    AUTO_FREE uint32_t *events = NEW_ARRAY(uint32_t, profile->inputs.count);
    invocation->pager = pager_start();
    size_t compared = 0;
    for (uint32_t i = 0; i < profile->events.count && profile->events.items[i].input == 0; i++) {
        if (!profile->events.items[i].samples || !comparison_match_events(profile, i, events))
            continue;
        AUTO(comparison_deinit) struct comparison comparison;
        comparison_init(&comparison, profile, keys, events, &settings->method);
        out_string(&invocation->out, compared++ ? "\n" : "");
        diff_write_text(&invocation->out, &comparison, &renamings, &settings->style);
        out_flush(&invocation->out);
        if (settings->svg && compared == 1)
            TRY(write_svg(settings->svg, profile, events));
        if (settings->fail_over >= 0 && warn_of_growth(&comparison, settings->fail_over))
            invocation->status = STATUS_OVER_LIMIT;
    }
    if (!compared)
        return error_new("the recordings have no event with samples in common; 'sonde evlist' "
                         "shows each one's events");
    return NULL;
}

static struct error *run(void *argument, struct invocation *invocation)
{
    struct diff_settings *settings = argument;
    struct input_settings *input = &settings->input;
    if (invocation->argument_count < 2)
        VEC_PUSH(&input->paths, "perf.data.old");
    if (invocation->argument_count < 1)
        VEC_PUSH(&input->paths, "perf.data");
    for (char **path = invocation->arguments; *path; path++)
        VEC_PUSH(&input->paths, *path);
    if (settings->method.order < 0 || (size_t)settings->method.order >= input->paths.count)
        return error_usage("--order: expected 0 to %zu", input->paths.count - 1);
    TRY(output_check(settings->svg, OUTPUT_TEXT));

    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC sort_key_vec keys = {0};
    TRY(sort_keys_parse(settings->sort, false, &arena, &keys));
    sort_keys_require(&keys, &arena, &input->profile);
    if (input->profile.access.parts)
        return error_usage("--sort: diff does not take the keys of memory accesses");
    if (!keys.count)
        return error_usage("--sort: expected at least one key");
    settings->style.bare = input->quiet;
    input->names_selection = true;
    input->profile.identity = SAME_NAME;
    if (settings->svg)
        input->profile.stacks = STACKS_BY_FUNCTION;
    AUTO_PTR(profile_destroy) struct profile *profile = NULL;
    TRY(input_read_profile(input, &profile));
    return compare(settings, profile, &keys, invocation);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "compare recordings, also of different builds",
    .usage = "[OPTIONS] [BASELINE] [FILE...]",
    .description = "Shows how each function's share differs from the baseline's. Functions are "
                   "matched by name. The files are perf.data.old and perf.data by default.",
    .examples = "# what changed between two builds\n"
                "sonde diff old.data new.data\n"
                "# fail if a function's share grew by more than 5 points\n"
                "sonde diff --fail-over 5 old.data new.data",
    .options = options,
    .lacks = "--cycles-hist -D,--dump-raw-trace -F,--formula -m,--modules --stream",
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct diff_settings),
    .defaults =
        &(const struct diff_settings){.method.order = 1, .sort = "dso,symbol", .fail_over = -1},
    .run = run,
};
