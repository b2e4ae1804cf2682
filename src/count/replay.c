#include "count/replay.h"

#include "count/file_reader.h"

struct count_replay {
    struct count_options *options;
    const struct count_sink *sink;
    const char *name;
    struct aggregator totals, interval;
    bool started;
};

static void replay_deinit(struct count_replay *replay)
{
    aggregator_deinit(&replay->totals);
    aggregator_deinit(&replay->interval);
}

static struct error *settle_options(struct count_replay *replay, const struct stored_counts *counts)
{
    struct count_options *options = replay->options;
    const struct target *target = &counts->target;
    enum count_aggregation kind = options->aggregation;
    if (kind == AGGREGATE_THREAD && target->kind == TARGET_CPUS)
        return error_new("%s counts CPUs, not threads; record with -p, -t, -u or --per-thread",
                         replay->name);
    if (kind > AGGREGATE_THREAD && target->kind != TARGET_CPUS)
        return error_new("%s counts threads, not CPUs; record with -a or -C", replay->name);
    if (!count_machine_knows(&counts->machine, &target->cpus, kind))
        return error_new("%s does not tell which CPUs belong together in that way; -A shows each",
                         replay->name);
    if (!kind) {
        bool known = count_machine_knows(&counts->machine, &target->cpus, counts->aggregation);
        options->aggregation = known ? counts->aggregation : AGGREGATE_CPU;
        options->cache_level = counts->cache_level;
    }
    options->cpu_type = counts->cpu_type;
    options->no_merge |= counts->no_merge;
    options->no_scale |= counts->no_scale;
    options->summary |= counts->summary || !counts->has_intervals;
    return NULL;
}

static void attach(struct aggregator *aggregator, const struct stored_counts *counts)
{
    aggregator->machine = &counts->machine;
    aggregator->hides_idle_threads = counts->hides_idle_threads;
    aggregator->table.subject = counts->subject;
    aggregator_attach(aggregator, &counts->counters);
}

static struct error *show_round(void *context, const struct stored_counts *counts, bool is_total)
{
    struct count_replay *replay = context;
    if (!replay->started) {
        TRY(settle_options(replay, counts));
        attach(&replay->totals, counts);
        attach(&replay->interval, counts);
        replay->started = true;
    }
    if (!is_total)
        return aggregator_show_interval(&replay->interval, &counts->moment, replay->sink);
    aggregator_add(&replay->totals, &counts->moment);
    return replay->options->summary ? aggregator_show(&replay->totals, replay->sink) : NULL;
}

struct error *count_replay(struct count_options *options, struct perfdata_reader *reader,
                           const struct count_sink *sink)
{
    AUTO(replay_deinit)
    struct count_replay replay = {.options = options,
                                  .sink = sink,
                                  .name = reader_source(reader)->recording->name,
                                  .totals.options = options,
                                  .interval.options = options};
    return stored_counts_read(reader, show_round, &replay);
}
