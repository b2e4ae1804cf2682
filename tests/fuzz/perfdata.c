/* A recording, through the reader and all that `script`, `report`, `export`, `trace`, `sched`,
 * `lock` and `stat report` do with it. */
#include "base/file.h"
#include "count/replay.h"
#include "fuzz.h"
#include "perfdata/reader.h"
#include "sched/lock_contention.h"
#include "trace/trace.h"
#include "view/export/firefox.h"
#include "view/export/flame_graph.h"
#include "view/export/pprof.h"
#include "view/sched/latency_text.h"
#include "view/sched/map_text.h"
#include "view/sched/timehist_text.h"
#include "view/script/perf_json.h"
#include "view/script/script.h"
#include "view/tasks/task_list_text.h"
#include "view/tasks/thread_totals_text.h"
#include "view/text/call_graph_text.h"
#include "view/text/critical_path_text.h"
#include "view/text/header.h"
#include "view/text/record_stats.h"
#include "view/text/stat.h"
#include "view/trace/trace_view.h"
#include "view/waits/waits_text.h"

#include <sys/mman.h>

/* A path in the input must not open a file of this machine. */
static const struct catalog_options no_files = {.symfs = "/nonexistent", .kallsyms = "/dev/null"};

static struct error *count(struct out *out, struct perfdata_reader *reader)
{
    header_write(out, reader, true);
    AUTO(record_stats_deinit) struct record_stats record_stats;
    TRY(record_stats_read(&record_stats, reader));
    record_stats_write(out, &record_stats, reader_source(reader)->recording);
    return NULL;
}

static struct error *print(struct out *out, struct perfdata_reader *reader)
{
    struct script_options options = {.frames.stop = &(string_vec){0},
                                     .filter = &(struct sample_filter){0}};
    memset(&options.records, true, sizeof options.records);
    for (size_t i = 0; i < CLASS_COUNT; i++)
        options.fields.by_class[i].added = SHOW_TOD * 2 - 1;
    AUTO(system_deinit) struct recorded_system system;
    system_init(&system, &no_files, SAME_SYMBOL);
    struct pipeline pipeline = {.source = reader_source(reader), .system = &system};
    AUTO(dump_deinit) struct record_dump dump;
    dump_init(&dump, reader, &pipeline, options.filter);
    /* The recording's size chooses the form, since its records can be read only once. */
    uint64_t choice = pipeline.source->size / 8 % 4;
    if (choice == 0)
        return perf_json_write(
            out, &pipeline, &(struct perf_json_options){.reader = reader, .filter = options.filter},
            &(uint64_t){0});
    options.json = choice == 1;
    options.dump = options.json ? NULL : &dump;
    return script_write(out, &pipeline, &options);
}

static struct error *export(struct out *out, struct perfdata_reader *reader)
{
    AUTO_PTR(profile_destroy)
    struct profile *profile = profile_create(&(struct profile_options){.names = no_files,
                                                                       .stacks = STACKS_BY_ADDRESS,
                                                                       .timeline = true,
                                                                       .waits = true,
                                                                       .processes = true});
    TRY(profile_add(profile, reader_source(reader), NULL, NULL));
    pprof_write(out, profile, 0);
    firefox_write(out, profile, 0);
    flame_graph_write(out, profile, 0);
    if (profile->events.count && profile->events.items->waits) {
        AUTO(wait_list_deinit) struct wait_list waits;
        wait_list_init(&waits, profile, 0);
        waits_text_write(out, &waits, profile->events.items->weight, 20, 80, false);
    }
    if (profile->events.count) {
        AUTO(critical_path_deinit) struct critical_path path;
        critical_path_init(&path, profile, 0);
        if (path.steps.count)
            critical_path_write(out, &path, 6, 80);
    }
    return NULL;
}

