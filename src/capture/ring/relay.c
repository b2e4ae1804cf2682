#include "capture/ring/relay.h"

#include "base/clock.h"
#include "capture/ring/ring_record.h"

enum {
    WORD = sizeof(uint64_t),
    RELAY_SIZE = 4 * LARGEST_RELAYED_RING,
};

struct relay {
    const struct relay_context *context;
    struct ring source;
    pthread_mutex_t lock; /* for the source's tail, our head and `since_pass` */
    uint64_t since_pass;  /* bytes that have left the source */
    struct perf_event_mmap_page control;
    uint8_t *data;
};

void relay_insert(struct ring *ring, const struct relay_context *context)
{
    struct relay *relay = NEW(struct relay);
    relay->context = context;
    relay->source = *ring;
    pthread_mutex_init(&relay->lock, NULL);
    ring->relay = relay;
    ring->control = &relay->control;
    ring->data = relay->data = xmalloc(RELAY_SIZE);
    ring->size = RELAY_SIZE;
}

void relay_remove(struct ring *ring)
{
    struct relay *relay = ring->relay;
    if (!relay)
        return;
    *ring = relay->source;
    pthread_mutex_destroy(&relay->lock);
    free(relay->data);
    free(relay);
}

static void append(struct relay *relay, uint64_t *head, struct record_view view, size_t from,
                   size_t to)
{
    while (from < to) {
        uint64_t source = (view.start + from) & view.mask, target = *head % RELAY_SIZE;
        size_t size = MIN(to - from, MIN(view.mask + 1 - source, RELAY_SIZE - target));
        memcpy(relay->data + target, view.base + source, size);
        from += size;
        *head += size;
    }
}

/* A dump that was not filled keeps a spare word, so that it still shows that. */
static void move_record(struct relay *relay, uint64_t *head, struct record_view view)
{
    struct perf_event_header header = record_view_header(view);
    const struct perf_event_attr *attr = NULL;
    if (header.type == PERF_RECORD_SAMPLE)
        attr = map_get_pointer(&relay->context->attr_by_id,
                               record_view_word(view, offsetof(struct sample_head, id)));
    struct sample_layout layout = attr ? sample_layout(attr, view) : (struct sample_layout){0};
    if (layout.rest - layout.stack <= WORD) {
        append(relay, head, view, 0, header.size);
        return;
    }
    uint64_t start = *head, room = record_view_word(view, layout.stack);
    uint64_t kept = MIN(room, ALIGN_UP(record_view_word(view, layout.rest - WORD), WORD) + WORD);
    append(relay, head, view, 0, layout.stack + WORD + kept);
    append(relay, head, view, layout.rest - WORD, header.size);
    header.size = (uint16_t)(*head - start);
    memcpy(relay->data + start % RELAY_SIZE, &header, sizeof header);
    memcpy(relay->data + (start + layout.stack) % RELAY_SIZE, &kept, sizeof kept);
}

/* Our head moves before the source's tail, so what has left the source can be seen here. */
static void move_records(struct relay *relay, uint64_t most_held)
{
    const struct ring *source = &relay->source;
    uint64_t head = relay->control.data_head, latest = 0;
    uint64_t limit = __atomic_load_n(&relay->control.data_tail, __ATOMIC_ACQUIRE) + most_held;
    uint64_t old_tail = source->control->data_tail, tail = old_tail;
    for (uint64_t end = ring_head(source); tail < end;) {
        struct record_view view = {.base = source->data, .start = tail, .mask = source->size - 1};
        size_t size = record_view_header(view).size;
        if (head + size > limit)
            break;
        move_record(relay, &head, view);
        latest = MAX(latest, record_view_time(view));
        tail += size;
    }
    if (tail == old_tail)
        return;
    __atomic_store_n(&relay->control.data_head, head, __ATOMIC_RELEASE);
    ring_set_tail(source, tail);
    relay->since_pass += tail - old_tail;
    const struct relay_context *context = relay->context;
    if (ring_head(source) - old_tail + context->largest_record > source->size)
        lost_intervals_add(context->lost_intervals, latest, clock_ns(context->clock));
}

bool relay_fill(struct relay *relay)
{
    LOCK_SCOPE(&relay->lock);
    move_records(relay, RELAY_SIZE - 2 * relay->source.size); /* the rest is for a pass */
    return relay->since_pass >= RING_LATEST_WAKE;
}

void relay_fill_for_pass(struct relay *relay)
{
    LOCK_SCOPE(&relay->lock);
    move_records(relay, RELAY_SIZE);
    relay->since_pass = 0;
}

void relay_rewind(struct relay *relay)
{
    LOCK_SCOPE(&relay->lock);
    if (relay->control.data_head == relay->control.data_tail)
        relay->control.data_head = relay->control.data_tail = 0;
}
