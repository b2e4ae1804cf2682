#include "perfdata/record_stats.h"

#include "perfdata/sample.h"
#include "perfdata/sideband.h"

struct stats_pass {
    struct record_stats *stats;
    const struct recording *recording;
};

void record_stats_deinit(struct record_stats *stats)
{
    free(stats->by_event);
}

static struct error *count_record(void *context, const void *record, uint64_t file_offset)
{
    const struct stats_pass *counting = context;
    struct record_stats *stats = counting->stats;
    uint32_t type = record_header(record).type;
    if (type == PERF_RECORD_SAMPLE) {
        struct sample sample;
        if (!sample_decode(counting->recording, record, &sample))
            return sample_error(counting->recording, record, file_offset);
        stats->by_event[sample.event->index].samples++;
    } else {
        struct sideband other;
        TRY(sideband_decode(counting->recording, record, file_offset, &other));
        if (type == PERF_RECORD_LOST_SAMPLES)
            stats->by_event[other.event ? other.event->index : 0].lost += other.lost;
    }
    *(record_type_name(type) ? &stats->by_type[type] : &stats->unknown) += 1;
    stats->total++;
    return NULL;
}

struct error *record_stats_read(struct record_stats *stats, struct perfdata_reader *reader)
{
    struct stats_pass counting = {stats, reader_source(reader)->recording};
    *stats = (struct record_stats){
        .by_event = NEW_ARRAY(struct event_stats, counting.recording->events.count)};
    TRY(reader_each_record(reader, count_record, &counting));
    const uint64_t *compressed = reader_totals(reader)->compressed;
    stats->by_type[RECORD_COMPRESSED] += compressed[0];
    stats->by_type[RECORD_COMPRESSED2] += compressed[1];
    stats->total += compressed[0] + compressed[1];
    return NULL;
}
