#include "view/annotate/report.h"

#include "base/parallel.h"
#include "base/text.h"
#include "profile/metrics/sampled_metrics.h"
#include "view/annotate/json.h"
#include "view/tui/annotate_browser.h"

enum {
    BATCH = 128 /* functions that are annotated side by side before they are written */
};

struct annotate_job {
    const struct hot_symbol *symbol;
    const struct annotate_columns *columns;
    struct out text;
    struct error *error;
};
typedef VEC(struct annotate_job) job_vec;

struct annotate_run {
    const struct annotate_request *request;
    const struct profile *profile;
    struct hot_symbols hot;
    struct sampled_metrics metrics;
    struct source_files *sources;
    VEC(struct annotate_columns) groups;
    job_vec jobs;
    struct annotate_job *batch;
};

static void report_deinit(struct annotate_run *report)
{
    VEC_FOREACH (job, &report->jobs) {
        out_deinit(&job->text);
        error_free(job->error);
    }
    VEC_FOREACH (columns, &report->groups)
        annotate_columns_deinit(columns);
    VEC_FREE(&report->jobs);
    VEC_FREE(&report->groups);
    source_files_destroy(report->sources);
    hot_symbols_deinit(&report->hot);
    sampled_metrics_deinit(&report->metrics);
}

/* A ratio's events have to stand side by side. */
static uint32_t group_of(const struct annotate_run *report, uint32_t event)
{
    const struct annotate_request *request = report->request;
    if (request->grouping == GROUPS_ONE || request->ratios.count || request->metrics.count ||
        request->layout == ANNOTATE_JSON)
        return 0;
    return request->grouping == GROUPS_NONE ? event : report->profile->events.items[event].leader;
}

static bool is_in_group(const struct annotate_run *report, const struct event_ratio *ratio,
                        uint32_t group)
{
    for (size_t i = 0; i < ratio->formula->input_count; i++)
        if (group_of(report, ratio->events[i]) != group)
            return false;
    return true;
}

static struct error *make_groups(struct annotate_run *report)
{
    const struct annotate_request *request = report->request;
    const struct profile *profile = report->profile;
    AUTO_VEC ratio_vec ratios = {0};
    TRY(sampled_metrics_choose(&report->metrics, profile, &request->metrics, &ratios));
    TRY(ratios_choose(profile, &request->ratios, request->grouping == GROUPS_ONE, &ratios));
    for (uint32_t group = 0; group < profile->events.count; group++) {
        struct annotate_columns columns = {.style = &request->style,
                                           .profile = profile,
                                           .totals = report->hot.totals,
                                           .colour = request->colour};
        for (uint32_t event = group; event < profile->events.count; event++)
            if (group_of(report, event) == group &&
                !event_only_tracks(&profile->events.items[event]) &&
                (!request->skip_empty || report->hot.totals[event].samples))
                VEC_PUSH(&columns.events, event);
        if (!columns.events.count)
            continue;
        VEC_FOREACH (ratio, &ratios)
            if (is_in_group(report, ratio, group))
                VEC_PUSH(&columns.ratios, *ratio);
        VEC_PUSH(&report->groups, columns);
    }
    return NULL;
}

/* A name also stands for its versions: "malloc" for "malloc@@GLIBC_2.2.5". */
static bool is_named(const struct code_function *function, const char *name)
{
    const char *rest = text_after(function_name(function), name);
    return text_equals(function->raw_name, name) ||
           (rest && (!*rest || (*rest == '@' && !text_equals(rest, "@plt"))));
}

static bool is_wanted(const struct annotate_run *report, const struct annotate_columns *columns,
                      const struct hot_symbol *symbol)
{
    const char *name = report->request->symbol;
    if (name ? !is_named(symbol->function, name) : symbol->is_only_under)
        return false;
    VEC_FOREACH (event, &columns->events)
        if (symbol->costs[*event].samples &&
            100.0 * (double)symbol->costs[*event].weight >=
                report->request->percent_limit * (double)columns->totals[*event].weight)
            return true;
    return false;
}

static int compare_jobs(const void *left, const void *right)
{
    const struct annotate_job *a = left, *b = right;
    if (a->columns != b->columns)
        return COMPARE(a->columns, b->columns);
    uint32_t leader = a->columns->events.items[0];
    int order = costs_compare(a->symbol->costs + leader, b->symbol->costs + leader, 1);
    return order ? order : COMPARE(a->symbol, b->symbol);
}

