#include "profile/memory/own_details.h"

enum {
    BLOCK = 1024
};

static uint32_t id_of(struct own_details *own, const void *detail, size_t size)
{
    uint32_t id = intern(&own->known, detail, size);
    if (id / BLOCK == own->blocks.count)
        VEC_PUSH(&own->blocks, profile_reserve_details(own->profile, BLOCK));
    return own->blocks.items[id / BLOCK] + id % BLOCK;
}

static void drain_queue(struct own_details *own)
{
    const char *detail = own->bytes.data;
    for (struct waiting_access *each = own->queue; each < own->queue + own->queued; each++) {
        each->key.detail = id_of(own, detail, each->size);
        store_add(own->store, &each->key, each->time, each->weight);
        detail += each->size;
    }
    own->queued = own->bytes.length = 0;
}

void own_details_add(struct own_details *own, const struct out *detail,
                     const struct profile_key *key, uint64_t time, uint64_t weight)
{
    interner_prefetch(&own->known, detail->data, detail->length);
    out_bytes(&own->bytes, detail->data, detail->length);
    own->queue[own->queued++] = (struct waiting_access){
        .key = *key, .time = time, .weight = weight, .size = detail->length};
    if (own->queued == COUNT_OF(own->queue))
        drain_queue(own);
}

void own_details_flush(struct own_details *own)
{
    drain_queue(own);
    for (size_t at; (at = own->published) < own->known.keys.count;) {
        size_t count = MIN(BLOCK - at % BLOCK, own->known.keys.count - at);
        profile_set_details(own->profile, own->blocks.items[at / BLOCK] + at % BLOCK,
                            own->known.keys.items + at, count);
        own->published += count;
    }
}

void own_details_deinit(struct own_details *own)
{
    if (own->blocks.count)
        VEC_PUSH(&own->profile->index->present.own_details, own->known.arena);
    own->known.arena = (struct arena){0};
    interner_deinit(&own->known);
    VEC_FREE(&own->blocks);
    out_deinit(&own->bytes);
}