/* The recording's size chooses the view, since its records can be read only once. */
static struct error *follow_threads(struct out *out, struct perfdata_reader *reader)
{
    AUTO(system_deinit) struct recorded_system system;
    system_init(&system, &no_files, SAME_SYMBOL);
    struct pipeline pipeline = {.source = reader_source(reader), .system = &system};
    AUTO(sched_tracker_deinit) struct sched_tracker tracker;
    TRY(sched_tracker_init(&tracker, &pipeline));
    uint64_t choice = pipeline.source->size / 8 % 4;
    if (choice == 0)
        return map_text_write(out, &tracker, &(struct map_style){.compact = true});
    if (choice == 1) {
        AUTO_VEC delay_row_vec rows = {0};
        TRY(delays_collect(&tracker, &(struct delay_options){0}, &rows));
        latency_text_write(out, &rows);
        return NULL;
    }
    struct timehist_style style;
    memset(&style, true, sizeof style);
    style.summary_only = false;
    return timehist_text_write(out, &tracker,
                               &(struct timehist_options){.filter = &(struct sample_filter){0},
                                                          .idle_only = choice == 2,
                                                          .keeps_totals = true,
                                                          .stack_depth = 5},
                               &style);
}

static struct error *total_locks(struct out *out, struct perfdata_reader *reader)
{
    struct record_source *source = reader_source(reader);
    struct lock_query query = {
        .grouping = (enum lock_grouping)(source->size / 8 % 4), .by_stack = true, .stack_depth = 8};
    AUTO(lock_contention_deinit) struct lock_contention found = {0};
    return lock_contention_read(&found, &query, &no_files, source, "-");
}

static struct error *show_counts(void *view, const struct count_table *table)
{
    counts_put(view, table);
    ((struct counts_view *)view)->out.length = 0;
    return NULL;
}

static struct error *sum_counts(struct out *out, struct perfdata_reader *reader)
{
    struct count_options options = {
        .aggregation = reader_source(reader)->size / 8 % (AGGREGATE_NODE + 1), .summary = true};
    struct counts_view view = {0};
    struct error *error =
        count_replay(&options, reader, &(struct count_sink){.show = show_counts, .context = &view});
    out_deinit(&view.out);
    return error;
}

static struct error *list_tasks(struct out *out, struct perfdata_reader *reader)
{
    AUTO(task_list_deinit) struct task_list list;
    TRY(task_list_read(&list, reader, true));
    task_list_write(out, &list, &(struct sample_filter){0});
    return NULL;
}

static struct error *trace_histories(struct out *out, struct perfdata_reader *reader)
{
    uint64_t choice = reader_source(reader)->size / 8;
    AUTO_PTR(profile_destroy)
    struct profile *profile = profile_create(
        &(struct profile_options){.names = no_files,
                                  .stacks = STACKS_BY_ADDRESS,
                                  .branch_history = true,
                                  .thread_totals = true,
                                  .parallelism = choice % 4 == 0,
                                  .patterns = {.parent = ".", .ignored_callees = "x"}});
    TRY(profile_add(profile, reader_source(reader), NULL, NULL));
    thread_totals_write(out, profile, choice % 2);
    for (uint32_t event = 0; event < MIN(profile->events.count, 2); event++) {
        AUTO_PTR(table_destroy)
        struct profile_table *table =
            table_create_by_keys(profile, "parent,parallelism", event, true);
        VEC_FOREACH (row, &table->rows)
            call_graph_write(out, table, row, &(struct call_graph_style){.threshold = 5}, false);
    }
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct error *(*const uses[])(struct out *, struct perfdata_reader *) = {
        count, print, export, follow_threads, total_locks, sum_counts, list_tasks, trace_histories};
    setenv("SONDE_THREADS", "1", false);
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    BUG_UNLESS(fd >= 0 && write_all(fd, data, size) == 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    const struct trace_options trace = {
        .live.run_control.quiet = true,
        .query = {.view = &trace_text_view, .slower_than = size % 2},
        .names = no_files,
        .output = "/dev/null"};
    error_free(trace_read(&trace, path));
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        AUTO(out_deinit) struct out out = {0};
        AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
        AUTO_PTR(error_free) struct error *error = reader_open(path, &reader);
        if (error)
            break;
        error = uses[i](&out, reader);
    }
    return 0;
}
