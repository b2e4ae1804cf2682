/* The kernel's ring buffers: on each CPU one for samples, and one for the records of tasks and
 * mappings, which a flood of samples therefore cannot push out. Each ring belongs to a dummy event
 * on our own thread, so it outlives any thread of the target. */
#pragma once

#include "base/map.h"
#include "capture/counters.h"

enum {
    /* Eight stack dumps. Holes in a stack are found this soon, and waking costs little. */
    RING_LATEST_WAKE = 512 << 10
};

struct ring {
    int fd, cpu;
    bool tracking;
    bool of_copier; /* an eBPF program's, which has no descriptor and loses nothing when full */
    bool has_whole_samples; /* and not the hit copier's short ones */
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    uint64_t size;       /* a power of two */
    uint64_t wake_at;    /* its descriptor turns readable each time this much was written */
    struct relay *relay; /* or NULL */
};

struct rings {
    VEC(struct ring) all; /* the tracking rings first */
    struct map by_cpu;
    uint64_t sample_size, tracking_size;
    bool limited;                 /* smaller than asked, for want of locked memory */
    int any_ready, samples_ready; /* readable when a ring, or a sample ring, wants draining */
};

/* Sample rings get `size` bytes, or as much as may be locked. */
MUST_USE struct error *rings_init(struct rings *rings, const struct target *target, clockid_t clock,
                                  uint64_t size);
void rings_deinit(struct rings *rings);

/* Adds a copier's ring. The others may move. */
void rings_add(struct rings *rings, struct ring ring);

/* Sends the records of an event on `cpu` to its ring. */
MUST_USE struct error *ring_attach(const struct rings *rings, int fd, int cpu, bool tracking);

/* Leaves a ring out of `any_ready` and `samples_ready`, for one who polls it directly. */
void ring_remove_from_epoll(const struct rings *rings, const struct ring *ring);

/* Makes both of them readable while `fd` is. */
MUST_USE bool rings_watch(const struct rings *rings, int fd);

static inline uint64_t ring_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static inline bool ring_wants_draining(const struct ring *ring)
{
    uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_RELAXED);
    return ring_head(ring) - tail >= ring->wake_at / 2;
}

static inline void ring_set_tail(const struct ring *ring, uint64_t tail)
{
    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_SEQ_CST);
}
