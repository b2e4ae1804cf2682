/* The reader's side of an eBPF ring buffer. libbpf's consumer frees each record as it hands it
 * over, but stack copies must stay in the ring until the samples that claim them have been read. */
#pragma once

#include "base/memory.h"

/* A zeroed ring is not open. Positions count the bytes since it was made. */
struct ebpf_ring {
    int fd;
    uint64_t size;
    uint64_t *consumed;
    const uint64_t *produced;
    const uint8_t *data; /* mapped twice, so that no record wraps */
};

/* `size` is a power of two. */
MUST_USE struct error *ebpf_ring_init(struct ebpf_ring *ring, uint64_t size);
void ebpf_ring_deinit(struct ebpf_ring *ring);

/* The record at `*at`, which moves on. NULL at the end, and at one that is still being written.
 * `size` may be NULL. */
const void *ebpf_ring_next(const struct ebpf_ring *ring, uint64_t *at, size_t *size);

static inline uint64_t ebpf_ring_end(const struct ebpf_ring *ring)
{
    return __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
}

/* Lets the kernel write over all that lies before `position`. */
static inline void ebpf_ring_consume(struct ebpf_ring *ring, uint64_t position)
{
    __atomic_store_n(ring->consumed, position, __ATOMIC_RELEASE);
}
