#include "perfdata/record_stats.h"

#include "base/parallel.h"

struct stats_pass {
    pthread_mutex_t lock;
    struct record_stats *stats;
    const struct recording *recording;
};

void record_stats_deinit(struct record_stats *stats)
{
    free(stats->by_event);
}

void record_stats_init(struct record_stats *stats, const struct recording *recording)
{
    *stats =
        (struct record_stats){.by_event = NEW_ARRAY(struct event_stats, recording->events.count)};
}

void record_stats_add_sample(struct record_stats *stats, const struct sample *sample)
{
    stats->by_event[sample->event->index].samples++;
    stats->by_type[PERF_RECORD_SAMPLE]++;
    stats->total++;
}

void record_stats_add_other(struct record_stats *stats, const struct sideband *record)
{
    if (record->type == PERF_RECORD_LOST_SAMPLES)
        stats->by_event[record->event ? record->event->index : 0].lost += record->lost;
    *(record_type_name(record->type) ? &stats->by_type[record->type] : &stats->unknown) += 1;
    stats->total++;
}

void record_stats_merge(struct record_stats *stats, const struct record_stats *more,
                        const struct recording *recording)
{
    stats->total += more->total;
    stats->unknown += more->unknown;
    for (size_t type = 0; type < RECORD_PERF_END; type++)
        stats->by_type[type] += more->by_type[type];
    for (size_t i = 0; i < recording->events.count; i++) {
        stats->by_event[i].samples += more->by_event[i].samples;
        stats->by_event[i].lost += more->by_event[i].lost;
    }
}

void record_stats_complete(struct record_stats *stats, const struct perfdata_reader *reader)
{
    const uint64_t *compressed = reader_totals(reader)->compressed;
    stats->by_type[RECORD_COMPRESSED] += compressed[0];
    stats->by_type[RECORD_COMPRESSED2] += compressed[1];
    stats->total += compressed[0] + compressed[1];
}

static struct error *count_block(void *context, const struct record_block *block)
{
    struct stats_pass *pass = context;
    AUTO(record_stats_deinit) struct record_stats stats;
    record_stats_init(&stats, pass->recording);
    for (size_t at = 0, index = 0; at < block->size; at = record_after(block, at)) {
        const uint8_t *record = block->data + at;
        record_prefetch(block, index++);
        if (record_header(record).type == PERF_RECORD_SAMPLE) {
            struct sample sample;
            if (!sample_decode(pass->recording, record, &sample))
                return sample_error(pass->recording, record, record_file_offset(block, at));
            record_stats_add_sample(&stats, &sample);
        } else {
            struct sideband other;
            TRY(sideband_decode(pass->recording, record, record_file_offset(block, at), &other));
            record_stats_add_other(&stats, &other);
        }
    }
    LOCK_SCOPE(&pass->lock);
    record_stats_merge(pass->stats, &stats, pass->recording);
    return NULL;
}

struct error *record_stats_read(struct record_stats *stats, struct perfdata_reader *reader)
{
    struct stats_pass counting = {PTHREAD_MUTEX_INITIALIZER, stats,
                                  reader_source(reader)->recording};
    record_stats_init(stats, counting.recording);
    TRY(reader_each_block(reader, count_block, &counting));
    record_stats_complete(stats, reader);
    return NULL;
}
