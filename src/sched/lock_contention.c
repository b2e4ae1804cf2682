#include "sched/lock_contention.h"

#include "query/recorded_losses.h"
#include "sched/program_locks.h"

struct lock_collector {
    struct kernel_locks kernel;
    struct program_locks program;
    bool has_kernel, has_program;
};

static void collector_deinit(struct lock_collector *collector)
{
    kernel_locks_deinit(&collector->kernel);
    program_locks_deinit(&collector->program);
}

void lock_contention_deinit(struct lock_contention *contention)
{
    lock_totals_deinit(&contention->totals);
}

static void take_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    struct lock_collector *collector = context;
    if (collector->has_kernel)
        kernel_locks_take(&collector->kernel, sample, worker->resolver);
    if (collector->has_program)
        program_locks_take(&collector->program, sample, worker->resolver);
}

/* Only the kernel's locks are watched live, and their totals have nothing to adopt. */
static struct error *between_batches(void *context, bool *stop)
{
    struct recorded_system *system = ((struct lock_collector *)context)->kernel.pipeline->system;
    if (system_should_forget(system)) {
        system_forget(system);
        system_release_past(system);
    }
    return NULL;
}

/* `live` is started once the events are known to serve; it may be NULL. */
static struct error *collect(struct lock_contention *contention, const struct lock_query *query,
                             const struct catalog_options *names, struct record_source *source,
                             struct lost_intervals *losses, struct live_capture *live)
{
    AUTO(system_deinit) struct recorded_system system;
    system_init(&system, names, SAME_SYMBOL);
    struct pipeline pipeline = {.source = source, .system = &system};
    AUTO(collector_deinit)
    struct lock_collector collector = {
        .kernel = {.query = query,
                   .totals = &contention->totals,
                   .losses = losses,
                   .pipeline = &pipeline},
        .program = {.query = query, .system = &system, .totals = &contention->totals},
        .has_program = program_locks_are_recorded(source->recording) &&
                       lock_query_has_type(query, LOCK_TYPE_FUTEX)};
    /* With neither, the error is about the kernel's. */
    collector.has_kernel =
        !collector.has_program ||
        (kernel_locks_are_recorded(source->recording) && query->types != 1U << LOCK_TYPE_FUTEX);
    if (collector.has_kernel)
        TRY(kernel_locks_init(&collector.kernel));
    contention->has_program_locks = collector.has_program;
    if (live)
        TRY(live_start(live));
    struct error *error =
        pipeline_run(&pipeline, &(struct pipeline_sink){.order = ORDER_TIME,
                                                        .serial = true,
                                                        .as_recorded = true,
                                                        .wants_kernel_symbols = true,
                                                        .context = &collector,
                                                        .sample = take_sample,
                                                        .pause = between_batches});
    contention->records = pipeline.totals;
    contention->untimed = collector.kernel.untimed;
    if (collector.has_kernel)
        kernel_locks_finish(&collector.kernel);
    program_locks_finish(&collector.program);
    return error;
}

struct error *lock_contention_read(struct lock_contention *contention,
                                   const struct lock_query *query,
                                   const struct catalog_options *names,
                                   struct record_source *source, const char *path)
{
    AUTO(recorded_losses_deinit) struct recorded_losses losses = {0};
    if (kernel_locks_are_recorded(source->recording))
        source = recorded_losses_find(&losses, path, source);
    return collect(contention, query, names, source, &losses.intervals, NULL);
}

struct error *lock_contention_watch(struct lock_contention *contention,
                                    const struct lock_query *query,
                                    const struct catalog_options *names,
                                    struct live_options *options, int *status)
{
    TRY(kernel_locks_select(&options->selection->events, query->grouping == LOCKS_BY_OWNER));
    options->sampling.kernel_chains_only = options->sampling.outside_wakeups = true;
    AUTO_PTR(live_destroy) struct live_capture *live = NULL;
    TRY(live_create(options, &live));
    struct error *error =
        collect(contention, query, names, live_source(live), live_lost_intervals(live), live);
    if (!error)
        *status = live_finish(live);
    return live_abort(live, error);
}
