#include "sched/lock_contention.h"

#include "query/recorded_losses.h"

void lock_contention_deinit(struct lock_contention *contention)
{
    lock_totals_deinit(&contention->kernel);
}

static void take_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    kernel_locks_take(context, sample, worker->resolver);
}

/* The totals hold nothing of the system's, so there is nothing to adopt. */
static struct error *between_batches(void *context, bool *stop)
{
    struct recorded_system *system = ((struct kernel_locks *)context)->pipeline->system;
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
    AUTO(kernel_locks_deinit)
    struct kernel_locks locks = {
        .query = query, .totals = &contention->kernel, .losses = losses, .pipeline = &pipeline};
    TRY(kernel_locks_init(&locks));
    if (live)
        TRY(live_start(live));
    struct error *error =
        pipeline_run(&pipeline, &(struct pipeline_sink){.order = ORDER_TIME,
                                                        .serial = true,
                                                        .as_recorded = true,
                                                        .wants_kernel_symbols = true,
                                                        .context = &locks,
                                                        .sample = take_sample,
                                                        .pause = between_batches});
    contention->records = pipeline.totals;
    contention->untimed = locks.untimed;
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
    options->sampling.kernel_chains_only = true;
    AUTO_PTR(live_destroy) struct live_capture *live = NULL;
    TRY(live_create(options, &live));
    struct error *error =
        collect(contention, query, names, live_source(live), live_lost_intervals(live), live);
    if (!error)
        *status = live_finish(live);
    return live_abort(live, error);
}
