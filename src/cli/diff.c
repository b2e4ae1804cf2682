#include "base/output/file.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/overwriting.h"
#include "cli/report_options.h"
#include "profile/comparison/doubts.h"
#include "profile/health.h"
#include "view/export/flame_graph.h"
#include "view/page/html.h"
#include "view/text/diff_json.h"
#include "view/text/diff_text.h"
#include "view/text/gate_text.h"

#include <strings.h>
#include <unistd.h>

struct diff_settings {
    struct input_settings input;
    struct comparison_method method;
    struct diff_style style;
    const char *sort, *svg, *html;
    double fail_over;
    bool json;
};

#define SETTINGS struct diff_settings

static const struct option options[] = {
    {OPTION(CUSTOM, 'c', "compute", method), "HOW",
     "delta-abs (the default) or delta, of the shares; growth (the default with --fail-over), "
     "ratio or wdiff:A,B, of the weights",
     .parse = comparison_measure_parse},
    {OPTION(CUSTOM, 0, "fail-over", fail_over), "PERCENT",
     "exit with status 2 if the total cost, or a row's, grew by more than PERCENT of the old "
     "total, and with 3 if the recordings cannot tell",
     .parse = percent_parse},
    {OPTION(FLAG, 0, "children", method.children), NULL, "count what a row called as its cost"},
    {OPTION(CUSTOM, 0, "percent-limit", method.percent_limit), "PERCENT",
     "leave out the rows that are under PERCENT in every recording", .parse = percent_parse},
    {OPTION(FLAG, 0, "json", json), NULL, "print one JSON object"},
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
    {OPTION(STRING, 0, "html", html), "FILE",
     "also write a web page, coloured by how the last file's costs changed"},
    {OPTIONS_OF(input, name_options)},
    {OPTION(CUSTOM, 'C', NULL, input.filter.comms), "NAMES", "the same as --comms, as in perf diff",
     .parse = comms_parse},
    {OPTIONS_OF(input, dump_option)},
    {OPTIONS_OF(input, frames_option)},
    {OPTIONS_OF(input, filter_options)},
    {0},
};

static struct error *write_svg(const char *path, struct profile *profile, const uint32_t *events,
                               const comparison_side_vec *sides)
{
    AUTO(out_deinit) struct out out = {0};
    TRY(refuse_overwriting_sampled(profile, path, false));
    TRY(out_open(&out, path));
    comparison_merge_runs(profile, events, sides);
    flame_graph_write_diff(&out, profile, events[0], events[VEC_LAST(sides).first]);
    return out_finish(&out);
}

static struct error *write_page(const char *path, const struct profile *profile,
                                const comparison_side_vec *sides, double noise_errors)
{
    AUTO(out_deinit) struct out out = {0};
    TRY(refuse_overwriting_sampled(profile, path, false));
    TRY(out_open_as(&out, path, OUTPUT_PAGE));
    AUTO_FREE char *title =
        xasprintf("%s vs %s", path_basename(profile->inputs.items[0].recording->name),
                  path_basename(profile->inputs.items[VEC_LAST(sides).first].recording->name));
    html_write(
        &out, profile,
        &(struct html_options){.title = title, .sides = sides, .noise_errors = noise_errors});
    return out_finish(&out);
}

struct diff_run {
    const struct diff_settings *settings;
    struct profile *profile;
    const sort_key_vec *keys;
    const comparison_side_vec *sides;
    renaming_vec renamings;
    struct out *out;
    struct json json;
    enum gate_outcome outcome;
};

static void warn_of_mismatches(const struct comparison *comparison)
{
    for (size_t side = 1; side < comparison->sides->count; side++) {
        AUTO_FREE char *mismatch = comparison_mismatch(comparison, side);
        if (mismatch) {
            health_warn_of(&(string_vec){.items = (const char *[]){mismatch}, .count = 1}, "");
            return;
        }
    }
}

