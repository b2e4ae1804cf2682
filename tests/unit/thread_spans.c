/* thread_spans FILE: prints "TID ACTIVITY END DURATION" for each span of a recording's threads. */
#include "perfdata/reader.h"
#include "profile/pipeline.h"
#include "query/switch_tracker.h"

#include <inttypes.h>
#include <stdio.h>

static void print_span(void *context, struct tracked_thread *thread, uint64_t duration)
{
    static const char *const names[] = {[ACTIVITY_RUNNING] = "running",
                                        [ACTIVITY_BLOCKED] = "blocked",
                                        [ACTIVITY_RUNNABLE] = "runnable"};
    printf("%d %s %" PRIu64 " %" PRIu64 "\n", thread->tid, names[thread->activity], thread->since,
           duration);
}

static void skip_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
}

static void observe(void *tracker, struct pipeline_worker *worker, const struct sideband *record)
{
    switch_tracker_observe(tracker, record);
}

static struct error *print_spans(const char *path)
{
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    TRY(reader_open(path, &reader));
    AUTO(system_deinit) struct recorded_system system;
    system_init(&system, &(struct catalog_options){0}, SAME_SYMBOL);
    AUTO(switch_tracker_deinit)
    struct switch_tracker tracker = {.on_span = print_span, .follows_forks = true, .adopts = true};
    return pipeline_run(&(struct pipeline){.source = reader_source(reader), .system = &system},
                        &(struct pipeline_sink){.order = ORDER_TIME,
                                                .serial = true,
                                                .context = &tracker,
                                                .sample = skip_sample,
                                                .record = observe});
}

int main(int argc, char **argv)
{
    AUTO_PTR(error_free) struct error *error = print_spans(argv[1]);
    if (error)
        notice("%s", error->message);
    return error != NULL;
}