static struct error *nothing_wanted(const struct annotate_run *report)
{
    struct nearest_name nearest = {.wanted = report->request->symbol};
    if (!nearest.wanted)
        return error_new(report->hot.symbols.count
                             ? "no function reaches --percent-limit"
                             : "no samples fell in a known function that the filters allow");
    VEC_FOREACH (symbol, &report->hot.symbols) {
        if (is_named(symbol->function, nearest.wanted))
            return error_new("'%s' does not reach --percent-limit", nearest.wanted);
        nearest_offer(&nearest, function_name(symbol->function));
    }
    return nearest_hint(&nearest, error_new("no samples fell in a function named '%s' (an inlined "
                                            "function is annotated within its callers)",
                                            nearest.wanted));
}

static void run_job(void *context, size_t index, unsigned worker)
{
    static annotation_writer *const writers[] = {[ANNOTATE_STDIO] = annotate_write_stdio,
                                                 [ANNOTATE_STDIO2] = annotate_write_stdio2,
                                                 [ANNOTATE_SOURCE] = annotate_write_source,
                                                 [ANNOTATE_JSON] = annotate_write_json};
    struct annotate_run *report = context;
    struct annotate_job *job = &report->batch[index];
    AUTO(annotation_deinit) struct annotation annotation;
    job->error = annotation_init(&annotation, job->symbol, report->hot.event_count, report->sources,
                                 report->request->style.syntax);
    enum annotate_layout layout = report->request->layout;
    if (annotation.is_source && layout != ANNOTATE_JSON)
        layout = ANNOTATE_SOURCE;
    if (!job->error)
        writers[layout](&job->text, job->columns, &annotation);
}

/* One notice for each binary. Returns the first failure instead if nothing was annotated. */
static struct error *mention_failures(struct annotate_run *report, size_t written)
{
    AUTO(map_deinit) struct map failures = {0};
    struct error *first = NULL;
    VEC_FOREACH (job, &report->jobs)
        if (job->error)
            ++*map_at(&failures, binary_id(job->symbol->function->binary));
    VEC_FOREACH (job, &report->jobs) {
        const struct code_function *function = job->symbol->function;
        uint64_t count = job->error && !report->request->skip_missing
                             ? map_get(&failures, binary_id(function->binary))
                             : 0;
        if (!count)
            continue;
        map_remove(&failures, binary_id(function->binary));
        if (count == 1)
            job->error = error_context(job->error, "cannot annotate %s", function_name(function));
        else
            job->error = error_context(job->error, "cannot annotate %ju functions of %s",
                                       (uintmax_t)count, binary_name(function->binary));
        if (written || first)
            notice("%s", job->error->message);
        else
            first = STEAL(job->error);
    }
    return first;
}

static struct error *browse(const struct annotate_run *report)
{
    AUTO_VEC VEC(struct annotate_page) pages = {0};
    VEC_FOREACH (job, &report->jobs)
        VEC_PUSH(&pages, (struct annotate_page){job->symbol->function, job->columns});
    struct annotate_style style = report->request->style;
    const struct profile *profile = report->profile;
    return annotate_browse(NULL, &(struct annotate_browsing){.profile = profile,
                                                             .filter = profile->options.filter,
                                                             .style = &style,
                                                             .pages = pages.items,
                                                             .page_count = pages.count});
}

struct error *annotate_report(struct out *out, const struct profile *profile,
                              const struct annotate_request *request)
{
    AUTO(report_deinit)
    struct annotate_run report = {.request = request,
                                  .profile = profile,
                                  .sources = source_files_create(&request->style.sources)};
    hot_symbols_init(&report.hot, profile);
    TRY(make_groups(&report));
    VEC_FOREACH (columns, &report.groups)
        VEC_FOREACH (symbol, &report.hot.symbols)
            if (is_wanted(&report, columns, symbol))
                VEC_PUSH(&report.jobs, (struct annotate_job){.symbol = symbol, .columns = columns});
    if (!report.jobs.count)
        return nothing_wanted(&report);
    VEC_SORT(&report.jobs, compare_jobs);
    if (request->layout == ANNOTATE_SCREEN)
        return browse(&report);

    bool is_json = request->layout == ANNOTATE_JSON;
    struct json json = {.out = out};
    size_t written = 0;
    if (is_json)
        annotate_json_start(&json, report.jobs.items[0].columns);
    for (size_t done = 0; done < report.jobs.count && !out->failure; done += BATCH) {
        size_t count = MIN(BATCH, report.jobs.count - done);
        report.batch = report.jobs.items + done;
        parallel_for(parallel_workers(), count, run_job, &report);
        for (struct annotate_job *job = report.batch; job < report.batch + count; job++) {
            if (job->error)
                continue;
            out_repeat(out, '\n', written++ && !is_json);
            out_move(is_json ? json_item(&json, NULL) : out, &job->text);
            out_deinit(&job->text);
        }
    }
    if (is_json)
        json_finish(&json, "\n");
    out_flush(out);
    return mention_failures(&report, written);
}