static void compare_event(struct diff_run *diff, const uint32_t *events, bool is_first)
{
    const struct diff_settings *settings = diff->settings;
    AUTO(comparison_deinit) struct comparison comparison;
    comparison_init(&comparison, diff->profile, diff->keys, events, diff->sides, &settings->method);
    comparison.is_first_event = is_first;
    AUTO(gate_deinit) struct gate gate = {0};
    bool gated = settings->fail_over >= 0;
    if (gated)
        gate_init(&gate, &comparison, settings->fail_over);
    if (settings->json) {
        if (is_first) {
            json_object(&diff->json, NULL);
            json_array(&diff->json, "events");
        }
        diff_write_json(&diff->json, &comparison, gated ? &gate : NULL);
    } else {
        out_string(diff->out, is_first ? "" : "\n");
        diff_write_text(diff->out, &comparison, &diff->renamings, &settings->style);
        out_flush(diff->out);
    }
    if (gated)
        gate_tell(&gate, &comparison, settings->input.quiet);
    else if (!settings->input.quiet)
        warn_of_mismatches(&comparison);
    diff->outcome = MAX(diff->outcome, gate.outcome);
}

/* Names each event with samples that some recording lacks, once. */
static void warn_of_lone_events(const struct profile *profile, uint32_t *events)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec problems = {0};
    for (uint32_t i = 0; i < profile->events.count; i++) {
        if (!profile->events.items[i].samples || comparison_match_events(profile, i, events))
            continue;
        size_t input = 0;
        while (events[input] != NO_ID)
            input++;
        VEC_PUSH(&problems, arena_printf(&arena, "%s is not compared, as %s lacks it",
                                         profile->events.items[i].name,
                                         profile->inputs.items[input].recording->name));
    }
    health_warn_of(&problems, "");
}

static bool any_has_samples(const struct profile *profile, const uint32_t *events)
{
    for (size_t i = 0; i < profile->inputs.count; i++)
        if (profile->events.items[events[i]].samples)
            return true;
    return false;
}

static struct error *compare(struct diff_run *diff)
{
    struct profile *profile = diff->profile;
    AUTO_FREE uint32_t *events = NEW_ARRAY(uint32_t, profile->inputs.count);
    size_t compared = 0;
    uint32_t first = NO_ID;
    if (!diff->settings->input.quiet)
        warn_of_lone_events(profile, events);
    for (uint32_t i = 0; i < profile->events.count && profile->events.items[i].input == 0; i++) {
        if (event_only_tracks(&profile->events.items[i]) ||
            !comparison_match_events(profile, i, events) || !any_has_samples(profile, events))
            continue;
        if (profile->events.items[i].samples)
            first = MIN(first, i);
        compare_event(diff, events, !compared++);
    }
    if (!compared)
        return error_new("the recordings have no event with samples in common; 'sonde evlist' "
                         "shows each one's events");
    if (diff->settings->json)
        json_finish(&diff->json, "");
    if (first == NO_ID && (diff->settings->html || diff->settings->svg))
        return error_new("the baseline has no samples, so there is no change to draw");
    if (diff->settings->html)
        TRY(write_page(diff->settings->html, profile, diff->sides,
                       diff->settings->method.noise_errors));
    if (!diff->settings->svg)
        return NULL;
    comparison_match_events(profile, first, events);
    return write_svg(diff->settings->svg, profile, events, diff->sides);
}

/* Each file is a side of its own, unless the word "vs" parts them into two. */
static struct error *take_files(const struct invocation *invocation, string_vec *paths,
                                comparison_side_vec *sides)
{
    size_t count = (size_t)invocation->argument_count, parting = 0;
    if (count < 2)
        VEC_PUSH(paths, "perf.data.old");
    if (count < 1)
        VEC_PUSH(paths, "perf.data");
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(invocation->arguments[i], "vs") != 0)
            VEC_PUSH(paths, invocation->arguments[i]);
        else if (parting || !i || i + 1 == count)
            return error_usage("'vs' stands once, between the old recordings and the new ones");
        else
            parting = i;
    }
    for (size_t i = 0; i < paths->count; i++) {
        if (!parting || !i || i == parting)
            VEC_PUSH(sides, (struct comparison_side){i, 0});
        VEC_LAST(sides).runs++;
    }
    return NULL;
}

