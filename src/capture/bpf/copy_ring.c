#include "capture/bpf/copy_ring.h"

#include "capture/bpf/assembler.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

struct error *copy_ring_init(struct copy_ring *ring, uint64_t size)
{
    size_t page = (size_t)getpagesize();
    *ring = (struct copy_ring){.size = size};
    TRY(bpf_map_open(BPF_MAP_TYPE_RINGBUF, 0, 0, (uint32_t)size, &ring->fd));
    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
    void *producer = consumer == MAP_FAILED ? MAP_FAILED
                                            : mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED,
                                                   ring->fd, (off_t)page);
    if (producer == MAP_FAILED) {
        struct error *error = error_errno(errno, "cannot map a ring for stacks");
        if (consumer != MAP_FAILED)
            munmap(consumer, page);
        close(ring->fd);
        return error;
    }
    ring->consumed = consumer;
    ring->produced = producer;
    ring->data = (const uint8_t *)producer + page;
    return NULL;
}

void copy_ring_deinit(struct copy_ring *ring)
{
    size_t page = (size_t)getpagesize();
    if (!ring->produced)
        return;
    munmap(ring->consumed, page);
    munmap((void *)ring->produced, page + 2 * ring->size);
    close(ring->fd);
}

/* The piece at `*at`, which moves on. NULL at the end, and at one that is still being written. */
static const struct copy_piece *next_piece(const struct copy_ring *ring, uint64_t *at)
{
    if (*at >= __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE))
        return NULL;
    const uint8_t *header = ring->data + (*at & (ring->size - 1));
    uint32_t length = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
    if (length & BPF_RINGBUF_BUSY_BIT)
        return NULL;
    *at += BPF_RINGBUF_HDR_SZ + ALIGN_UP(length, 8);
    return (const void *)(header + BPF_RINGBUF_HDR_SZ);
}

/* Makes the last copy at or before `position` the oldest; the last with this `*sp` if one is given
 * and has one. Returns false if it has none. */
static bool advance(struct copy_ring *ring, uint64_t position, const uint64_t *sp)
{
    uint64_t last = *ring->consumed, match = UINT64_MAX;
    const struct copy_piece *piece;
    for (uint64_t start = last, at = last;
         (piece = next_piece(ring, &at)) && piece->position <= position; start = at) {
        if (piece->first)
            last = start;
        if (piece->first && sp && piece->sp == *sp)
            match = start;
    }
    uint64_t oldest = match == UINT64_MAX ? last : match;
    if (oldest != *ring->consumed) {
        ring->claimants = 0;
        __atomic_store_n(ring->consumed, oldest, __ATOMIC_RELEASE);
    }
    return match != UINT64_MAX;
}

void copy_ring_claim(struct copy_ring *ring, uint64_t position, uint64_t sp, size_t event,
                     copy_piece_vec *pieces)
{
    /* Two events can share one moment. An event's second claim means that its own copy is missing.
     */
    uint64_t claimant = UINT64_C(1) << event % 64;
    if (!advance(ring, position, &sp) || ring->claimants & claimant)
        return;
    ring->claimants |= claimant;
    uint64_t at = *ring->consumed;
    const struct copy_piece *first = next_piece(ring, &at), *piece = first;
    do
        VEC_PUSH(pieces, piece);
    while ((piece = next_piece(ring, &at)) && !piece->first && piece->sp == sp &&
           piece->position == first->position);
}

void copy_ring_release(struct copy_ring *ring, uint64_t position)
{
    advance(ring, position, NULL);
}
