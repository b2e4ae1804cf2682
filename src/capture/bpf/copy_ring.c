#include "capture/bpf/copy_ring.h"

/* Makes the last copy at or before `position` the oldest; the last with this `*sp` if one is given
 * and has one. Returns false if it has none. */
static bool advance(struct copy_ring *ring, uint64_t position, const uint64_t *sp)
{
    uint64_t last = *ring->buffer.consumed, match = UINT64_MAX;
    const struct copy_piece *piece;
    for (uint64_t start = last, at = last;
         (piece = ebpf_ring_next(&ring->buffer, &at, NULL)) && piece->position <= position;
         start = at) {
        if (piece->first)
            last = start;
        if (piece->first && (!sp || piece->sp == *sp))
            match = start;
    }
    uint64_t oldest = match == UINT64_MAX ? last : match;
    if (oldest != *ring->buffer.consumed) {
        ring->claimants = 0;
        ebpf_ring_consume(&ring->buffer, oldest);
    }
    return match != UINT64_MAX;
}

void copy_ring_claim(struct copy_ring *ring, uint64_t position, uint64_t sp, size_t event,
                     copy_piece_vec *pieces)
{
    /* Two events can share one moment. An event's second claim means that its own copy is missing.
     */
    uint64_t claimant = UINT64_C(1) << event % 64;
    if (!advance(ring, position, sp == COPY_ANY_SP ? NULL : &sp) || ring->claimants & claimant)
        return;
    ring->claimants |= claimant;
    uint64_t at = *ring->buffer.consumed;
    const struct copy_piece *first = ebpf_ring_next(&ring->buffer, &at, NULL), *piece = first;
    do
        VEC_PUSH(pieces, piece);
    while ((piece = ebpf_ring_next(&ring->buffer, &at, NULL)) && !piece->first &&
           piece->sp == first->sp && piece->position == first->position);
}

void copy_ring_release(struct copy_ring *ring, uint64_t position)
{
    advance(ring, position, NULL);
}
