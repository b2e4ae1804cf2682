#include "query/recorded_losses.h"

#include "base/text.h"
#include "perfdata/header_parser.h"
#include "perfdata/loss_counts.h"
#include "perfdata/reader.h"
#include "perfdata/sample.h"
#include "perfdata/sideband.h"

#include <stdatomic.h>
#include <sys/stat.h>

struct recorded_ring {
    uint64_t last_time, time_before; /* of its last two samples so far */
    size_t last_round;
    uint64_t told, totalled;
};

void recorded_losses_deinit(struct recorded_losses *losses)
{
    map_deinit(&losses->rings_by_cpu);
    map_deinit(&losses->rings_by_id);
    VEC_FREE(&losses->round_ends);
    arena_deinit(&losses->arena);
    VEC_FREE(&losses->found);
    lost_intervals_deinit(&losses->intervals);
}

static bool is_loss(struct perf_event_header header)
{
    return header.type == PERF_RECORD_LOST_SAMPLES ||
           (header.type == PERF_RECORD_LOST && loss_kind_of(header.misc) == LOSS_SAMPLES);
}

static struct recorded_ring *ring_of(struct recorded_losses *losses, int32_t cpu)
{
    uint64_t *ring = map_at(&losses->rings_by_cpu, (uint32_t)cpu);
    if (!*ring)
        *ring = (uintptr_t)ARENA_NEW(&losses->arena, struct recorded_ring);
    return (void *)(uintptr_t)*ring;
}

/* Each of perf's rounds empties every ring. Ours are stretches of time, in whose order the sample
 * that ends a loss may come ahead of the record that tells of it. */
static bool is_ours(const struct recording *recording)
{
    const char *version = recording_feature_string(recording, FEATURE_VERSION);
    return version && text_after(version, "sonde");
}

/* A ring's loss began after its last sample, and was over by `end` and once the ring was emptied.
 */
static void add_loss(struct recorded_losses *losses, const struct recording *recording,
                     const struct recorded_ring *ring, uint64_t end)
{
    uint64_t start = ring->last_time;
    if (is_ours(recording))
        start = ring->time_before;
    else if (start && ring->last_round + 2 < losses->round_ends.count)
        end = MIN(end, losses->round_ends.items[ring->last_round + 2] + 1);
    VEC_PUSH(&losses->found, (struct keyed){end, MIN(start, end - 1)});
}

static void observe_loss(struct recorded_losses *losses, const struct recording *recording,
                         const struct sideband *loss)
{
    if (loss->type == PERF_RECORD_LOST_SAMPLES) {
        struct recorded_ring *ring = map_get_pointer(&losses->rings_by_id, loss->id);
        losses->totalled += loss->lost;
        losses->has_unplaced |= !ring || is_ours(recording);
        if (ring)
            ring->totalled += loss->lost;
    } else if (loss->time && !(losses->totalled && is_ours(recording))) {
        /* The one that we write after the totals is only their remainder, and tells of no ring. */
        losses->told += loss->lost;
        ring_of(losses, loss->cpu)->told += loss->lost;
        add_loss(losses, recording, ring_of(losses, loss->cpu), loss->time);
    }
}

static void observe(struct recorded_losses *losses, const struct recording *recording,
                    const void *record)
{
    struct perf_event_header header = record_header(record);
    struct sample sample;
    struct sideband loss;
    if (header.type == PERF_RECORD_SAMPLE && sample_decode(recording, record, &sample)) {
        struct recorded_ring *ring = ring_of(losses, sample.cpu);
        ring->time_before = ring->last_time;
        ring->last_time = sample.time;
        ring->last_round = losses->round_ends.count;
        map_set_pointer(&losses->rings_by_id, sample.id, ring);
        losses->latest = MAX(losses->latest, sample.time);
    } else if (header.type == RECORD_FINISHED_ROUND) {
        VEC_PUSH(&losses->round_ends, losses->latest);
    } else if (is_loss(header)) {
        AUTO_PTR(error_free) struct error *damage = sideband_decode(recording, record, 0, &loss);
        if (!damage)
            observe_loss(losses, recording, &loss);
    }
}

/* Any ring may have ended in a loss. The totals tell which did, if the recording has them. */
static void add_untold(struct recorded_losses *losses, const struct recording *recording)
{
    bool any_ring = losses->has_unplaced && losses->totalled > losses->told;
    MAP_FOREACH (slot, &losses->rings_by_cpu) {
        const struct recorded_ring *ring = map_slot_pointer(slot);
        if (any_ring || (!losses->has_unplaced && ring->totalled > ring->told))
            add_loss(losses, recording, ring, UINT64_MAX);
        else if (!losses->totalled)
            add_loss(losses, recording, ring, ring->last_time + 1);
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

static struct error *look_for_loss(void *found, const struct record_block *block)
{
    VEC_FOREACH (offset, &block->others)
        if (is_loss(record_header(block->data + *offset)))
            atomic_store((atomic_bool *)found, true);
    return NULL;
}

/* Most files have none, and for that the samples need not be read. */
static bool has_losses(const char *path)
{
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    AUTO_PTR(error_free) struct error *error = reader_open(path, &reader);
    atomic_bool found = false;
    if (!error)
        error_free(reader_each_block(reader, look_for_loss, &found));
    return found;
}

/* It stops quietly at any damage. */
static void recorded_losses_scan(struct recorded_losses *losses, const char *path)
{
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    AUTO_PTR(error_free) struct error *error = reader_open(path, &reader);
    if (error)
        return;
    struct record_source *source = reader_source(reader);
    for (bool end = false;;) {
        struct record_block block = {0};
        if ((error = source->next(source, &block, &end)) || end)
            break;
        observe_block(losses, source->recording, &block);
        source->release(source, &block);
    }
    add_untold(losses, source->recording);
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

static struct record_source *recorded_losses_watch(struct recorded_losses *losses,
                                                   struct record_source *source)
{
    losses->watched = source;
    losses->source = *source;
    losses->source.next = watched_next;
    losses->source.release = watched_release;
    return &losses->source;
}

struct record_source *recorded_losses_find(struct recorded_losses *losses, const char *path,
                                           struct record_source *source)
{
    struct stat status;
    if (text_equals(path, "-") || stat(path, &status) ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return recorded_losses_watch(losses, source);
    if (has_losses(path))
        recorded_losses_scan(losses, path);
    return source;
}
