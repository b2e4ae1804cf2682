#include "query/recorded_losses.h"

#include "perfdata/loss_counts.h"
#include "perfdata/reader.h"
#include "perfdata/sample.h"
#include "perfdata/sideband.h"

void recorded_losses_deinit(struct recorded_losses *losses)
{
    map_deinit(&losses->last_times);
    VEC_FREE(&losses->found);
    lost_intervals_deinit(&losses->intervals);
}

static bool is_loss(struct perf_event_header header)
{
    return header.type == PERF_RECORD_LOST_SAMPLES ||
           (header.type == PERF_RECORD_LOST && loss_kind_of(header.misc) == LOSS_SAMPLES);
}

/* A ring's loss began after its last sample. */
static void observe(struct recorded_losses *losses, const struct recording *recording,
                    const void *record)
{
    struct perf_event_header header = record_header(record);
    struct sample sample;
    struct sideband loss;
    if (header.type == PERF_RECORD_SAMPLE && sample_decode(recording, record, &sample) &&
        sample.time) {
        *map_at(&losses->last_times, (uint32_t)sample.cpu) = sample.time;
    } else if (header.type == PERF_RECORD_LOST && is_loss(header)) {
        AUTO_PTR(error_free) struct error *damage = sideband_decode(recording, record, 0, &loss);
        uint64_t last = damage ? 0 : map_get(&losses->last_times, (uint32_t)loss.cpu);
        if (!damage && loss.time)
            VEC_PUSH(&losses->found, (struct keyed){loss.time, MIN(last, loss.time - 1)});
    }
}

static void publish(struct recorded_losses *losses)
{
    sort_keyed(losses->found.items, losses->found.count);
    VEC_FOREACH (interval, &losses->found)
        lost_intervals_add(&losses->intervals, interval->value, interval->key);
    losses->found.count = 0;
}

static void observe_block(struct recorded_losses *losses, const struct recording *recording,
                          const struct record_block *block)
{
    for (size_t at = 0; at < block->size; at += record_header(block->data + at).size)
        observe(losses, recording, block->data + at);
}

/* Without `losses`, it looks only at the records that are not samples, and stops at a loss. */
static bool read_file(const char *path, struct recorded_losses *losses)
{
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    AUTO_PTR(error_free) struct error *error = reader_open(path, &reader);
    bool any = false;
    for (bool end = false; !error && (losses || !any);) {
        struct record_source *source = reader_source(reader);
        struct record_block block = {0};
        if ((error = source->next(source, &block, &end)) || end)
            break;
        VEC_FOREACH (offset, &block.others)
            any |= is_loss(record_header(block.data + *offset));
        if (losses)
            observe_block(losses, source->recording, &block);
        source->release(source, &block);
    }
    return any;
}

void recorded_losses_scan(struct recorded_losses *losses, const char *path)
{
    if (!read_file(path, NULL))
        return;
    read_file(path, losses);
    /* A ring that got nothing after its loss never told of it, and only the totals show that. */
    MAP_FOREACH (last, &losses->last_times)
        VEC_PUSH(&losses->found, (struct keyed){last->value + 1, last->value});
    publish(losses);
}

static struct error *watched_next(struct record_source *source, struct record_block *block,
                                  bool *end)
{
    struct recorded_losses *losses = (struct recorded_losses *)source;
    TRY(losses->watched->next(losses->watched, block, end));
    if (!*end)
        observe_block(losses, source->recording, block);
    publish(losses);
    return NULL;
}

static void watched_release(struct record_source *source, struct record_block *block)
{
    struct record_source *watched = ((struct recorded_losses *)source)->watched;
    watched->release(watched, block);
}

struct record_source *recorded_losses_watch(struct recorded_losses *losses,
                                            struct record_source *source)
{
    losses->watched = source;
    losses->source = *source;
    losses->source.next = watched_next;
    losses->source.release = watched_release;
    return &losses->source;
}