static struct error *run(void *argument, struct invocation *invocation)
{
    static const int statuses[] = {[GATE_PASSED] = 0, [GATE_FAILED] = 2, [GATE_UNDECIDED] = 3};
    struct diff_settings *settings = argument;
    struct input_settings *input = &settings->input;
    AUTO_VEC comparison_side_vec sides = {0};
    TRY(take_files(invocation, &input->paths, &sides));
    if (input->dump &&
        (settings->fail_over >= 0 || settings->json || settings->svg || settings->html))
        return error_usage("-D prints the records and compares nothing: leave out --fail-over, "
                           "--json, --svg and --html");
    if (input->dump)
        return input_dump(input, NULL, invocation);
    if (settings->method.order < 0 || (size_t)settings->method.order >= sides.count)
        return error_usage("--order: expected 0 to %zu", sides.count - 1);
    TRY(output_check(settings->svg, OUTPUT_TEXT));
    TRY(output_check(settings->html, OUTPUT_PAGE));

    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC sort_key_vec keys = {0};
    TRY(sort_keys_parse(settings->sort, false, &arena, &keys));
    sort_keys_require(&keys, &arena, &input->profile);
    if (input->profile.access.parts)
        return error_usage("--sort: diff does not take the keys of memory accesses");
    if (!keys.count)
        return error_usage("--sort: expected at least one key");
    /* The table then shows what the gate judges, and marks no row as noise that fails it. */
    if (settings->fail_over >= 0 && !settings->method.measure_given)
        settings->method.measure = MEASURE_GROWTH;
    settings->method.noise_errors =
        settings->fail_over >= 0 ? GATE_FAILING_ERRORS : USUAL_NOISE_ERRORS;
    settings->style.bare = input->quiet;
    input->names_selection = true;
    input->profile.identity = SAME_NAME;
    input->profile.timeline |= settings->html != NULL;
    if (settings->svg || settings->html)
        input->profile.stacks = STACKS_BY_FUNCTION;
    /* Functions of one name are the same here, so only its address tells a caller's binary. */
    if (settings->method.children)
        input->profile.stacks = STACKS_BY_ADDRESS;
    AUTO_PTR(profile_destroy) struct profile *profile = NULL;
    TRY(input_read_profile(input, &profile));
    VEC_FOREACH (each, &profile->inputs)
        TRY(sort_keys_check(&keys, each->recording));
    struct diff_run diff = {.settings = settings,
                            .profile = profile,
                            .keys = &keys,
                            .sides = &sides,
                            .out = &invocation->out,
                            .json = {.out = &invocation->out, .style = JSON_SPACED}};
    comparison_pair_binaries(profile, sides.items[0].runs, &diff.renamings);
    settings->style.columns = (size_t)terminal_columns(STDOUT_FILENO, 0);
    if (!settings->json)
        invocation->pager = pager_start();
    struct error *error = compare(&diff);
    VEC_FREE(&diff.renamings);
    invocation->status = statuses[diff.outcome];
    return error;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "compare recordings, also of different builds",
    .usage = "[OPTIONS] [BASELINE...] [vs] [FILE...]",
    .description =
        "Shows how each function's share differs from the baseline's. Functions are "
        "matched by name. The files are perf.data.old and perf.data by default. With the word vs, "
        "the files on each side of it are runs of one build, and their spread counts as noise.",
    .examples = "# what changed between two builds\n"
                "sonde diff old.data new.data\n"
                "# fail if the new build costs over 5% more, from several runs of each\n"
                "sonde diff --fail-over 5 old-*.data vs new-*.data",
    .options = options,
    .lacks = "--cycles-hist -F,--formula -m,--modules --stream",
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct diff_settings),
    .defaults =
        &(const struct diff_settings){.method.order = 1, .sort = "dso,symbol", .fail_over = -1},
    .run = run,
};
