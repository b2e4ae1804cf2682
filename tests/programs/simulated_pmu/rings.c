/* With SIMULATED_SAMPLES set, the profiler maps a copy of each ring. Records are moved into it, and
 * rewritten, whenever the profiler could next look: as it wakes, reads a clock or stops an event.
 */
#define _GNU_SOURCE
#include "simulation.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct ring_pair {
    struct perf_event_mmap_page *kernel, *copy;
    size_t size;
    struct simulated_event *owner;
};

static struct ring_pair rings[1024];
static size_t ring_count;
static pid_t profiler;
/* It checks for errors so that a signal handler which reads a clock does not wait for itself. */
static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

static uint64_t *word_at(struct perf_event_mmap_page *ring, uint64_t position)
{
    return (uint64_t *)((char *)ring + ring->data_offset + (position & (ring->data_size - 1)));
}

static size_t size_of(const uint64_t *record)
{
    return *record >> 48;
}

static struct simulated_event *sampler_of(const struct ring_pair *ring, const uint64_t *sample)
{
    uint64_t type = ring->owner->attr.sample_type | ring->owner->ring_sample_type;
    uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    if (type & PERF_SAMPLE_IDENTIFIER)
        return simulated_event_with_id(sample[1]);
    if (type & PERF_SAMPLE_ID)
        return simulated_event_with_id(sample[1 + __builtin_popcountll(type & before)]);
    return ring->owner;
}

static void move_records(struct ring_pair *ring)
{
    static uint64_t original[1 << 13], rewritten[1 << 14];
    struct perf_event_mmap_page *from = ring->kernel, *to = ring->copy;
    while (from->data_tail != __atomic_load_n(&from->data_head, __ATOMIC_ACQUIRE)) {
        size_t size = size_of(word_at(from, from->data_tail));
        uint64_t used = to->data_head - __atomic_load_n(&to->data_tail, __ATOMIC_ACQUIRE);
        if (used + size + MOST_ADDED_BYTES > to->data_size)
            return;
        for (size_t i = 0; i < size; i += 8)
            original[i / 8] = *word_at(from, from->data_tail + i);
        const uint64_t *record = original;
        struct simulated_event *event =
            (uint32_t)*original == PERF_RECORD_SAMPLE ? sampler_of(ring, original) : NULL;
        if (event && event->pmu) {
            simulated_rewrite(event, original, rewritten);
            record = rewritten;
        }
        for (size_t i = 0; i < size_of(record); i += 8)
            *word_at(to, to->data_head + i) = record[i / 8];
        __atomic_store_n(&to->data_head, to->data_head + size_of(record), __ATOMIC_RELEASE);
        __atomic_store_n(&from->data_tail, from->data_tail + size, __ATOMIC_RELEASE);
    }
}

/* A child has no rings. */
static bool lock_rings(void)
{
    return profiler && profiler == getpid() && pthread_mutex_lock(&lock) == 0;
}

void simulated_move_records(void)
{
    if (!lock_rings())
        return;
    for (size_t i = 0; i < ring_count; i++)
        move_records(&rings[i]);
    pthread_mutex_unlock(&lock);
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *kernel = REAL(mmap)(address, size, protection, flags, fd, offset);
    struct simulated_event *owner = simulated_event_of(fd);
    if (kernel == MAP_FAILED || !owner || offset || !(protection & PROT_WRITE) ||
        !getenv("SIMULATED_SAMPLES"))
        return kernel;
    profiler = getpid();
    void *copy = REAL(mmap)(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED || !lock_rings() || ring_count == sizeof rings / sizeof *rings)
        abort();
    rings[ring_count] =
        (struct ring_pair){.kernel = kernel, .copy = copy, .size = size, .owner = owner};
    *rings[ring_count].copy = *rings[ring_count].kernel;
    rings[ring_count++].copy->data_head = 0;
    pthread_mutex_unlock(&lock);
    return copy;
}

__typeof__(mmap) mmap64 __attribute__((alias("mmap"), nothrow, leaf));

int munmap(void *address, size_t size)
{
    if (lock_rings()) {
        for (size_t i = 0; i < ring_count; i++) {
            if (rings[i].copy == address) {
                REAL(munmap)(rings[i].kernel, rings[i].size);
                rings[i] = rings[--ring_count];
            }
        }
        pthread_mutex_unlock(&lock);
    }
    return REAL(munmap)(address, size);
}

#define THEN_MOVE_RECORDS(call)                                                                    \
    ({                                                                                             \
        int result = (call);                                                                       \
        simulated_move_records();                                                                  \
        result;                                                                                    \
    })

int poll(struct pollfd *fds, nfds_t count, int timeout)
{
    return THEN_MOVE_RECORDS(REAL(poll)(fds, count, timeout));
}

int epoll_wait(int fd, struct epoll_event *events, int count, int timeout)
{
    return THEN_MOVE_RECORDS(REAL(epoll_wait)(fd, events, count, timeout));
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    return THEN_MOVE_RECORDS(REAL(clock_gettime)(clock, time));
}

int ioctl(int fd, unsigned long request, void *argument)
{
    const struct simulated_event *event = simulated_event_of(fd);
    struct simulated_event *owner = simulated_event_of((int)(intptr_t)argument);
    if (request == PERF_EVENT_IOC_SET_OUTPUT && event && owner)
        owner->ring_sample_type |= event->attr.sample_type;
    return THEN_MOVE_RECORDS(REAL(ioctl)(fd, request, argument));
}
