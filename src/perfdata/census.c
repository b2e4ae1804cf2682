#include "perfdata/census.h"

#include "perfdata/sample.h"
#include "perfdata/sideband.h"

struct counting {
    struct census *census;
    const struct recording *recording;
};

void census_deinit(struct census *census)
{
    free(census->by_event);
}

static struct error *count_record(void *context, const void *record, uint64_t file_offset)
{
    const struct counting *counting = context;
    struct census *census = counting->census;
    uint32_t type = record_header(record).type;
    if (type == PERF_RECORD_SAMPLE) {
        struct sample sample;
        if (!sample_decode(counting->recording, record, &sample))
            return sample_error(counting->recording, record, file_offset);
        census->by_event[sample.event->index].samples++;
    } else {
        struct sideband other;
        TRY(sideband_decode(counting->recording, record, file_offset, &other));
        if (type == PERF_RECORD_LOST_SAMPLES)
            census->by_event[other.event ? other.event->index : 0].lost += other.lost;
    }
    *(record_type_name(type) ? &census->by_type[type] : &census->unknown) += 1;
    census->total++;
    return NULL;
}

struct error *census_take(struct census *census, struct reader *reader)
{
    struct counting counting = {census, reader_source(reader)->recording};
    *census = (struct census){.by_event =
                                  NEW_ARRAY(struct event_census, counting.recording->events.count)};
    TRY(reader_each_record(reader, count_record, &counting));
    const uint64_t *compressed = reader_totals(reader)->compressed;
    census->by_type[RECORD_COMPRESSED] += compressed[0];
    census->by_type[RECORD_COMPRESSED2] += compressed[1];
    census->total += compressed[0] + compressed[1];
    return NULL;
}
